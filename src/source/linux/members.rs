//! The set of watched processes, which the kernel keeps: a child joins at its fork, and stays when
//! it is orphaned.

use std::{collections::BTreeSet, sync::Arc};

use rustix::io::Errno;

use super::{
    bpf::{Link, LoadedProgram, Map, MapSize, RelocatedObject, programs::layout::Bitmap},
    clock,
    procfs::{ProcessTree, Procfs, stat},
};

/// A bitmap of process ids, and the hook that keeps it. Collectors hand it on to their successors,
/// so that no fork goes unseen.
#[derive(Debug)]
pub(crate) struct Members {
    pub(super) bitmap: Map<u32, Bitmap>,
    add_member: LoadedProgram,
    _on_fork: Link,
}

impl Members {
    pub(super) fn open(object: &RelocatedObject) -> Result<Arc<Self>, Errno> {
        let mut linker = object.linker();
        Ok(Arc::new(Self {
            bitmap: linker.map("members", MapSize::of(1))?,
            add_member: linker.load("add_member")?,
            _on_fork: linker.load("on_fork")?.attach()?,
        }))
    }

    /// Adds these processes with their descendants, and returns them all.
    pub(super) fn add_trees(&self, procfs: &Procfs, pids: &[u32]) -> Result<Vec<u32>, Errno> {
        let mut tree = ProcessTree::of(pids.iter().copied());
        // A process can fork between being listed and being added.
        let mut has_grown = !pids.is_empty();
        while has_grown {
            has_grown = false;
            tree.refresh(procfs);
            for pid in tree.members() {
                has_grown |= self.add_member.run(&[u64::from(*pid)], None)? != 0;
            }
        }
        Ok(tree.members().iter().copied().collect())
    }

    /// The members that have not ended.
    pub(super) fn alive(&self, procfs: &Procfs) -> Vec<u32> {
        let mut checked = BTreeSet::new();
        loop {
            let mut listed = self.listed();
            listed.retain(|pid| checked.insert(*pid));
            let has_news = !listed.is_empty();
            listed.retain(|pid| is_alive(procfs, *pid));
            // One that has ended may have forked since the bitmap was read.
            if !listed.is_empty() || !has_news {
                return listed;
            }
        }
    }

    /// Every member. One that has ended stays until its id is used again.
    fn listed(&self) -> Vec<u32> {
        let mut bitmap = bytemuck::zeroed_box::<Bitmap>();
        let mut pids = Vec::new();
        if self.bitmap.get(&0, &mut bitmap).is_ok() {
            for (index, word) in (0..).zip(bitmap.iter()).filter(|(_, word)| **word != 0) {
                let bits = (0..u64::BITS).filter(|bit| word >> bit & 1 == 1);
                pids.extend(bits.map(|bit| index * u64::BITS + bit));
            }
        }
        pids
    }
}

/// Whether a process has a thread that has not ended. One that `/proc` hides is taken to have one.
pub(super) fn is_alive(procfs: &Procfs, pid: u32) -> bool {
    clock::process_runtime(pid).is_some()
        && !(procfs.process_stat(pid)).is_some_and(|it| stat::process_has_ended(&it))
}

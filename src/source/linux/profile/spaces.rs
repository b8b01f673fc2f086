//! Which code each process has mapped where.

use std::{
    cell::{Cell, OnceCell},
    collections::BTreeMap,
    ops::Range,
    path::PathBuf,
    rc::Rc,
    time::SystemTime,
};

use procfs::process::{MMPermissions, MMapPath};
use rustc_hash::FxHashMap;

use super::objects::LoadedObject;
use crate::{
    source::linux::{clock, procfs::Procfs},
    symbols::{PerfMap, SpaceUnwinder},
};

/// Later mappings of a process get no names.
const MAX_MAPPINGS: usize = 65_536;

/// What a mapping holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum MappedCode {
    File {
        path: PathBuf,
        inode: u64,
    },
    Vdso,
    /// Where the kernel runs the instructions that uprobes have replaced.
    Uprobes,
    /// Memory that no file backs, as a just-in-time compiler uses.
    Anonymous,
}

/// Executable addresses of a process.
#[derive(Debug)]
pub(super) struct CodeMapping {
    pub addresses: Range<u64>,
    /// The offset in the file at their start.
    pub offset: u64,
    pub code: MappedCode,
    /// A file that has changed since then is another one.
    pub seen_at: SystemTime,
    /// Set once a sample has needed it.
    pub object: OnceCell<Rc<LoadedObject>>,
}

/// One process's code.
#[derive(Default)]
pub(super) struct AddressSpace {
    /// By their first addresses. A child shares them with its parent until either changes its own.
    mappings: Rc<BTreeMap<u64, Rc<CodeMapping>>>,
    /// The process whose mappings it began with, if those were not known at its fork.
    parent: Option<u32>,
    /// It has every mapping, and not only those that records have told of.
    is_complete: bool,
    /// Records have been lost, so it may have mappings that the process has since replaced.
    is_outdated: bool,
    is_used: Cell<bool>,
    pub unwinder: SpaceUnwinder,
    /// The starts of the mappings that the unwinder has.
    pub unwindable: Vec<u64>,
    pub perf_map: PerfMap,
    /// The number of the drain in which that was last brought up to date.
    pub perf_map_read_in: Option<u64>,
}

/// The address spaces of the processes that have been met.
#[derive(Default)]
pub(super) struct AddressSpaces(FxHashMap<u32, AddressSpace>);

impl MappedCode {
    /// `path` is as the kernel gives it.
    pub fn of(path: &[u8], inode: u64) -> Self {
        use std::os::unix::ffi::OsStrExt;
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        match path {
            b"[vdso]" => Self::Vdso,
            _ if path.starts_with(b"[uprobes") => Self::Uprobes,
            [b'/', rest @ ..]
                if inode != 0 && !rest.starts_with(b"memfd:") && rest != b"dev/zero" =>
            {
                let path = std::ffi::OsStr::from_bytes(path).into();
                Self::File { path, inode }
            }
            _ => Self::Anonymous,
        }
    }
}

impl CodeMapping {
    pub fn new(addresses: Range<u64>, offset: u64, code: MappedCode) -> Self {
        Self {
            addresses,
            offset,
            code,
            seen_at: SystemTime::now(),
            object: OnceCell::new(),
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.addresses == other.addresses && self.offset == other.offset && self.code == other.code
    }
}

impl AddressSpace {
    fn get(&self, address: u64) -> Option<&Rc<CodeMapping>> {
        let (_, mapping) = self.mappings.range(..=address).next_back()?;
        mapping.addresses.contains(&address).then_some(mapping)
    }

    /// Adds a mapping, which takes its addresses from any that had them.
    pub fn insert(&mut self, new: CodeMapping) {
        let Range { start, end } = new.addresses;
        let mappings = Rc::make_mut(&mut self.mappings);
        while let Some((&first, old)) = mappings.range(..end).next_back()
            && old.addresses.end > start
            && let Some(old) = mappings.remove(&first)
        {
            for rest in [first..start, end..old.addresses.end] {
                if !rest.is_empty() {
                    let kept = CodeMapping {
                        offset: old.offset.wrapping_add(rest.start - first),
                        addresses: rest.clone(),
                        code: old.code.clone(),
                        seen_at: old.seen_at,
                        object: old.object.clone(),
                    };
                    mappings.insert(rest.start, Rc::new(kept));
                }
            }
            if old.code != MappedCode::Anonymous {
                self.unwinder = SpaceUnwinder::default();
                self.unwindable.clear();
            }
        }
        if mappings.len() < MAX_MAPPINGS && start < end {
            mappings.insert(start, Rc::new(new));
        }
    }
}

impl AddressSpaces {
    pub fn of(&mut self, pid: u32) -> &mut AddressSpace {
        let space = self.0.entry(pid).or_default();
        space.is_used.set(true);
        space
    }

    pub fn exec(&mut self, pid: u32) {
        *self.of(pid) = AddressSpace {
            is_complete: true,
            is_used: true.into(),
            ..AddressSpace::default()
        };
    }

    pub fn fork(&mut self, child: u32, parent: u32) {
        let of_parent = self.of(parent);
        let space = AddressSpace {
            mappings: of_parent.mappings.clone(),
            is_complete: of_parent.is_complete,
            is_outdated: of_parent.is_outdated,
            parent: Some(parent),
            is_used: true.into(),
            ..AddressSpace::default()
        };
        self.0.insert(child, space);
    }

    /// Has each space checked against `/proc` when it is next needed. A process that has ended by
    /// then keeps the mappings that are known.
    pub fn mark_outdated(&mut self) {
        self.0.values_mut().for_each(|it| it.is_outdated = true);
    }

    /// The mapping at an address. Those from before the first record come from `/proc`.
    pub fn find(&mut self, procfs: &Procfs, pid: u32, address: u64) -> Option<Rc<CodeMapping>> {
        let space = self.of(pid);
        if std::mem::take(&mut space.is_outdated) {
            let current = mappings_in_proc(procfs, pid);
            space.is_complete = current.is_some();
            for mapping in current.into_iter().flatten() {
                let known = space.get(mapping.addresses.start);
                if known.is_none_or(|it| !it.is_same_as(&mapping)) {
                    space.insert(mapping);
                }
            }
        }
        if space.get(address).is_none() && !std::mem::replace(&mut space.is_complete, true) {
            // It may have ended already. Without an exec it had its parent's code.
            let mut candidates = [Some(pid), space.parent].into_iter().flatten();
            let current = candidates.find_map(|it| mappings_in_proc(procfs, it));
            for mapping in current.into_iter().flatten() {
                if space.get(mapping.addresses.start).is_none() {
                    space.insert(mapping);
                }
            }
        }
        space.get(address).cloned()
    }

    /// Drops the processes that have ended, and of which no record has told since the last call.
    pub fn forget_ended(&mut self) {
        (self.0).retain(|pid, it| it.is_used.take() || clock::process_runtime(*pid).is_some());
    }
}

/// A process's executable mappings. None if it has ended, or may not be read.
fn mappings_in_proc(procfs: &Procfs, pid: u32) -> Option<Vec<CodeMapping>> {
    let maps = procfs.memory_maps(pid).filter(|maps| maps.len() > 0)?;
    let mut mappings = Vec::new();
    for map in maps {
        if map.perms.contains(MMPermissions::EXECUTE) {
            let code = match &map.pathname {
                MMapPath::Path(path) => {
                    MappedCode::of(path.as_os_str().as_encoded_bytes(), map.inode)
                }
                MMapPath::Vdso => MappedCode::Vdso,
                MMapPath::Other(name) if name.starts_with("uprobes") => MappedCode::Uprobes,
                _ => MappedCode::Anonymous,
            };
            mappings.push(CodeMapping::new(
                map.address.0..map.address.1,
                map.offset,
                code,
            ));
        }
    }
    Some(mappings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_lost_records_a_live_process_is_read_again_and_an_ended_one_keeps_its_code() {
        let procfs = Procfs::new(&crate::source::linux::roots::Roots::host());
        let (live, ended) = (std::process::id(), u32::MAX >> 1);
        let address = mappings_in_proc as *const () as u64;
        let mut spaces = AddressSpaces::default();
        for pid in [live, ended] {
            spaces.exec(pid);
            let old = CodeMapping::new(address..address + 1, 0, MappedCode::Vdso);
            spaces.of(pid).insert(old);
        }
        spaces.mark_outdated();
        let mut code = |pid| spaces.find(&procfs, pid, address).unwrap().code.clone();
        assert_eq!(code(ended), MappedCode::Vdso);
        let program = std::env::current_exe().unwrap();
        assert!(matches!(code(live), MappedCode::File { path, .. } if path == program));
    }

    #[test]
    fn a_mapping_in_the_middle_of_another_leaves_both_its_ends() {
        let mut space = AddressSpace::default();
        space.insert(CodeMapping::new(
            100..400,
            1000,
            MappedCode::of(b"/a (deleted)", 7),
        ));
        space.insert(CodeMapping::new(200..300, 0, MappedCode::of(b"//anon", 0)));
        let found = |address| {
            space
                .get(address)
                .map(|it| (it.addresses.clone(), it.offset))
        };
        assert_eq!(found(199), Some((100..200, 1000)));
        assert_eq!(found(200), Some((200..300, 0)));
        assert_eq!(found(300), Some((300..400, 1200)));
        assert_eq!(found(400), None);
    }
}

//! Finds the threads and descendants of some processes.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::reader::{Procfs, TaskIds};
use crate::source::OpenError;

/// Tasks keep being born in some programs, so attaching cannot wait for a still moment for ever.
const MAX_ATTACH_ATTEMPTS: usize = 4;

/// Some processes, and all their descendants that have been seen.
#[derive(Debug, Default)]
pub(crate) struct ProcessTree {
    /// The processes known to belong. An orphan stays, although it gets a new parent.
    members: BTreeSet<u32>,
    /// The parent of every process on the machine, so that only new ones cost a read.
    parents: FxHashMap<u32, u32>,
}

impl ProcessTree {
    pub fn of(pids: impl IntoIterator<Item = u32>) -> Self {
        Self {
            members: pids.into_iter().collect(),
            parents: FxHashMap::default(),
        }
    }

    pub fn members(&self) -> &BTreeSet<u32> {
        &self.members
    }

    /// Adds a process. Returns whether it is new.
    pub fn insert(&mut self, pid: u32) -> bool {
        self.members.insert(pid)
    }

    /// Adds new descendants, and drops the members that are gone.
    pub fn refresh(&mut self, procfs: &Procfs) {
        let known = std::mem::take(&mut self.parents);
        for pid in procfs.pids() {
            if let Some(parent) = known.get(&pid) {
                self.parents.insert(pid, *parent);
            } else if let Some(stat) = procfs.thread_stat(TaskIds::main_thread(pid)) {
                self.parents.insert(pid, stat.ppid as u32);
            }
        }
        let mut has_grown = true;
        while has_grown {
            has_grown = false;
            for (pid, parent) in &self.parents {
                has_grown |= self.members.contains(parent) && self.members.insert(*pid);
            }
        }
        self.members.retain(|pid| self.parents.contains_key(pid));
    }

    /// Refreshes the tree, and lists every thread of every member.
    pub fn threads(&mut self, procfs: &Procfs) -> Vec<TaskIds> {
        self.refresh(procfs);
        (self.members.iter().flat_map(|pid| procfs.threads(*pid))).collect()
    }

    /// Lets `open` put inherited counters on every thread. A task that is born meanwhile may or may
    /// not have inherited them, so then all is done again.
    pub fn attach<T>(&mut self, procfs: &Procfs, mut open: impl FnMut(&[TaskIds]) -> T) -> T {
        let mut threads = self.threads(procfs);
        for _ in 1..MAX_ATTACH_ATTEMPTS {
            let opened = open(&threads);
            let known: BTreeSet<TaskIds> = threads.into_iter().collect();
            threads = self.threads(procfs);
            if threads.iter().all(|thread| known.contains(thread)) {
                return opened;
            }
        }
        open(&threads)
    }
}

/// Checks that `/proc` can be used, and that these numbers are those of live processes.
pub(crate) fn check_pids(procfs: &Procfs, pids: &[u32]) -> Result<(), OpenError> {
    if !procfs.is_usable() {
        return Err(OpenError::NoProcfs);
    }
    for &tid in pids {
        match procfs.process_of(tid) {
            None => return Err(OpenError::NoProcess(tid)),
            Some(pid) if pid != tid => return Err(OpenError::NotAProcess { tid, pid }),
            Some(_) => {}
        }
    }
    Ok(())
}

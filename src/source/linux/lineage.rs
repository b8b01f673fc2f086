//! Finds the threads and descendants of some processes, and opens counters on them all.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::proc::Proc;
use crate::source::OpenError;

/// A thread's process and its own id.
pub(super) type TaskIds = (u32, u32);

/// Tasks keep being born in some programs, so attaching cannot wait for a still moment for ever.
const ATTEMPTS: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Lineage {
    /// The processes known to belong. An orphan stays, although it gets a new parent.
    members: BTreeSet<u32>,
    /// Of every process seen, so that only new ones cost a read.
    parents: FxHashMap<u32, u32>,
}

impl Lineage {
    pub fn of(pids: impl IntoIterator<Item = u32>) -> Self {
        Self {
            members: pids.into_iter().collect(),
            parents: FxHashMap::default(),
        }
    }

    pub fn members(&self) -> &BTreeSet<u32> {
        &self.members
    }

    pub fn admit(&mut self, pid: u32) {
        self.members.insert(pid);
    }

    /// Every thread of every member, after taking in new descendants and dropping ended members.
    pub fn tasks(&mut self, proc: &Proc) -> Vec<TaskIds> {
        let parent = |pid: u32| {
            self.parents
                .get(&pid)
                .copied()
                .or_else(|| Some(proc.thread_stat(pid, pid)?.ppid as u32))
        };
        self.parents = proc
            .pids()
            .into_iter()
            .filter_map(|pid| Some((pid, parent(pid)?)))
            .collect();
        loop {
            let known = self.members.len();
            for (pid, parent) in &self.parents {
                if self.members.contains(parent) {
                    self.members.insert(*pid);
                }
            }
            if self.members.len() == known {
                break;
            }
        }
        self.members.retain(|pid| self.parents.contains_key(pid));
        let threads = |&pid: &u32| proc.tids(pid).into_iter().map(move |tid| (pid, tid));
        self.members.iter().flat_map(threads).collect()
    }

    /// Lets `open` put inherited counters on every task. One born meanwhile may or may not have
    /// inherited them, so then all is done again.
    pub fn attach<T>(&mut self, proc: &Proc, mut open: impl FnMut(&[TaskIds]) -> T) -> T {
        let mut tasks = self.tasks(proc);
        for _ in 1..ATTEMPTS {
            let opened = open(&tasks);
            let known: BTreeSet<TaskIds> = tasks.into_iter().collect();
            tasks = self.tasks(proc);
            if tasks.iter().all(|task| known.contains(task)) {
                return opened;
            }
        }
        open(&tasks)
    }
}

/// Refuses numbers that are not those of live processes.
pub(super) fn check_pids(proc: &Proc, pids: &[u32]) -> Result<(), OpenError> {
    if !proc.is_usable() {
        return Err(OpenError::NoProcfs);
    }
    for &tid in pids {
        match proc.process_of(tid) {
            None => return Err(OpenError::NoProcess(tid)),
            Some(pid) if pid != tid => return Err(OpenError::NotAProcess { tid, pid }),
            Some(_) => {}
        }
    }
    Ok(())
}

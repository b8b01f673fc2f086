//! Finds the threads and descendants of some processes.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use rustix::{
    io::Errno,
    process::{Pid, test_kill_process},
};

use super::{
    reader::{Procfs, TaskIds},
    stat::{self, Stat},
};
use crate::source::OpenError;

/// Tasks keep being born in some programs, so attaching cannot wait for a still moment for ever.
const MAX_ATTACH_ATTEMPTS: usize = 4;

/// Some processes, and all their descendants that have been seen.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProcessTree {
    /// The processes known to belong. An orphan stays, although it gets a new parent.
    members: BTreeSet<u32>,
    /// Every process on the machine, so that only new ones cost a read.
    listed: FxHashMap<u32, ListedProcess>,
}

/// A process as it was when it was first listed.
#[derive(Clone, Copy, Debug)]
struct ListedProcess {
    inode: u64,
    parent: u32,
    /// In clock ticks since boot.
    started: u64,
}

impl ProcessTree {
    pub fn of(pids: impl IntoIterator<Item = u32>) -> Self {
        Self {
            members: pids.into_iter().collect(),
            listed: FxHashMap::default(),
        }
    }

    pub fn members(&self) -> &BTreeSet<u32> {
        &self.members
    }

    /// A process's parent as of its first listing, if that is still the process with that id.
    pub fn parent(&self, pid: u32) -> Option<u32> {
        let child = self.listed.get(&pid)?;
        match self.listed.get(&child.parent) {
            Some(parent) if parent.started > child.started => None,
            _ => Some(child.parent),
        }
    }

    /// Adds some processes with the descendants that they had at the last refresh.
    pub fn extend(&mut self, pids: impl IntoIterator<Item = u32>) {
        self.members.extend(pids);
        let mut has_grown = true;
        while has_grown {
            has_grown = false;
            for pid in self.listed.keys() {
                let belongs = (self.parent(*pid)).is_some_and(|it| self.members.contains(&it));
                has_grown |= belongs && self.members.insert(*pid);
            }
        }
    }

    pub fn remove(&mut self, pid: u32) {
        self.members.remove(&pid);
    }

    /// Adds new descendants, and drops the members that are gone. Returns the other processes that
    /// have been born since the last refresh.
    pub fn refresh(&mut self, procfs: &Procfs) -> Vec<Stat> {
        let before = std::mem::take(&mut self.listed);
        let mut born = Vec::new();
        for (pid, inode) in procfs.pids_with_inodes() {
            let known = before.get(&pid);
            if let Some(known) = known.filter(|it| it.inode == inode) {
                self.listed.insert(pid, *known);
                continue;
            }
            let Some(stat) = procfs.thread_stat(TaskIds::main_thread(pid)) else {
                continue;
            };
            let (parent, started) = (stat.ppid as u32, stat.starttime);
            self.listed.insert(
                pid,
                ListedProcess {
                    inode,
                    parent,
                    started,
                },
            );
            if !before.is_empty() && known.is_none_or(|it| it.started != started) {
                if known.is_some() {
                    self.members.remove(&pid);
                }
                born.push(stat);
            }
        }
        self.extend([]);
        self.members.retain(|pid| self.listed.contains_key(pid));
        born.retain(|stat| !self.members.contains(&(stat.pid as u32)));
        born
    }

    /// Whether any member has a thread that has not ended.
    pub fn is_alive(&self, procfs: &Procfs) -> bool {
        let mut stats = (self.members.iter()).filter_map(|it| procfs.process_stat(*it));
        stats.any(|stat| !stat::process_has_ended(&stat))
    }

    /// Every thread of every member.
    pub fn member_threads(&self, procfs: &Procfs) -> Vec<TaskIds> {
        (self.members.iter().flat_map(|pid| procfs.threads(*pid))).collect()
    }

    /// Refreshes the tree, and lists every thread of every member.
    pub fn threads(&mut self, procfs: &Procfs) -> Vec<TaskIds> {
        self.refresh(procfs);
        self.member_threads(procfs)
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
            None if exists(tid) => return Err(OpenError::HiddenProcess(tid)),
            None => return Err(OpenError::NoProcess(tid)),
            Some(pid) if pid != tid => return Err(OpenError::NotAProcess { tid, pid }),
            Some(_) => {}
        }
    }
    Ok(())
}

/// Whether the id is that of a process which this user may not signal.
fn exists(pid: u32) -> bool {
    Pid::from_raw(pid as i32).is_some_and(|pid| test_kill_process(pid) == Err(Errno::PERM))
}

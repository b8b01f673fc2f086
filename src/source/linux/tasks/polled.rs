//! Keeps the table of tasks up to date from the `stat` files that a collector polls.

use std::sync::Arc;

use super::{Task, TaskTable};
use crate::source::{
    Process, Thread,
    linux::procfs::{
        TaskIds,
        cgroups::Membership,
        full_name,
        stat::{self, Stat},
    },
};

impl TaskTable {
    /// A process as it is now. `stat` is the process's own, or its main thread's.
    pub fn describe_process(&mut self, pid: u32, stat: &Stat) -> Arc<Process> {
        let name = stat::name(stat);
        Arc::new(Process {
            pid,
            started: stat::started(stat),
            full_name: full_name(&self.procfs, pid, &name),
            name,
            user: self.read_user(pid),
            cgroup: self.read_cgroup(pid, stat),
            invocation: self.polled_invocation(stat),
        })
    }

    fn read_cgroup(&self, pid: u32, stat: &Stat) -> Option<Arc<str>> {
        if !self.with_cgroups {
            return None;
        }
        let alive = || {
            if !stat::is_exiting(stat) {
                return Some(pid);
            }
            let mut others = self.procfs.threads(pid).map(|ids| ids.tid);
            others.find(|tid| *tid != pid)
        };
        match Membership::of(&self.procfs, pid, alive) {
            Some(membership) => Some(membership.shown),
            None => self.process(pid)?.shared.cgroup.clone(),
        }
    }

    /// A process as it is in this tick. It is read only if none of its threads has been observed yet.
    pub fn read_process(&mut self, pid: u32) -> Option<Arc<Process>> {
        if let Some(entry) = self.process(pid)
            && entry.user_read_in == Some(self.tick)
        {
            return Some(entry.shared.clone());
        }
        let stat = self.procfs.thread_stat(TaskIds::main_thread(pid))?;
        Some(self.describe_process(pid, &stat))
    }

    /// Takes in a thread's `stat`. A thread or process with a known id but another start time gets
    /// an entry of its own, and the caller forgets the old one.
    pub fn observe(&mut self, stat: &Stat, process: &Arc<Process>) -> Task {
        let ids = TaskIds {
            pid: process.pid,
            tid: stat.pid as u32,
        };
        let thread = Arc::new(Thread {
            tid: ids.tid,
            started: stat::started(stat),
            name: stat::name(stat),
            process: process.clone(),
            has_ended: stat::has_ended(stat),
        });
        let known_process = self.process(ids.pid);
        if known_process.is_some_and(|it| it.shared.started != process.started) {
            self.by_pid.remove(&ids.pid);
        }
        let known = self.by_tid.get(&ids.tid).copied().filter(|key| {
            (self.threads.get(key)).is_some_and(|it| it.ids == ids && it.started == thread.started)
        });
        let key = known.unwrap_or_else(|| self.add(ids, thread.started, Some(process)));
        if let Some(entry) = self.threads.get_mut(&key) {
            entry.name = Some(thread.name.clone());
            entry.is_described = true;
            entry.shared = Some(thread.clone());
            if let Some(entry) = self.processes.get_mut(&entry.process) {
                entry.shared = process.clone();
                entry.is_described = true;
                entry.user_read_in = Some(self.tick);
            }
        }
        Task { key, thread }
    }
}

//! Keeps each process's command line and parent up to date, at a cost that does not grow with the
//! processes that sleep.

use std::sync::Arc;

use super::{TaskKey, TaskTable};
use crate::source::{
    Invocation,
    linux::procfs::{
        TaskIds, has_command_line, invocation,
        stat::{self, Stat},
    },
};

impl TaskTable {
    /// Reads a live process's invocation, if that is due. A caller that knows its `parent` spares the
    /// reading of `stat` while nothing changes.
    pub(super) fn refresh_invocation(&mut self, key: TaskKey, parent: Option<u32>) -> Option<()> {
        let process = self.processes.get_mut(&key)?;
        if !process.invocation_reads.take(self.tick) {
            return Some(());
        }
        let (pid, known) = (process.shared.pid, &process.shared.invocation);
        if let Some(command) = &known.command
            && parent.is_some()
            && parent == known.ppid
            && has_command_line(&self.procfs, pid, command)
        {
            return Some(());
        }
        let stat = self.procfs.thread_stat(TaskIds::main_thread(pid))?;
        // An exiting process has no arguments left, and a later one may have the id.
        let is_same = !process.is_described || stat::started(&stat) == process.shared.started;
        if is_same && !stat::is_exiting(&stat) {
            let now = invocation(&self.procfs, &stat);
            if now != process.shared.invocation {
                Arc::make_mut(&mut process.shared).invocation = now;
            }
        }
        Some(())
    }

    /// The invocation of a process whose `stat` has just been read.
    pub(super) fn polled_invocation(&mut self, stat: &Stat) -> Invocation {
        let key = self.by_pid.get(&(stat.pid as u32));
        let known = key
            .and_then(|key| self.processes.get_mut(key))
            .filter(|known| {
                known.shared.started == stat::started(stat) && known.shared.name == stat::name(stat)
            });
        let Some(known) = known else {
            return invocation(&self.procfs, stat);
        };
        known.set_exec_mark(stat.startstack);
        if !stat::is_exiting(stat) && known.invocation_reads.take(self.tick) {
            Arc::make_mut(&mut known.shared).invocation = invocation(&self.procfs, stat);
        }
        Invocation {
            ppid: Some(stat.ppid as u32),
            ..known.shared.invocation.clone()
        }
    }
}

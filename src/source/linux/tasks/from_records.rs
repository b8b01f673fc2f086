//! Keeps the table of tasks up to date from `PERF_RECORD_FORK`, `_EXIT` and `_COMM`.

use std::sync::Arc;

use super::{TaskKey, TaskTable};
use crate::{
    source::{
        Invocation, Process, Thread,
        linux::{
            clock,
            perf::records::IDLE_ID,
            procfs::{ProcCounters, TaskIds},
        },
    },
    text::lossless,
};

/// A table with fewer threads than this is too small for eviction to matter.
const MIN_THREADS_TO_EVICT: usize = 2048;
/// A thread that has not run for this many ticks since its birth can be evicted.
pub(super) const IDLE_TICKS: u64 = 3;

impl TaskTable {
    /// `time` is the record's, on the raw monotonic clock.
    pub fn fork(&mut self, child: TaskIds, parent: TaskIds, time: u64) {
        if child.tid == IDLE_ID {
            return;
        }
        // The child may be gone by the end of the tick, and then what it inherited is all there is.
        let parent_pid = parent.pid;
        let parent = self.describe_parent(parent);
        let inherited = parent.as_ref().map(|parent| Process {
            name: parent.name.clone(),
            invocation: Invocation {
                ppid: Some(parent_pid),
                ..parent.process.invocation.clone()
            },
            ..(*parent.process).clone()
        });
        if child.is_main_thread() {
            self.by_pid.remove(&child.pid);
        }
        let started = clock::date(clock::since_boot(time));
        let key = self.add(child, started, inherited.as_ref());
        if let Some(entry) = self.threads.get_mut(&key) {
            entry.name = parent.map(|parent| parent.name.clone());
            entry.totals = ProcCounters::ZERO;
            entry.born_in = Some(self.tick);
        }
        let parent = self.process(parent_pid);
        let sampled_cgroup = parent.and_then(|parent| parent.sampled_cgroup.clone());
        if let Some(process) = self.processes.get_mut(&key) {
            process.sampled_cgroup = sampled_cgroup;
        }
    }

    /// Takes the id and the path of a new cgroup.
    pub fn add_cgroup(&mut self, id: u64, path: &[u8]) {
        if let Some(ids) = &mut self.cgroup_ids {
            ids.created(id, lossless(path));
        }
    }

    /// What is known of a parent. `/proc` is read only for what is unknown, since the records being
    /// applied may be older than what `/proc` now says.
    fn describe_parent(&mut self, ids: TaskIds) -> Option<Arc<Thread>> {
        if ids.tid == IDLE_ID {
            return None;
        }
        let key = self.key_of(ids);
        let entry = self.threads.get(&key)?;
        let process = self.processes.get(&entry.process)?;
        let may_have_moved = self.with_cgroups && process.cgroup_read_in != Some(self.tick);
        if entry.name.is_none() || process.shared.user.is_none() || may_have_moved {
            self.describe(key, None)
        } else {
            self.thread(key)
        }
    }

    /// `name` may be padded with zeros.
    pub fn rename(&mut self, ids: TaskIds, name: &[u8]) {
        if ids.tid != IDLE_ID {
            let name = name.split(|byte| *byte == 0).next().unwrap_or(name);
            let key = self.key_of(ids);
            self.set_name(key, ids, String::from_utf8_lossy(name).into());
        }
    }

    /// Returns the key of the thread that ended.
    pub fn exit(&mut self, ids: TaskIds) -> Option<TaskKey> {
        if ids.tid == IDLE_ID {
            return None;
        }
        let key = self.key_of(ids);
        self.mark_ended(key);
        Some(key)
    }

    /// Drops the threads that have slept ever since their birth, if they are most of a large table.
    /// One that runs after all is then learnt from `/proc`.
    ///
    /// Main threads, and with them processes, go only if the collector can tell when a process has
    /// started exactly as it did the first time.
    pub fn evict_idle(&mut self, with_processes: bool) {
        if self.threads.len() < MIN_THREADS_TO_EVICT || !self.tick.is_multiple_of(IDLE_TICKS) {
            return;
        }
        let mut idle = Vec::new();
        for (key, entry) in &self.threads {
            let has_slept = entry
                .born_in
                .is_some_and(|born| born + IDLE_TICKS <= self.tick);
            if has_slept && (with_processes || !entry.ids.is_main_thread()) {
                idle.push(*key);
            }
        }
        if idle.len() > self.threads.len() / 2 {
            for key in idle {
                self.forget(key);
            }
            self.threads.shrink_to_fit();
            self.by_tid.shrink_to_fit();
            self.processes.shrink_to_fit();
            self.by_pid.shrink_to_fit();
        }
    }
}

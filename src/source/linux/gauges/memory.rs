//! Reads the sizes of the processes that have rows, at a cost that does not grow with those that
//! sleep.

use std::{cmp::Reverse, sync::Arc};

use rustc_hash::FxHashMap;

use crate::source::{
    MemorySizes, Owner, Process, ProcessMemory, TaskCounts,
    linux::{
        clock,
        procfs::{Procfs, Statm, TaskIds, stat},
    },
};

/// A row stays on screen for a while after its process has last run. So many of those are still
/// read, for so many ticks.
const MAX_RECENT_PROCESSES: usize = 64;
const MAX_RECENT_TICKS: u64 = 31;
/// The most processes whose `statm` stays open.
const MAX_OPEN_FILES: usize = 32;

/// A reader of `rss` and `swap`.
#[derive(Debug)]
pub(super) struct MemoryReader {
    pub with_swap: bool,
    /// Ticks list the tasks that did not run too.
    pub lists_all: bool,
    procfs: Procfs,
    /// Unset in a PID namespace, where `KTHREADD` is some other process.
    sees_kernel_threads: bool,
    by_pid: FxHashMap<u32, RecentProcess>,
    /// The files that the last tick has read, by their processes' ids.
    open: FxHashMap<u32, Statm>,
    tick: u64,
}

/// A process as of the last tick that listed it.
#[derive(Debug)]
struct RecentProcess {
    process: Arc<Process>,
    /// The thread to ask, since a main thread that has exited reports no memory.
    tid: u32,
    tick: u64,
    busy_seconds: f64,
}

impl MemoryReader {
    pub fn new(procfs: Procfs) -> Self {
        let kthreadd = procfs.thread_stat(TaskIds::main_thread(Process::KTHREADD));
        Self {
            sees_kernel_threads: kthreadd.is_some_and(|it| stat::is_kernel_thread(&it)),
            with_swap: false,
            lists_all: false,
            procfs,
            by_pid: FxHashMap::default(),
            open: FxHashMap::default(),
            tick: 0,
        }
    }

    pub fn read(&mut self, tasks: &[TaskCounts]) -> MemorySizes {
        self.tick += 1;
        tasks.iter().for_each(|task| self.list(task));
        self.forget_sleepers();
        let mut sizes = MemorySizes {
            processes: Vec::with_capacity(self.by_pid.len()),
            is_complete: self.lists_all,
        };
        self.open.retain(|pid, _| self.by_pid.contains_key(pid));
        let mut open = std::mem::take(&mut self.open);
        for (pid, listed) in &self.by_pid {
            // `swap` is read from the thread that `size_of` finds alive.
            let mut statm = open.remove(pid).filter(|_| !self.with_swap);
            sizes.processes.push(self.size_of(listed, &mut statm));
            if open.len() < MAX_OPEN_FILES {
                open.extend(statm.map(|it| (*pid, it)));
            }
        }
        self.open = open;
        sizes.processes.sort_unstable_by_key(|it| it.process.pid);
        // The id of one that has ended may go to a task that is not watched.
        for ended in sizes.processes.iter().filter(|it| it.rss == Some(0)) {
            if !self.is_kernel_thread(&ended.process)
                && clock::process_runtime(ended.process.pid).is_none()
            {
                self.by_pid.remove(&ended.process.pid);
            }
        }
        sizes
    }

    fn list(&mut self, task: &TaskCounts) {
        let Some(process) = task.owner.process() else {
            return;
        };
        let live_tid = match &task.owner {
            Owner::Thread(thread) if !thread.has_ended => Some(thread.tid),
            _ => None,
        };
        let mut listed = RecentProcess {
            process: process.clone(),
            tid: live_tid.unwrap_or(process.pid),
            tick: self.tick,
            busy_seconds: task.busy_seconds.number().unwrap_or(0.0),
        };
        match self.by_pid.get(&process.pid) {
            Some(known) if known.process.started > process.started => return,
            Some(known) if known.tick == self.tick && live_tid.is_none() => listed.tid = known.tid,
            _ => {}
        }
        self.by_pid.insert(process.pid, listed);
    }

    /// Keeps, of the processes that this tick lacks, those that ran last and most.
    fn forget_sleepers(&mut self) {
        let mut sleepers = Vec::new();
        for (pid, listed) in self.by_pid.iter().filter(|(_, it)| it.tick < self.tick) {
            let busy = Reverse(listed.busy_seconds.to_bits());
            sleepers.push((self.tick - listed.tick, busy, *pid));
        }
        sleepers.sort_unstable();
        for (rank, (ticks, _, pid)) in sleepers.into_iter().enumerate() {
            if self.lists_all || rank >= MAX_RECENT_PROCESSES || ticks > MAX_RECENT_TICKS {
                self.by_pid.remove(&pid);
            }
        }
        self.by_pid.shrink_to(4 * self.by_pid.len());
    }

    fn is_kernel_thread(&self, process: &Process) -> bool {
        self.sees_kernel_threads && process.is_kernel_thread()
    }

    /// `statm` is the file that served the last time, and is replaced if it no longer does.
    fn size_of(&self, listed: &RecentProcess, statm: &mut Option<Statm>) -> ProcessMemory {
        let pid = listed.process.pid;
        if self.is_kernel_thread(&listed.process) {
            return ProcessMemory {
                process: listed.process.clone(),
                rss: Some(0),
                swap: Some(0),
            };
        }
        let mut ids = TaskIds {
            pid,
            tid: listed.tid,
        };
        let mut rss = statm.as_ref().and_then(Statm::resident_bytes);
        if rss.is_none_or(|bytes| bytes == 0) {
            *statm = self.procfs.statm(ids.tid);
            rss = statm.as_ref().and_then(Statm::resident_bytes);
        }
        if rss.is_none() {
            // That thread has ended, but another may live.
            let mut sizes = (self.procfs.threads(pid))
                .filter_map(|ids| Some((ids, self.procfs.statm(ids.tid)?.resident_bytes()?)));
            if let Some((other, bytes)) = sizes.find(|(_, bytes)| *bytes > 0) {
                (ids, rss) = (other, Some(bytes));
            }
        }
        let has_ended = rss.is_none() && clock::process_runtime(pid).is_none();
        let swap = match rss {
            _ if has_ended => Some(0),
            Some(_) if self.with_swap => self.procfs.swapped_bytes(ids),
            _ => None,
        };
        ProcessMemory {
            process: listed.process.clone(),
            rss: if has_ended { Some(0) } else { rss },
            swap,
        }
    }
}

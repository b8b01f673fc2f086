//! Gives each wait for a CPU to the ticks in which it passes. The kernel accounts a wait only once
//! it is over. Pure.

use rustc_hash::FxHashMap;

use super::sums::{SummedTask, TickSpan};
use crate::source::linux::{bpf::programs::layout::RawQueued, procfs::TaskIds};

/// The tasks that wait for a CPU.
#[derive(Debug, Default)]
pub(super) struct QueuedTasks {
    /// Those that the latest flush has found in the run queues.
    pub found: FxHashMap<TaskIds, RawQueued>,
    /// Those that were waiting when the last tick ended, and when this one does.
    before: FxHashMap<TaskIds, OpenWait>,
    now: FxHashMap<TaskIds, OpenWait>,
}

/// A wait that the kernel has yet to account.
#[derive(Clone, Copy, Debug)]
struct OpenWait {
    /// The nanoseconds of it that need no row any more.
    shown: u64,
    /// It began at a switch, so it is known to last until the next, also if no flush finds it.
    was_preempted: bool,
}

impl QueuedTasks {
    /// The part of a task's wait that lies in this tick. `accounted` is the kernel's addition.
    pub fn wait_of(
        &mut self,
        ids: TaskIds,
        task: &SummedTask,
        accounted: u64,
        tick: TickSpan,
    ) -> u64 {
        let mut wait = accounted.saturating_sub(self.before.remove(&ids).map_or(0, |it| it.shown));
        let since = match self.found.remove(&ids) {
            _ if task.is_queued => Some(task.left_at),
            Some(found) if found.seen_at > task.left_at => Some(found.since),
            _ => None,
        };
        if let Some(since) = since {
            let open = OpenWait {
                shown: tick.end.saturating_sub(since),
                was_preempted: task.is_queued,
            };
            self.now.insert(ids, open);
            wait += open.shown;
        }
        // A wait that no flush has found may have begun in an earlier tick.
        wait.min(tick.length.saturating_sub(task.time()))
    }

    /// Ends the tick. Returns the tasks that have waited in it without running, and for how long.
    pub fn finish_tick(&mut self, tick: TickSpan) -> Vec<(TaskIds, u64)> {
        let mut starved = Vec::new();
        for (ids, open) in self.before.iter_mut().filter(|(_, it)| it.was_preempted) {
            self.found.remove(ids);
            open.shown += tick.length;
            self.now.insert(*ids, *open);
            starved.push((*ids, tick.length));
        }
        for (ids, found) in self.found.drain() {
            let so_far = tick.end.saturating_sub(found.since);
            let wait = so_far.min(tick.length);
            let open = OpenWait {
                shown: self.before.get(&ids).map_or(so_far, |it| it.shown + wait),
                was_preempted: false,
            };
            self.now.insert(ids, open);
            starved.push((ids, wait));
        }
        self.before = std::mem::take(&mut self.now);
        starved
    }

    /// For when a task may have run unseen, so that it cannot be taken to wait still.
    pub fn forget_unseen(&mut self) {
        self.before.clear();
    }
}

//! Each task's time in state D and on futexes, by tick. Pure.

use rustc_hash::FxHashMap;

use super::sums::TaskInstance;
use crate::source::linux::bpf::programs::layout::{RawWaits, WaitsKey};
use crate::source::linux::procfs::{ProcCounters, ProcField};

/// Nanoseconds in each kind of wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct WaitTimes {
    io: u64,
    futex: u64,
}

/// One task's waits in one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TaskWaits {
    times: WaitTimes,
    pub pid: u32,
}

/// The totals of the tasks that have ever waited.
#[derive(Debug, Default)]
pub(super) struct WaitTotals(FxHashMap<WaitsKey, WaitingTask>);

#[derive(Clone, Copy, Debug, Default)]
struct WaitingTask {
    total: WaitTimes,
    /// The total when the tick began.
    shown: WaitTimes,
    has_ended: bool,
}

impl TaskWaits {
    pub fn add_to(&self, accounted: &mut ProcCounters) {
        accounted[ProcField::IoWait] = Some(self.times.io);
        accounted[ProcField::FutexWait] = Some(self.times.futex);
    }
}

impl WaitTotals {
    /// Takes an entry of the map, and counts a wait that goes on until `now`.
    pub fn update(&mut self, key: &WaitsKey, raw: &RawWaits, now: u64) {
        let total = |raw: i64| {
            if raw < 0 {
                now.saturating_add_signed(raw)
            } else {
                raw as u64
            }
        };
        let task = self.0.entry(*key).or_default();
        // The map is read a moment after `now`, and a wait may have begun in between.
        task.total.io = task.total.io.max(total(raw.io));
        task.total.futex = task.total.futex.max(total(raw.futex));
        task.has_ended = raw.has_ended != 0;
    }

    /// Ends a tick of so many nanoseconds, and returns the tasks that have waited in it.
    pub fn finish_tick(&mut self, length: u64) -> FxHashMap<TaskInstance, TaskWaits> {
        let mut waited = FxHashMap::default();
        self.0.retain(|key, task| {
            let io = (task.total.io - task.shown.io).min(length);
            let futex = (task.total.futex - task.shown.futex).min(length - io);
            task.shown = task.total;
            if io + futex > 0 {
                let WaitsKey { instance, tid, pid } = *key;
                let waits = TaskWaits {
                    times: WaitTimes { io, futex },
                    pid,
                };
                waited.insert(TaskInstance { instance, tid }, waits);
            }
            !task.has_ended
        });
        waited
    }
}

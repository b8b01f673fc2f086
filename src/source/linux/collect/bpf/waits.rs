//! Each task's time in state D and on futexes, by tick. Pure.

use rustc_hash::FxHashMap;

use super::sums::{TaskInstance, TickSpan};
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
pub(super) struct WaitTotals {
    tasks: FxHashMap<WaitsKey, WaitingTask>,
    /// If set, a thread is dropped once it has been on a futex since before the tick began, which was
    /// at this moment.
    skips_futexes_since: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
struct WaitingTask {
    total: WaitTimes,
    /// The total when the tick began.
    shown: WaitTimes,
    /// The futex's figure in the map, which stays the same throughout one wait.
    raw_futex: i64,
    /// When that was first seen.
    raw_futex_since: u64,
    has_ended: bool,
}

impl TaskWaits {
    pub fn add_to(&self, accounted: &mut ProcCounters) {
        accounted[ProcField::IoWait] = Some(self.times.io);
        accounted[ProcField::FutexWait] = Some(self.times.futex);
    }
}

impl WaitTotals {
    pub fn new(skips_long_futex_waits: bool) -> Self {
        Self {
            tasks: FxHashMap::default(),
            skips_futexes_since: skips_long_futex_waits.then_some(0),
        }
    }

    pub fn skips_long_futex_waits(&self) -> bool {
        self.skips_futexes_since.is_some()
    }

    /// Takes an entry of the map, and counts a wait that goes on until `now`. Returns whether the
    /// entry is to stay.
    pub fn update(&mut self, key: &WaitsKey, raw: &RawWaits, now: u64) -> bool {
        let total = |raw: i64| {
            if raw < 0 {
                now.saturating_add_signed(raw)
            } else {
                raw as u64
            }
        };
        let task = self.tasks.entry(*key).or_default();
        if task.raw_futex != raw.futex {
            (task.raw_futex, task.raw_futex_since) = (raw.futex, now);
        } else if raw.futex < 0 && Some(task.raw_futex_since) <= self.skips_futexes_since {
            self.tasks.remove(key);
            return false;
        }
        // The map is read a moment after `now`, and a wait may have begun in between.
        task.total.io = task.total.io.max(total(raw.io));
        task.total.futex = task.total.futex.max(total(raw.futex));
        task.has_ended = raw.has_ended != 0;
        !task.has_ended
    }

    /// Ends a tick, and returns the tasks that have waited in it.
    pub fn finish_tick(
        &mut self,
        TickSpan { end, length }: TickSpan,
    ) -> FxHashMap<TaskInstance, TaskWaits> {
        self.skips_futexes_since = self.skips_futexes_since.and(Some(end));
        let mut waited = FxHashMap::default();
        self.tasks.retain(|key, task| {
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
        self.tasks.shrink_to(2 * self.tasks.len());
        waited
    }
}

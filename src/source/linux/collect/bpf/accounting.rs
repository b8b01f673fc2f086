//! A task's user time, system time, switches and wait for a CPU in one tick, from what the hook has
//! seen of its accounting. Pure.

use super::sums::{SummedTask, switches};
use crate::source::linux::procfs::{ProcCounters, ProcField};

/// A task's totals, to be given to `change` with its next sums.
pub(super) fn totals(task: &SummedTask) -> ProcCounters {
    let mut totals = ProcCounters::default();
    totals[ProcField::RunWait] = Some(task.last.run_wait);
    totals[ProcField::Switches] = Some(switches(&task.last));
    totals
}

/// How a task's accounting has changed. `earlier` are the totals last seen under its id.
pub(super) fn change(task: &SummedTask, system_time: u64, earlier: &ProcCounters) -> ProcCounters {
    let (first, last) = (&task.first, &task.last);
    // A task that is moved to another CPU while it waits has that wait added before it is seen.
    let waited_before = match earlier[ProcField::RunWait] {
        Some(total) if earlier[ProcField::Switches] == Some(switches(first)) => total,
        _ if switches(first) == 0 => 0,
        _ => first.run_wait,
    };
    let time = task.time();
    let mut change = ProcCounters::ZERO;
    change[ProcField::Runtime] = Some(time);
    change[ProcField::UserTime] = Some(time - system_time);
    change[ProcField::SystemTime] = Some(system_time);
    change[ProcField::RunWait] = Some(last.run_wait.saturating_sub(waited_before));
    change.set_switches(
        last.voluntary.saturating_sub(first.voluntary),
        last.involuntary.saturating_sub(first.involuntary),
    );
    change
}

//! A task's times, switches and storage traffic in one tick, from what the hook has
//! seen of its accounting. Pure.

use super::sums::{SummedTask, switches};
use crate::source::linux::procfs::{ProcCounters, ProcField};

/// A task's totals, to be given to `change` with its next sums.
pub(super) fn totals(task: &SummedTask) -> ProcCounters {
    let mut totals = ProcCounters::default();
    totals[ProcField::RunWait] = Some(task.last.run_wait);
    totals[ProcField::Switches] = Some(switches(&task.last));
    totals[ProcField::ReadBytes] = Some(task.last.read_bytes);
    totals[ProcField::WriteBytes] = Some(task.last.write_bytes);
    totals
}

/// How a task's accounting has changed. `earlier` are the totals last seen under its id.
pub(super) fn change(task: &SummedTask, system_time: u64, earlier: &ProcCounters) -> ProcCounters {
    let (first, last) = (&task.first, &task.last);
    let time = task.time();
    let mut change = ProcCounters::ZERO;
    change[ProcField::Runtime] = Some(time);
    change[ProcField::UserTime] = Some(time - system_time);
    change[ProcField::SystemTime] = Some(system_time);
    for (field, at_first, at_last) in [
        (ProcField::RunWait, first.run_wait, last.run_wait),
        (ProcField::ReadBytes, first.read_bytes, last.read_bytes),
        (ProcField::WriteBytes, first.write_bytes, last.write_bytes),
    ] {
        // A total can rise before the task is seen, as when it is moved to another CPU while it
        // waits, or after a switch that was withheld.
        let before = match earlier[field] {
            Some(total) if earlier[ProcField::Switches] == Some(switches(first)) => total,
            _ if switches(first) == 0 => 0,
            _ => at_first,
        };
        change[field] = Some(at_last.saturating_sub(before));
    }
    change.set_switches(
        last.voluntary.saturating_sub(first.voluntary),
        last.involuntary.saturating_sub(first.involuntary),
    );
    change
}

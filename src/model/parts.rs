//! What one task's counts add to a sum.

use super::row::{NOT_COUNTED, UNSUPPORTED};
use crate::{
    source::{Owner, TaskCounts},
    value::Value,
};

/// What a task adds to the total of event `at`, with its weight. `idle_value` is the event's
/// count for a task that did not run.
pub(super) fn part_of_total(
    task: &TaskCounts,
    at: usize,
    idle_value: Value,
) -> Option<(Value, f64)> {
    let mut count = task.counts[at];
    // An owner that is no task lacks the kernel's accounting of tasks, but the total has it.
    if count == UNSUPPORTED {
        match task.owner {
            Owner::Idle | Owner::Unattributed => return None,
            Owner::ShortLived if weight(task) == 0.0 => return None,
            Owner::ShortLived if idle_value != UNSUPPORTED => count = NOT_COUNTED,
            Owner::ShortLived | Owner::EndedChildren(_) | Owner::Thread(_) | Owner::Process(_) => {}
        }
    }
    Some((count, weight(task)))
}

/// A task's weight in a `Sum`: its busy time.
pub(super) fn weight(task: &TaskCounts) -> f64 {
    task.busy_seconds.number().unwrap_or(0.0)
}

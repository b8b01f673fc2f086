//! The step that holds every collector's rows against a total which was counted independently.
//!
//! What the rows lack goes to a row of its own, and the rows that it may belong to are `partial`.

use super::{Owner, TaskCounts, Tick, TotalCounts, UnattributedOwner};
use crate::value::{Absence, Note, Value};

/// A count is `partial` if more than this share of it may be missing.
const MAX_UNMARKED_SHARE: f64 = 0.01;

/// The tolerance for rows that are parts of the CPUs' own readings.
pub(crate) const ROUNDING_SECONDS: f64 = 1e-6;

/// What a collector knows of its tasks' work apart from their rows.
#[derive(Clone, Debug)]
pub(crate) struct IndependentTotal {
    pub total: TotalCounts,
    /// The busy time by which the total can exceed the rows when nothing is missing.
    pub tolerance_seconds: f64,
    /// The row for what is missing: `Unattributed` or `ShortLived`.
    pub rest: Owner,
}

/// Adds a row for what the tick's rows lack of the total, and marks those that it may belong to.
pub(crate) fn reconcile(tick: &mut Tick, independent: &IndependentTotal) {
    if let Some(rest) = missing_row(tick, independent) {
        if rest.owner == Owner::ShortLived
            && let Some(total) = &mut tick.total
        {
            // The total of watched processes is made of their rows.
            let parts = [(total.busy_seconds, &*total.counts), rest.as_part()];
            *total = TotalCounts::of_tasks(tick.events.len(), parts.into_iter());
        }
        tick.tasks.push(rest);
    }
    if tick.status.unattributed == UnattributedOwner::AnyTask {
        let mut missing = MissingCounts::unattributed(tick);
        if independent.total.busy_seconds.has(Note::Partial) {
            missing = MissingCounts::of_time(f64::INFINITY, tick.events.len());
        }
        missing.mark_tasks(&mut tick.tasks);
    }
}

fn missing_row(tick: &Tick, independent: &IndependentTotal) -> Option<TaskCounts> {
    let in_rows = |value: &dyn Fn(&TaskCounts) -> Value| -> f64 {
        let numbers = tick.tasks.iter().filter_map(|task| value(task).number());
        numbers.sum()
    };
    let total = &independent.total;
    let busy_seconds = (total.busy_seconds).map(|busy| busy - in_rows(&|it| it.busy_seconds));
    if busy_seconds.number()? <= independent.tolerance_seconds {
        return None;
    }
    let mut counts = Vec::with_capacity(tick.events.len());
    for (at, (counted, total)) in tick.events.iter().zip(&total.counts).enumerate() {
        let is_exact = !total.has(Note::Partial) && !total.has(Note::Estimated);
        counts.push(match total {
            _ if counted.idle_value.absence().is_some() => counted.idle_value,
            Value::Number(..) if is_exact => {
                total.map(|count| (count - in_rows(&|it| it.counts[at])).max(0.0))
            }
            Value::Absent(Absence::PermissionDenied) => *total,
            Value::Number(..) | Value::Absent(_) => Value::Absent(Absence::NotCounted),
        });
    }
    Some(TaskCounts {
        owner: independent.rest.clone(),
        cpu: None,
        busy_seconds,
        counts: counts.into(),
    })
}

/// Work that some rows may lack.
#[derive(Clone, Debug)]
pub(crate) struct MissingCounts {
    busy_seconds: f64,
    /// For each event. Where it is unknown, busy time stands for it.
    counts: Vec<Option<f64>>,
}

impl MissingCounts {
    /// The sum of the tick's rows whose owners are `chosen`.
    pub fn of(tick: &Tick, chosen: impl Fn(&Owner) -> bool) -> Self {
        let mut missing = Self {
            busy_seconds: 0.0,
            counts: vec![Some(0.0); tick.events.len()],
        };
        for task in tick.tasks.iter().filter(|task| chosen(&task.owner)) {
            missing.busy_seconds += known(task.busy_seconds).unwrap_or(f64::INFINITY);
            for (sum, count) in missing.counts.iter_mut().zip(&task.counts) {
                *sum = sum.zip(known(*count)).map(|(sum, count)| sum + count);
            }
        }
        missing
    }

    /// Work of which only the time is known.
    pub fn of_time(busy_seconds: f64, events: usize) -> Self {
        Self {
            busy_seconds,
            counts: vec![None; events],
        }
    }

    /// Whether so much busy time would be clearly larger with this work.
    pub fn matters_to(&self, busy_seconds: f64) -> bool {
        self.busy_seconds > MAX_UNMARKED_SHARE * busy_seconds
    }

    /// The tick's `unattributed` rows.
    pub fn unattributed(tick: &Tick) -> Self {
        Self::of(tick, |owner| *owner == Owner::Unattributed)
    }

    /// Notes `partial` each of a row's values that would be clearly larger with this work.
    pub fn mark(&self, busy_seconds: &mut Value, counts: &mut [Value]) {
        let matters = |missing: f64, value: Value| {
            missing > MAX_UNMARKED_SHARE * value.number().unwrap_or(0.0)
        };
        let time_matters = self.matters_to(busy_seconds.number().unwrap_or(0.0));
        if time_matters {
            *busy_seconds = busy_seconds.noted(Note::Partial);
        }
        for (count, missing) in counts.iter_mut().zip(&self.counts) {
            if missing.map_or(time_matters, |missing| matters(missing, *count)) {
                *count = count.noted(Note::Partial);
            }
        }
    }

    /// Marks every row but the `unattributed` ones.
    pub fn mark_tasks(&self, tasks: &mut [TaskCounts]) {
        for task in tasks
            .iter_mut()
            .filter(|it| it.owner != Owner::Unattributed)
        {
            self.mark(&mut task.busy_seconds, &mut task.counts);
        }
    }
}

/// Whether time with no known task is no more than exits and the ends of ticks always leave.
pub(crate) fn is_negligible(unnamed: u64, interval: u64) -> bool {
    unnamed <= interval / 200
}

/// A value's number, unless the true one may be larger.
fn known(value: Value) -> Option<f64> {
    value.number().filter(|_| !value.has(Note::Partial))
}

#[cfg(test)]
mod tests {
    use std::{sync::Arc, time::SystemTime};

    use super::*;
    use crate::{
        registry::NameRegistry,
        source::{CountedEvent, TickStatus},
    };

    /// Rows with these busy seconds and faults, held against a total.
    fn reconciled(rows: &[(f64, f64)], total: (Value, f64), whose: UnattributedOwner) -> Tick {
        let faults = NameRegistry::new(Arc::default()).quantity("page-faults");
        let rows = rows.iter().map(|(busy, faults)| TaskCounts {
            owner: Owner::Idle,
            cpu: None,
            busy_seconds: Value::exact(*busy),
            counts: [Value::exact(*faults)].into(),
        });
        let mut tick = Tick {
            time: SystemTime::UNIX_EPOCH,
            seconds: 1.0,
            online_cpus: 2,
            events: Arc::new([CountedEvent {
                event: faults.unwrap().events().remove(0),
                idle_value: Value::ZERO,
                problem: None,
            }]),
            cpus: Vec::new(),
            tasks: rows.collect(),
            total: None,
            sockets: Vec::new(),
            throttling: Vec::new(),
            memory: None,
            profile: None,
            status: TickStatus {
                unattributed: whose,
                ..TickStatus::default()
            },
        };
        let independent = IndependentTotal {
            total: TotalCounts {
                busy_seconds: total.0,
                counts: [Value::exact(total.1)].into(),
            },
            tolerance_seconds: 0.02,
            rest: Owner::Unattributed,
        };
        reconcile(&mut tick, &independent);
        tick
    }

    fn faults(tick: &Tick) -> Vec<Value> {
        tick.tasks.iter().map(|task| task.counts[0]).collect()
    }

    #[test]
    fn rows_that_add_up_stay_as_they_are() {
        let total = (Value::exact(1.01), 101.0);
        let tick = reconciled(&[(1.0, 100.0)], total, UnattributedOwner::AnyTask);
        assert_eq!(faults(&tick), [Value::exact(100.0)]);
    }

    #[test]
    fn what_the_rows_lack_gets_a_row() {
        let total = (Value::exact(1.5), 400.0);
        let tick = reconciled(&[(1.0, 100.0)], total, UnattributedOwner::UnlistedTasks);
        assert_eq!(faults(&tick), [100.0, 300.0].map(Value::exact));
        assert_eq!(tick.tasks[1].busy_seconds, Value::exact(0.5));
    }

    #[test]
    fn a_row_is_partial_if_the_rest_could_change_it_by_a_percent() {
        let total = (Value::exact(1.5), 100_400.0);
        let rows = [(0.5, 100.0), (0.5, 100_000.0)];
        let tick = reconciled(&rows, total, UnattributedOwner::AnyTask);
        let small = Value::exact(100.0).noted(Note::Partial);
        assert_eq!(
            faults(&tick),
            [small, Value::exact(1e5), Value::exact(300.0)]
        );
    }

    #[test]
    fn every_row_is_partial_if_the_total_is() {
        let total = (Value::exact(1.0).noted(Note::Partial), 100.0);
        let tick = reconciled(&[(1.0, 100.0)], total, UnattributedOwner::AnyTask);
        assert!(faults(&tick)[0].has(Note::Partial));
    }
}

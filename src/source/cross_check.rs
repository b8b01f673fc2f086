//! Checks totals from counters against the CPU time in the kernel's own accounting.
//!
//! Either can fall short without any call failing, and then the affected counts are `suspect`.

use std::sync::Arc;

use super::{CpuTimes, EventSet, MeterReading, Totals};
use crate::{
    problem::Problem,
    registry::{Counting, Encoding, Event, EventUnit, KernelStat},
    value::{Absence, Note, Value},
};

/// The kernel's accounting moves in steps of 10 ms for each process.
const TOLERANCE_SECONDS: f64 = 0.05;

/// Which of the two saw clearly less CPU time than the other.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shortfall {
    /// The kernel takes the counters off a program that gains privileges at exec.
    OfCounters,
    /// The accounting lacks a descendant until an ancestor has waited for it.
    OfAccounting,
}

/// `user-time` and `system-time`, which must be among the totals that are checked.
pub(super) fn cpu_time_events() -> EventSet {
    vec![
        accounted("user-time", KernelStat::UserTime),
        accounted("system-time", KernelStat::SystemTime),
    ]
}

fn accounted(key: &str, stat: KernelStat) -> Arc<Event> {
    Arc::new(Event {
        key: key.into(),
        unit: EventUnit::Nanoseconds,
        counting: Counting::Accounting(stat),
    })
}

/// Gives a reason to each count that is absent or falls short although its counter opened. CPU time
/// is compared only `for_processes`, since nothing can take counters off a CPU.
pub(super) fn check(mut totals: Totals, for_processes: bool) -> MeterReading {
    let events = cpu_time_events();
    let [user, system] = [0, 1].map(|index| match totals.count(&events[index]) {
        // Reports give these times without notes.
        time if time.has(Note::Partial) => Value::Absent(Absence::NotCounted),
        time => time.map(|nanoseconds| nanoseconds / 1e9),
    });
    let shortfall = if for_processes {
        shortfall(totals.busy_seconds, user.zip(system, |a, b| a + b))
    } else {
        None
    };
    if shortfall == Some(Shortfall::OfCounters) {
        totals.busy_seconds = totals.busy_seconds.noted(Note::Suspect);
    }
    for (counted, count) in totals.events.iter_mut().zip(&mut totals.counts) {
        if counted.event.encodings().iter().any(Encoding::is_stale) {
            *count = Value::Absent(Absence::NotCounted);
        }
        if count.has(Note::Partial) {
            counted.problem.get_or_insert(Problem::AccountingGone);
        }
        let Some(problem) = problem_of(&counted.event, *count, shortfall) else {
            continue;
        };
        *count = match count {
            Value::Absent(_) => Value::Absent(problem.absence()),
            Value::Number(..) => count.noted(Note::Suspect),
        };
        counted.problem = Some(problem);
    }
    let problem = match shortfall {
        Some(Shortfall::OfAccounting) => Some(Problem::UnwaitedDescendants),
        Some(Shortfall::OfCounters) | None => None,
    };
    MeterReading {
        totals,
        cpu_times: CpuTimes {
            user,
            system,
            problem,
        },
    }
}

/// Whether counters saw less time than they do when all is well, which is to miss the end of each
/// process.
pub(super) fn counters_fall_short(counted_seconds: f64, accounted_seconds: f64) -> bool {
    accounted_seconds > 2.0 * counted_seconds + TOLERANCE_SECONDS
}

fn shortfall(counted_seconds: Value, accounted_seconds: Value) -> Option<Shortfall> {
    let counted = counted_seconds.number()?;
    let accounted = accounted_seconds.number()?;
    // Even when all is well, the accounting misses the time that a hypervisor steals.
    if counters_fall_short(counted, accounted) {
        Some(Shortfall::OfCounters)
    } else if counted > 1.25 * accounted + TOLERANCE_SECONDS {
        Some(Shortfall::OfAccounting)
    } else {
        None
    }
}

fn problem_of(event: &Event, count: Value, shortfall: Option<Shortfall>) -> Option<Problem> {
    if event.encodings().iter().any(Encoding::is_stale) {
        return Some(Problem::StaleUprobe);
    }
    if count.absence().is_some() {
        return match event.counting {
            Counting::Accounting(KernelStat::UserTime | KernelStat::SystemTime) => {
                Some(Problem::AccountingGone)
            }
            Counting::Accounting(_) => Some(Problem::NoAccountingTotal),
            _ => None,
        };
    }
    if event.is_per_package() {
        return None;
    }
    let is_accounted = event.encodings().is_empty() || count.has(Note::FromProc);
    match shortfall? {
        Shortfall::OfCounters if !is_accounted => Some(Problem::PrivilegedExec),
        Shortfall::OfAccounting if is_accounted => Some(Problem::UnwaitedDescendants),
        Shortfall::OfCounters | Shortfall::OfAccounting => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{registry::NameRegistry, source::CountedEvent};

    /// Checks 500 page faults, with these seconds from the counters and from the accounting.
    fn checked(counted_seconds: f64, user_seconds: f64) -> MeterReading {
        let faults = NameRegistry::new(Arc::default()).quantity("page-faults");
        let events = [faults.unwrap().events(), cpu_time_events()].concat();
        let events = events.into_iter().map(|event| CountedEvent {
            event,
            idle_value: Value::ZERO,
            problem: None,
        });
        let totals = Totals {
            events: events.collect(),
            counts: [500.0, user_seconds * 1e9, 0.0].map(Value::exact).into(),
            busy_seconds: Value::exact(counted_seconds),
            seconds: 2.0,
            cpus: 1,
        };
        check(totals, true)
    }

    #[test]
    fn totals_that_agree_stay_exact() {
        let reading = checked(1.0, 0.99);
        assert_eq!(reading.totals.counts[0], Value::exact(500.0));
        assert_eq!(reading.cpu_times.user, Value::exact(0.99));
        assert_eq!(reading.cpu_times.problem, None);
    }

    #[test]
    fn counters_that_saw_too_little_time_are_suspect() {
        let totals = checked(0.001, 1.0).totals;
        assert!(totals.counts[0].has(Note::Suspect));
        assert_eq!(totals.events[0].problem, Some(Problem::PrivilegedExec));
        assert_eq!(totals.counts[1], Value::exact(1e9));
    }

    #[test]
    fn accounting_that_saw_too_little_time_is_suspect() {
        let reading = checked(1.0, 0.01);
        assert_eq!(reading.totals.counts[0], Value::exact(500.0));
        assert!(reading.totals.counts[1].has(Note::Suspect));
        let problem = reading.cpu_times.problem;
        assert_eq!(problem, Some(Problem::UnwaitedDescendants));
    }
}

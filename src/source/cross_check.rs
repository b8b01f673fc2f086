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

/// About what an exec takes before its counters start.
const TOLERANCE_FAULTS: f64 = 200.0;

/// What counters, or the accounting, have seen of the same tasks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    pub seconds: f64,
    pub faults: Option<f64>,
}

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
        Some(Shortfall::OfCounters) | None => match totals.index(&events[0]) {
            Some(at) if totals.counts[at].has(Note::Partial) => totals.events[at].problem.clone(),
            _ => None,
        },
    };
    MeterReading {
        totals,
        cpu_times: CpuTimes {
            user,
            system,
            problem,
        },
        tick: None,
    }
}

/// Whether counters saw less than they do when all is well. They then miss the time at the end of
/// each process, and the pages that the kernel maps without a fault, but hardly much of both.
pub(super) fn counters_fall_short(counted: Work, accounted: Work) -> bool {
    match (counted.faults, accounted.faults) {
        (Some(seen), Some(faults)) if faults > 1.25 * seen + TOLERANCE_FAULTS => {
            accounted.seconds > 1.25 * counted.seconds + TOLERANCE_SECONDS / 5.0
        }
        _ => accounted.seconds > 2.0 * counted.seconds + TOLERANCE_SECONDS,
    }
}

/// The collector has noted its busy time `suspect` if its counters fall short.
fn shortfall(counted_seconds: Value, accounted_seconds: Value) -> Option<Shortfall> {
    let counted = counted_seconds.number()?;
    let accounted = accounted_seconds.number()?;
    // Even when all is well, the accounting misses the time that a hypervisor steals.
    if counted_seconds.has(Note::Suspect) {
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
    fn checked(counted_seconds: Value, user_seconds: f64) -> MeterReading {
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
            busy_seconds: counted_seconds,
            seconds: 2.0,
            cpus: 1,
        };
        check(totals, true)
    }

    #[test]
    fn totals_that_agree_stay_exact() {
        let reading = checked(Value::exact(1.0), 0.99);
        assert_eq!(reading.totals.counts[0], Value::exact(500.0));
        assert_eq!(reading.cpu_times.user, Value::exact(0.99));
        assert_eq!(reading.cpu_times.problem, None);
    }

    #[test]
    fn counters_that_saw_too_little_time_are_suspect() {
        let totals = checked(Value::exact(0.001).noted(Note::Suspect), 1.0).totals;
        assert!(totals.counts[0].has(Note::Suspect));
        assert_eq!(totals.events[0].problem, Some(Problem::PrivilegedExec));
        assert_eq!(totals.counts[1], Value::exact(1e9));
    }

    #[test]
    fn a_small_shortfall_counts_only_in_both_time_and_faults() {
        let work = |seconds, faults| Work { seconds, faults };
        let counted = work(0.1, Some(10_000.0));
        assert!(counters_fall_short(counted, work(0.15, Some(15_000.0))));
        assert!(!counters_fall_short(counted, work(0.15, Some(10_000.0))));
        assert!(!counters_fall_short(counted, work(0.1, Some(15_000.0))));
        assert!(counters_fall_short(work(0.1, None), work(0.3, Some(0.0))));
    }

    #[test]
    fn accounting_that_saw_too_little_time_is_suspect() {
        let reading = checked(Value::exact(1.0), 0.01);
        assert_eq!(reading.totals.counts[0], Value::exact(500.0));
        assert!(reading.totals.counts[1].has(Note::Suspect));
        let problem = reading.cpu_times.problem;
        assert_eq!(problem, Some(Problem::UnwaitedDescendants));
    }
}

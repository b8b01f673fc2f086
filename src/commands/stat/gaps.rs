//! Gives a reason to the shortfalls in a run's totals that no failed open accounts for.

use crate::{
    problem::Problem,
    registry::{Account, Counting, Encoding},
    source::Totals,
    value::{Absence, Note, Value},
};

/// The kernel's accounting goes in steps of 10 ms a process.
const SLACK_SECONDS: f64 = 0.05;

/// Of the counters and the kernel's accounting, the one that saw clearly less CPU time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shortfall {
    /// The kernel takes them off a program that gains privileges.
    OfCounters,
    /// They lack a descendant until an ancestor has waited for it.
    OfAccounts,
}

impl Shortfall {
    pub fn between(totals: &Totals, [user, system]: [Value; 2]) -> Option<Self> {
        let counted = totals.busy_seconds.number()?;
        let accounted = user.number()? + system.number()?;
        // Counters miss the end of each process, and accounts the time that a hypervisor steals.
        if accounted > 2.0 * counted + SLACK_SECONDS {
            Some(Self::OfCounters)
        } else {
            (counted > 1.25 * accounted + SLACK_SECONDS).then_some(Self::OfAccounts)
        }
    }
}

pub(super) fn explain(totals: &mut Totals, shortfall: Option<Shortfall>) {
    if shortfall == Some(Shortfall::OfCounters) {
        totals.busy_seconds = totals.busy_seconds.noted(Note::Suspect);
    }
    for (counted, count) in totals.events.iter_mut().zip(&mut totals.counts) {
        let event = &counted.event;
        let is_account = event.encodings().is_empty() || count.has(Note::FromProc);
        let problem = match (&event.counting, count.absence(), shortfall) {
            (Counting::Accounting(Account::UserTime | Account::SystemTime), Some(_), _) => {
                Problem::AccountingGone
            }
            (Counting::Accounting(_), Some(_), _) => Problem::NoAccountingTotal,
            _ if event.encodings().iter().any(Encoding::is_stale) => {
                *count = Value::Absent(Absence::NotCounted);
                Problem::StaleUprobe
            }
            _ if event.is_per_package() => continue,
            (_, None, Some(Shortfall::OfCounters)) if !is_account => Problem::PrivilegedExec,
            (_, None, Some(Shortfall::OfAccounts)) if is_account => Problem::UnwaitedDescendants,
            _ => continue,
        };
        *count = match count.absence() {
            Some(_) => Value::Absent(problem.absence()),
            None => count.noted(Note::Suspect),
        };
        counted.problem = Some(problem);
    }
}

//! How a row's tasks have spent their time: on a CPU, or waiting, and for what.

use super::{row::Row, table::Table};
use crate::{registry::KernelStat, source::index_of};

/// The events from which `Table::time_spent` works, besides busy time.
pub(crate) const TIME_SPENT_EVENTS: [&str; 6] = [
    "user-time",
    "system-time",
    "run-wait",
    "throttled-time",
    "io-wait",
    "futex-wait",
];

/// One way in which a task or a CPU spends time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    User,
    Kernel,
    /// On a CPU, in a mode that is not known.
    Running,
    RunQueue,
    Throttled,
    Io,
    Futex,
    Steal,
}

/// Activities with their shares of an interval, where 1 is one task or CPU throughout. A share is
/// none if it is not known.
pub(crate) type TimeSpent = Vec<(Activity, Option<f64>)>;

impl Activity {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Kernel => "kernel",
            Self::Running => "on CPU",
            Self::RunQueue => "run queue",
            Self::Throttled => "throttled",
            Self::Io => "I/O",
            Self::Futex => "futex",
            Self::Steal => "steal",
        }
    }
}

/// Busy time, divided in the ratio of the kernel's coarser figures for the two modes.
pub(crate) fn in_modes(busy: Option<f64>, modes: Option<(f64, f64)>) -> TimeSpent {
    match modes {
        Some((user, kernel)) if user + kernel > 0.0 => vec![
            (Activity::User, busy.map(|it| it * user / (user + kernel))),
            (
                Activity::Kernel,
                busy.map(|it| it * kernel / (user + kernel)),
            ),
        ],
        _ => vec![(Activity::Running, busy)],
    }
}

impl Table {
    /// No time is in two parts.
    pub fn time_spent(&self, row: &Row) -> TimeSpent {
        let share = |stat| {
            let nanoseconds = row.counts[index_of(&self.events, stat)?].number()?;
            Some(nanoseconds / 1e9 / self.seconds)
        };
        let busy = row.busy_seconds.number().map(|it| it / self.seconds);
        let modes = share(KernelStat::UserTime).zip(share(KernelStat::SystemTime));
        let throttled = share(KernelStat::ThrottledTime);
        // The kernel counts a throttled task as waiting for a CPU.
        let queued = share(KernelStat::RunWait).map(|it| (it - throttled.unwrap_or(0.0)).max(0.0));
        let mut parts = in_modes(busy, modes);
        parts.extend([
            (Activity::RunQueue, queued),
            (Activity::Throttled, throttled),
            (Activity::Io, share(KernelStat::IoWait)),
            (Activity::Futex, share(KernelStat::FutexWait)),
        ]);
        parts
    }
}

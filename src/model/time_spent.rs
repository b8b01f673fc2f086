//! How a row's tasks have spent their time: on a CPU, or waiting, and for what.

use super::{
    row::{NOT_COUNTED, Row, RowKey},
    table::Table,
};
use crate::{registry::KernelStat, source::index_of, value::Value};

/// The events from which `Table::time_spent` works, besides busy time.
pub(crate) const TIME_SPENT_EVENTS: [&str; 7] = [
    "user-time",
    "system-time",
    "run-wait",
    "throttled-time",
    "io-wait",
    "futex-wait",
    "voluntary-switches",
];

/// A row whose waits on futexes are longer on average is taken to wait for work, and not for a lock.
const MAX_LOCK_WAIT_NANOSECONDS: f64 = 50e6;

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
    /// On a futex, for so long at a time that it is sleep.
    Parked,
    Steal,
}

/// Activities with their shares of an interval, where 1 is one task or CPU throughout.
pub(crate) type TimeSpent = Vec<(Activity, Value)>;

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
            Self::Parked => "idle on a futex",
            Self::Steal => "steal",
        }
    }
}

/// Busy time, divided in the ratio of the kernel's coarser figures for the two modes.
pub(crate) fn in_modes(busy: Value, modes: Option<(f64, f64)>) -> TimeSpent {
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
        let count = |stat| index_of(&self.events, stat).map_or(NOT_COUNTED, |at| row.counts[at]);
        let share = |nanoseconds: Value| nanoseconds.map(|it| it / 1e9 / self.seconds);
        let modes = count(KernelStat::UserTime)
            .number()
            .zip(count(KernelStat::SystemTime).number())
            // The kernel calls most of brief children's time user time, wherever they ran.
            .filter(|_| row.identity.parent().is_none());
        let throttled = self.throttled_tasks.get(&row.key).copied();
        let throttled = throttled
            .filter(|it| it.number().is_some())
            .unwrap_or(count(KernelStat::ThrottledTime));
        // The kernel counts a throttled task as waiting for a CPU.
        let queued =
            count(KernelStat::RunWait).map(|it| (it - throttled.number().unwrap_or(0.0)).max(0.0));
        let futex = count(KernelStat::FutexWait);
        let waits = count(KernelStat::VoluntarySwitches)
            .number()
            .unwrap_or(f64::INFINITY);
        let is_parked = futex.number() > Some(MAX_LOCK_WAIT_NANOSECONDS * waits);
        let mut parts = in_modes(row.busy_seconds.map(|it| it / self.seconds), modes);
        parts.extend([
            (Activity::RunQueue, share(queued)),
            (Activity::Throttled, share(throttled)),
            (Activity::Io, share(count(KernelStat::IoWait))),
        ]);
        // In the total, idle workers cannot be told from those that wait for a lock.
        if row.key != RowKey::TOTAL {
            parts.push((
                if is_parked {
                    Activity::Parked
                } else {
                    Activity::Futex
                },
                share(futex),
            ));
        }
        parts
    }
}

//! The meaning of the fields in a task's `stat` file.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

pub(crate) use procfs::process::Stat;

use super::counters::{ProcCounters, ProcField};
use crate::source::linux::clock;

const PF_EXITING: u32 = 0x4;
const PF_FORKNOEXEC: u32 = 0x40;
const PF_KTHREAD: u32 = 0x0020_0000;

/// The task's name, without the job that `/proc` appends to a kernel worker's, which is soon out of
/// date.
pub(crate) fn name(stat: &Stat) -> Arc<str> {
    if is_kernel_thread(stat)
        && stat.comm.starts_with("kworker/")
        && let Some((worker, _job)) = stat.comm.split_once(['-', '+'])
        && worker.contains(':')
    {
        return worker.into();
    }
    stat.comm.as_str().into()
}

/// Nanoseconds, from the `USER_HZ` ticks in which `/proc` gives times.
pub(crate) fn from_clock_ticks(ticks: u64) -> u64 {
    ticks.saturating_mul(1_000_000_000 / procfs::ticks_per_second())
}

pub(crate) fn started(stat: &Stat) -> SystemTime {
    clock::date(Duration::from_nanos(from_clock_ticks(stat.starttime)))
}

/// What `started` gives for a task that started so many nanoseconds after the boot.
pub(crate) fn date_of_start(since_boot: u64) -> SystemTime {
    clock::date(Duration::from_nanos(
        since_boot - since_boot % from_clock_ticks(1),
    ))
}

/// Whether the task is a zombie or dead.
pub(crate) fn has_ended(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X')
}

pub(crate) fn is_kernel_thread(stat: &Stat) -> bool {
    stat.flags & PF_KTHREAD != 0
}

pub(crate) fn has_execed(stat: &Stat) -> bool {
    stat.flags & PF_FORKNOEXEC == 0
}

pub(crate) fn is_exiting(stat: &Stat) -> bool {
    stat.flags & PF_EXITING != 0
}

/// The task's user time, system time and faults.
pub(crate) fn counters(stat: &Stat) -> ProcCounters {
    let mut counters = ProcCounters::default();
    counters[ProcField::UserTime] = Some(from_clock_ticks(stat.utime));
    counters[ProcField::SystemTime] = Some(from_clock_ticks(stat.stime));
    counters.set_faults(stat.minflt, stat.majflt);
    counters
}

/// The times and faults of the children that a process has waited for.
pub(crate) fn counters_of_children(stat: &Stat) -> ProcCounters {
    let user = from_clock_ticks(stat.cutime.unsigned_abs());
    let system = from_clock_ticks(stat.cstime.unsigned_abs());
    let mut counters = ProcCounters::default();
    counters[ProcField::UserTime] = Some(user);
    counters[ProcField::SystemTime] = Some(system);
    counters[ProcField::Runtime] = Some(user + system);
    counters.set_faults(stat.cminflt, stat.cmajflt);
    counters
}

/// Whether all of a process's threads have ended. Its main thread can be a zombie long before.
pub(crate) fn process_has_ended(stat: &Stat) -> bool {
    has_ended(stat) && stat.num_threads <= 1
}

/// Whether the kernel reaps the process's children at once, and drops their accounting.
pub(crate) fn ignores_children(stat: &Stat) -> bool {
    stat.sigignore >> (libc::SIGCHLD - 1) & 1 == 1
}

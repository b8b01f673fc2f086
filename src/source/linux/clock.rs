//! The kernel's clocks, in nanoseconds.

use std::{
    sync::OnceLock,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::roots::{field, text};

fn read(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec::default();
    // SAFETY: the pointer is to a timespec that lives across the call.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub(super) fn monotonic() -> u64 {
    read(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

/// The clock of samples' timestamps. NTP does not slew it, so it keeps pace with `time_enabled`.
/// A time namespace shifts it for programs but not for samples, so that is undone.
pub(super) fn raw() -> u64 {
    static OFFSET: OnceLock<i64> = OnceLock::new();
    let offset = OFFSET.get_or_init(|| namespace_offset("monotonic").unwrap_or(0));
    (read(libc::CLOCK_MONOTONIC_RAW).unwrap_or(0)).saturating_sub_signed(*offset)
}

/// A time since boot as the kernel keeps it, shifted as `/proc` shifts it in a time namespace.
pub(super) fn in_time_namespace(since_boot: u64) -> u64 {
    static OFFSET: OnceLock<i64> = OnceLock::new();
    since_boot
        .saturating_add_signed(*OFFSET.get_or_init(|| namespace_offset("boottime").unwrap_or(0)))
}

/// The nanoseconds that this time namespace adds to a clock.
fn namespace_offset(clock: &str) -> Option<i64> {
    let offsets = text("/proc/self/timens_offsets")?;
    let mut words = field(&offsets, clock)?.split_whitespace();
    let seconds: i64 = words.next()?.parse().ok()?;
    Some(seconds * 1_000_000_000 + words.next()?.parse::<i64>().ok()?)
}

/// The time since boot of a recent moment on the `raw` clock.
pub(super) fn since_boot(raw_time: u64) -> Duration {
    let age = raw().saturating_sub(raw_time);
    let now = read(libc::CLOCK_BOOTTIME).unwrap_or(0);
    Duration::from_nanos(now.saturating_sub(age))
}

/// How long the machine has been suspended since it booted.
pub(super) fn suspended() -> Duration {
    let since_boot = read(libc::CLOCK_BOOTTIME).unwrap_or(0);
    Duration::from_nanos(since_boot.saturating_sub(monotonic()))
}

/// The time on CPUs of all of a process's threads, past and present. Anyone may read it, at a
/// tenth of the cost of a file in `/proc`.
pub(super) fn process_runtime(pid: u32) -> Option<u64> {
    const SCHEDULER_CLOCK: libc::clockid_t = 2;
    read((!(pid as libc::clockid_t) << 3) | SCHEDULER_CLOCK)
}

pub(super) fn thread_runtime() -> Option<u64> {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The date of a moment since boot. Tasks are told apart by it, so setting the clock does not move it.
pub(super) fn date(since_boot: Duration) -> SystemTime {
    static BOOT: OnceLock<SystemTime> = OnceLock::new();
    let boot = BOOT.get_or_init(|| {
        let now = read(libc::CLOCK_REALTIME).unwrap_or(0);
        let nanoseconds = now.saturating_sub(read(libc::CLOCK_BOOTTIME).unwrap_or(0));
        UNIX_EPOCH + Duration::from_millis(nanoseconds / 1_000_000)
    });
    *boot + since_boot
}

//! Counting on the running Linux kernel.
//!
//! | Folder | Job |
//! |---|---|
//! | `perf/` | `perf_event_open`: attributes, groups, ring buffers and their records |
//! | `bpf/` | `bpf`: maps, programs and their hooks |
//! | `procfs/`, `sysfs/` | What the kernel's files say of tasks and of the machine |
//! | `open/` | Trials and scheduling: from wanted events to counters that are known to run |
//! | `tasks/` | The table of threads and processes |
//! | `accounts/` | Processes' own totals, from which ended threads and children are worked out |
//! | `collect/` | The collectors, each a way to turn counters into a tick's rows |
//! | `profile/` | Samples of where in their code tasks run |
//! | `gauges/` | Sizes, throttling and the machine's state, which are read at the end of a tick |
//!
//! A `session` is one collector with its counters. `live` takes a tick from it each interval, and
//! `meter` takes a single one.
#![allow(unsafe_code)]

mod accounts;
mod backend;
#[cfg(feature = "cli")]
mod bpf;
mod clock;
mod collect;
mod descriptors;
#[cfg(feature = "cli")]
mod doctor;
mod exits;
#[cfg(feature = "cli")]
mod gauges;
#[cfg(feature = "cli")]
mod heap;
mod host;
#[cfg(feature = "cli")]
mod live;
#[cfg(feature = "cli")]
mod members;
mod meter;
mod open;
mod perf;
mod procfs;
#[cfg(feature = "cli")]
mod profile;
mod read_schedule;
#[cfg(feature = "cli")]
mod regions;
mod roots;
mod session;
mod sysfs;
#[cfg(feature = "cli")]
mod tasks;
#[cfg(test)]
mod testing;
mod thread_counters;
mod tracefs;
mod wakeups;

pub(super) use self::backend::LinuxBackend;
pub(crate) use self::thread_counters::{ThreadCounters, ThreadReading};

//! Counting on the running Linux kernel.
#![allow(unsafe_code)]

#[cfg(feature = "cli")]
mod regions;

mod accounting;
mod availability;
mod backend;
mod cgroups;
#[cfg(feature = "cli")]
mod checkup;
mod clock;
mod collector;
mod counters;
mod cpu_accounts;
mod cpu_watch;
mod descriptors;
#[cfg(test)]
mod encoding_tests;
mod exits;
mod family;
#[cfg(test)]
mod fixtures;
mod group;
mod heap;
mod lineage;
#[cfg(feature = "cli")]
mod live;
mod meter;
mod named_probe;
mod packages;
#[cfg(test)]
mod placement_tests;
mod probe;
mod proc;
mod rig;
mod roots;
mod sampler;
mod scan;
mod scheduling;
mod setup;
mod thread_counters;
mod tracefs;
mod trials;
mod wakeups;

pub(super) use self::backend::LinuxBackend;
pub(crate) use self::thread_counters::{ThreadCounters, ThreadReading};
#[cfg(feature = "cli")]
use self::{availability::Trials, live::Live};
use self::{probe::probe, roots::Roots};

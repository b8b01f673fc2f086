//! Counting on the running Linux kernel.
#![allow(unsafe_code)]

#[cfg(feature = "cli")]
pub(crate) mod launch;
#[cfg(feature = "cli")]
pub(crate) mod regions;

mod accounting;
mod availability;
mod cgroups;
#[cfg(feature = "cli")]
pub(crate) mod checkup;
mod clock;
mod collector;
mod counters;
mod cpu_accounts;
mod cpu_watch;
mod descriptors;
#[cfg(test)]
mod encoding_tests;
mod family;
#[cfg(test)]
pub(crate) mod fixtures;
pub(crate) mod group;
mod heap;
mod lineage;
mod live;
pub(crate) mod meter;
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
pub(crate) mod thread_counters;
pub(crate) mod tracefs;
pub(crate) mod trials;

pub(crate) use self::{availability::Trials, live::Live, meter::Meter, probe::probe, roots::Roots};

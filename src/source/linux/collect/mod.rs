//! The collectors: each is one way to turn counters into a tick's rows.
//!
//! | Collector | Counts | Gives |
//! |---|---|---|
//! | `cpu` | On each CPU | CPUs |
//! | `bpf` | On each CPU, summed in the kernel at each context switch | CPUs and every task, or some processes' threads |
//! | `switches` | On each CPU, sampled at each context switch | CPUs and every task |
//! | `proc` | From `/proc`, and on the user's own threads | CPUs and every task, without privilege |
//! | `threads` | On the threads of some processes | Those threads |
//! | `inherited` | On the same, with inherited counters only | One total |
//!
//! `uncore` counts beside any of them, and `choice` picks the one for a live source. Each that has
//! rows for tasks also gives a total that is independent of them, for `source::reconcile`.

#[cfg(feature = "cli")]
mod bpf;
#[cfg(feature = "cli")]
pub(crate) mod choice;
mod collector;
mod cpu;
#[cfg(feature = "cli")]
mod dither;
mod inherited;
mod listed_threads;
#[cfg(feature = "cli")]
mod proc;
#[cfg(feature = "cli")]
mod root_processes;
#[cfg(feature = "cli")]
mod switches;
#[cfg(test)]
#[cfg(feature = "cli")]
mod tests;
#[cfg(feature = "cli")]
mod threads;
mod uncore;

pub(crate) use self::{
    collector::{ReopenReason, Serviced, TickCollector, WatchedProcesses},
    cpu::{CpuCollector, watched_cpus},
    inherited::{InheritedCollector, InheritedTarget},
    uncore::UncoreCounters,
};

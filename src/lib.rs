//! Hardware performance counters, with every number true or saying why not.
//!
//! - [`EventCounter`] gives totals and metrics around a piece of code, by the names in a
//!   [`Registry`], to which a program can add events, formulas and its own [`Metric`]s.
//! - [`collector`] profiles many short regions from many threads, without allocating.
//! - [`region`] marks the code that `pmtop stat --region` counts.
//!
//! What this machine or user cannot count is absent, with the reason; it is never 0. Counting
//! needs Linux, and elsewhere only time is measured. Turn off the default feature, `cli`, to leave
//! out the `pmtop` program and its dependencies.

// The library uses only part of the lower layers. What is truly dead shows in the full build.
#![cfg_attr(
    not(all(feature = "cli", target_os = "linux")),
    allow(dead_code, unused_imports)
)]

#[cfg(all(feature = "cli", target_os = "linux"))]
#[doc(hidden)]
pub mod cli;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod commands;

#[cfg(all(feature = "cli", target_os = "linux"))]
mod report;

#[cfg(all(feature = "cli", target_os = "linux"))]
mod model;

#[cfg(all(feature = "cli", target_os = "linux"))]
mod tui;

#[cfg(all(feature = "cli", target_os = "linux"))]
mod recording;

mod measure;

mod source;

mod plan;

mod registry;

mod formula;

mod problem;

mod machine;

pub mod region;

mod files;
#[cfg(test)]
#[path = "../tests/common/skip.rs"]
mod skip;
mod text;
mod value;

pub use measure::{Error, EventCounter, Inputs, Measurement, Metric, Registry, collector};
pub use value::{Absence, Note};

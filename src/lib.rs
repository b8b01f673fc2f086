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

// The library uses only part of the lower layers. What is truly dead shows in the full build for
// Linux.
#![cfg_attr(
    not(all(feature = "cli", target_os = "linux")),
    allow(dead_code, unused_imports)
)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod commands;
#[cfg(feature = "cli")]
mod explain;
#[cfg(feature = "cli")]
mod model;
#[cfg(feature = "cli")]
mod process;
#[cfg(feature = "cli")]
mod recording;
#[cfg(feature = "cli")]
mod report;
#[cfg(feature = "cli")]
mod session;
#[cfg(feature = "cli")]
mod tui;

mod files;
mod formula;
mod machine;
mod measure;
mod plan;
mod problem;
pub mod region;
mod registry;
#[cfg(test)]
#[path = "../tests/common/skip.rs"]
mod skip;
mod source;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod symbols;
mod text;
mod value;
#[cfg(test)]
#[path = "../examples/work/mod.rs"]
mod work;

pub use measure::{Error, EventCounter, Inputs, Measurement, Metric, Registry, collector};
#[cfg(feature = "bench")]
#[doc(hidden)]
pub use model::benchmark::LargeMachine;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub use registry::benchmark::EditorLookups;
pub use value::{Absence, Note};

//! Hardware performance counters, with every number true or saying why not.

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

mod measure;

mod source;

mod plan;

mod registry;

mod formula;

mod machine;

pub mod region;

mod files;
mod text;
mod value;

pub use measure::{Error, EventCounter, Inputs, Measurement, Metric, Registry, collector};
pub use value::{Absence, Note};

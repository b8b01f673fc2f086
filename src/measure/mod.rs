//! The library's face: a registry of names, a counter for them, and a collector of short regions.

pub mod collector;
mod error;
mod event_counter;
mod metric;
mod registry;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

pub use self::{
    error::Error,
    event_counter::{EventCounter, Measurement},
    metric::{Inputs, Metric},
    registry::Registry,
};

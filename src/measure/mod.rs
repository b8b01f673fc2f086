//! The library's face: a registry of names, a counter for them, and a collector of short regions.

pub mod collector;
mod error;
mod event_counter;
mod metric;
mod registry;

pub use self::{
    error::Error,
    event_counter::{EventCounter, Measurement},
    metric::{Inputs, Metric},
    registry::Registry,
};

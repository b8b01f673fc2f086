//! What the library needs of the system, on Linux.

use std::sync::Arc;

pub(super) use crate::source::linux::{
    Meter,
    thread_counters::{ThreadCounters, ThreadReading},
};
use crate::{
    registry::Registry,
    source::linux::{Roots, probe, tracefs::Tracefs},
};

pub(super) fn registry() -> Registry {
    Registry::new(Arc::new(probe(&Roots::host()))).with_tracepoints(Tracefs::host())
}

//! Tests that need a PMU, or that change a setting of the whole machine. `tests/guest/run` boots a
//! guest for them; anywhere else they say that they skipped.
#![cfg(target_os = "linux")]
#![allow(
    clippy::unwrap_used,
    reason = "a test's helpers may panic as the test itself does"
)]

mod support;

mod access;
mod catalogue;
mod counting;
mod recording;
mod stat;
mod two_cpus;

//! Tests that need a PMU, or that change a setting of the whole machine. `tests/guest/run` boots a
//! guest for them; anywhere else they say that they skipped.
#![cfg(target_os = "linux")]
#![allow(
    clippy::unwrap_used,
    reason = "a test's helpers may panic as the test itself does"
)]

#[path = "../common/beside_perf.rs"]
mod beside_perf;
mod model;
#[path = "../common/perf_flags.rs"]
mod perf_flags;
#[path = "../common/skip.rs"]
mod skip;
mod support;

mod access;
mod arm;
mod bpf;
mod counting;
mod functions;
mod habits;
mod recording;
mod stat;
mod static_binary;
mod two_cpus;
mod x86;

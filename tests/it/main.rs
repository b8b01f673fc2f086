//! Tests of the real binary, in one crate so that they link once.
#![cfg(target_os = "linux")]
#![allow(
    clippy::unwrap_used,
    reason = "a test's helpers may panic as the test itself does"
)]

mod support;

mod access;
mod batch;
mod bpf;
mod catalogue;
mod changes;
mod containers;
mod counts;
mod explain;
mod functions;
mod hardware;
mod identity;
mod incidents;
mod layers;
mod library;
mod other_pmus;
mod packaging;
mod recordings;
mod released;
mod screen;
mod serve;
mod stat;
mod storage;
mod terminal;

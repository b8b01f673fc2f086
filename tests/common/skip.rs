//! How a test says that it cannot run here. The unit tests and both test crates share this file.

#![allow(dead_code, reason = "no crate skips in every way")]

use std::{
    io::{self, Write},
    path::PathBuf,
};

/// Says that the test skipped for want of something that a host can be given, such as root or a
/// tool. With `PMTOP_REQUIRE_ALL` set, the test fails instead.
pub fn skip(need: &str) {
    assert!(
        std::env::var_os("PMTOP_REQUIRE_ALL").is_none(),
        "this test needs {need}, and PMTOP_REQUIRE_ALL forbids skipping it"
    );
    skip_always_allowed(need);
}

/// Says that the test skipped for the host's architecture, its PMUs, vendors' tables that
/// were not supplied, or because it runs in a guest.
pub fn skip_always_allowed(need: &str) {
    let test = std::thread::current();
    let name = test.name().unwrap_or("a test");
    // Not `eprintln!`, which the harness would capture.
    let _ = writeln!(io::stderr(), "skipped {name}: needs {need}");
}

/// The folder of vendors' tables. Without it the test says that it skipped.
pub fn vendor_data() -> Option<PathBuf> {
    let folder = std::env::var_os("PMTOP_VENDOR_DATA").filter(|folder| !folder.is_empty());
    if folder.is_none() {
        skip_always_allowed("PMTOP_VENDOR_DATA");
    }
    folder.map(PathBuf::from)
}

/// Whether `tests/guest/boot` has started this machine.
pub fn is_in_guest() -> bool {
    let command_line = std::fs::read_to_string("/proc/cmdline").unwrap_or_default();
    command_line.contains("pmtop.guest=1")
}

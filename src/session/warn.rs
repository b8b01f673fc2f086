//! pmtop's own messages on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
};

use crate::text::printable;

/// Writes a message to standard error. Control characters, other than its line breaks, are made
/// visible.
pub(crate) fn warn(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.split('\n').map(printable).collect();
    // `eprintln!` would panic if standard error is closed.
    let _ = writeln!(io::stderr().lock(), "pmtop: {}", lines.join("\n"));
}

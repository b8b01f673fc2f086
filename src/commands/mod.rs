//! One file per command: its flags, its wiring and its threads.

mod columns;
mod failure;
pub(crate) mod manual;
mod names;
mod options;
mod session;

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

pub(crate) use self::failure::Failure;

pub(crate) type Outcome = Result<ExitCode, Failure>;

/// The value of `--format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

/// Says something on standard error, which may be closed: `eprintln!` would then panic.
pub(crate) fn tell(message: impl Display) {
    let _ = writeln!(io::stderr().lock(), "pmtop: {message}");
}

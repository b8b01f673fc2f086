//! One file per command: its flags, its wiring and its threads.

mod batch;
pub(crate) mod check;
mod columns;
pub(crate) mod doctor;
mod failure;
mod feed;
pub(crate) mod import;
pub(crate) mod list;
pub(crate) mod manual;
mod names;
mod notices;
mod options;
pub(crate) mod record;
pub(crate) mod replay;
mod screen;
pub(crate) mod serve;
mod session;
pub(crate) mod stat;
mod subject;
pub(crate) mod watch;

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

//! What was typed, and the exit status.

use std::process::ExitCode;

use clap::Parser;

use crate::commands::{self, Failure, Outcome};

/// top for hardware performance counters
#[derive(Debug, Parser)]
#[command(name = "pmtop", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {}

/// Runs the `pmtop` program.
pub fn run() -> ExitCode {
    let (status, message) = match dispatch(Cli::parse()) {
        Ok(status) => return status,
        Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Err(Failure::Usage(message)) => (2, message),
        Err(Failure::Runtime(error)) => (1, format!("{error:#}")),
        Err(Failure::Launch { status, message }) => (status, message),
    };
    commands::tell(message);
    ExitCode::from(status)
}

fn dispatch(cli: Cli) -> Outcome {
    match cli.command {
        None => Err(Failure::usage("name a command; see pmtop --help")),
    }
}

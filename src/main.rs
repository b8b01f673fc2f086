//! The `pmtop` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    pmtop::cli::run()
}

//! The `pmtop` program.

use std::process::ExitCode;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    pmtop::cli::run()
}

#[cfg(not(target_os = "linux"))]
#[expect(clippy::print_stderr, reason = "there is nothing else to do")]
fn main() -> ExitCode {
    eprintln!("pmtop: counting needs Linux; on other systems only the library's timing works");
    ExitCode::FAILURE
}

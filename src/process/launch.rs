//! How a command is to be launched, and how that can fail.

use std::{env, ffi::OsString, io, os::fd::BorrowedFd, path::Path};

use crate::{problem::Problem, text::printable};

/// The exit status for a failure of pmtop's own, which must differ from a command's usual ones.
pub(crate) const OWN_FAILURE: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// How the command's surroundings differ from those that pmtop was started in.
#[derive(Debug, Default)]
pub(crate) struct LaunchOptions<'a> {
    /// Replacements for standard input, output and error.
    pub streams: [Option<BorrowedFd<'a>>; 3],
    /// Variables to add or replace.
    pub environment: Vec<(OsString, OsString)>,
    /// Descriptors that stay open in the command, under the same numbers.
    pub passed: Vec<BorrowedFd<'a>>,
    /// Calls `setsid`, which takes the command off pmtop's terminal. Signals then go to its whole
    /// process group.
    pub own_session: bool,
}

/// Why a command did not start.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LaunchError {
    #[cfg_attr(target_os = "linux", allow(dead_code))]
    #[error("{}", Problem::NeedsLinux)]
    NeedsLinux,
    #[error("cannot start the command: {0}")]
    Fork(io::Error),
    #[error("{}: command not found", printable(.0))]
    NotFound(String),
    #[error("{}: command not found; give its words apart, or use sh -c", printable(.0))]
    SeveralWords(String),
    #[error(
        "{}: its interpreter was not found; check its #! line, also for a CRLF ending",
        printable(.0)
    )]
    NoInterpreter(String),
    #[error("{}: cannot be run: {}", printable(.0), .1)]
    NotExecutable(String, io::Error),
}

impl LaunchError {
    /// Explains the error with which the exec of `program` failed.
    pub(super) fn of_exec(program: String, error: io::Error) -> Self {
        let is_path = program.contains('/');
        let exists = if is_path {
            Path::new(&program).exists()
        } else {
            is_in_path(&program)
        };
        let is_missing = match error.kind() {
            io::ErrorKind::NotFound => true,
            // An unreadable folder in PATH gives EACCES for every name, where a shell says "not found".
            io::ErrorKind::PermissionDenied => !is_path && !exists,
            _ => false,
        };
        if !is_missing {
            Self::NotExecutable(program, error)
        } else if exists {
            Self::NoInterpreter(program)
        } else if program.contains(' ') {
            Self::SeveralWords(program)
        } else {
            Self::NotFound(program)
        }
    }

    /// pmtop's exit status, which is the one that `env` and `timeout` would give.
    pub fn status(&self) -> u8 {
        match self {
            Self::NeedsLinux | Self::Fork(_) => OWN_FAILURE,
            Self::NotExecutable(..) => NOT_EXECUTABLE,
            Self::NotFound(_) | Self::SeveralWords(_) | Self::NoInterpreter(_) => NOT_FOUND,
        }
    }
}

/// Whether a folder of PATH has a file of this name, executable or not.
fn is_in_path(program: &str) -> bool {
    let folders = env::var_os("PATH").unwrap_or_default();
    !program.is_empty() && env::split_paths(&folders).any(|folder| folder.join(program).exists())
}

//! How a command can fail, which decides the exit status.

use std::{fmt::Display, io};

use crate::{
    process::{LaunchError, OWN_FAILURE},
    source::OpenError,
};

/// The end of a command: an exit status, or a failure.
pub(crate) type Outcome = Result<std::process::ExitCode, Failure>;

/// Why a command stopped early.
#[derive(Debug)]
pub(crate) enum Failure {
    /// A wrong flag, formula or definitions file. The status is 2.
    Usage(String),
    /// The status is 1.
    Runtime(anyhow::Error),
    /// The reader of standard output went away, which is no error.
    ClosedPipe,
    /// A failure beside a launched command, whose own statuses must stay distinguishable. The
    /// status is 125, 126 or 127.
    Launch { status: u8, message: String },
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// A failed write to standard output or a report file.
    pub fn writing(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::ClosedPipe
        } else {
            Self::Runtime(anyhow::Error::new(error).context("cannot write the output"))
        }
    }

    /// Passes over a closed pipe, where a command's status still has to be passed on.
    pub fn unless_closed_pipe(self) -> Result<(), Self> {
        match self {
            Self::ClosedPipe => Ok(()),
            failure => Err(failure),
        }
    }

    /// The same failure beside a launched command, whose own status may be 1.
    pub fn into_launch_failure(self) -> Self {
        match self {
            Self::Runtime(error) => Self::Launch {
                status: OWN_FAILURE,
                message: format!("{error:#}"),
            },
            Self::Usage(_) | Self::ClosedPipe | Self::Launch { .. } => self,
        }
    }
}

impl From<LaunchError> for Failure {
    fn from(error: LaunchError) -> Self {
        Self::Launch {
            status: error.status(),
            message: error.to_string(),
        }
    }
}

impl From<OpenError> for Failure {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::NoCpus { .. } | OpenError::OfflineCpus { .. } | OpenError::NoCgroup(_) => {
                Self::usage(error)
            }
            OpenError::NeedsLinux
            | OpenError::NoProcess(_)
            | OpenError::NoThread(_)
            | OpenError::HiddenProcess(_)
            | OpenError::NotAProcess { .. }
            | OpenError::Collector(..)
            | OpenError::NoProcfs => Self::Runtime(error.into()),
            OpenError::CollectorOfProcesses | OpenError::CollectorOfMachine(_) => {
                Self::usage(error.to_string())
            }
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Runtime(error)
    }
}

//! How a command can fail, which decides the exit status.

use std::{fmt::Display, io};

use crate::source::linux::launch::LaunchError;

#[derive(Debug)]
pub(crate) enum Failure {
    /// A wrong flag, formula or definitions file. The message is printed as it is, so other
    /// people's text in it must have been made printable.
    Usage(String),
    Runtime(anyhow::Error),
    /// The reader of standard output went away, which is no error.
    ClosedPipe,
    /// With a launched command, whose own statuses must stay distinguishable: 125, 126 or 127.
    Launch {
        status: u8,
        message: String,
    },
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
}

impl From<LaunchError> for Failure {
    fn from(LaunchError { status, message }: LaunchError) -> Self {
        Self::Launch { status, message }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Runtime(error)
    }
}

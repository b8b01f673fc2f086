//! What a session shows.

use std::ffi::OsString;

use crate::{
    recording::{Reader, Watched},
    source::Target,
};

/// Where a session's ticks are to come from.
#[derive(Debug)]
pub(crate) enum Subject {
    Live(Target),
    /// A command, not yet launched.
    Command(Vec<OsString>),
    Recording(Box<Reader>),
}

impl Subject {
    pub fn is_recording(&self) -> bool {
        matches!(self, Self::Recording(_))
    }

    /// Whether it is only some processes, and so has no counts for CPUs.
    pub fn is_processes(&self) -> bool {
        match self {
            Self::Live(target) => !matches!(target, Target::Cpus(_)),
            Self::Command(_) => true,
            Self::Recording(reader) => reader.header().watched == Watched::Processes,
        }
    }
}

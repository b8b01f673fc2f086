//! Launching on systems other than Linux, where a command could not be counted.

use std::ffi::OsString;

use super::{Child, LaunchError, LaunchOptions};

/// A child that waits before its exec. None can be made here.
#[derive(Debug)]
pub(crate) enum SuspendedChild {}

impl SuspendedChild {
    pub fn spawn(_command: &[OsString], _options: LaunchOptions<'_>) -> Result<Self, LaunchError> {
        Err(LaunchError::NeedsLinux)
    }

    pub fn spawn_during<T>(
        _command: &[OsString],
        _options: LaunchOptions<'_>,
        _prepare: impl FnOnce(u32) -> T,
    ) -> Result<(Self, T), LaunchError> {
        Err(LaunchError::NeedsLinux)
    }

    pub fn pid(&self) -> u32 {
        match *self {}
    }

    pub fn release(self) -> Result<Child, LaunchError> {
        match self {}
    }
}

//! Forking a child that waits before its exec, on Linux.

mod inheritance;
mod suspended;

pub(crate) use self::suspended::SuspendedChild;

//! Launching a command, and supervising it while it is counted.
//!
//! A [`SuspendedChild`] waits before its exec, so that counters can be opened on it. Released, it is
//! a [`Child`]. The [`Supervisor`] passes pmtop's signals on to it.
#![allow(unsafe_code)]

mod child;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
mod signals;
mod supervisor;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub(crate) use self::linux::SuspendedChild;
#[cfg(not(target_os = "linux"))]
pub(crate) use self::unsupported::SuspendedChild;
pub(crate) use self::{
    child::{Child, Exit, Termination},
    launch::{LaunchError, LaunchOptions, OWN_FAILURE},
    signals::other_fatal_signals,
    supervisor::{Interruptions, Supervisor},
};

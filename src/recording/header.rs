//! What a recording says about itself.

use std::{sync::Arc, time::Duration};

use crate::machine::Machine;

/// Where and how a recording was made.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Header {
    pub watched: Watched,
    /// The length of a tick that was asked for.
    pub delay_seconds: f64,
    pub machine: Arc<Machine>,
    /// Whether its ticks hold samples by function.
    pub has_functions: bool,
}

/// What a recording covers, which decides the kinds of row that a replay can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Watched {
    /// CPUs and their tasks.
    Machine,
    /// CPUs without their tasks.
    Cpus,
    /// Chosen processes, or a command.
    Processes,
}

impl Header {
    pub fn new(machine: Arc<Machine>, watched: Watched, delay: Duration) -> Self {
        Self {
            watched,
            delay_seconds: delay.as_secs_f64(),
            machine,
            has_functions: false,
        }
    }
}

//! Waiting for the end of what is counted, until a deadline.

use std::{
    io,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Instant,
};

use crate::{
    process::{Child, Supervisor},
    source::Meter,
};

/// That whose end is the end of a run.
pub(super) enum Awaited {
    /// The channel closes when the command has exited.
    Command(Receiver<()>),
    /// The counted tasks, or else a signal.
    Target,
}

impl Awaited {
    pub fn new(command: Option<&Child>) -> io::Result<Self> {
        let Some(command) = command else {
            return Ok(Self::Target);
        };
        let (sender, exited) = mpsc::channel();
        let wait = command.exit_waiter();
        thread::Builder::new()
            .name("command".into())
            .spawn(move || {
                wait();
                drop(sender);
            })?;
        Ok(Self::Command(exited))
    }

    /// Says whether it has ended before the deadline.
    pub fn wait(
        &self,
        meter: &mut dyn Meter,
        supervisor: &Supervisor,
        deadline: Option<Instant>,
    ) -> io::Result<bool> {
        match (self, deadline) {
            (Self::Target, _) => meter.wait_for_end(supervisor.stop_requested(), deadline),
            (Self::Command(exited), None) => Ok(exited.recv().is_err()),
            (Self::Command(exited), Some(deadline)) => {
                let left = deadline.saturating_duration_since(Instant::now());
                Ok(exited.recv_timeout(left) == Err(RecvTimeoutError::Disconnected))
            }
        }
    }
}

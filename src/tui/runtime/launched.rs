//! A command that the screen launches, watches, and can run again.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, IsTerminal},
    os::{fd::AsFd, unix::process::ExitStatusExt},
    process::{ExitCode, ExitStatus},
    sync::Arc,
};

use anyhow::Context;
use rustix::process::Signal;

use super::{
    event::{EventSender, LoopEvent},
    threads::{self, NO_THREAD},
    transcript::Transcript,
};
use crate::{
    process::{Child, LaunchOptions, SuspendedChild},
    session::{Failure, terminated_status},
    source::{Backend, Demand, Source, Target},
};

/// The command, with its latest run and the output of all its runs.
pub(super) struct LaunchedCommand {
    backend: Arc<dyn Backend>,
    command: Vec<OsString>,
    pub transcript: Transcript,
    child: Option<Child>,
    state: CommandState,
}

#[derive(Clone, Copy, PartialEq)]
enum CommandState {
    Running,
    /// It has been asked to end, so that it can run again.
    Restarting,
    Ended,
}

impl LaunchedCommand {
    pub fn new(
        backend: Arc<dyn Backend>,
        command: Vec<OsString>,
        events: &EventSender,
    ) -> io::Result<Self> {
        Ok(Self {
            backend,
            command,
            transcript: Transcript::start(events)?,
            child: None,
            state: CommandState::Ended,
        })
    }

    /// Runs the command, and returns the source that counts it. Streams that the user redirected
    /// stay as they are, but the terminal is the screen's alone.
    pub fn launch(
        &mut self,
        demand: &Demand,
        events: &EventSender,
    ) -> Result<Box<dyn Source>, Failure> {
        let nothing = File::open("/dev/null").context("cannot open /dev/null")?;
        let writer = self.transcript.writer.as_fd();
        let options = LaunchOptions {
            streams: [
                io::stdin().is_terminal().then(|| nothing.as_fd()),
                Some(writer),
                io::stderr().is_terminal().then_some(writer),
            ],
            own_session: true,
            ..LaunchOptions::default()
        };
        let suspended = SuspendedChild::spawn(&self.command, options)?;
        let live = self
            .backend
            .open_source(&Target::Child(suspended.pid()), demand)?;
        let child = suspended.release()?;
        let wait_for_exit = child.exit_waiter();
        if let Some(last) = self.child.replace(child) {
            // Whatever the last run left behind ends with it.
            last.signal(Signal::TERM);
            let _ = last.reap();
        }
        self.state = CommandState::Running;
        threads::spawn("command", events, move |events| {
            let how = describe_exit(wait_for_exit());
            let _ = events.send(LoopEvent::Exited(how));
            Ok(())
        })
        .context(NO_THREAD)?;
        Ok(live)
    }

    /// Asks a running command to end, and the second time kills it. Says whether one was running.
    pub fn interrupt(&mut self) -> bool {
        let signal = match self.state {
            CommandState::Running => Signal::TERM,
            CommandState::Restarting => Signal::KILL,
            CommandState::Ended => return false,
        };
        self.state = CommandState::Restarting;
        if let Some(child) = &self.child {
            child.signal(signal);
        }
        true
    }

    /// Notes that the command has exited, and says whether it is to run again.
    pub fn note_exit(&mut self) -> bool {
        std::mem::replace(&mut self.state, CommandState::Ended) == CommandState::Restarting
    }

    /// Ends the command, prints its output, and returns its status if it has one of its own.
    pub fn finish(self) -> ExitCode {
        let status = match self.child {
            Some(child) => terminated_status(child.terminate()),
            None => ExitCode::SUCCESS,
        };
        self.transcript.print();
        status
    }
}

fn describe_exit(status: Option<ExitStatus>) -> String {
    match status.map(|status| (status.code(), status.signal())) {
        Some((Some(code), _)) => format!("ended with status {code}"),
        Some((None, Some(signal))) => format!("killed by signal {signal}"),
        Some((None, None)) | None => "ended".to_owned(),
    }
}

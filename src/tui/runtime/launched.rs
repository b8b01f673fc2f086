//! A command that the screen launches, watches, and can run again.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, IsTerminal},
    os::{fd::AsFd, unix::process::ExitStatusExt},
    process::{ExitCode, ExitStatus},
};

use anyhow::Context;
use rustix::process::Signal;

use super::{
    threads::{self, Message, Post},
    transcript::Transcript,
};
use crate::{
    process::{Child, LaunchOptions, SuspendedChild},
    session::{Failure, terminated_status},
    source::{Backend, Demand, Source, Target},
};

pub(super) struct Launched {
    command: Vec<OsString>,
    pub transcript: Transcript,
    child: Option<Child>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// It has been asked to end, so that it can run again.
    Restarting,
    Ended,
}

impl Launched {
    pub fn new(command: Vec<OsString>, post: &Post) -> io::Result<Self> {
        Ok(Self {
            command,
            transcript: Transcript::start(post)?,
            child: None,
            state: State::Ended,
        })
    }

    /// Streams that the user redirected stay as they are; the terminal is the screen's alone.
    pub fn launch(
        &mut self,
        backend: &dyn Backend,
        demand: &Demand,
        post: &Post,
    ) -> Result<Box<dyn Source>, Failure> {
        let nothing = File::open("/dev/null").context("cannot open /dev/null")?;
        let inlet = self.transcript.inlet.as_fd();
        let options = LaunchOptions {
            streams: [
                io::stdin().is_terminal().then(|| nothing.as_fd()),
                Some(inlet),
                io::stderr().is_terminal().then_some(inlet),
            ],
            own_session: true,
            ..LaunchOptions::default()
        };
        let suspended = SuspendedChild::spawn(&self.command, options)?;
        let live = backend.open_source(&Target::Child(suspended.pid()), demand)?;
        let child = suspended.release()?;
        let wait_for_exit = child.exit_waiter();
        if let Some(last) = self.child.replace(child) {
            // Whatever the last run left behind ends with it.
            last.signal(Signal::TERM);
            let _ = last.reap();
        }
        self.state = State::Running;
        threads::spawn("command", post, move |post| {
            let how = describe_exit(wait_for_exit());
            let _ = post.send(Message::Exited(how));
            Ok(())
        })
        .context("cannot start a thread")?;
        Ok(live)
    }

    /// Asks a running command to end, and the second time kills it. Says whether one was running.
    pub fn interrupt(&mut self) -> bool {
        let signal = match self.state {
            State::Running => Signal::TERM,
            State::Restarting => Signal::KILL,
            State::Ended => return false,
        };
        self.state = State::Restarting;
        self.child.iter().for_each(|child| child.signal(signal));
        true
    }

    /// Says whether it is to run again.
    pub fn note_exit(&mut self) -> bool {
        std::mem::replace(&mut self.state, State::Ended) == State::Restarting
    }

    /// Ends the command, hands its output over, and gives its status if it has one of its own.
    pub fn finish(self) -> ExitCode {
        let status = match self.child {
            Some(child) => terminated_status(child.terminate()),
            None => ExitCode::SUCCESS,
        };
        self.transcript.hand_over();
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

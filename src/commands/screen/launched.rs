//! A command that the screen launches, watches, and can run again.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, IsTerminal},
    os::fd::AsFd,
    sync::Arc,
};

use anyhow::Context;
use rustix::{
    io::retry_on_intr,
    process::{Pid, WaitId, WaitIdOptions, waitid},
};

use super::{
    threads::{self, Message, Post},
    transcript::Transcript,
};
use crate::{
    commands::{Failure, feed},
    machine::Machine,
    source::{
        Demand, Target,
        linux::{
            Live,
            launch::{Child, Held, Options},
        },
    },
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
        machine: &Arc<Machine>,
        demand: &Demand,
        post: &Post,
    ) -> Result<Live, Failure> {
        let nothing = File::open("/dev/null").context("cannot open /dev/null")?;
        let inlet = self.transcript.inlet.as_fd();
        let options = Options {
            streams: [
                io::stdin().is_terminal().then(|| nothing.as_fd()),
                Some(inlet),
                io::stderr().is_terminal().then_some(inlet),
            ],
            own_session: true,
            ..Options::default()
        };
        let held = Held::spawn(&self.command, options)?;
        let live = feed::open(machine, Target::Held(held.pid()), demand)?;
        let pid = held.pid();
        let child = held.release()?;
        if let Some(last) = self.child.replace(child) {
            // Whatever the last run left behind ends with it.
            last.signal(libc::SIGTERM);
            let _ = last.wait();
        }
        self.state = State::Running;
        threads::spawn("command", post, move |post| {
            let how = wait_for_exit(pid).unwrap_or_else(|| "ended".to_owned());
            let _ = post.send(Message::Exited(how));
            Ok(())
        })
        .context("cannot start a thread")?;
        Ok(live)
    }

    /// Asks a running command to end, and the second time kills it. Says whether one was running.
    pub fn interrupt(&mut self) -> bool {
        let signal = match self.state {
            State::Running => libc::SIGTERM,
            State::Restarting => libc::SIGKILL,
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
    pub fn finish(self) -> Option<u8> {
        let status = self.child.and_then(|child| feed::end(&child));
        self.transcript.hand_over();
        status
    }
}

/// Leaves the child unreaped, so that its last accounting can still be read.
fn wait_for_exit(pid: u32) -> Option<String> {
    let pid = Pid::from_raw(pid.cast_signed())?;
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let status = retry_on_intr(|| waitid(WaitId::Pid(pid), options)).ok()??;
    Some(match status.terminating_signal() {
        Some(signal) => format!("killed by signal {signal}"),
        None => format!("ended with status {}", status.exit_status()?),
    })
}

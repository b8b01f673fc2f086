//! Ticks for the commands that draw nothing: until the count, a signal or the subject's end.

use std::{
    io,
    ops::ControlFlow::{self, Break, Continue},
    os::fd::{AsFd, BorrowedFd},
    process::ExitCode,
};

use anyhow::Context;

use super::{Failure, Outcome, Subject, warn};
use crate::{
    process::{Interruptions, LaunchOptions, Supervisor, SuspendedChild, Termination},
    source::{Backend, Demand, Source, Step, Target, Tick, pump},
};

/// An open source, and the command that it counts, if that has yet to be released.
pub(crate) struct Feed {
    source: Box<dyn Source>,
    command: Option<SuspendedChild>,
    is_recording: bool,
}

/// Takes one tick. Its failure ends the feed.
type TickHandler<'a> = &'a mut dyn FnMut(&Tick) -> Result<(), Failure>;

/// The same, which can also change the source's demand, and says whether the feed is to go on.
type SteeringHandler<'a> =
    &'a mut dyn FnMut(&Tick, &mut dyn Source) -> Result<ControlFlow<()>, Failure>;

/// How far a feed got.
#[derive(Default)]
struct Delivered {
    ticks: u64,
    /// The latest that was reported.
    damage: Option<String>,
    /// The subject ended before the count was reached or a signal came.
    reached_end: bool,
}

impl Feed {
    /// If `stdout_is_data`, a command's standard output goes to standard error instead.
    pub fn open(
        backend: &dyn Backend,
        subject: Subject,
        demand: &Demand,
        stdout_is_data: bool,
    ) -> Result<Self, Failure> {
        let is_recording = subject.is_recording();
        let (source, command): (Box<dyn Source>, _) = match subject {
            Subject::Recording(reader) => (reader, None),
            Subject::Live(target) => (backend.open_source(&target, demand)?, None),
            Subject::Command(command) => {
                let stderr = io::stderr();
                let options = LaunchOptions {
                    streams: [None, stdout_is_data.then(|| stderr.as_fd()), None],
                    ..LaunchOptions::default()
                };
                let child = SuspendedChild::spawn(&command, options)?;
                let source = (backend.open_source(&Target::Child(child.pid()), demand))
                    .map_err(|error| Failure::from(error).into_launch_failure())?;
                (source, Some(child))
            }
        };
        Ok(Self {
            source,
            command,
            is_recording,
        })
    }

    /// One of pmtop's own failures, with the exit status that it has beside this subject.
    pub fn own_failure(&self, failure: Failure) -> Failure {
        if self.command.is_some() {
            failure.into_launch_failure()
        } else {
            failure
        }
    }

    /// Hands over up to `count` ticks.
    pub fn run(self, mut count: Option<u64>, handler: TickHandler<'_>) -> Outcome {
        self.steer(&mut |tick, _| {
            handler(tick)?;
            count = count.map(|left| left - 1);
            Ok(if count == Some(0) {
                Break(())
            } else {
                Continue(())
            })
        })
    }

    /// Hands over ticks until the handler has had enough.
    pub fn steer(mut self, handler: SteeringHandler<'_>) -> Outcome {
        if self.is_recording {
            return self.replay(handler);
        }
        if let Some(command) = self.command.take() {
            return (self.follow(command, handler)).map_err(Failure::into_launch_failure);
        }
        let supervisor = catch_signals()?;
        self.deliver(Some(supervisor.stop_requested()), handler)?;
        Ok(ExitCode::SUCCESS)
    }

    /// A damaged tick is reported and left out, and makes the status 1.
    fn replay(&mut self, handler: SteeringHandler<'_>) -> Outcome {
        let delivered = self.deliver(None, handler)?;
        if let Some(left_out) = self.source.left_out().filter(|_| delivered.reached_end) {
            warn(left_out);
        }
        if delivered.ticks == 0 && delivered.damage.is_none() {
            warn("the recording has no ticks");
        }
        Ok(ExitCode::from(u8::from(delivered.damage.is_some())))
    }

    /// Runs the command, and gives its status. If pmtop stops first, the command is asked to end.
    fn follow(&mut self, command: SuspendedChild, handler: SteeringHandler<'_>) -> Outcome {
        let supervisor = catch_signals()?;
        let child = command.release()?;
        supervisor.supervise(&child);
        let stop = supervisor.stop_requested();
        let delivered = self.deliver(Some(stop), handler);
        if delivered.as_ref().is_ok_and(|it| it.reached_end) {
            let exit = supervisor.reap(child);
            return Ok(exit.context("cannot wait for the command")?.code().into());
        }
        let status = terminated_status(supervisor.terminate(child));
        delivered?;
        Ok(status)
    }

    fn deliver(
        &mut self,
        stop: Option<BorrowedFd<'_>>,
        handler: SteeringHandler<'_>,
    ) -> Result<Delivered, Failure> {
        let mut delivered = Delivered::default();
        let stopped = pump(&mut *self.source, stop, |source, step| match step {
            Step::Interrupted => Break(Ok(())),
            Step::Damaged(error) => {
                if delivered.damage.replace(error.to_string()) != delivered.damage {
                    warn(error);
                }
                Continue(())
            }
            Step::Tick(tick) => {
                let flow = match handler(&tick, source) {
                    Ok(flow) => flow,
                    Err(failure) => return Break(Err(failure)),
                };
                delivered.ticks += 1;
                delivered.reached_end = tick.status.target_ended && !self.is_recording;
                flow.map_break(Ok)
            }
        });
        let doing = if self.is_recording {
            "cannot read the recording"
        } else {
            "cannot read the counters"
        };
        match stopped.context(doing)? {
            Some(outcome) => outcome?,
            None => delivered.reached_end = true,
        }
        Ok(delivered)
    }
}

fn catch_signals() -> Result<Supervisor, Failure> {
    Ok(Supervisor::install(Interruptions::SecondEnds).context("cannot catch signals")?)
}

/// pmtop's exit status after it has asked its command to end: the command's, if that has one of its
/// own.
pub(crate) fn terminated_status(termination: io::Result<Termination>) -> ExitCode {
    match termination {
        Ok(Termination::Exited(status)) => return status.into(),
        Ok(Termination::Ignored { pid }) => {
            warn(format!(
                "the command ignores SIGTERM, and goes on as PID {pid}"
            ));
        }
        Ok(Termination::Killed) | Err(_) => {}
    }
    ExitCode::SUCCESS
}

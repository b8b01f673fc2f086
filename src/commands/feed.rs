//! Ticks for the commands that draw nothing: until the count, a signal or the subject's end.

use std::{
    io::{self, PipeReader, Write},
    os::fd::AsFd,
    process::ExitCode,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::{SignalsInfo, exfiltrator::WithRawSiginfo},
    low_level::emulate_default_handler,
};

use super::{Failure, Outcome, session::Subject, tell};
use crate::{
    machine::Machine,
    recording::Reader,
    source::{
        Demand, Next, Source, Target, Tick,
        linux::{
            Live,
            launch::{Child, Held, OWN_FAILURE, Options},
        },
    },
    text::printable,
};

/// How long a command gets to end, once pmtop has asked it to.
const GRACE: Duration = Duration::from_secs(3);

pub(super) enum Feed {
    Live(Box<Live>),
    /// Not yet released.
    Command(Box<Live>, Box<Held>),
    Recording(Box<Reader>),
}

type Each<'a> = &'a mut dyn FnMut(&Tick) -> Result<(), Failure>;

impl Feed {
    /// With `guards_stdout`, standard output carries data, so a command's goes to standard error.
    pub fn open(
        machine: &Arc<Machine>,
        subject: Subject,
        demand: &Demand,
        guards_stdout: bool,
    ) -> Result<Self, Failure> {
        Ok(match subject {
            Subject::Recording(reader) => Self::Recording(reader),
            Subject::Live(target) => Self::Live(open(machine, target, demand)?.into()),
            Subject::Command(command) => {
                let stderr = io::stderr();
                let options = Options {
                    streams: [None, guards_stdout.then(|| stderr.as_fd()), None],
                    ..Options::default()
                };
                let held = Held::spawn(&command, options)?;
                let live = open(machine, Target::Held(held.pid()), demand);
                Self::Command(live.map_err(beside_command)?.into(), held.into())
            }
        })
    }

    /// One of pmtop's own failures, with the status that it has beside this subject.
    pub fn own(&self, failure: Failure) -> Failure {
        match self {
            Self::Command(..) => beside_command(failure),
            _ => failure,
        }
    }

    pub fn run(self, count: Option<u64>, each: Each<'_>) -> Outcome {
        let count = count.unwrap_or(u64::MAX);
        match self {
            Self::Recording(reader) => replay(*reader, count, each),
            Self::Command(live, held) => follow(*live, *held, count, each).map_err(beside_command),
            Self::Live(mut live) => {
                pump(&mut live, count, &catch_signals(None)?, None, each)?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

/// Gives whether the subject came to its end.
fn pump(
    live: &mut Live,
    count: u64,
    stop: &PipeReader,
    child: Option<&Child>,
    each: Each<'_>,
) -> Result<bool, Failure> {
    for _ in 0..count {
        // A command may leave descendants behind, which would keep the source going.
        let is_last = child.is_some_and(has_exited);
        let next = live.next(Some(stop.as_fd()));
        match next.context("cannot read the counters")? {
            Next::Tick(tick) => each(&tick)?,
            Next::Interrupted => return Ok(false),
            Next::End => return Ok(true),
        }
        if is_last {
            return Ok(true);
        }
    }
    Ok(false)
}

fn follow(mut live: Live, held: Held, count: u64, each: Each<'_>) -> Outcome {
    let child = Arc::new(held.release()?);
    let ended = catch_signals(Some(child.clone()))
        .and_then(|stop| pump(&mut live, count, &stop, Some(&child), each));
    let exit = if matches!(ended, Ok(true)) {
        Some(child.wait().context("cannot wait for the command")?.code())
    } else {
        end(&child)
    };
    ended?;
    Ok(exit.map_or(ExitCode::SUCCESS, ExitCode::from))
}

/// A damaged tick is reported and left out, and makes the status 1.
fn replay(mut reader: Reader, mut left: u64, each: Each<'_>) -> Outcome {
    let mut status = ExitCode::SUCCESS;
    while left > 0 {
        match reader.next(None) {
            Ok(Next::Tick(tick)) => {
                each(&tick)?;
                left -= 1;
            }
            Ok(Next::Interrupted | Next::End) => break,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                tell(error);
                status = ExitCode::FAILURE;
            }
            Err(error) => return Err(anyhow!("cannot read the recording: {error}").into()),
        }
    }
    if left > 0 && reader.is_cut_short() {
        tell("the recording was cut short; its incomplete last tick is left out");
    } else if reader.position() == 0 {
        tell("the recording has no ticks");
    }
    Ok(status)
}

pub(super) fn open(
    machine: &Arc<Machine>,
    target: Target,
    demand: &Demand,
) -> Result<Live, Failure> {
    let names_cpus = matches!(target, Target::Machine(Some(_)));
    Live::open(machine.clone(), target, demand).map_err(|problem| {
        let message = printable(&problem.to_string()).into_owned();
        if names_cpus {
            Failure::Usage(message)
        } else {
            anyhow!(message).into()
        }
    })
}

/// Beside a command, whose own status may be 1, pmtop's failures have their own.
pub(super) fn beside_command(failure: Failure) -> Failure {
    match failure {
        Failure::Runtime(error) => Failure::Launch {
            status: OWN_FAILURE,
            message: format!("{error:#}"),
        },
        other => other,
    }
}

/// Gives a pipe that becomes readable at Ctrl-C or SIGTERM; a second signal ends pmtop at once,
/// even in a blocked write. A running command gets the signals instead, and is watched to its end.
fn catch_signals(child: Option<Arc<Child>>) -> Result<PipeReader, Failure> {
    let catch = || {
        let (stop, mut request) = io::pipe()?;
        let mut signals = SignalsInfo::<WithRawSiginfo>::new([SIGINT, SIGTERM])?;
        let mut is_stopping = false;
        thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                match &child {
                    // The terminal has signalled the command too, which may have ended already.
                    Some(_) if signal.si_code == libc::SI_KERNEL && !is_stopping => {
                        is_stopping = child.as_deref().is_some_and(has_exited);
                    }
                    Some(child) if !has_exited(child) => child.signal(signal.si_signo),
                    _ if is_stopping => _ = emulate_default_handler(signal.si_signo),
                    _ => is_stopping = request.write_all(&[1]).is_ok(),
                }
            }
        })?;
        io::Result::Ok(stop)
    };
    Ok(catch().context("cannot catch signals")?)
}

/// Leaves the command unreaped, so that the source can still read its last figures.
fn has_exited(child: &Child) -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Pid::from_raw(child.pid().cast_signed())
        .is_none_or(|pid| !matches!(waitid(WaitId::Pid(pid), peek), Ok(None)))
}

/// Asks the command to end, and gives its status unless that is merely the answer to our asking.
pub(super) fn end(child: &Child) -> Option<u8> {
    let was_running = !has_exited(child);
    child.signal(SIGTERM);
    let start = Instant::now();
    while start.elapsed() < GRACE {
        if let Some(exit) = child.try_wait().ok()? {
            return Some(exit.code())
                .filter(|code| !was_running || i32::from(*code) != 128 + SIGTERM);
        }
        thread::sleep(Duration::from_millis(5));
    }
    tell(format!(
        "the command ignores SIGTERM, and goes on as PID {}",
        child.pid()
    ));
    None
}

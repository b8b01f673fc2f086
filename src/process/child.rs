//! A running command, and how it ended.

use std::{
    io, mem,
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
    thread,
    time::{Duration, Instant},
};

use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid},
};

use super::OWN_FAILURE;

/// How long a command gets to end after SIGTERM.
const TERMINATE_TIMEOUT: Duration = Duration::from_secs(3);
const TERMINATE_POLL_PERIOD: Duration = Duration::from_millis(5);

/// A launched command that has not been reaped. Until it is, its PID is its own, and `/proc` still
/// has its last figures.
#[derive(Debug)]
pub(crate) struct Child {
    pid: Pid,
    own_session: bool,
}

/// How a command ended, and the CPU time of it and the descendants that it waited for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit {
    status: ExitStatus,
    pub user_time: Duration,
    pub system_time: Duration,
}

/// What came of asking a command to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Termination {
    /// It ended with a status of its own.
    Exited(u8),
    /// The SIGTERM killed it.
    Killed,
    /// It goes on running.
    Ignored { pid: u32 },
}

impl Child {
    pub(super) fn new(pid: Pid, own_session: bool) -> Self {
        Self { pid, own_session }
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    /// Signals the command, or its process group if it has a session of its own.
    pub fn signal(&self, signal: Signal) {
        if !self.own_session || kill_process_group(self.pid, signal).is_err() {
            let _ = kill_process(self.pid, signal);
        }
    }

    pub fn has_exited(&self) -> bool {
        has_exited(self.pid)
    }

    /// A function that waits until the command has exited, for another thread to call. It leaves
    /// the command unreaped, and gives none if it was reaped meanwhile.
    pub fn exit_waiter(&self) -> impl FnOnce() -> Option<ExitStatus> + Send + use<> {
        let pid = self.pid;
        move || {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let status = retry_on_intr(|| waitid(WaitId::Pid(pid), options)).ok()??;
            let raw = match status.terminating_signal() {
                Some(signal) => signal,
                None => status.exit_status()? << 8,
            };
            Some(ExitStatus::from_raw(raw))
        }
    }

    /// Reaps pmtop's other children as they end, until the command has exited.
    pub(super) fn reap_others_until_exit(&self) {
        loop {
            // SAFETY: all zeros is a valid siginfo.
            let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
            let options = libc::WEXITED | libc::WNOWAIT;
            // SAFETY: the pointer is to a live siginfo, whose PID a successful call sets.
            let ended = unsafe {
                (libc::waitid(libc::P_ALL, 0, &mut info, options) == 0).then(|| info.si_pid())
            };
            match ended.and_then(Pid::from_raw) {
                Some(pid) if pid == self.pid => return,
                Some(orphan) => drop(waitid(WaitId::Pid(orphan), WaitIdOptions::EXITED)),
                None if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
                None => return,
            }
        }
    }

    /// Waits until the command has exited, and reaps it.
    pub fn reap(self) -> io::Result<Exit> {
        let mut status = 0;
        // SAFETY: all zeros is a valid rusage.
        let mut usage: libc::rusage = unsafe { mem::zeroed() };
        // SAFETY: both pointers are to live values of the right types.
        while unsafe { libc::wait4(self.pid.as_raw_pid(), &mut status, 0, &mut usage) } == -1 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(Exit {
            status: ExitStatus::from_raw(status),
            user_time: duration(usage.ru_utime),
            system_time: duration(usage.ru_stime),
        })
    }

    /// Sends SIGTERM, and waits a few seconds for the command to end.
    pub fn terminate(self) -> io::Result<Termination> {
        let was_running = !self.has_exited();
        self.signal(Signal::TERM);
        let sent = Instant::now();
        while !self.has_exited() {
            if sent.elapsed() > TERMINATE_TIMEOUT {
                return Ok(Termination::Ignored { pid: self.pid() });
            }
            thread::sleep(TERMINATE_POLL_PERIOD);
        }
        let code = self.reap()?.code();
        if was_running && i32::from(code) == 128 + libc::SIGTERM {
            Ok(Termination::Killed)
        } else {
            Ok(Termination::Exited(code))
        }
    }
}

impl Exit {
    /// The status as a shell gives it: 128+N after signal N.
    pub fn code(&self) -> u8 {
        match (self.status.code(), self.status.signal()) {
            (Some(code), _) => code as u8,
            (None, Some(signal)) => (128 + signal) as u8,
            (None, None) => OWN_FAILURE,
        }
    }
}

/// Whether this child has exited. It stays unreaped, and a signal handler may ask.
pub(super) fn has_exited(pid: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(pid), options), Ok(None))
}

fn duration(time: libc::timeval) -> Duration {
    Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)
}

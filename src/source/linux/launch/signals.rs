//! Waits for a command while staying alive to report on it.

use std::{
    io, mem,
    os::fd::{FromRawFd, OwnedFd},
    ptr,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Pid, PidfdFlags, pidfd_open, test_kill_process},
};

use super::{Child, Exit, inheritance::is_ignored};

/// How often a process is looked for where the kernel, before 5.3, cannot tell of its end.
const LOOK_AGAIN: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

/// Holds back the signals that would end pmtop, for the rest of its life, to be taken in turn.
///
/// It must be made before any thread is, or that thread would receive them.
pub(crate) struct Signals {
    held: libc::sigset_t,
    interruption: Option<u8>,
}

impl Signals {
    pub fn hold() -> Self {
        let mut signals = vec![libc::SIGCHLD, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
        // Under nohup, a hang-up is no reason to stop.
        signals.extend((!is_ignored(libc::SIGHUP)).then_some(libc::SIGHUP));
        // SAFETY: all zeros is a valid set, and the calls get pointers to it alone.
        let held = unsafe {
            let mut held = mem::zeroed();
            libc::sigemptyset(&mut held);
            for signal in signals {
                libc::sigaddset(&mut held, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &held, ptr::null_mut());
            held
        };
        Self {
            held,
            interruption: None,
        }
    }

    /// The signal that has asked pmtop to stop, if one has.
    pub fn interruption(&mut self) -> Option<u8> {
        while self.interruption.is_none() && self.take(false).is_some() {}
        self.interruption
    }

    /// Waits for the command, passing on the signals that were sent to pmtop alone.
    pub fn wait_for(&mut self, child: &Child) -> io::Result<Exit> {
        loop {
            if let Some(exit) = child.try_wait()? {
                return Ok(exit);
            }
            let Some(signal) = self.take(true) else {
                continue;
            };
            // The terminal sends Ctrl-C and Ctrl-\ to the command as well.
            let from_keyboard =
                signal.si_code == libc::SI_KERNEL && signal.si_signo != libc::SIGHUP;
            if signal.si_signo != libc::SIGCHLD && !from_keyboard {
                child.signal(signal.si_signo);
            }
        }
    }

    /// Waits until these processes have all ended, or for an interruption; with none, only for that.
    pub fn wait_for_processes(&mut self, pids: &[u32]) -> io::Result<()> {
        // SAFETY: the set is valid, and a new descriptor has no other owner.
        let signalled = match unsafe { libc::signalfd(-1, &self.held, libc::SFD_CLOEXEC) } {
            -1 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { OwnedFd::from_raw_fd(descriptor) },
        };
        let watch = |pid| (pid, pidfd_open(pid, PidfdFlags::empty()).ok());
        let living = pids
            .iter()
            .filter_map(|pid| Pid::from_raw(i32::try_from(*pid).ok()?));
        let mut living: Vec<_> = living.map(watch).collect();
        while self.interruption().is_none() {
            let mut awaited = vec![PollFd::new(&signalled, PollFlags::IN)];
            let timeout = match living.last() {
                None if !pids.is_empty() => break,
                None => None,
                Some((_, Some(end))) => {
                    awaited.push(PollFd::new(end, PollFlags::IN));
                    None
                }
                Some((pid, None)) if test_kill_process(*pid) == Err(Errno::SRCH) => {
                    living.pop();
                    continue;
                }
                Some((_, None)) => Some(&LOOK_AGAIN),
            };
            rustix::io::retry_on_intr(|| poll(&mut awaited, timeout))?;
            if awaited.get(1).is_some_and(|end| !end.revents().is_empty()) {
                living.pop();
            }
        }
        Ok(())
    }

    fn take(&mut self, wait: bool) -> Option<libc::siginfo_t> {
        // SAFETY: all zeros is a valid siginfo and timespec, and each pointer is live or null.
        let (number, signal) = unsafe {
            let (mut signal, at_once) = mem::zeroed::<(libc::siginfo_t, libc::timespec)>();
            let timeout = if wait {
                ptr::null()
            } else {
                &raw const at_once
            };
            (libc::sigtimedwait(&self.held, &mut signal, timeout), signal)
        };
        let number = u8::try_from(number).ok()?;
        if signal.si_signo != libc::SIGCHLD {
            self.interruption.get_or_insert(number);
        }
        Some(signal)
    }
}

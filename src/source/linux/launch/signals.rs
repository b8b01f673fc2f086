//! Waits for a command while staying alive to report on it.

use std::{io, mem, ptr, time::Duration};

use super::{Child, Exit, inheritance::is_ignored};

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

    /// The signal that has asked pmtop to stop, waiting at most `patience` for one.
    pub fn interruption(&mut self, patience: Duration) -> Option<u8> {
        while self.interruption.is_none() && self.take(Some(patience)).is_some() {}
        self.interruption
    }

    /// Waits for the command, passing on the signals that were sent to pmtop alone.
    pub fn wait_for(&mut self, child: &Child) -> io::Result<Exit> {
        loop {
            if let Some(exit) = child.try_wait()? {
                return Ok(exit);
            }
            let Some(signal) = self.take(None) else {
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

    fn take(&mut self, patience: Option<Duration>) -> Option<libc::siginfo_t> {
        // SAFETY: all zeros is a valid siginfo and timespec, and each pointer is live or null.
        let (number, signal) = unsafe {
            let (mut signal, mut timeout) = mem::zeroed::<(libc::siginfo_t, libc::timespec)>();
            let timeout = patience.map_or(ptr::null(), |patience| {
                timeout.tv_sec = patience.as_secs() as _;
                timeout.tv_nsec = patience.subsec_nanos() as _;
                &raw const timeout
            });
            (libc::sigtimedwait(&self.held, &mut signal, timeout), signal)
        };
        let number = u8::try_from(number).ok()?;
        if signal.si_signo != libc::SIGCHLD {
            self.interruption.get_or_insert(number);
        }
        Some(signal)
    }
}

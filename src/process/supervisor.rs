//! Catches the signals that would end pmtop, and passes them on to the launched command.
//!
//! The handler does the work itself, so that a command gets its signal even while pmtop is blocked
//! in a write, and so that no thread has to be started.

use std::{
    ffi::c_int,
    io::{self, PipeReader, PipeWriter},
    mem,
    os::fd::{AsFd, BorrowedFd},
    ptr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI32, Ordering::SeqCst},
    },
};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use signal_hook::low_level::emulate_default_handler;

use super::{
    Child, Exit, Termination,
    child::has_exited,
    signals::{is_from_keyboard, is_ignored},
};

/// What a signal does to pmtop when no command is running to take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interruptions {
    /// SIGINT or SIGTERM asks pmtop to stop, and a second one ends it at once. For output that is
    /// complete after each tick.
    SecondEnds,
    /// SIGINT, SIGQUIT, SIGTERM and SIGHUP only ever ask it to stop. For a report that is still to
    /// be written.
    NeverEnd,
}

/// pmtop's handler of termination signals, for the rest of its life.
#[derive(Debug)]
pub(crate) struct Supervisor {
    state: Arc<HandlerState>,
    stop_requests: PipeReader,
}

/// What the signal handler shares with the rest of the program.
#[derive(Debug)]
struct HandlerState {
    interruptions: Interruptions,
    /// The PID of the supervised command, or 0.
    child: AtomicI32,
    /// The first signal caught, or 0.
    first_signal: AtomicI32,
    is_stopping: AtomicBool,
    stop_requests: PipeWriter,
}

impl Supervisor {
    pub fn install(interruptions: Interruptions) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let state = Arc::new(HandlerState {
            interruptions,
            child: AtomicI32::new(0),
            first_signal: AtomicI32::new(0),
            is_stopping: AtomicBool::new(false),
            stop_requests: writer,
        });
        let mut signals = vec![SIGINT, SIGTERM];
        if interruptions == Interruptions::NeverEnd {
            signals.push(SIGQUIT);
            // Under nohup, a hang-up is no reason to stop.
            if !is_ignored(SIGHUP) {
                signals.push(SIGHUP);
            }
        }
        for signal in signals {
            let state = state.clone();
            // SAFETY: the handler uses only atomics and async-signal-safe system calls.
            unsafe {
                signal_hook_registry::register_sigaction(signal, move |info| state.handle(info))?;
            }
            unblock(signal);
        }
        Ok(Self {
            state,
            stop_requests: reader,
        })
    }

    /// A descriptor that becomes readable, for good, when a signal asks pmtop itself to stop.
    pub fn stop_requested(&self) -> BorrowedFd<'_> {
        self.stop_requests.as_fd()
    }

    /// The first signal that was caught, whether or not a command took it.
    pub fn interruption(&self) -> Option<u8> {
        match self.state.first_signal.load(SeqCst) {
            0 => None,
            signal => Some(signal as u8),
        }
    }

    /// Passes signals on to this command from now on, starting with one that came just before it.
    pub fn supervise(&self, child: &Child) {
        self.state.child.store(child.pid().cast_signed(), SeqCst);
        if self.state.is_stopping.load(SeqCst)
            && let Some(signal) = Signal::from_named_raw(self.state.first_signal.load(SeqCst))
        {
            child.signal(signal);
        }
    }

    /// Waits until the supervised command has exited, and reaps it. Orphans that have become
    /// pmtop's children are reaped as they end.
    pub fn reap(&self, child: Child) -> io::Result<Exit> {
        child.reap_others_until_exit();
        // Once it is reaped, its PID may be another process's.
        self.state.child.store(0, SeqCst);
        let exit = child.reap();
        // An orphan's times are exact only once it has been reaped.
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        exit
    }

    /// Asks the supervised command to end.
    pub fn terminate(&self, child: Child) -> io::Result<Termination> {
        self.state.child.store(0, SeqCst);
        child.terminate()
    }
}

impl HandlerState {
    fn handle(&self, info: &libc::siginfo_t) {
        let signal = info.si_signo;
        let _ = self
            .first_signal
            .compare_exchange(0, signal, SeqCst, SeqCst);
        if let Some(child) = Pid::from_raw(self.child.load(SeqCst)) {
            let has_exited = has_exited(child);
            if is_from_keyboard(info) && !self.is_stopping.load(SeqCst) {
                // The terminal has signalled the command too, and pmtop ends when that does.
                self.is_stopping.store(has_exited, SeqCst);
                return;
            }
            if !has_exited {
                if let Some(signal) = Signal::from_named_raw(signal) {
                    let _ = kill_process(child, signal);
                }
                return;
            }
        }
        if !self.is_stopping.swap(true, SeqCst) {
            let _ = rustix::io::write(&self.stop_requests, &[1]);
        } else if self.interruptions == Interruptions::SecondEnds {
            let _ = emulate_default_handler(signal);
        }
    }
}

/// pmtop may have been started with the signal blocked.
fn unblock(signal: c_int) {
    // SAFETY: all zeros is a valid set, and the calls get pointers to it alone.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

//! How the screen starts a thread, and the threads for signals and the keyboard. Each sleeps in the
//! kernel until it has an event.

use std::{
    io, mem,
    panic::{self, AssertUnwindSafe},
    sync::mpsc,
    thread,
};

use anyhow::anyhow;
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};
use signal_hook::{
    consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH, SIGXFSZ},
    iterator::Signals,
    low_level::emulate_default_handler,
};

use super::event::{EventSender, LoopEvent};
use crate::{
    process::other_fatal_signals,
    tui::terminal::{self, InputDecoder, TerminalInput},
};

/// The error message for a thread that cannot be started.
pub(super) const NO_THREAD: &str = "cannot start a thread";

/// Starts a thread that is never joined. Its failure or panic ends the screen.
pub(super) fn spawn(
    name: &'static str,
    events: &EventSender,
    work: impl FnOnce(&EventSender) -> anyhow::Result<()> + Send + 'static,
) -> io::Result<()> {
    let events = events.clone();
    thread::Builder::new()
        .name(name.to_owned())
        .spawn(move || {
            let error = match panic::catch_unwind(AssertUnwindSafe(|| work(&events))) {
                Ok(Ok(())) => return,
                Ok(Err(error)) => error,
                Err(_) => anyhow!("the {name} thread failed"),
            };
            let _ = events.send(LoopEvent::Failed(error));
        })?;
    Ok(())
}

/// Starts the thread that turns signals into events. Every signal that would end pmtop, and is no
/// fault of its own, ends the screen instead.
pub(super) fn catch_signals(events: &EventSender) -> io::Result<()> {
    let mut caught = vec![
        SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH, SIGXFSZ,
    ];
    caught.extend(other_fatal_signals());
    let mut signals = Signals::new(caught)?;
    // A stalled terminal can fill the channel, and must not hold up the next signal.
    let (sender, pending) = mpsc::channel();
    spawn("signal-events", events, move |events| {
        for signal in pending {
            let _ = events.send(LoopEvent::Signal(signal));
        }
        Ok(())
    })?;
    spawn("signals", events, move |_| {
        let mut was_asked_to_end = false;
        // The write that passed the limit on a file's size fails, which is reported.
        for signal in signals.forever().filter(|signal| *signal != SIGXFSZ) {
            // A second request is obeyed at once, for when the loop is stuck on a stalled terminal.
            if [SIGINT, SIGTERM].contains(&signal) && mem::replace(&mut was_asked_to_end, true) {
                terminal::restore_stalled();
                emulate_default_handler(signal)?;
            }
            let _ = sender.send(signal);
        }
        Ok(())
    })
}

/// Starts the threads that read the keyboard and notice a hang-up.
pub(super) fn read_terminal(events: &EventSender) -> io::Result<()> {
    spawn("hang-up", events, |events| {
        terminal::wait_for_hang_up();
        let _ = events.send(LoopEvent::Signal(SIGHUP));
        Ok(())
    })?;
    spawn("keys", events, |events| {
        let failure = |error| anyhow!("cannot read the keyboard: {error}; use --batch");
        let keyboard = terminal::open_keyboard().map_err(failure)?;
        let mut decoder = InputDecoder::default();
        let mut bytes = [0; 4096];
        loop {
            // A shell may have left the terminal non-blocking.
            let _ = poll(&mut [PollFd::new(&keyboard, PollFlags::IN)], None);
            let length = match rustix::io::read(&keyboard, &mut bytes) {
                Ok(0) | Err(Errno::IO) => return Ok(()),
                Ok(length) => length,
                Err(Errno::INTR | Errno::AGAIN) => continue,
                Err(errno) => return Err(failure(errno.into())),
            };
            for input in decoder.decode(&bytes[..length]) {
                let event = match input {
                    TerminalInput::Event(event) => LoopEvent::Input(event),
                    TerminalInput::Burst(text) => LoopEvent::Burst(text),
                };
                if events.send(event).is_err() {
                    return Ok(());
                }
            }
        }
    })
}

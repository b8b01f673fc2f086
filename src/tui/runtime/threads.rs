//! How the screen starts a thread, and the threads for signals and the keyboard. Each sleeps in the
//! kernel until it has an event.

use std::{
    io,
    panic::{self, AssertUnwindSafe},
    thread,
};

use anyhow::anyhow;
use crossterm::event::{self, Event, MouseEventKind};
use signal_hook::{
    consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH},
    iterator::Signals,
    low_level::emulate_default_handler,
};

use super::event::{EventSender, LoopEvent};
use crate::tui::terminal;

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

/// Starts the thread that turns signals into events.
pub(super) fn catch_signals(events: &EventSender) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH])?;
    spawn("signals", events, move |events| {
        let mut was_asked_to_end = false;
        for signal in signals.forever() {
            // A second request is obeyed at once, for when the loop is stuck on a stalled terminal.
            if [SIGINT, SIGTERM].contains(&signal) {
                if was_asked_to_end {
                    emulate_default_handler(signal)?;
                }
                was_asked_to_end = true;
            }
            let _ = events.send(LoopEvent::Signal(signal));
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
        loop {
            let message = match event::read() {
                Ok(Event::Mouse(mouse)) if matches!(mouse.kind, MouseEventKind::Up(_)) => continue,
                // pmtop's own handler of SIGWINCH is installed earlier than crossterm's.
                Ok(Event::Resize(..)) => continue,
                Ok(event) => LoopEvent::Input(event),
                Err(_) if terminal::has_hung_up() => return Ok(()),
                Err(error) => {
                    return Err(anyhow!("cannot read the keyboard: {error}; use --batch"));
                }
            };
            if events.send(message).is_err() {
                return Ok(());
            }
        }
    })
}

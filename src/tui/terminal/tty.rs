//! The real terminal: put into raw mode for the screen, and restored however the screen ends.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::fd::AsFd,
    panic,
    sync::{
        Once,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use ratatui::layout::Rect;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{self, Signal},
    stdio::stdout,
    termios::{self, Action, QueueSelector},
};

use super::{console::Console, painter::Painter};
use crate::tui::{canvas::Canvas, theme::Theme};

/// The alternate screen, no cursor, no wrapping, bracketed paste, and clicks and the wheel.
/// Mouse movement is not asked for, since each report would be a wake-up.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h\x1b[?1000h\x1b[?1006h";
const RESTORE: &str = "\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[?7h\x1b[0m\x1b[?25h\x1b[?1049l";

/// How long a stalled terminal gets to take `RESTORE`.
const RESTORE_TIMEOUT: Duration = Duration::from_millis(300);

/// A larger terminal gets a screen of this size, so that a wrong size cannot fill memory.
const MAX_COLUMNS: u16 = 1000;
const MAX_LINES: u16 = 500;

/// Whether the terminal has to be restored. The panic hook needs it, and can run on any thread.
static IS_ENTERED: AtomicBool = AtomicBool::new(false);

/// Whether pmtop is leaving a stalled terminal, which more frames would fill up again.
static IS_STALLED: AtomicBool = AtomicBool::new(false);

/// Standard output as a full screen. Dropping it restores the terminal.
pub(crate) struct Terminal {
    painter: Painter,
}

impl Terminal {
    pub fn enter(ascii: bool) -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
            }));
        });
        let terminal = Self {
            painter: Painter::new(ascii),
        };
        enter()?;
        Ok(terminal)
    }
}

impl Console for Terminal {
    fn area(&self) -> Rect {
        match terminal_size::terminal_size_of(stdout()) {
            Some((width, height)) => {
                Rect::new(0, 0, width.0.min(MAX_COLUMNS), height.0.min(MAX_LINES))
            }
            None => Rect::ZERO,
        }
    }

    fn draw(
        &mut self,
        area: Rect,
        theme: &Theme,
        draw: impl FnOnce(&mut Canvas),
    ) -> io::Result<()> {
        if !IS_ENTERED.load(Ordering::SeqCst) || IS_STALLED.load(Ordering::SeqCst) {
            return Ok(());
        }
        match write(self.painter.paint(area, theme, draw)) {
            // The hang-up ends the screen, and is no failure.
            Err(_) if has_hung_up() => Ok(()),
            written => written,
        }
    }

    fn invalidate(&mut self) {
        self.painter.invalidate();
    }

    fn suspend_job(&mut self) -> io::Result<()> {
        // With no shell above the job, nobody could continue it.
        if process::getsid(None)? != process::getpgrp() {
            restore();
            process::kill_current_process_group(Signal::TSTP)?;
        }
        Ok(())
    }

    fn stop(&mut self) -> io::Result<()> {
        restore();
        Ok(process::kill_process(process::getpid(), Signal::STOP)?)
    }

    fn resume(&mut self) -> io::Result<()> {
        restore();
        self.invalidate();
        enter()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// The terminal's input: standard input, unless that is a pipe or a file.
pub(crate) fn open_keyboard() -> io::Result<File> {
    if io::stdin().is_terminal() {
        Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
    } else {
        File::open("/dev/tty")
    }
}

/// Restores a terminal on which another thread may be stuck in a write, without waiting for long.
pub(crate) fn restore_stalled() {
    IS_STALLED.store(true, Ordering::SeqCst);
    let _ = disable_raw_mode();
    // Dropping the frames that it has not taken makes room for what restores it.
    let _ = termios::tcflush(stdout(), QueueSelector::OFlush);
    // Only a restart of the output wakes the thread that is stuck.
    let _ = termios::tcflow(stdout(), Action::OOff);
    let _ = termios::tcflow(stdout(), Action::OOn);
    let (done, waiting) = mpsc::channel::<()>();
    let _ = thread::Builder::new().spawn(move || {
        let _ = write(RESTORE);
        drop(done);
    });
    let _ = waiting.recv_timeout(RESTORE_TIMEOUT);
}

/// Returns when the terminal has gone.
pub(crate) fn wait_for_hang_up() {
    wait_for(PollFlags::HUP);
}

fn has_hung_up() -> bool {
    let terminal = stdout();
    let mut watched = [PollFd::new(&terminal, PollFlags::HUP)];
    poll(&mut watched, Some(&Timespec::default())) == Ok(1)
}

fn wait_for(flags: PollFlags) {
    while poll(&mut [PollFd::new(&stdout(), flags)], None) == Err(Errno::INTR) {}
}

fn enter() -> io::Result<()> {
    enable_raw_mode()?;
    IS_ENTERED.store(true, Ordering::SeqCst);
    write(ENTER)
}

/// Undoes `enter`. Errors are dropped, since they mean that the terminal has gone.
fn restore() {
    if IS_ENTERED.swap(false, Ordering::SeqCst) {
        let _ = write(RESTORE);
        let _ = disable_raw_mode();
    }
}

/// Writes past the standard library's lock and line buffer, so that a frame is one system call.
fn write(text: &str) -> io::Result<()> {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match rustix::io::write(stdout(), rest) {
            Ok(written) => rest = &rest[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => wait_for(PollFlags::OUT),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{env, io::Read, process::Command};

    use rustix::{
        pty::{self, OpenptFlags},
        termios::{LocalModes, tcgetattr},
    };

    use super::*;

    /// The test runs itself again in a pty, and there it panics.
    #[test]
    fn a_panic_on_any_thread_restores_the_terminal_before_its_message() {
        if env::var_os("PMTOP_TEST_IN_PTY").is_some() {
            std::mem::forget(Terminal::enter(false).unwrap());
            return drop(std::thread::spawn(|| panic!("on purpose")).join());
        }
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags).unwrap();
        pty::unlockpt(&master).unwrap();
        let slave = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--nocapture", "a_panic_on_any_thread_restores_the_terminal"])
            .envs([("PMTOP_TEST_IN_PTY", "1"), ("RUST_BACKTRACE", "0")])
            .stdin(slave())
            .stdout(slave())
            .stderr(slave())
            .spawn()
            .unwrap();
        let (mut master, mut bytes) = (File::from(master), Vec::new());
        let _ends_in_eio = master.read_to_end(&mut bytes);
        child.wait().unwrap();
        let output = String::from_utf8_lossy(&bytes);
        let order = [ENTER, RESTORE, "on purpose"].map(|part| output.find(part).unwrap());
        assert!(order.is_sorted(), "{output:?}");
        let modes = tcgetattr(&master).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON));
    }
}

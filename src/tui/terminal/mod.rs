//! The terminal: taken over for the screen, and given back however the screen ends.

mod painter;

use std::{
    io, panic,
    sync::{
        Once,
        atomic::{AtomicBool, Ordering},
    },
};

use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use ratatui::layout::Rect;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{self, Signal},
    stdio::stdout,
};

use self::painter::Painter;
use super::{canvas::Canvas, theme::Theme};

/// The alternate screen, no cursor, no wrapping, bracketed paste, and clicks and the wheel.
/// Mouse movement is not asked for, since each report would be a wake-up.
const TAKE: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h\x1b[?1000h\x1b[?1006h";
const GIVE_BACK: &str = "\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[?7h\x1b[0m\x1b[?25h\x1b[?1049l";

/// A larger terminal gets a screen of this size, so that a wrong size cannot fill memory.
const MOST_COLUMNS: u16 = 1000;
const MOST_LINES: u16 = 500;

/// Shared with the panic hook, which can run on any thread.
static TAKEN: AtomicBool = AtomicBool::new(false);

pub(crate) struct Terminal {
    painter: Painter,
}

impl Terminal {
    pub fn take(ascii: bool) -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                give_back();
                report(panic);
            }));
        });
        let terminal = Self {
            painter: Painter::new(ascii),
        };
        take()?;
        Ok(terminal)
    }

    pub fn area() -> Rect {
        rustix::termios::tcgetwinsize(stdout()).map_or(Rect::ZERO, |size| {
            Rect::new(
                0,
                0,
                size.ws_col.min(MOST_COLUMNS),
                size.ws_row.min(MOST_LINES),
            )
        })
    }

    pub fn draw(
        &mut self,
        area: Rect,
        theme: &Theme,
        draw: impl FnOnce(&mut Canvas),
    ) -> io::Result<()> {
        if !TAKEN.load(Ordering::SeqCst) {
            return Ok(());
        }
        write(self.painter.paint(area, theme, draw))
    }

    /// Makes the next frame repaint everything.
    pub fn refresh(&mut self) {
        self.painter.forget();
    }

    /// Does what Ctrl-Z does outside raw mode. The signal goes to the whole job, so that a
    /// wrapping script stops too, and comes back to this process, which then calls `stop`.
    pub fn signal_job(&mut self) -> io::Result<()> {
        // With no shell above the job, nobody could continue it.
        if process::getsid(None)? != process::getpgrp() {
            give_back();
            process::kill_current_process_group(Signal::TSTP)?;
        }
        Ok(())
    }

    pub fn stop(&mut self) -> io::Result<()> {
        give_back();
        Ok(process::kill_process(process::getpid(), Signal::STOP)?)
    }

    /// Takes the terminal afresh, also after a SIGSTOP that gave no warning.
    pub fn resume(&mut self) -> io::Result<()> {
        give_back();
        self.refresh();
        take()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// Returns when the terminal has gone. The input reader cannot tell: crossterm then spins.
pub(crate) fn wait_for_hang_up() {
    wait_for(PollFlags::HUP);
}

pub(crate) fn has_hung_up() -> bool {
    let terminal = stdout();
    let mut watched = [PollFd::new(&terminal, PollFlags::HUP)];
    poll(&mut watched, Some(&Timespec::default())) == Ok(1)
}

fn wait_for(flags: PollFlags) {
    while poll(&mut [PollFd::new(&stdout(), flags)], None) == Err(Errno::INTR) {}
}

fn take() -> io::Result<()> {
    enable_raw_mode()?;
    TAKEN.store(true, Ordering::SeqCst);
    write(TAKE)
}

/// Errors are dropped: they mean that the terminal has gone.
fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = write(GIVE_BACK);
        let _ = disable_raw_mode();
    }
}

/// Past the standard library's lock and line buffer, so that a frame is one system call.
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
    use std::{env, fs::File, io::Read, process::Command};

    use rustix::{
        pty::{self, OpenptFlags},
        termios::{LocalModes, tcgetattr},
    };

    use super::*;

    /// The test runs itself again in a pty, and there it panics.
    #[test]
    fn a_panic_on_any_thread_gives_the_terminal_back_before_its_message() {
        if env::var_os("PMTOP_TEST_IN_PTY").is_some() {
            std::mem::forget(Terminal::take(false).unwrap());
            return drop(std::thread::spawn(|| panic!("on purpose")).join());
        }
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags).unwrap();
        pty::unlockpt(&master).unwrap();
        let slave = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--nocapture", "a_panic_on_any_thread_gives_the_terminal"])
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
        let order = [TAKE, GIVE_BACK, "on purpose"].map(|part| output.find(part).unwrap());
        assert!(order.is_sorted(), "{output:?}");
        let modes = tcgetattr(&master).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON));
    }
}

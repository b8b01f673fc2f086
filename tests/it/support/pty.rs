//! Runs a program in a pseudo-terminal, and shows what a terminal would show.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::process::CommandExt,
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, kill_process},
    pty::{self, OpenptFlags},
    termios::{self, LocalModes, Winsize},
};

use super::Running;

/// How long to wait for the screen. It is long, since it only ever passes when a test fails, and the machine may be loaded.
const TIMEOUT: Duration = Duration::from_secs(30);

pub const ENTER: &str = "\r";
pub const ESCAPE: &str = "\x1b";
pub const BACKSPACE: &str = "\x7f";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const LEFT: &str = "\x1b[D";

/// A program on a pseudo-terminal, with an emulator that keeps its screen.
pub struct Pty {
    /// None once the terminal has hung up.
    master: Option<File>,
    terminal: vt100::Parser,
    /// Everything that the program wrote.
    pub bytes: Vec<u8>,
    pub program: Running,
}

impl Pty {
    pub fn spawn(command: &mut Command, columns: u16, lines: u16) -> Self {
        Self::spawn_with(command, columns, lines, |_| {})
    }

    /// `adjust` can change the environment and streams that the terminal would give.
    #[allow(unsafe_code, reason = "a session can only be started after the fork")]
    pub fn spawn_with(
        command: &mut Command,
        columns: u16,
        lines: u16,
        adjust: impl FnOnce(&mut Command),
    ) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags).unwrap();
        pty::unlockpt(&master).unwrap();
        termios::tcsetwinsize(&master, size(columns, lines)).unwrap();
        let slave = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        command.stdin(slave()).stdout(slave()).stderr(slave());
        command.env_remove("COLORTERM");
        command.envs([("TERM", "xterm-256color"), ("LC_ALL", "C.UTF-8")]);
        adjust(command);
        // SAFETY: between fork and exec the closure only makes two system calls.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdout())?)
            });
        }
        let program = Running(command.spawn().unwrap());
        Self {
            master: Some(master.into()),
            terminal: vt100::Parser::new(lines.max(2), columns.max(2), 0),
            bytes: Vec::new(),
            program,
        }
    }

    fn master(&self) -> &File {
        self.master.as_ref().unwrap()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master().write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Clicks on the first place that shows `text`.
    pub fn click(&mut self, text: &str) -> &mut Self {
        let (column, line) = self.find(text);
        let at = format!("{};{}", column + 1, line + 1);
        self.press(&format!("\x1b[<0;{at}M\x1b[<0;{at}m"))
    }

    pub fn resize(&mut self, columns: u16, lines: u16) -> &mut Self {
        let screen = self.terminal.screen_mut();
        screen.set_size(lines.max(2), columns.max(2));
        termios::tcsetwinsize(self.master(), size(columns, lines)).unwrap();
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.program.0), signal).unwrap();
        self
    }

    pub fn hang_up(&mut self) -> &mut Self {
        self.master = None;
        self
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.terminal.screen()
    }

    pub fn text(&self) -> String {
        let lines: Vec<_> = self.screen().rows(0, u16::MAX).collect();
        lines.join("\n")
    }

    /// The column and line at which `text` first starts.
    #[track_caller]
    pub fn find(&self, text: &str) -> (usize, usize) {
        let screen = self.text();
        let found = screen
            .lines()
            .enumerate()
            .find_map(|(line, shown)| Some((shown[..shown.find(text)?].chars().count(), line)));
        found.unwrap_or_else(|| panic!("no {text:?} in\n{screen}"))
    }

    /// Takes in what the program writes, until it has been quiet for a moment.
    pub fn read(&mut self) {
        let moment = Timespec::try_from(Duration::from_millis(5)).unwrap();
        let Some(mut master) = self.master.as_ref() else {
            return std::thread::sleep(Duration::from_millis(5));
        };
        let mut chunk = [0; 1 << 14];
        for _ in 0..64 {
            let ready = poll(&mut [PollFd::new(master, PollFlags::IN)], Some(&moment));
            let length = match ready {
                Ok(1) => master.read(&mut chunk).unwrap_or(0),
                _ => return,
            };
            self.terminal.process(&chunk[..length]);
            self.bytes.extend(&chunk[..length]);
        }
    }

    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut look: impl FnMut(&mut Self) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            self.read();
            if let Some(found) = look(self) {
                return found;
            }
            assert!(
                start.elapsed() < TIMEOUT,
                "waited in vain for {what}:\n{}",
                self.text()
            );
        }
    }

    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Self {
        self.until(text, |pty| pty.text().contains(text).then_some(()));
        self
    }

    #[track_caller]
    pub fn see_no(&mut self, text: &str) -> &mut Self {
        let what = format!("{text} to go");
        self.until(&what, |pty| (!pty.text().contains(text)).then_some(()));
        self
    }

    #[track_caller]
    pub fn exit(&mut self) -> ExitStatus {
        let status = self.until("the exit", |pty| pty.program.0.try_wait().unwrap());
        self.read();
        status
    }

    /// Whether the terminal is as a shell would want it.
    pub fn is_restored(&self) -> bool {
        let modes = termios::tcgetattr(self.master()).unwrap().local_modes;
        modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG)
            && self.has_plain_screen()
    }

    pub fn has_plain_screen(&self) -> bool {
        let screen = self.screen();
        !screen.alternate_screen()
            && !screen.hide_cursor()
            && !screen.bracketed_paste()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }
}

/// A hang-up lets pmtop end the command that it launched, which a kill would leave running.
impl Drop for Pty {
    fn drop(&mut self) {
        self.hang_up();
        let start = Instant::now();
        while matches!(self.program.0.try_wait(), Ok(None)) && start.elapsed() < TIMEOUT {
            self.read();
        }
    }
}

fn size(columns: u16, lines: u16) -> Winsize {
    Winsize {
        ws_col: columns,
        ws_row: lines,
        ws_xpixel: 0,
        ws_ypixel: 0,
    }
}

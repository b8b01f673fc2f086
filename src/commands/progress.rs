//! A line on the terminal that tells how far some work has come, and leaves nothing behind.

use std::{
    env,
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use crate::report::text::terminal_width;

const BAR_WIDTH: u32 = 20;
const REDRAW_PERIOD: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\x1b[K";

/// A progress line on standard error. It shows only on a terminal that can erase it.
pub(super) struct ProgressLine {
    /// When it may next be drawn; none if it never is.
    due: Option<Instant>,
    is_drawn: bool,
}

impl ProgressLine {
    /// A line that stays hidden for the first `delay`.
    pub fn after(delay: Duration) -> Self {
        let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self {
            due: (io::stderr().is_terminal() && !is_dumb).then(|| Instant::now() + delay),
            is_drawn: false,
        }
    }

    /// Draws the line, if that is due.
    pub fn show(&mut self, text: impl FnOnce() -> String) {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            self.due = Some(Instant::now() + REDRAW_PERIOD);
            self.is_drawn = true;
            let _ = write!(io::stderr(), "{ERASE_LINE}{}\r", text());
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.is_drawn {
            let _ = write!(io::stderr(), "{ERASE_LINE}");
        }
    }
}

/// A bar for the runs so far. It is at the right, where the command's own lines are least likely to
/// run into it.
pub(super) fn runs_so_far(done: u32, total: u32, elapsed: Duration) -> String {
    let bar = "#".repeat((BAR_WIDTH * done / total) as usize);
    let width = BAR_WIDTH as usize;
    let mut line = format!("[{bar:.<width$}] run {} of {total}", done + 1);
    if let Some(each) = elapsed.checked_div(done) {
        let left = (each * (total - done)).as_secs_f64().ceil();
        line += &format!(", {left:.0} s left");
    }
    let columns = terminal_width(io::stderr()).unwrap_or(0).saturating_sub(1);
    format!("{line:>columns$}")
}

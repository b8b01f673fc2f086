//! A bar on the terminal for repeated runs. It is drawn between them, so it disturbs none.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use super::destination::is_dumb_terminal;
use crate::report::text::terminal_width;

const BAR_WIDTH: u32 = 20;
const REDRAW_AFTER: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\x1b[K";

pub(super) struct Progress {
    total: u32,
    visible: bool,
    started: Instant,
    drawn: Option<Instant>,
}

impl Progress {
    pub fn new(total: u32) -> Self {
        Self {
            total,
            visible: total > 1 && io::stderr().is_terminal() && !is_dumb_terminal(),
            started: Instant::now(),
            drawn: None,
        }
    }

    pub fn show(&mut self, done: u32) {
        if !self.visible || self.drawn.is_some_and(|at| at.elapsed() < REDRAW_AFTER) {
            return;
        }
        self.drawn = Some(Instant::now());
        let (total, width) = (self.total, BAR_WIDTH as usize);
        let bar = "#".repeat((BAR_WIDTH * done / total) as usize);
        let each = self.started.elapsed().checked_div(done);
        let left = each.map(|each| {
            format!(
                ", {:.0} s left",
                (each * (total - done)).as_secs_f64().ceil()
            )
        });
        let line = format!(
            "[{bar:.<width$}] run {} of {total}{}",
            done + 1,
            left.unwrap_or_default()
        );
        // At the right, where the command's own lines are least likely to run into it.
        let columns = terminal_width(io::stderr()).unwrap_or(0).saturating_sub(1);
        let _ = write!(io::stderr(), "{ERASE_LINE}{line:>columns$}\r");
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn.is_some() {
            let _ = write!(io::stderr(), "{ERASE_LINE}");
        }
    }
}

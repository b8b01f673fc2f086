//! What the event loop needs of a terminal.

use std::io;

use ratatui::layout::Rect;

use crate::tui::{canvas::Canvas, theme::Theme};

/// Where frames are shown: the real terminal, or a buffer in tests.
pub(crate) trait Console {
    /// Its present size.
    fn area(&self) -> Rect;

    /// Shows the frame that `draw` makes.
    fn draw(&mut self, area: Rect, theme: &Theme, draw: impl FnOnce(&mut Canvas))
    -> io::Result<()>;

    /// Makes the next frame repaint everything.
    fn invalidate(&mut self);

    /// Does what Ctrl-Z does outside raw mode. SIGTSTP goes to the whole job, so that a wrapping
    /// script stops too, and comes back to this process, which then calls `stop`.
    fn suspend_job(&mut self) -> io::Result<()>;

    /// Restores the terminal, and stops this process.
    fn stop(&mut self) -> io::Result<()>;

    /// Enters the screen afresh, also after a SIGSTOP that gave no warning.
    fn resume(&mut self) -> io::Result<()>;
}

//! The Output tab: the end of what the launched command has written.

use ratatui::layout::Rect;

use super::page::{HELP_AND_QUIT, Page, Placement, Response};
use crate::{
    registry::Unit,
    report::number,
    tui::{
        canvas::{Canvas, inside, padded},
        keymap::{Action, KeyMode},
        state::ScreenState,
        widgets::{footer::Hint, tabs},
    },
};

/// The end of a launched command's output.
#[derive(Clone, Debug, Default)]
pub(crate) struct OutputTail {
    pub lines: Vec<String>,
    /// The size of all the output so far.
    pub bytes: u64,
}

/// The command's output, which stays scrolled to its end unless the user scrolls up.
#[derive(Default)]
pub(in crate::tui) struct OutputPage {
    pub tail: OutputTail,
    /// The number of lines below the last one on screen.
    scrolled_up: usize,
    /// The number of lines on screen.
    lines: usize,
}

impl Page for OutputPage {
    fn placement(&self) -> Placement {
        Placement::Body
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Table
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        let mut hints = vec![
            (Action::Up, ""),
            (Action::Down, "scroll"),
            (Action::Rerun, "rerun"),
        ];
        hints.extend(HELP_AND_QUIT);
        hints
    }

    fn act(&mut self, action: Action, _: &mut ScreenState) -> Response {
        self.scrolled_up = match action {
            Action::Up => self.scrolled_up + 1,
            Action::Down => self.scrolled_up.saturating_sub(1),
            Action::PageUp => self.scrolled_up + self.lines,
            Action::PageDown => self.scrolled_up.saturating_sub(self.lines),
            Action::First => self.tail.lines.len(),
            Action::Last => 0,
            _ => return Response::Ignored,
        };
        Response::Done
    }

    fn settle(&mut self, _: &mut ScreenState, area: Rect) {
        self.lines = inside(area).height.into();
        let hidden = self.tail.lines.len().saturating_sub(self.lines);
        self.scrolled_up = self.scrolled_up.min(hidden);
    }

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let inner = tabs::draw_frame(state, canvas, area);
        let lines = &self.tail.lines;
        let first = lines.len().saturating_sub(self.lines + self.scrolled_up);
        for (line, text) in inner.rows().zip(&lines[first..]) {
            canvas.line(padded(line), 0).plain(text);
        }
        if lines.is_empty() {
            let mut pen = canvas.line(padded(inner), 0);
            pen.dim("The command has written nothing to the terminal.");
        }
        canvas.scrollbar(inner, first, lines.len());
        let size = number::figure(self.tail.bytes as f64, &Unit::named("B"));
        canvas
            .bottom_edge(area)
            .label(&format!("{size}, kept for when pmtop ends"), theme.dim);
    }
}

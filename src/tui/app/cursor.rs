//! A place in a list, and the part of the list that is on screen.

use std::ops::Range;

use crate::tui::keymap::Action;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    pub at: usize,
    first: usize,
    length: usize,
    lines: usize,
}

impl Cursor {
    /// Says whether the action was a movement.
    pub fn act(&mut self, action: Action) -> bool {
        let page = self.lines.max(1);
        self.at = match action {
            Action::Up => self.at.saturating_sub(1),
            Action::Down => self.at + 1,
            Action::PageUp => self.at.saturating_sub(page),
            Action::PageDown => self.at + page,
            Action::First => 0,
            Action::Last => self.length,
            _ => return false,
        };
        self.fit(self.length, self.lines);
        true
    }

    /// Scrolls as little as keeps the place on screen.
    pub fn fit(&mut self, length: usize, lines: usize) {
        (self.length, self.lines) = (length, lines);
        self.at = self.at.min(length.saturating_sub(1));
        self.first = (self.first.min(length.saturating_sub(lines)))
            .clamp(self.at.saturating_sub(lines.max(1) - 1), self.at);
    }

    pub fn visible(&self) -> Range<usize> {
        self.first..self.length.min(self.first + self.lines)
    }

    /// For text that scrolls as a whole: `at` is then its first line on screen.
    pub fn fit_page(&mut self, length: usize, lines: usize) {
        self.fit(length.saturating_sub(lines) + 1, lines);
    }
}

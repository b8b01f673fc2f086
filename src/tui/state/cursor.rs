//! The selection in a list, and scrolling.

use std::ops::Range;

use crate::tui::keymap::Action;

/// A position in a list, and the part of the list that is on screen.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    pub at: usize,
    /// The position on the top line.
    first: usize,
    /// The length of the list.
    length: usize,
    /// The number of lines on screen.
    lines: usize,
}

impl Cursor {
    /// Moves the cursor if the action is a movement, and says whether it is.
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

    /// Scrolls as little as keeps the position on screen.
    pub fn fit(&mut self, length: usize, lines: usize) {
        self.length = length;
        self.lines = lines;
        self.at = self.at.min(length.saturating_sub(1));
        let first = self.first.min(length.saturating_sub(lines));
        self.first = first.clamp(self.at.saturating_sub(lines.max(1) - 1), self.at);
    }

    /// The positions that are on screen.
    pub fn visible(&self) -> Range<usize> {
        self.first..self.length.min(self.first + self.lines)
    }

    /// As `fit`, for text that has no selection: `at` is then its first line on screen.
    pub fn fit_page(&mut self, length: usize, lines: usize) {
        self.fit(length.saturating_sub(lines) + 1, lines);
    }
}

/// The index `step` places on from `at` in a list of `length`, going round at the ends.
pub(crate) fn wrapping_step(at: usize, step: isize, length: usize) -> usize {
    (at as isize + step).rem_euclid(length as isize) as usize
}

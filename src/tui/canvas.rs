//! Drawing that is clipped to the screen at any size, and that escapes all text.

use ratatui::{
    buffer::Buffer,
    layout::{Margin, Position, Rect},
    style::{Modifier, Style},
    widgets::{
        Block, BorderType, Borders, Scrollbar, ScrollbarOrientation, ScrollbarState,
        StatefulWidget, Widget,
    },
};
use unicode_width::UnicodeWidthStr;

use super::{state::Click, theme::Theme};
use crate::{
    report,
    text::{is_plain, printable},
};

/// The frame that is being drawn, with its theme and its clickable zones.
pub(crate) struct Canvas<'a> {
    buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    /// Where text is being typed.
    pub cursor: Option<Position>,
    /// What can be clicked, the topmost last.
    pub zones: Vec<(Rect, Click)>,
}

/// A position on one line of a canvas, which moves right as it writes, and stops at the end.
pub(crate) struct Pen<'a> {
    buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    zones: &'a mut Vec<(Rect, Click)>,
    at: Position,
    /// The first column past the line.
    end: u16,
}

/// The number of cells that `text` takes once it is escaped.
pub(crate) fn width(text: &str) -> u16 {
    // Far wider than any screen, and far enough from overflow for a few to be added up.
    printable(text).width().min(4096) as u16
}

/// Breaks `text` into lines of at most `room` cells, between words where it can.
pub(crate) fn wrap(text: &str, room: u16) -> Vec<String> {
    report::text::wrap(text, room.max(2).into())
}

/// Cuts up to `height` lines off the top of `area`.
pub(crate) fn cut_top(area: &mut Rect, height: u16) -> Rect {
    let height = height.min(area.height);
    let top = Rect { height, ..*area };
    area.y += height;
    area.height -= height;
    top
}

/// Cuts up to `height` lines off the bottom of `area`.
pub(crate) fn cut_bottom(area: &mut Rect, height: u16) -> Rect {
    let height = height.min(area.height);
    area.height -= height;
    Rect::new(area.x, area.bottom(), area.width, height)
}

/// Cuts up to `width` columns off the left of `area`.
pub(crate) fn cut_left(area: &mut Rect, width: u16) -> Rect {
    let width = width.min(area.width);
    let left = Rect { width, ..*area };
    area.x += width;
    area.width -= width;
    left
}

/// Cuts up to `width` columns off the right of `area`.
pub(crate) fn cut_right(area: &mut Rect, width: u16) -> Rect {
    let width = width.min(area.width);
    area.width -= width;
    Rect::new(area.right(), area.y, width, area.height)
}

/// The offset and length of one of `parts` nearly equal parts of a length. Unlike `Layout`, whose
/// solver's cost grows fast with the parts, it suits a line of many meters.
pub(crate) fn equal_part(length: u16, parts: usize, part: usize) -> (u16, u16) {
    let [start, end] = [part, part + 1].map(|edge| (usize::from(length) * edge / parts) as u16);
    (start, end - start)
}

/// `area` without a cell on its left and right.
pub(crate) fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// What a frame around `area` leaves.
pub(crate) fn inside(area: Rect) -> Rect {
    area.inner(Margin::new(1, 1))
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, theme: &'a Theme) -> Self {
        Self {
            buffer,
            theme,
            cursor: None,
            zones: Vec::new(),
        }
    }

    /// A pen at the start of a line of `area`. Past its last line the pen writes nothing.
    pub fn line(&mut self, area: Rect, line: usize) -> Pen<'_> {
        let area = area.intersection(self.buffer.area);
        let (y, end) = match u16::try_from(line) {
            Ok(line) if line < area.height => (area.y + line, area.right()),
            _ => (area.y, area.x),
        };
        Pen {
            buffer: self.buffer,
            theme: self.theme,
            zones: &mut self.zones,
            at: Position::new(area.x, y),
            end,
        }
    }

    /// A pen on the top edge of the frame around `area`.
    pub fn top_edge(&mut self, area: Rect) -> Pen<'_> {
        self.line(padded(area), 0)
    }

    /// A pen on the bottom edge of the frame around `area`.
    pub fn bottom_edge(&mut self, area: Rect) -> Pen<'_> {
        self.line(padded(area), usize::from(area.height.max(2) - 1))
    }

    /// Draws a frame with its title, and returns the space inside.
    pub fn frame(&mut self, area: Rect, title: &str) -> Rect {
        let theme = self.theme;
        // A `Block` restyles every cell of its area, so each edge gets a thin one of its own.
        let mut middle = area;
        let sides = Borders::LEFT | Borders::RIGHT;
        for (edge, borders) in [
            (cut_top(&mut middle, 1), sides | Borders::TOP),
            (cut_bottom(&mut middle, 1), sides | Borders::BOTTOM),
            (cut_left(&mut middle, 1), Borders::LEFT),
            (cut_right(&mut middle, 1), Borders::RIGHT),
        ] {
            let block = Block::new()
                .borders(borders)
                .border_type(BorderType::Rounded);
            block.border_style(theme.border).render(edge, self.buffer);
        }
        if !title.is_empty() {
            self.top_edge(area).label(title, theme.title);
        }
        inside(area)
    }

    /// Writes wrapped text off the top of `area`.
    pub fn paragraph(&mut self, area: &mut Rect, text: &str, style: Style) {
        for line in wrap(text, area.width) {
            self.line(cut_top(area, 1), 0).text(&line, style);
        }
    }

    /// Lays a style over what has been drawn in `area`.
    pub fn highlight(&mut self, area: Rect, style: Style) {
        self.buffer
            .set_style(area, style.remove_modifier(Modifier::DIM));
    }

    /// Marks, on the right edge of a frame, which part of a list the lines of `track` show.
    pub fn scrollbar(&mut self, track: Rect, first: usize, total: usize) {
        let lines = usize::from(track.height);
        if total <= lines || lines == 0 {
            return;
        }
        let edge = Rect::new(track.right(), track.y, 1, track.height);
        let scrollbar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
            .begin_symbol(None)
            .end_symbol(None)
            .track_symbol(None)
            .thumb_symbol("┃")
            .thumb_style(over_border(self.theme, self.theme.accent));
        let mut state = ScrollbarState::new(total - lines + 1).position(first);
        scrollbar.render(edge.intersection(self.buffer.area), self.buffer, &mut state);
    }
}

/// A style that keeps nothing of a frame's edge when it is written over one.
fn over_border(theme: &Theme, style: Style) -> Style {
    Style::new()
        .fg(theme.text.fg.unwrap_or_default())
        .remove_modifier(theme.border.add_modifier)
        .patch(style)
}

impl Pen<'_> {
    pub fn position(&self) -> Position {
        self.at
    }

    /// The number of cells that are left on the line.
    pub fn room(&self) -> u16 {
        self.end - self.at.x
    }

    pub fn skip(&mut self, cells: u16) -> &mut Self {
        self.at.x += cells.min(self.room());
        self
    }

    /// Makes what was written since `start` answer to a click.
    pub fn zone_from(&mut self, start: Position, click: Click) -> &mut Self {
        let zone = Rect::new(start.x, start.y, self.at.x - start.x, 1);
        self.zones.push((zone, click));
        self
    }

    /// Makes what `write` writes answer to a click.
    pub fn clickable(
        &mut self,
        click: Click,
        write: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let start = self.at;
        write(self).zone_from(start, click)
    }

    /// Moves on to where only `cells` are left.
    pub fn leave(&mut self, cells: u16) -> &mut Self {
        self.skip(self.room().saturating_sub(cells))
    }

    /// Writes one of pmtop's own characters, which is one cell wide and is not escaped.
    pub fn symbol(&mut self, symbol: char, style: Style) -> &mut Self {
        if self.room() > 0 {
            let cell = &mut self.buffer[self.at];
            // What is written over a frame's edge does not take on its look.
            cell.modifier = self.theme.text.add_modifier;
            cell.fg = self.theme.text.fg.unwrap_or_default();
            cell.set_char(symbol).set_style(style);
            self.at.x += 1;
        }
        self
    }

    pub fn repeat(&mut self, symbol: char, cells: u16, style: Style) -> &mut Self {
        for _ in 0..cells.min(self.room()) {
            self.symbol(symbol, style);
        }
        self
    }

    /// Writes text. If it does not fit, it ends in an ellipsis.
    pub fn text(&mut self, text: &str, style: Style) -> &mut Self {
        self.clipped(text, self.room(), style)
    }

    pub fn plain(&mut self, text: &str) -> &mut Self {
        self.text(text, Style::new())
    }

    pub fn dim(&mut self, text: &str) -> &mut Self {
        self.text(text, self.theme.dim)
    }

    /// Writes text with a space on each side, as on the edge of a frame.
    pub fn label(&mut self, text: &str, style: Style) -> &mut Self {
        self.symbol(' ', style).text(text, style).symbol(' ', style)
    }

    /// Writes text at the left of a field of `cells`, and moves past the field.
    pub fn left(&mut self, text: &str, cells: u16, style: Style) -> &mut Self {
        let end = self.at.x + cells.min(self.room());
        self.clipped(text, cells, style).at.x = end;
        self
    }

    /// Writes text at the right of a field of `cells`.
    pub fn right(&mut self, text: &str, cells: u16, style: Style) -> &mut Self {
        let gap = cells.saturating_sub(width(text));
        self.skip(gap).left(text, cells - gap, style)
    }

    /// Writes text in at most `cells`, with an ellipsis if it does not fit.
    pub fn clipped(&mut self, text: &str, cells: u16, style: Style) -> &mut Self {
        let cells = usize::from(cells.min(self.room()));
        if cells == 0 {
            return self;
        }
        // Plain text needs no search for graphemes and their widths.
        if text.len() <= cells && is_plain(text) {
            for character in text.chars() {
                self.symbol(character, style);
            }
            return self;
        }
        let text = printable(text);
        let cut = text.width() > cells;
        let kept = cells - usize::from(cut);
        let Position { x, y } = self.at;
        let style = over_border(self.theme, style);
        self.at.x = self.buffer.set_stringn(x, y, text, kept, style).0;
        if cut { self.symbol('…', style) } else { self }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// The lines of a buffer, without trailing spaces.
    pub fn lines(buffer: &Buffer) -> Vec<String> {
        let columns = usize::from(buffer.area.width.max(1));
        buffer.content.chunks(columns).map(line).collect()
    }

    fn line(cells: &[ratatui::buffer::Cell]) -> String {
        // A wide character hides the cell after it.
        let (mut text, mut hidden) = (String::new(), 0);
        for cell in cells {
            if hidden == 0 {
                text.push_str(cell.symbol());
                hidden = cell.symbol().width().max(1);
            }
            hidden -= 1;
        }
        text.trim_end().to_owned()
    }

    pub fn drawn(width: u16, height: u16, draw: impl FnOnce(&mut Canvas, Rect)) -> Vec<String> {
        let area = Rect::new(0, 0, width, height);
        let mut buffer = Buffer::empty(area);
        draw(&mut Canvas::new(&mut buffer, &Theme::default()), area);
        lines(&buffer)
    }

    #[test]
    fn text_is_clipped_by_its_escaped_width() {
        let shown = drawn(9, 3, |canvas, area| {
            canvas.line(area, 0).plain("\x1b[2J");
            canvas
                .line(area, 1)
                .left("名前名前", 6, Style::new())
                .plain("|");
            canvas
                .line(area, 2)
                .right("1.5", 5, Style::new())
                .plain("abcdef");
            canvas.line(area, 3).plain("below the area");
        });
        assert_eq!(shown, ["\\x1b[2J", "名前… |", "  1.5abc…"]);
    }
}

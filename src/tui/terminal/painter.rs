//! Turns frames into the bytes that bring a terminal from one to the next.
//!
//! ratatui's crossterm backend is not used, since it writes even the 16 basic colours as
//! 256-colour sequences, and its `Terminal` prints to a closed stderr when dropped.

use std::{fmt::Write, mem};

use ratatui::{
    buffer::{Buffer, Cell},
    layout::{Position, Rect},
    style::{Color, Modifier},
};
use unicode_width::UnicodeWidthStr;

use crate::tui::{canvas::Canvas, theme::Theme};

const ATTRIBUTES: [(Modifier, &str); 5] = [
    (Modifier::BOLD, ";1"),
    (Modifier::DIM, ";2"),
    (Modifier::ITALIC, ";3"),
    (Modifier::UNDERLINED, ";4"),
    (Modifier::REVERSED, ";7"),
];

/// Each symbol that the screen uses, above the character that replaces it in ASCII.
const SYMBOLS: &str = "▁▂▃▄▅▆▇█─━│┃╭╮╰╯└┘┤├▲▼↑↓←→‹›·…×●✓✗≈µ≥•○≡±";
const ASCII_SYMBOLS: &str = "_.-=+*##-=|#++++++++^v^v<><>.~x*+x=u>qfD~";

/// The last frame and the next, of which only the difference is written.
#[derive(Default)]
pub(crate) struct Painter {
    ascii: bool,
    /// What the terminal shows.
    shown: Buffer,
    is_shown: bool,
    next: Buffer,
    cursor: Option<Position>,
    bytes: String,
}

impl Painter {
    pub fn new(ascii: bool) -> Self {
        Self {
            ascii,
            ..Self::default()
        }
    }

    /// Makes the next frame start from a cleared terminal.
    pub fn invalidate(&mut self) {
        self.is_shown = false;
        self.cursor = None;
    }

    /// Draws a frame, and returns the bytes that bring the terminal to it.
    pub fn paint(&mut self, area: Rect, theme: &Theme, draw: impl FnOnce(&mut Canvas)) -> &str {
        self.bytes.clear();
        if !self.is_shown || self.shown.area != area {
            self.is_shown = true;
            self.shown = Buffer::empty(area);
            self.next = Buffer::empty(area);
            self.bytes.push_str("\x1b[0m\x1b[2J");
        }
        let mut blank = Cell::EMPTY;
        blank.set_style(theme.text);
        self.next.content.fill(blank);
        let mut canvas = Canvas::new(&mut self.next, theme);
        draw(&mut canvas);
        let cursor = canvas.cursor;
        self.write_changes();
        if cursor.is_some() != self.cursor.is_some() {
            let switch = if cursor.is_some() { 'h' } else { 'l' };
            let _ = write!(self.bytes, "\x1b[?25{switch}");
        }
        if let Some(position) = cursor {
            move_to(&mut self.bytes, position);
        }
        self.cursor = cursor;
        mem::swap(&mut self.shown, &mut self.next);
        &self.bytes
    }

    fn write_changes(&mut self) {
        let (mut at, mut style) = (None, None);
        for (x, y, cell) in self.shown.diff_iter(&self.next) {
            if at != Some((x, y)) {
                move_to(&mut self.bytes, Position::new(x, y));
            }
            if style != Some((cell.fg, cell.bg, cell.modifier)) {
                style = Some((cell.fg, cell.bg, cell.modifier));
                set_style(&mut self.bytes, cell);
            }
            let symbol = cell.symbol();
            if self.ascii && !symbol.is_ascii() {
                let ascii = SYMBOLS.chars().position(|known| symbol.starts_with(known));
                let ascii = ascii.map_or("?", |index| &ASCII_SYMBOLS[index..=index]);
                self.bytes.push_str(&ascii.repeat(symbol.width()));
            } else {
                self.bytes.push_str(symbol);
            }
            // Terminals disagree on the width of wide and combined characters, so after one the
            // cursor's position is not relied on.
            let narrow = symbol.len() == 1 || symbol.starts_with(|c| ('─'..='▟').contains(&c));
            at = narrow.then_some((x + 1, y));
        }
    }
}

fn move_to(bytes: &mut String, Position { x, y }: Position) {
    let _ = write!(bytes, "\x1b[{};{}H", y + 1, x + 1);
}

fn set_style(bytes: &mut String, cell: &Cell) {
    bytes.push_str("\x1b[0");
    for (attribute, code) in ATTRIBUTES {
        if cell.modifier.contains(attribute) {
            bytes.push_str(code);
        }
    }
    set_color(bytes, cell.fg, 30);
    set_color(bytes, cell.bg, 40);
    bytes.push('m');
}

/// `base` is the code of black: 30 for text, 40 for the background.
fn set_color(bytes: &mut String, color: Color, base: u8) {
    let index = match color {
        Color::Reset => return,
        Color::Rgb(red, green, blue) => {
            let _ = write!(bytes, ";{};2;{red};{green};{blue}", base + 8);
            return;
        }
        Color::Indexed(index) => index,
        Color::Black => 0,
        Color::Red => 1,
        Color::Green => 2,
        Color::Yellow => 3,
        Color::Blue => 4,
        Color::Magenta => 5,
        Color::Cyan => 6,
        Color::Gray => 7,
        Color::DarkGray => 8,
        Color::LightRed => 9,
        Color::LightGreen => 10,
        Color::LightYellow => 11,
        Color::LightBlue => 12,
        Color::LightMagenta => 13,
        Color::LightCyan => 14,
        Color::White => 15,
    };
    let _ = match index {
        0..8 => write!(bytes, ";{}", base + index),
        8..16 => write!(bytes, ";{}", base + 52 + index),
        16.. => write!(bytes, ";{};5;{index}", base + 8),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paint(painter: &mut Painter, text: &str) -> String {
        let area = Rect::new(0, 0, 60, 1);
        let bytes = painter.paint(area, &Theme::default(), |canvas| {
            canvas.line(area, 0).plain(text);
        });
        bytes.to_owned()
    }

    #[test]
    fn only_changes_are_written() {
        let mut painter = Painter::new(false);
        paint(&mut painter, "12.5 k");
        assert_eq!(paint(&mut painter, "12.5 k"), "");
        assert_eq!(paint(&mut painter, "12.7 k"), "\x1b[1;4H\x1b[0m7");
    }

    #[test]
    fn a_terminal_that_shrank_to_nothing_is_painted_afresh() {
        let mut painter = Painter::new(false);
        let first = paint(&mut painter, "12.5 k");
        painter.invalidate();
        painter.paint(Rect::ZERO, &Theme::default(), |_| {});
        assert_eq!(paint(&mut painter, "12.5 k"), first);
    }

    #[test]
    fn ascii_keeps_every_symbol_in_its_cell() {
        let mut painter = Painter::new(true);
        let mut terminal = vt100::Parser::new(1, 60, 0);
        terminal.process(paint(&mut painter, &format!("名é{SYMBOLS}|")).as_bytes());
        assert_eq!(terminal.screen().contents(), format!("???{ASCII_SYMBOLS}|"));
    }
}

//! Turns frames into the bytes that bring a terminal from one to the next.
//!
//! ratatui's crossterm backend is not used, since it writes even the 16 basic colours as
//! 256-colour sequences, and its `Terminal` prints to a closed stderr when dropped.

use std::fmt::Write;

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
const SYMBOLS: &str = "▁▂▃▄▅▆▇█─━│┃╭╮╰╯└┘┤├▲▼↑↓←→‹›·…×●✓✗≈µ≥•○≡±≠┊";
const ASCII_SYMBOLS: &str = "_.-=+*##-=|#++++++++^v^v<><>.~x*+x=u>qfD~#:";

/// The last frame and the next, of which only the difference is written.
#[derive(Default)]
pub(crate) struct Painter {
    ascii: bool,
    /// What the terminal shows in each cell, where that is known.
    shown: Vec<Option<ShownCell>>,
    is_shown: bool,
    /// It is blank between frames.
    next: Buffer,
    blank: Cell,
    cursor: Option<Position>,
    bytes: String,
}

/// A cell of one character, in a third of a `Cell`'s memory. Frames come a second apart, when caches
/// are cold, so their size is most of their cost.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ShownCell {
    symbol: char,
    fg: Color,
    bg: Color,
    modifier: Modifier,
}

impl ShownCell {
    /// None for a symbol of several characters.
    #[inline(always)]
    fn of(cell: &Cell) -> Option<Self> {
        let symbol = match cell.symbol().as_bytes() {
            [ascii] => char::from(*ascii),
            _ => cell.symbol().parse().ok()?,
        };
        Some(Self {
            symbol,
            fg: cell.fg,
            bg: cell.bg,
            modifier: cell.modifier,
        })
    }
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
        let mut blank = Cell::EMPTY;
        blank.set_style(theme.text);
        if !self.is_shown || self.next.area != area || self.blank != blank {
            self.is_shown = true;
            self.shown = vec![ShownCell::of(&Cell::EMPTY); area.area() as usize];
            self.next = Buffer::filled(area, blank.clone());
            self.blank = blank;
            self.bytes.push_str("\x1b[0m\x1b[2J");
        }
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
        &self.bytes
    }

    /// Writes the cells that differ, and leaves the frame blank.
    fn write_changes(&mut self) {
        let (area, blank) = (self.next.area, ShownCell::of(&self.blank));
        let (mut at, mut style) = (None, None);
        // A wide character hides the cell after it.
        let mut is_hidden = false;
        let cells = self.next.content.iter_mut().zip(&mut self.shown);
        for ((cell, shown), position) in cells.zip(area.positions()) {
            let now = ShownCell::of(cell);
            if std::mem::take(&mut is_hidden) {
                *shown = None;
            } else if now == blank && *shown == blank {
                continue;
            } else {
                let is_narrow = now.is_some_and(|it| matches!(it.symbol, ' '..='~' | '─'..='▟'));
                is_hidden = !is_narrow && cell.symbol().width() > 1;
                if now.is_none() || now != *shown {
                    *shown = now;
                    if at != Some(position) {
                        move_to(&mut self.bytes, position);
                    }
                    if style != Some((cell.fg, cell.bg, cell.modifier)) {
                        style = Some((cell.fg, cell.bg, cell.modifier));
                        set_style(&mut self.bytes, cell);
                    }
                    write_symbol(&mut self.bytes, cell.symbol(), self.ascii);
                    // Terminals disagree on the width of wide and combined characters, so after one
                    // the cursor's position is not relied on.
                    at = is_narrow.then_some(Position::new(position.x + 1, position.y));
                }
            }
            if now != blank {
                cell.clone_from(&self.blank);
            }
        }
    }
}

fn write_symbol(bytes: &mut String, symbol: &str, ascii: bool) {
    if ascii && !symbol.is_ascii() {
        let ascii = SYMBOLS.chars().position(|known| symbol.starts_with(known));
        let ascii = ascii.map_or("?", |index| &ASCII_SYMBOLS[index..=index]);
        bytes.push_str(&ascii.repeat(symbol.width()));
    } else {
        bytes.push_str(symbol);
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
    fn wide_and_combined_characters_leave_nothing_behind() {
        let mut painter = Painter::new(false);
        let mut terminal = vt100::Parser::new(1, 60, 0);
        for text in ["a b c", "名前c", "a名前", "e\u{301} b c", "e b", "名", " "] {
            terminal.process(paint(&mut painter, text).as_bytes());
            assert_eq!(terminal.screen().contents().trim_end(), text.trim_end());
        }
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

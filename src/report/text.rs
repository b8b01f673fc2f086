//! Plain text for people: aligned columns, word wrap, and what a terminal allows.
//!
//! Everything here escapes control characters, so callers pass users' text as it is.

use std::{
    io::{self, Write},
    os::fd::AsFd,
};

use anstream::{AutoStream, ColorChoice, stream::RawStream};
use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::{
    model::Align,
    text::{is_plain, printable},
};

/// How a stream shows text. The default is right for a file or a pipe.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TextOutput {
    pub colour: bool,
    /// The terminal's width, in columns.
    pub width: Option<usize>,
}

impl TextOutput {
    /// `no_color` is the flag `--no-color`.
    pub fn of(stream: &(impl RawStream + AsFd), no_color: bool) -> Self {
        Self {
            colour: !no_color && takes_colour(stream),
            width: terminal_width(stream),
        }
    }
}

/// Whether a stream is a terminal, and `NO_COLOR`, `CLICOLOR` and `TERM` allow colour on it.
pub(crate) fn takes_colour(stream: &impl RawStream) -> bool {
    stream.is_terminal() && AutoStream::choice(stream) != ColorChoice::Never
}

/// The number of columns, if the stream is a terminal that tells its size.
pub(crate) fn terminal_width(stream: impl AsFd) -> Option<usize> {
    let (width, _) = terminal_size::terminal_size_of(stream)?;
    Some(width.0.into())
}

/// Escapes text and breaks it into lines: at spaces, and inside a word only if the word is wider
/// than a line. Empty text gives one empty line.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let options =
        textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = printable(text);
    textwrap::wrap(&text, options)
        .into_iter()
        .map(String::from)
        .collect()
}

/// One cell of a `Grid`.
#[derive(Clone, Debug, Default)]
pub(crate) struct GridCell {
    /// The text, escaped.
    text: String,
    width: usize,
    style: Style,
}

impl GridCell {
    pub fn plain(text: impl Into<String>) -> Self {
        Self::styled(text, Style::new())
    }

    pub fn styled(text: impl Into<String>, style: Style) -> Self {
        let mut text = text.into();
        let mut width = text.len();
        if !is_plain(&text) {
            text = printable(&text).into_owned();
            width = text.width();
        }
        Self { text, width, style }
    }

    fn append_to(&self, line: &mut String, colour: bool) {
        let Self { text, style, .. } = self;
        if colour && !text.is_empty() {
            *line += &format!("{style}{text}{style:#}");
        } else {
            *line += text;
        }
    }
}

/// How a column of a `Grid` is laid out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GridColumn {
    /// The number of spaces before it.
    gap: usize,
    align: Align,
    width: usize,
    /// Whether it widens to hold its widest cell.
    grows: bool,
}

impl GridColumn {
    /// A column as wide as its widest cell. If all its cells are empty, it is left out with its
    /// gap.
    pub const fn new(gap: usize, align: Align) -> Self {
        Self {
            gap,
            align,
            width: 0,
            grows: true,
        }
    }

    /// The same column with a minimum width.
    pub const fn at_least(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// The same column with a fixed width. A wider cell pushes the rest of its line to the right.
    pub const fn fixed(self, width: usize) -> Self {
        Self {
            width,
            grows: false,
            ..self
        }
    }
}

enum GridLine {
    Cells(Vec<GridCell>),
    /// An indented line that has no part in the columns.
    Text(usize, GridCell),
}

/// Lines of cells that are written in aligned columns.
pub(crate) struct Grid {
    columns: Vec<GridColumn>,
    lines: Vec<GridLine>,
}

impl Grid {
    pub fn new(columns: impl Into<Vec<GridColumn>>) -> Self {
        Self {
            columns: columns.into(),
            lines: Vec::new(),
        }
    }

    /// Adds a line with a cell for each of the first columns.
    pub fn row(&mut self, cells: impl Into<Vec<GridCell>>) {
        let cells = cells.into();
        for (column, cell) in self.columns.iter_mut().zip(&cells) {
            if column.grows {
                column.width = column.width.max(cell.width);
            }
        }
        self.lines.push(GridLine::Cells(cells));
    }

    /// Adds a line of text that ignores the columns.
    pub fn text(&mut self, indent: usize, text: GridCell) {
        self.lines.push(GridLine::Text(indent, text));
    }

    pub fn blank(&mut self) {
        self.text(0, GridCell::default());
    }

    /// Writes the lines. On a terminal, the cells of the last column are shortened to fit it.
    pub fn write(mut self, out: &mut impl Write, output: TextOutput) -> io::Result<()> {
        if let Some(width) = output.width {
            self.shorten_last_column(width);
        }
        let mut text = String::new();
        for line in &self.lines {
            text.clear();
            match line {
                GridLine::Cells(cells) => self.append_cells(&mut text, cells, output.colour),
                GridLine::Text(indent, cell) => {
                    pad(&mut text, *indent);
                    cell.append_to(&mut text, output.colour);
                }
            }
            writeln!(out, "{}", text.trim_end())?;
        }
        Ok(())
    }

    fn append_cells(&self, line: &mut String, cells: &[GridCell], colour: bool) {
        for (column, cell) in self.columns.iter().zip(cells) {
            if column.width == 0 {
                continue;
            }
            let padding = column.width.saturating_sub(cell.width);
            let (before, after) = match column.align {
                Align::Left => (0, padding),
                Align::Right => (padding, 0),
            };
            pad(line, column.gap + before);
            cell.append_to(line, colour);
            pad(line, after);
        }
    }

    fn shorten_last_column(&mut self, width: usize) {
        let Some((last, others)) = self.columns.split_last() else {
            return;
        };
        let shown = others.iter().filter(|column| column.width > 0);
        let used: usize = shown.map(|column| column.gap + column.width).sum();
        let room = width.saturating_sub(used + last.gap);
        for line in &mut self.lines {
            if let GridLine::Cells(cells) = line
                && let Some(cell) = cells.get_mut(others.len())
            {
                *cell = GridCell::styled(shortened(&cell.text, room), cell.style);
            }
        }
    }
}

fn pad(line: &mut String, spaces: usize) {
    line.extend(std::iter::repeat_n(' ', spaces));
}

/// Text that is cut at a word to fit `room`, or left out if too little of it would remain.
fn shortened(text: &str, room: usize) -> String {
    const MIN_LENGTH: usize = 10;
    if text.width() <= room {
        return text.to_owned();
    }
    let starts = text.match_indices(' ').map(|(end, _)| &text[..end]);
    match starts.take_while(|start| start.width() + 3 <= room).last() {
        Some(start) if start.len() >= MIN_LENGTH => format!("{start}..."),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(grid: Grid, output: TextOutput) -> String {
        let mut text = Vec::new();
        grid.write(&mut text, output).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn cells_are_aligned_by_their_escaped_width() {
        let mut grid = Grid::new([
            GridColumn::new(0, Align::Left),
            GridColumn::new(1, Align::Right),
        ]);
        grid.row(["\x1b", "1"].map(GridCell::plain));
        grid.row(["名", "100"].map(GridCell::plain));
        assert_eq!(
            written(grid, TextOutput::default()),
            "\\x1b   1\n名   100\n"
        );
    }

    #[test]
    fn an_empty_column_takes_no_room() {
        let mut grid = Grid::new([GridColumn::new(1, Align::Left); 3]);
        grid.row(["a", "", "b"].map(GridCell::plain));
        assert_eq!(written(grid, TextOutput::default()), " a b\n");
    }

    #[test]
    fn styles_are_written_only_with_colour() {
        for (colour, expected) in [(true, "\x1b[1ma\x1b[0m\n"), (false, "a\n")] {
            let mut grid = Grid::new([GridColumn::new(0, Align::Left)]);
            grid.row([GridCell::styled("a", Style::new().bold())]);
            assert_eq!(
                written(
                    grid,
                    TextOutput {
                        colour,
                        width: None
                    }
                ),
                expected
            );
        }
    }

    #[test]
    fn wrapping_breaks_inside_a_word_only_if_it_is_too_long() {
        assert_eq!(wrap("a bc defghij k", 5), ["a bc", "defgh", "ij k"]);
        assert_eq!(wrap("to run-wait", 9), ["to", "run-wait"]);
    }

    #[test]
    fn wrapping_escapes_line_breaks() {
        assert_eq!(wrap("a\nb", 9), ["a\\x0ab"]);
    }
}

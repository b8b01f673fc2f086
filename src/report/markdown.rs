//! Markdown as GitHub and GitLab read it. Callers pass users' text as it is, and it stays text.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::{model::Align, text::printable};

/// A table whose source is aligned too, since it is often read unrendered.
pub(super) struct MarkdownTable {
    aligns: Vec<Align>,
    /// The headings first. All cells are escaped.
    rows: Vec<Vec<String>>,
}

impl MarkdownTable {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let (headings, aligns): (Vec<_>, _) = columns.into_iter().unzip();
        Self {
            aligns,
            rows: vec![headings.into_iter().map(escaped).collect()],
        }
    }

    /// Adds a row with a cell for each column.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let cells = cells.into_iter().map(|it| escaped(it.as_ref()));
        self.rows.push(cells.collect());
    }

    /// Writes the columns that are not empty throughout, and a blank line.
    pub fn write(self, out: &mut impl Write) -> io::Result<()> {
        let mut lines = vec![String::from("|"); self.rows.len() + 1];
        for (at, align) in self.aligns.iter().enumerate() {
            let cells = Vec::from_iter(self.rows.iter().map(|row| row[at].as_str()));
            if cells.len() > 1 && cells[1..].iter().all(|cell| cell.is_empty()) {
                continue;
            }
            let width = cells.iter().map(|cell| cell.width()).fold(3, usize::max);
            for (row, cell) in cells.iter().enumerate() {
                let padding = " ".repeat(width - cell.width());
                lines[row + usize::from(row > 0)] += &match align {
                    Align::Left => format!(" {cell}{padding} |"),
                    Align::Right => format!(" {padding}{cell} |"),
                };
            }
            let end = if *align == Align::Right { ':' } else { '-' };
            lines[1] += &format!(" {}{end} |", "-".repeat(width - 1));
        }
        writeln!(out, "{}\n", lines.join("\n"))
    }
}

/// Writes a paragraph in bold.
pub(super) fn title(out: &mut impl Write, text: &str) -> io::Result<()> {
    writeln!(out, "**{}**\n", escaped(text))
}

/// Writes a list, if it has items.
pub(super) fn list(out: &mut impl Write, items: &[String]) -> io::Result<()> {
    for item in items {
        let item = escaped(item);
        let would_nest = item.starts_with(['#', '-', '+']);
        writeln!(out, "- {}{item}", if would_nest { "\\" } else { "" })?;
    }
    if !items.is_empty() {
        writeln!(out)?;
    }
    Ok(())
}

fn escaped(text: &str) -> String {
    let characters = Vec::from_iter(printable(text.trim()).chars());
    let is_in_word = |at: usize| characters.get(at).is_some_and(|it| it.is_alphanumeric());
    let mut escaped = String::new();
    for (at, character) in characters.iter().enumerate() {
        let is_markup = match character {
            '_' => !(is_in_word(at.wrapping_sub(1)) && is_in_word(at + 1)),
            other => "\\`*[]<>|~&$".contains(*other),
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(*character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_keeps_users_text_in_its_cell() {
        let mut table = MarkdownTable::new([
            ("name", Align::Left),
            ("notes", Align::Left),
            ("n", Align::Right),
        ]);
        table.row(["a|b\n<i>_c_d", "", "7"]);
        let mut text = Vec::new();
        table.write(&mut text).unwrap();
        let expected = r"| name                |   n |
| ------------------- | --: |
| a\|b\\x0a\<i\>\_c_d |   7 |

";
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }
}

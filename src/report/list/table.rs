//! The list of events and metrics for people: names, each with paragraphs beside it.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::item::ListItem;
use crate::{
    model::Align,
    report::text::{self, Grid, GridCell, GridColumn, TextOutput},
};

/// A wider name gets a line of its own.
const MAX_NAME_WIDTH: usize = 34;
/// Text is never wrapped to fewer columns.
const MIN_LINE_WIDTH: usize = 8;
/// The spaces before a name, and after it.
const GAP: usize = 2;

/// How the list is laid out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ListStyle {
    /// The width to wrap at. Without one, each item has one line, however long, which suits grep.
    pub width: Option<usize>,
    /// Whether formulas and encodings are shown.
    pub with_details: bool,
}

/// Writes the items topic by topic, each topic where its first item stands.
pub(crate) fn write_table(
    out: &mut impl Write,
    items: &[ListItem],
    style: ListStyle,
) -> io::Result<()> {
    let mut topics: Vec<&str> = Vec::new();
    for item in items {
        if !topics.contains(&item.topic.as_str()) {
            topics.push(&item.topic);
        }
    }
    for (index, topic) in topics.into_iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_paragraph(out, topic, style.width)?;
        let of_topic = items.iter().filter(|item| item.topic == topic);
        let rows: Vec<_> = of_topic.map(|item| row(item, style)).collect();
        write_rows(out, &rows, style.width)?;
    }
    Ok(())
}

/// An item's names and its paragraphs.
fn row(item: &ListItem, style: ListStyle) -> (String, Vec<String>) {
    let names = [&[item.name.as_str()], item.aliases].concat().join(", ");
    let mut paragraphs = vec![item.description.clone()];
    if style.with_details {
        paragraphs.extend(item.detail());
    }
    if let Some(reason) = &item.reason {
        paragraphs.push(format!("[unavailable: {reason}]"));
    }
    (names, paragraphs)
}

/// Writes indented names, each with its paragraphs in a column beside it.
pub(crate) fn write_rows(
    out: &mut impl Write,
    rows: &[(String, Vec<String>)],
    width: Option<usize>,
) -> io::Result<()> {
    let limit = width.map_or(MAX_NAME_WIDTH, |width| MAX_NAME_WIDTH.min(width / 3));
    let widths = rows.iter().map(|(name, _)| name.width());
    let name_width = widths.filter(|width| *width <= limit).max().unwrap_or(2);
    let column = GridColumn::new(GAP, Align::Left);
    let mut grid = Grid::new([column.fixed(name_width), column]);
    for (name, paragraphs) in rows {
        let paragraphs = paragraphs
            .iter()
            .map(String::as_str)
            .filter(|it| !it.is_empty());
        let Some(width) = width else {
            let text = paragraphs.collect::<Vec<_>>().join("  ");
            grid.row([name, &text].map(GridCell::plain));
            continue;
        };
        let text_width = width.saturating_sub(name_width + 2 * GAP);
        let mut lines = paragraphs.flat_map(|paragraph| wrap(paragraph, text_width));
        let mut names = wrap(name, width.saturating_sub(GAP));
        // The text starts beside the name's last line, if that leaves it room.
        let beside = names.pop_if(|last| last.width() <= name_width);
        for name in names {
            grid.row([GridCell::plain(name)]);
        }
        if let Some(name) = beside {
            grid.row([name, lines.next().unwrap_or_default()].map(GridCell::plain));
        }
        for line in lines {
            grid.row([GridCell::default(), GridCell::plain(line)]);
        }
    }
    grid.write(out, TextOutput::default())
}

/// Writes text, wrapped if there is a width.
pub(crate) fn write_paragraph(
    out: &mut impl Write,
    text: &str,
    width: Option<usize>,
) -> io::Result<()> {
    for line in wrap(text, width.unwrap_or(usize::MAX)) {
        writeln!(out, "{line}")?;
    }
    Ok(())
}

/// Wraps text with each run of spaces made single, since vendors' descriptions have stray ones.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        return Vec::new();
    }
    text::wrap(&words.join(" "), width.max(MIN_LINE_WIDTH))
}

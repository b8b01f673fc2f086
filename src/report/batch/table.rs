//! Aligned text for people.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{TickReport, field, timestamp};
use crate::{
    model::{By, Row},
    report::number::{self, ABSENCES, MARKS},
    value::{Note, Value},
};

/// Wide enough for most figures, so that columns stay put from tick to tick.
const FIGURE_WIDTH: usize = 9;

/// One column of text, its heading first.
struct Strip {
    cells: Vec<String>,
    width: usize,
    left: bool,
}

/// Each identity column's key, heading and least width.
fn identity(by: By) -> &'static [(&'static str, &'static str, usize)] {
    const PID: (&str, &str, usize) = ("pid", "PID", 7);
    const USER: (&str, &str, usize) = ("user", "USER", 8);
    const COMMAND: (&str, &str, usize) = ("name", "COMMAND", 15);
    const SOCKET: (&str, &str, usize) = ("socket", "SOCKET", 0);
    match by {
        By::Process => &[PID, USER, COMMAND],
        By::Thread => &[PID, ("tid", "TID", 7), USER, COMMAND],
        By::Name => &[("processes", "PROCS", 0), USER, COMMAND],
        By::Cgroup => &[("name", "CGROUP", 24)],
        By::Cpu => &[("cpu", "CPU", 7)],
        By::Core => &[SOCKET, ("core", "CORE", 7)],
        By::Socket => &[SOCKET],
        By::Node => &[("node", "NODE", 7)],
    }
}

pub(crate) fn write(out: &mut impl Write, sheet: &TickReport<'_>) -> io::Result<()> {
    let table = sheet.table;
    let rows: Vec<&Row> = [&table.total]
        .into_iter()
        .chain(sheet.rows.iter().copied())
        .collect();
    let identity = identity(table.by);
    let mut strips = Vec::new();
    for (at, (key, heading, width)) in identity.iter().enumerate() {
        let cells = rows.iter().map(|row| match field(row, key) {
            Some(field) => field.text().into_owned(),
            None if row.key.by().is_none() && at + 1 == identity.len() => {
                format!("({})", sheet.kind(row))
            }
            None => String::new(),
        });
        let left = ["name", "user"].contains(key);
        strips.push(Strip::new((*heading).to_owned(), cells, *width, left));
    }
    let mut shown = Vec::new();
    for column in &sheet.columns {
        let cells = rows.iter().map(|row| {
            let value = column.value(row);
            shown.push(value);
            let figure = number::cell_of(value, column.quantity);
            format!("{figure}{}", number::mark(value).unwrap_or(' '))
        });
        let heading = format!("{} ", number::heading(column.quantity, false));
        strips.push(Strip::new(heading, cells, FIGURE_WIDTH, false));
    }
    writeln!(
        out,
        "{}  over {:.3} s",
        timestamp(table.time),
        table.seconds
    )?;
    for line in 0..=rows.len() {
        let cells: Vec<_> = strips.iter().map(|strip| strip.padded(line)).collect();
        writeln!(out, "{}", cells.join(" ").trim_end())?;
    }
    if let Some(legend) = legend(&shown) {
        writeln!(out, "{legend}")?;
    }
    writeln!(out)
}

/// What the marks and words among these values mean.
fn legend(values: &[Value]) -> Option<String> {
    let least = values
        .iter()
        .filter_map(|it| it.partial_coverage())
        .reduce(f32::min);
    let marks = (MARKS.iter())
        .filter(|(_, mark, _)| values.iter().any(|it| number::mark(*it) == Some(*mark)))
        .map(|(note, mark, meaning)| match (note, least) {
            (Note::Estimated, Some(least)) => {
                format!(
                    "{mark} {meaning}, at least {:.0} %",
                    number::percent_covered(least)
                )
            }
            (Note::Estimated, None) => format!("{mark} estimated"),
            _ => format!("{mark} {meaning}"),
        });
    let words = (ABSENCES.iter())
        .filter(|(absence, ..)| values.contains(&Value::Absent(*absence)))
        .map(|(_, word, meaning)| format!("{word} {meaning}"));
    let entries: Vec<_> = marks.chain(words).collect();
    (!entries.is_empty()).then(|| format!("[{}]", entries.join("]  [")))
}

impl Strip {
    fn new(heading: String, cells: impl Iterator<Item = String>, least: usize, left: bool) -> Self {
        let cells: Vec<_> = [heading].into_iter().chain(cells).collect();
        let width = cells
            .iter()
            .map(|cell| cell.width())
            .fold(least, usize::max);
        Self { cells, width, left }
    }

    fn padded(&self, line: usize) -> String {
        let cell = &self.cells[line];
        let padding = " ".repeat(self.width - cell.width());
        if self.left {
            format!("{cell}{padding}")
        } else {
            format!("{padding}{cell}")
        }
    }
}

//! What all CSV has in common: RFC 4180, a `notes` cell, and names that stay text.

use std::io::{self, Write};

use crate::{text::printable, value::Value};

pub(super) fn write_records(out: &mut impl Write, records: &[Vec<String>]) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    records
        .iter()
        .try_for_each(|cells| csv.write_record(cells))?;
    // Written here, since the csv crate would hide a closed pipe in an error of its own.
    out.write_all(&csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// The cell that holds the notes of a row's values.
pub(super) fn notes<'a>(values: impl Iterator<Item = (&'a str, Value)>) -> String {
    inert(&values.filter_map(note).collect::<Vec<_>>().join("; "))
}

/// `cycles: estimated user-only coverage=0.250`
fn note((name, value): (&str, Value)) -> Option<String> {
    let remarks = value.remarks();
    let coverage = value.coverage().map(|it| format!(" coverage={it:.3}"));
    let (remarks, coverage) = (remarks.join(" "), coverage.unwrap_or_default());
    (!remarks.is_empty()).then(|| format!("{name}: {remarks}{coverage}"))
}

/// Text that neither a terminal nor a spreadsheet will act on.
pub(super) fn inert(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into_owned()
    }
}

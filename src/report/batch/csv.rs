//! RFC 4180, with one header for all ticks.

use std::io::{self, Write};

use super::{Sheet, field, fields, timestamp};
use crate::{text::printable, value::Value};

pub(crate) fn write(out: &mut impl Write, sheet: &Sheet<'_>, with_header: bool) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    let keys = fields(sheet.table.by);
    let names = || sheet.columns.iter().map(|column| &*column.quantity.name);
    if with_header {
        let identity = ["time", "kind"].iter().chain(keys).copied();
        csv.write_record(identity.chain(names()).chain(["notes"]).map(inert))?;
    }
    let time = timestamp(sheet.table.time);
    for row in sheet.rows_and_total() {
        let values: Vec<_> = sheet.columns.iter().map(|it| it.value(row)).collect();
        let mut cells = vec![time.clone(), sheet.kind(row).into_owned()];
        let identity = keys.iter().map(|key| field(row, key));
        cells.extend(identity.map(|field| field.map_or_else(String::new, |it| inert(&it.text()))));
        let numbers = values.iter().map(|value| value.number());
        cells.extend(numbers.map(|number| number.map_or_else(String::new, |it| it.to_string())));
        let notes: Vec<_> = names().zip(values).filter_map(note).collect();
        cells.push(inert(&notes.join("; ")));
        csv.write_record(&cells)?;
    }
    // Written here, since the csv crate would hide a closed pipe in an error of its own.
    out.write_all(&csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// `cycles: estimated user-only coverage=0.250`
fn note((name, value): (&str, Value)) -> Option<String> {
    let remarks = value.remarks();
    let coverage = value.coverage().map(|it| format!(" coverage={it:.3}"));
    let (remarks, coverage) = (remarks.join(" "), coverage.unwrap_or_default());
    (!remarks.is_empty()).then(|| format!("{name}: {remarks}{coverage}"))
}

/// Text that neither a terminal nor a spreadsheet will act on.
pub(crate) fn inert(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into_owned()
    }
}

//! RFC 4180, with one header for all ticks.

use std::io::{self, Write};

use super::{TickReport, field, fields, timestamp};
use crate::{
    model::By,
    report::csv::{inert, notes, write_records},
};

/// Whether the header has this name whatever the columns are.
pub(crate) fn has_heading(by: By, name: &str) -> bool {
    ["time", "kind", "notes"].contains(&name) || fields(by).contains(&name)
}

pub(crate) fn write(
    out: &mut impl Write,
    sheet: &TickReport<'_>,
    with_header: bool,
) -> io::Result<()> {
    let mut records = Vec::new();
    let keys = fields(sheet.table.by);
    let names = || sheet.columns.iter().map(|column| &*column.quantity.name);
    if with_header {
        let identity = ["time", "kind"].iter().chain(keys).copied();
        records.push(
            identity
                .chain(names())
                .chain(["notes"])
                .map(inert)
                .collect(),
        );
    }
    let time = timestamp(sheet.table.time);
    for row in sheet.rows_and_total() {
        let values: Vec<_> = sheet.columns.iter().map(|it| it.value(row)).collect();
        let mut cells = vec![time.clone(), sheet.kind(row).into_owned()];
        let identity = keys.iter().map(|key| field(row, key));
        cells.extend(identity.map(|field| field.map_or_else(String::new, |it| inert(&it.text()))));
        let numbers = values.iter().map(|value| value.number());
        cells.extend(numbers.map(|number| number.map_or_else(String::new, |it| it.to_string())));
        cells.push(notes(names().zip(values)));
        records.push(cells);
    }
    write_records(out, &records)
}

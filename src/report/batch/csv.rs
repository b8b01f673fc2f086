//! Batch mode's CSV, with one header for all ticks.

use std::io::{self, Write};

use super::report::TickReport;
use crate::{
    model::{By, Row},
    report::{
        csv::{CsvRecord, notes, write_records},
        field,
    },
};

/// Whether the header has this name whatever the columns are.
pub(crate) fn has_heading(by: By, name: &str) -> bool {
    header(by, []).any(|heading| heading == name)
}

pub(crate) fn write(
    out: &mut impl Write,
    report: &TickReport<'_>,
    with_header: bool,
) -> io::Result<()> {
    let mut records = Vec::new();
    if with_header {
        records.push(header(report.table.by, names(report)).collect());
    }
    let time = field::timestamp(report.table.time);
    for row in report.rows.iter().chain([&&report.table.total]) {
        records.push(record(report, &time, row));
    }
    write_records(out, records)
}

fn names<'a>(report: &TickReport<'a>) -> impl Iterator<Item = &'a str> {
    report.columns.iter().map(|column| &*column.quantity.name)
}

fn header<'a>(by: By, columns: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    let fields = by.fields().iter().map(|field| field.key());
    ["time", "kind"]
        .into_iter()
        .chain(fields)
        .chain(columns)
        .chain(["notes"])
}

fn record(report: &TickReport<'_>, time: &str, row: &Row) -> CsvRecord {
    let mut record = CsvRecord::from_iter([time, report.kind(row)]);
    for id in report.table.by.fields() {
        record.name(&field::text(*id, &row.identity));
    }
    let values: Vec<_> = report.columns.iter().map(|it| it.value(row)).collect();
    for value in &values {
        record.number(value.number());
    }
    record.text(notes(names(report).zip(values)).join("; "));
    record
}

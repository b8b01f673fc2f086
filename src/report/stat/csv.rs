//! The report of `pmtop stat` as CSV: a row for the total, and one for each region or part.

use std::io::{self, Write};

use super::report::StatReport;
use crate::{
    model::{PartMean, RegionMean, RunMean},
    report::csv::{CsvRecord, notes, write_records},
};

const FIRST_HEADINGS: &str = "seconds user_seconds system_seconds kind name exit_status runs calls";

pub(crate) fn write(
    out: &mut impl Write,
    report: &StatReport,
    with_header: bool,
) -> io::Result<()> {
    let mut records = Vec::from_iter(with_header.then(|| header(report)));
    records.push(total(report));
    records.extend(report.parts.iter().map(|it| part(report, it)));
    records.extend(report.regions.iter().map(|it| region(report, it)));
    write_records(out, records)
}

fn names(report: &StatReport) -> impl Iterator<Item = &str> {
    report.columns.iter().map(|column| column.name.as_str())
}

fn header(report: &StatReport) -> CsvRecord {
    let mut header: CsvRecord = FIRST_HEADINGS.split(' ').chain(names(report)).collect();
    if report.repeated {
        for name in names(report) {
            header.text(format!("{name} stddev"));
        }
    }
    header.text("notes");
    if report.elapsed.is_some() {
        header.text("elapsed_seconds");
    }
    header
}

fn total(report: &StatReport) -> CsvRecord {
    let mut record = CsvRecord::default();
    for time in report.times {
        record.number(time.mean.number());
    }
    record
        .text("total")
        .text(report.command.join(" "))
        .number(report.exit_status.map(f64::from))
        .number(report.runs as f64)
        .number(None);
    with_values(record, report, &report.values, 0)
}

fn part(report: &StatReport, mean: &PartMean) -> CsvRecord {
    let mut record = CsvRecord::default();
    record
        .number(report.times[0].mean.number())
        .number(None)
        .number(None);
    record
        .text(mean.part.by.as_str())
        .text(mean.part.label())
        .number(None)
        .number(mean.runs as f64)
        .number(None);
    with_values(record, report, &mean.values, 0)
}

fn region(report: &StatReport, region: &RegionMean) -> CsvRecord {
    let mut record = CsvRecord::default();
    record.number(region.seconds).number(None).number(None);
    record
        .text("region")
        .text(&region.name)
        .number(None)
        .number(region.runs as f64)
        .number(region.calls);
    with_values(record, report, &region.values, region.unfinished)
}

/// Completes a record with the means, their deviations, and the notes.
fn with_values(
    mut record: CsvRecord,
    report: &StatReport,
    values: &[RunMean],
    unfinished_calls: u64,
) -> CsvRecord {
    for value in values {
        record.number(value.mean.number());
    }
    if report.repeated {
        for value in values {
            record.number(value.stddev);
        }
    }
    let mut notes = notes(names(report).zip(values.iter().map(|value| value.mean)));
    if unfinished_calls > 0 {
        notes.push(format!("calls: unfinished={unfinished_calls}"));
    }
    record.text(notes.join("; "));
    if let Some(elapsed) = report.elapsed {
        record.number(elapsed);
    }
    record
}

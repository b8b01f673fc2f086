//! The report of `pmtop compare` for programs: as JSON, whose keys scripts rely on, or as CSV.

use std::io::{self, Write};

use serde::Serialize;

use super::report::CompareReport;
use crate::{
    model::ChangeVerdict,
    report::{
        csv::{CsvRecord, write_records},
        figures::{ByName, ChangeJson, Figures},
        json::{SCHEMA, write_line},
    },
};

const CSV_HEADER: &str = "command name runs value stddev change low high verdict notes";

#[derive(Serialize)]
struct CompareJson<'a> {
    schema: u64,
    commands: Vec<CommandJson<'a>>,
    warnings: &'a [String],
    failures: &'a [String],
}

#[derive(Serialize)]
struct CommandJson<'a> {
    command: &'a [String],
    runs: usize,
    #[serde(flatten)]
    figures: Figures,
    stddev: ByName<Option<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<ByName<ChangeJson>>,
}

pub(crate) fn write_json(out: &mut impl Write, report: &CompareReport) -> io::Result<()> {
    let mut commands = Vec::new();
    for (index, command) in report.commands.iter().enumerate() {
        let (mut figures, mut stddev) = (Figures::default(), ByName::default());
        for line in command.lines() {
            figures.add(line.key, line.runs.mean);
            stddev.insert(line.key, line.runs.stddev);
        }
        commands.push(CommandJson {
            command: &command.command,
            runs: command.runs,
            figures,
            stddev,
            changes: (index > 0).then(|| report.baseline.changes(command)),
        });
    }
    let json = CompareJson {
        schema: SCHEMA,
        commands,
        warnings: &report.warnings,
        failures: &report.failures,
    };
    write_line(out, &json)
}

/// Writes a record for each figure of each command.
pub(crate) fn write_csv(out: &mut impl Write, report: &CompareReport) -> io::Result<()> {
    let mut records = vec![CsvRecord::from_iter(CSV_HEADER.split(' '))];
    for (index, command) in report.commands.iter().enumerate() {
        for line in command.lines() {
            let compared = report.baseline.compare(command, None, &line).ok();
            let (change, verdict) = compared.filter(|_| index > 0).unzip();
            let (low, high) = change.and_then(|it| it.interval).unzip();
            let mut record = CsvRecord::from_iter([&*command.subject, line.key]);
            record
                .number(command.runs as f64)
                .number(line.runs.mean.number())
                .number(line.runs.stddev)
                .number(change.and_then(|it| it.relative()))
                .number(low)
                .number(high)
                .text(verdict.flatten().map_or("", ChangeVerdict::as_str))
                .text(line.runs.mean.remarks().join(" "));
            records.push(record);
        }
    }
    write_records(out, records)
}

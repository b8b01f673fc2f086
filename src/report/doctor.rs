//! The doctor's findings as a table, CSV or JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::{
    csv::{CsvRecord, write_records},
    json,
    text::{Grid, GridCell, GridColumn, TextOutput},
};
use crate::{
    model::Align,
    problem::{Finding, Verdict},
};

const NAME_COLUMN: GridColumn = GridColumn::new(2, Align::Left).fixed(17);
const STATUS_COLUMN: GridColumn = GridColumn::new(0, Align::Left).fixed(9);
const DETAIL_COLUMN: GridColumn = GridColumn::new(0, Align::Left);

/// A finding as CSV and JSON have it. Scripts rely on the keys.
#[derive(Serialize)]
struct FindingRecord<'a> {
    name: &'a str,
    status: &'a str,
    detail: String,
    remedy: Option<String>,
}

#[derive(Serialize)]
struct DoctorJson<'a> {
    schema: u64,
    findings: Vec<FindingRecord<'a>>,
}

fn record(finding: &Finding) -> FindingRecord<'_> {
    let (status, detail, remedy) = match &finding.verdict {
        Verdict::Fact(detail) => ("info", detail.clone(), None),
        Verdict::Works(detail) => ("ok", detail.clone(), None),
        Verdict::Lacking(problem) => ("missing", problem.cause(), problem.remedy()),
    };
    FindingRecord {
        name: finding.name,
        status,
        detail,
        remedy,
    }
}

pub(crate) fn table(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    facts(findings).write(out, TextOutput::default())?;
    trials(findings).write(out, TextOutput::default())
}

fn facts(findings: &[Finding]) -> Grid {
    let mut grid = Grid::new([NAME_COLUMN, DETAIL_COLUMN]);
    grid.text(0, GridCell::plain("This machine"));
    for finding in findings {
        if let Verdict::Fact(detail) = &finding.verdict {
            grid.row([finding.name, detail].map(GridCell::plain));
        }
    }
    grid.blank();
    grid
}

fn trials(findings: &[Finding]) -> Grid {
    let mut grid = Grid::new([NAME_COLUMN, STATUS_COLUMN, DETAIL_COLUMN]);
    grid.text(0, GridCell::plain("What can be counted"));
    let mut previous: Option<&Finding> = None;
    for finding in findings {
        let remedies = match &finding.verdict {
            Verdict::Fact(_) => continue,
            Verdict::Works(_) => Vec::new(),
            Verdict::Lacking(problem) => problem.remedies(),
        };
        let FindingRecord {
            name,
            status,
            detail,
            ..
        } = record(finding);
        if let Some(previous) = previous
            && previous.verdict == finding.verdict
        {
            grid.row([name, status, &format!("as for {}", previous.name)].map(GridCell::plain));
            continue;
        }
        previous = Some(finding);
        grid.row([name, status, &detail].map(GridCell::plain));
        for (index, remedy) in remedies.iter().enumerate() {
            let or = if index + 1 < remedies.len() {
                ", or:"
            } else {
                ""
            };
            grid.row(["", "", &format!("{remedy}{or}")].map(GridCell::plain));
        }
    }
    grid
}

pub(crate) fn csv(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let mut records = vec![CsvRecord::from_iter(["name", "status", "detail", "remedy"])];
    for finding in findings.iter().map(record) {
        let remedy = finding.remedy.unwrap_or_default();
        records.push(CsvRecord::from_iter([
            finding.name,
            finding.status,
            &finding.detail,
            &remedy,
        ]));
    }
    write_records(out, records)
}

pub(crate) fn json(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let findings = findings.iter().map(record).collect();
    json::write_line(
        out,
        &DoctorJson {
            schema: json::SCHEMA,
            findings,
        },
    )
}

//! The doctor's findings as a table, CSV or JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::json;
use crate::{
    problem::{Finding, Verdict},
    text::printable,
};

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    status: &'a str,
    detail: String,
    remedy: Option<String>,
}

#[derive(Serialize)]
struct Report<'a> {
    schema: u32,
    findings: Vec<Line<'a>>,
}

fn line(finding: &Finding) -> Line<'_> {
    let (status, detail, remedy) = match &finding.verdict {
        Verdict::Fact(detail) => ("info", detail.clone(), None),
        Verdict::Works(detail) => ("ok", detail.clone(), None),
        Verdict::Lacking(problem) => ("missing", problem.cause(), problem.remedy()),
    };
    Line {
        name: finding.name,
        status,
        detail,
        remedy,
    }
}

pub(crate) fn table(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    writeln!(out, "This machine")?;
    for Finding { name, verdict } in findings {
        if let Verdict::Fact(detail) = verdict {
            writeln!(out, "  {name:<17}{}", printable(detail))?;
        }
    }
    writeln!(out, "\nWhat can be counted")?;
    let mut previous: Option<&Finding> = None;
    for finding in findings {
        let Line {
            name,
            status,
            detail,
            ..
        } = line(finding);
        let remedies = match &finding.verdict {
            Verdict::Fact(_) => continue,
            Verdict::Works(_) => Vec::new(),
            Verdict::Lacking(problem) => problem.remedies(),
        };
        if let Some(previous) = previous
            && previous.verdict == finding.verdict
        {
            writeln!(out, "  {name:<17}{status:<9}as for {}", previous.name)?;
            continue;
        }
        previous = Some(finding);
        writeln!(out, "  {name:<17}{status:<9}{}", printable(&detail))?;
        for (index, remedy) in remedies.iter().enumerate() {
            let or = if index + 1 < remedies.len() {
                ", or:"
            } else {
                ""
            };
            writeln!(out, "{:28}{}{or}", "", printable(remedy))?;
        }
    }
    Ok(())
}

pub(crate) fn csv(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let mut text = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    for line in findings.iter().map(line) {
        text.serialize(Line {
            detail: printable(&line.detail).into_owned(),
            ..line
        })?;
    }
    out.write_all(&text.into_inner().map_err(io::Error::other)?)
}

pub(crate) fn json(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    json::write_line(
        out,
        &Report {
            schema: 1,
            findings: findings.iter().map(line).collect(),
        },
    )
}

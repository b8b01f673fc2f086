//! The doctor's findings as a table, CSV or JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::json;
use crate::{
    machine::{Finding, Verdict},
    text::printable,
};

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    status: &'a str,
    detail: &'a str,
    remedy: Option<&'a str>,
}

#[derive(Serialize)]
struct Report<'a> {
    schema: u32,
    findings: Vec<Line<'a>>,
}

fn line(finding: &Finding) -> Line<'_> {
    let (status, detail, remedy) = match &finding.verdict {
        Verdict::Fact(detail) => ("info", detail, None),
        Verdict::Works(detail) => ("ok", detail, None),
        Verdict::Lacking(problem) => ("missing", &problem.cause, problem.remedy.as_deref()),
    };
    Line {
        name: finding.name,
        status,
        detail,
        remedy,
    }
}

pub(crate) fn table(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let (facts, trials): (Vec<Line<'_>>, Vec<Line<'_>>) = findings
        .iter()
        .map(line)
        .partition(|line| line.status == "info");
    writeln!(out, "This machine")?;
    for Line { name, detail, .. } in facts {
        writeln!(out, "  {name:<17}{}", printable(detail))?;
    }
    writeln!(out, "\nWhat can be counted")?;
    let mut said: Option<(&str, &str)> = None;
    for Line {
        name,
        status,
        detail,
        remedy,
    } in trials
    {
        if let Some((earlier, _)) = said.filter(|(_, cause)| *cause == detail) {
            writeln!(out, "  {name:<17}{status:<9}as for {earlier}")?;
            continue;
        }
        said = Some((name, detail));
        writeln!(out, "  {name:<17}{status:<9}{}", printable(detail))?;
        for remedy in remedy
            .into_iter()
            .flat_map(|remedy| remedy.split_inclusive(", or: "))
        {
            writeln!(out, "{:28}{}", "", printable(remedy.trim_end()))?;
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
            detail: &printable(line.detail),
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

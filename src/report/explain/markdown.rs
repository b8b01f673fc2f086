//! An explanation for a ticket or a pull request.

use std::io::{self, Write};

use super::{phrases, report::ExplainReport};
use crate::report::{
    markdown,
    marks::{LegendLength, MarkLegend},
};

pub(crate) fn write(out: &mut impl Write, report: &ExplainReport<'_>) -> io::Result<()> {
    let findings = report.explained.findings();
    let mut legend = MarkLegend::default();
    for (_, finding) in &findings {
        markdown::title(out, &finding.summary)?;
        finding
            .evidence
            .iter()
            .for_each(|(_, value)| legend.add(*value));
        let parts = phrases::parts(finding, report.tree).into_iter();
        markdown::list(
            out,
            &Vec::from_iter(parts.map(|(heading, text)| format!("{heading}: {text}"))),
        )?;
    }
    let mut last = Vec::new();
    if findings.is_empty() {
        markdown::title(out, report.explained.verdict().1)?;
        for row in report.explained.rows().iter().filter(|it| it.is_busy) {
            last.extend(
                phrases::functions(&row.hottest)
                    .map(|it| format!("{} runs in: {it}", row.row.name)),
            );
        }
    }
    let unseen = report.window.unseen(report.tree).into_iter();
    last.extend(unseen.map(|it| format!("not seen: {it}")));
    last.extend(legend.marks(LegendLength::Full, |it| {
        format!("counted {it}% of the time")
    }));
    markdown::title(out, &format!("Watched for {:.1} s.", report.window.seconds))?;
    markdown::list(out, &last)
}

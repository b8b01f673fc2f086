//! The report of `pmtop stat` for a ticket or a pull request.

use std::io::{self, Write};

use super::{
    baseline::Baseline,
    lines::{FigureLine, joined},
    report::StatReport,
};
use crate::{
    model::{Align, ChangeVerdict, RegionMean},
    report::{
        markdown::{self, MarkdownTable},
        number::{self, ChangeFormat},
    },
};

const HEADINGS: [(&str, Align); 9] = [
    ("part", Align::Left),
    ("name", Align::Left),
    ("before", Align::Right),
    ("value", Align::Right),
    ("spread", Align::Right),
    ("change", Align::Right),
    ("95% interval", Align::Right),
    ("verdict", Align::Left),
    ("notes", Align::Left),
];

pub(crate) fn write(
    out: &mut impl Write,
    report: &StatReport,
    baseline: Option<&Baseline>,
) -> io::Result<()> {
    let mut table = MarkdownTable::new(HEADINGS);
    let mut add = |part: &str,
                   lines: &[FigureLine<'_>],
                   region: Option<&RegionMean>,
                   baseline: Option<&Baseline>| {
        for line in lines {
            let [mut before, mut change, mut interval, mut verdict] = <[String; 4]>::default();
            if let Some(Ok((it, judged))) = baseline.map(|it| it.compare(report, region, line)) {
                before = joined(line.figure_of(it.before));
                change = number::change(it, ChangeFormat::Long);
                interval = number::interval(it);
                verdict = judged.map_or("", ChangeVerdict::as_str).to_owned();
            }
            let (value, spread, notes) = (joined(line.figure()), line.spread(), line.notes());
            table.row([
                part, line.name, &before, &value, &spread, &change, &interval, &verdict, &notes,
            ]);
        }
    };
    for region in &report.regions {
        let lines = report.column_lines(&region.values);
        add(&report.region_title(region), &lines, Some(region), baseline);
    }
    for (label, values) in report.labelled_parts() {
        add(&label, &report.column_lines(values), None, None);
    }
    if let Some(label) = report.label_of_total() {
        add(&label, &report.column_lines(&report.values), None, baseline);
    }
    add("", &report.time_lines(), None, baseline);
    markdown::title(out, &report.title())?;
    table.write(out)?;
    markdown::list(out, &[&report.warnings[..], &report.failures].concat())
}

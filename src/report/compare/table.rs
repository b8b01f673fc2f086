//! The report of `pmtop compare` for people: as aligned text, or as Markdown.

use std::io::{self, Write};

use anstyle::Style;

use super::report::CompareReport;
use crate::{
    model::{Align, ChangeVerdict},
    report::{
        markdown::{self, MarkdownTable},
        number::{self, ChangeFormat},
        stat::{
            StatReport,
            lines::joined,
            table::{BOLD, DIM, YELLOW, add_remarks, verdict_style},
        },
        text::{Grid, GridCell, GridColumn, TextOutput},
    },
};

const HEADINGS: [(&str, Align); 7] = [
    ("", Align::Left),
    ("before", Align::Right),
    ("after", Align::Right),
    ("change", Align::Right),
    ("95% interval", Align::Right),
    ("verdict", Align::Left),
    ("", Align::Left),
];

/// One figure of a later command beside the first's.
struct ComparedLine {
    /// One for each of `HEADINGS`. The last has the notes.
    cells: [String; 7],
    verdict: Option<ChangeVerdict>,
}

fn lines(report: &CompareReport, later: &StatReport) -> Vec<ComparedLine> {
    let earlier = report.commands[0].lines();
    let mut lines = Vec::new();
    for line in later.lines() {
        let before = earlier.iter().find(|it| it.key == line.key);
        let [mut change, mut interval] = <[String; 2]>::default();
        let (mut verdict, mut notes) = (None, line.notes());
        match report.baseline.compare(later, None, &line) {
            Ok((it, judged)) => {
                (change, interval) = (number::change(it, ChangeFormat::Long), number::interval(it));
                verdict = judged;
                if notes.is_empty() {
                    notes = before.map(|it| it.notes()).unwrap_or_default();
                }
            }
            Err(why) if line.runs.mean.number().is_some() => notes = why,
            Err(_) => {}
        }
        let cells = [
            line.name.to_owned(),
            before.map(|it| joined(it.figure())).unwrap_or_default(),
            joined(line.figure()),
            change,
            interval,
            verdict.map_or("", ChangeVerdict::as_str).to_owned(),
            notes,
        ];
        lines.push(ComparedLine { cells, verdict });
    }
    lines
}

fn title(report: &CompareReport, later: &StatReport) -> String {
    let runs = match later.runs {
        1 => "one run of each".to_owned(),
        runs => format!("means of {runs} runs of each"),
    };
    format!(
        "{} → {} ({runs})",
        report.commands[0].subject, later.subject
    )
}

pub(crate) fn write_text(
    out: &mut impl Write,
    report: &CompareReport,
    output: TextOutput,
) -> io::Result<()> {
    let mut columns = HEADINGS.map(|(_, align)| GridColumn::new(2, align));
    columns[0] = GridColumn::new(1, Align::Left);
    let mut grid = Grid::new(columns);
    for later in &report.commands[1..] {
        grid.blank();
        grid.text(1, GridCell::styled(title(report, later), BOLD));
        grid.blank();
        grid.row(HEADINGS.map(|(heading, _)| GridCell::styled(heading, DIM)));
        for ComparedLine { cells, verdict } in lines(report, later) {
            let (plain, judged) = (Style::new(), verdict_style(verdict));
            let styles = [plain, plain, plain, judged, DIM, judged, YELLOW];
            let cells = cells.into_iter().zip(styles);
            grid.row(Vec::from_iter(
                cells.map(|(text, style)| GridCell::styled(text, style)),
            ));
        }
    }
    grid.blank();
    add_remarks(&mut grid, &report.warnings, &report.failures);
    // The notes are worth a line that wraps.
    let output = TextOutput {
        width: None,
        ..output
    };
    grid.write(out, output)
}

pub(crate) fn write_markdown(out: &mut impl Write, report: &CompareReport) -> io::Result<()> {
    for later in &report.commands[1..] {
        markdown::title(out, &title(report, later))?;
        let mut table = MarkdownTable::new(HEADINGS);
        for line in lines(report, later) {
            table.row(line.cells);
        }
        table.write(out)?;
    }
    markdown::list(out, &[&report.warnings[..], &report.failures].concat())
}

//! The report of `pmtop stat` for people.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::{
    baseline::Baseline,
    lines::{FigureLine, joined},
    report::{StatReport, StatScope},
};
use crate::{
    model::{Align, ChangeVerdict, RegionMean},
    registry::{Kind, Quantity},
    report::{
        number::{self, ChangeFormat},
        text::{Grid, GridCell, GridColumn, TextOutput},
    },
};

pub(in crate::report) const BOLD: Style = Style::new().bold();
pub(in crate::report) const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
pub(in crate::report) const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The interval's end, the part, the figure, its unit, name and spread, its earlier value, change and
/// verdict, its notes and its description.
const COLUMNS: [GridColumn; 11] = [
    GridColumn::new(1, Align::Right),
    GridColumn::new(2, Align::Left),
    GridColumn::new(3, Align::Right),
    GridColumn::new(1, Align::Left),
    GridColumn::new(2, Align::Left),
    GridColumn::new(2, Align::Right),
    GridColumn::new(2, Align::Left),
    GridColumn::new(2, Align::Right),
    GridColumn::new(2, Align::Left),
    GridColumn::new(2, Align::Left),
    GridColumn::new(2, Align::Left),
];
/// Wide enough for the times and figures of most intervals, so that their columns stay put.
const INTERVAL_WIDTHS: (usize, usize) = (10, 16);

pub(crate) fn write(
    out: &mut impl Write,
    report: &StatReport,
    baseline: Option<&Baseline>,
    output: TextOutput,
) -> io::Result<()> {
    let table = StatTable { report, baseline };
    if report.elapsed.is_some() {
        return table.of_interval().write(out, output);
    }
    let mut grid = Grid::new(COLUMNS);
    grid.blank();
    grid.text(1, GridCell::styled(report.title(), BOLD));
    for region in &report.regions {
        grid.blank();
        grid.text(1, GridCell::styled(report.region_title(region), BOLD));
        table.add(
            &mut grid,
            "",
            &report.column_lines(&region.values),
            Some(region),
        );
    }
    // A lone region is all the marked code there is.
    if report.scope != StatScope::Regions || report.regions.len() > 1 {
        grid.blank();
        if report.scope == StatScope::Regions {
            grid.text(1, GridCell::styled("all marked code", BOLD));
        }
        table.add_columns(&mut grid);
    }
    grid.blank();
    table.add(&mut grid, "", &report.time_lines(), None);
    if !report.warnings.is_empty() || !report.failures.is_empty() {
        grid.blank();
    }
    add_remarks(&mut grid, &report.warnings, &report.failures);
    grid.blank();
    grid.write(out, output)
}

pub(in crate::report) fn add_remarks(grid: &mut Grid, warnings: &[String], failures: &[String]) {
    for warning in warnings {
        grid.text(1, GridCell::styled(warning, YELLOW));
    }
    for failure in failures {
        grid.text(1, GridCell::styled(failure, RED));
    }
}

pub(in crate::report) fn verdict_style(verdict: Option<ChangeVerdict>) -> Style {
    match verdict {
        Some(ChangeVerdict::Better) => GREEN,
        Some(ChangeVerdict::Worse) => RED,
        Some(ChangeVerdict::Changed) => BOLD,
        Some(ChangeVerdict::NoDifference) => DIM,
        None => Style::new(),
    }
}

/// A report, with the baseline that its figures are compared with, if there is one.
struct StatTable<'a> {
    report: &'a StatReport,
    baseline: Option<&'a Baseline>,
}

impl StatTable<'_> {
    fn of_interval(&self) -> Grid {
        let mut columns = COLUMNS;
        columns[0] = columns[0].at_least(INTERVAL_WIDTHS.0);
        columns[2] = columns[2].at_least(INTERVAL_WIDTHS.1);
        let mut grid = Grid::new(columns);
        self.add_columns(&mut grid);
        add_remarks(&mut grid, &self.report.warnings, &[]);
        grid
    }

    /// The columns of each part, and of the whole.
    fn add_columns(&self, grid: &mut Grid) {
        let report = self.report;
        let without_baseline = StatTable {
            baseline: None,
            ..*self
        };
        for (label, values) in report.labelled_parts() {
            without_baseline.add(grid, &label, &report.column_lines(values), None);
        }
        if let Some(label) = report.label_of_total() {
            self.add(grid, &label, &report.column_lines(&report.values), None);
        }
    }

    fn add(
        &self,
        grid: &mut Grid,
        part: &str,
        lines: &[FigureLine<'_>],
        region: Option<&RegionMean>,
    ) {
        let elapsed = self.report.elapsed.map(|it| format!("{it:.3} s"));
        for line in lines {
            let (figure, unit) = line.figure();
            let style = match (line.runs.mean.number(), line.column) {
                (None, _) => DIM,
                (Some(number), Some(it)) if it.formula.is_some() && it.is_alarming(number) => {
                    YELLOW
                }
                (Some(_), _) => BOLD,
            };
            let remark = match (region.and_then(|it| per_call(line, it.calls)), line.column) {
                (Some(per_call), _) => per_call,
                (None, Some(column)) if part.is_empty() && elapsed.is_none() => {
                    description(column).to_owned()
                }
                (None, _) => String::new(),
            };
            let [before, change, verdict] = self.comparison(region, line);
            grid.row([
                GridCell::styled(elapsed.clone().unwrap_or_default(), DIM),
                GridCell::plain(part),
                GridCell::styled(figure, style),
                GridCell::plain(unit),
                GridCell::plain(line.name),
                GridCell::plain(line.spread()),
                before,
                change,
                verdict,
                GridCell::styled(line.notes(), YELLOW),
                GridCell::styled(remark, DIM),
            ]);
        }
    }

    /// The cells for the earlier value, the change and the verdict.
    fn comparison(&self, region: Option<&RegionMean>, line: &FigureLine<'_>) -> [GridCell; 3] {
        let mut cells = <[GridCell; 3]>::default();
        let (Some(baseline), Some(_)) = (self.baseline, line.runs.mean.number()) else {
            return cells;
        };
        let Ok((change, verdict)) = baseline.compare(self.report, region, line) else {
            cells[0] = GridCell::styled("no baseline", DIM);
            return cells;
        };
        let style = verdict_style(verdict);
        let before = format!("was {}", joined(line.figure_of(change.before)));
        [
            GridCell::styled(before, DIM),
            GridCell::styled(number::change(change, ChangeFormat::Long), style),
            GridCell::styled(verdict.map_or("", ChangeVerdict::as_str), style),
        ]
    }
}

/// A column's description, or else its formula, unless they only repeat its name.
fn description(column: &Quantity) -> &str {
    let texts = [&column.description, column.formula.as_deref().unwrap_or("")];
    let found = texts
        .into_iter()
        .find(|text| !text.is_empty() && *text != column.name);
    found.unwrap_or("")
}

/// A region's count for one call, if it was called more than once.
fn per_call(line: &FigureLine<'_>, calls: f64) -> Option<String> {
    if line.column?.kind != Kind::Event || calls <= 1.0 {
        return None;
    }
    let figure = joined(line.figure_of(line.runs.mean.number()? / calls));
    Some(format!("{figure} per call"))
}

//! The report of `pmtop stat` for people.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::{
    baseline::Baseline,
    report::{StatReport, StatScope},
};
use crate::{
    model::{Align, Change, RegionMean, RunMean},
    registry::{Better, Kind, Quantity, Unit},
    report::{
        marks::{percent_covered, with_bound},
        number::{self, ChangeFormat, grouped},
        text::{Grid, GridCell, GridColumn, TextOutput},
    },
    value::{Note, Value},
};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The figure, its unit, name, spread, change, notes and description.
const COLUMNS: [GridColumn; 7] = [
    GridColumn::new(3, Align::Right),
    GridColumn::new(1, Align::Left),
    GridColumn::new(2, Align::Left),
    GridColumn::new(2, Align::Right),
    GridColumn::new(2, Align::Right),
    GridColumn::new(2, Align::Left),
    GridColumn::new(2, Align::Left),
];

pub(crate) fn write(
    out: &mut impl Write,
    report: &StatReport,
    baseline: Option<&Baseline>,
    output: TextOutput,
) -> io::Result<()> {
    let comparison = Comparison { report, baseline };
    let mut grid = Grid::new(COLUMNS);
    grid.blank();
    grid.text(1, GridCell::styled(title(report), BOLD));
    for region in &report.regions {
        grid.blank();
        grid.text(1, GridCell::styled(region_title(region, report.runs), BOLD));
        comparison.add_figures(&mut grid, &region.values, Some(region));
    }
    // A lone region is all the marked code there is.
    if report.scope != StatScope::Regions || report.regions.len() > 1 {
        grid.blank();
        if report.scope == StatScope::Regions {
            grid.text(1, GridCell::styled("all marked code", BOLD));
        }
        comparison.add_figures(&mut grid, &report.values, None);
    }
    grid.blank();
    comparison.add_times(&mut grid);
    if !report.warnings.is_empty() || !report.failures.is_empty() {
        grid.blank();
    }
    for warning in &report.warnings {
        grid.text(1, GridCell::styled(warning, YELLOW));
    }
    for failure in &report.failures {
        grid.text(1, GridCell::styled(failure, RED));
    }
    grid.blank();
    grid.write(out, output)
}

fn title(report: &StatReport) -> String {
    let mut title = report.subject.clone();
    if report.runs > 1 {
        title += &format!(" (mean of {} runs)", report.runs);
    }
    title
}

fn region_title(region: &RegionMean, runs: usize) -> String {
    let calls = grouped(region.calls, usize::from(region.calls.fract() != 0.0));
    let plural = if region.calls == 1.0 { "" } else { "s" };
    let (name, seconds) = (&region.name, grouped(region.seconds, 6));
    let mut title = format!("region {name}: {calls} call{plural}, {seconds} s");
    if region.runs < runs {
        title += &format!(", in {} of the runs", region.runs);
    }
    title
}

/// A report, with the baseline that its figures are compared with, if there is one.
struct Comparison<'a> {
    report: &'a StatReport,
    baseline: Option<&'a Baseline>,
}

impl Comparison<'_> {
    fn add_figures(&self, grid: &mut Grid, values: &[RunMean], region: Option<&RegionMean>) {
        let region_name = region.map(|region| region.name.as_str());
        for (column, runs) in self.report.columns.iter().zip(values) {
            let value = runs.mean;
            let (figure, unit) = match value {
                Value::Number(number, _) => {
                    let (figure, unit) = figure(number, column);
                    let style = if column.formula.is_some() && column.is_alarming(number) {
                        YELLOW
                    } else {
                        BOLD
                    };
                    (GridCell::styled(with_bound(value, figure), style), unit)
                }
                Value::Absent(absence) => (GridCell::styled(absence.as_str(), DIM), ""),
            };
            let per_call =
                region.and_then(|region| per_call(column, value.number()?, region.calls));
            grid.row([
                figure,
                GridCell::plain(unit),
                GridCell::plain(&column.name),
                relative_spread(runs),
                self.change(region_name, &column.name, value, column.better),
                GridCell::styled(notes(value), YELLOW),
                GridCell::styled(per_call.as_deref().unwrap_or(description(column)), DIM),
            ]);
        }
    }

    fn add_times(&self, grid: &mut Grid) {
        for (name, time) in ["wall", "user", "system"]
            .into_iter()
            .zip(&self.report.times)
        {
            let Some(seconds) = time.mean.number() else {
                continue;
            };
            let mut cells = vec![
                GridCell::styled(grouped(seconds, 6), BOLD),
                GridCell::plain("s"),
                GridCell::plain(format!("{name} time")),
                relative_spread(time),
            ];
            if name == "wall" {
                cells.push(self.change(None, "seconds", time.mean, Some(Better::Lower)));
            }
            grid.row(cells);
        }
    }

    fn change(
        &self,
        region: Option<&str>,
        name: &str,
        now: Value,
        better: Option<Better>,
    ) -> GridCell {
        let (Some(baseline), Some(number)) = (self.baseline, now.number()) else {
            return GridCell::default();
        };
        let Ok(before) = baseline.beside(self.report, region, name, now) else {
            return GridCell::styled("no baseline", DIM);
        };
        let change = Change::between(before, number, None);
        let style = match change.is_gain(better) {
            _ if number == before => DIM,
            Some(true) => GREEN,
            Some(false) => RED,
            None => Style::new(),
        };
        GridCell::styled(number::change(change, ChangeFormat::Long), style)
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

/// A figure and its unit: a count in full, and any other value to at least three digits.
fn figure(number: f64, column: &Quantity) -> (String, &str) {
    match &column.unit {
        Unit::Ratio => (decimal(100.0 * number), "%"),
        Unit::Nanoseconds if column.kind == Kind::Event => (decimal(number / 1e6), "ms"),
        Unit::None if column.kind == Kind::Event && (number.fract() == 0.0 || number >= 100.0) => {
            (grouped(number, 0), "")
        }
        unit => (decimal(number), unit.as_str()),
    }
}

fn decimal(number: f64) -> String {
    match number.abs() {
        0.0 | 1.0..1e18 => grouped(number, 2),
        0.1..1.0 => grouped(number, 3),
        0.01..0.1 => grouped(number, 4),
        0.001..0.01 => grouped(number, 5),
        _ => format!("{number:.2e}"),
    }
}

/// A region's count for one call, if it was called more than once.
fn per_call(column: &Quantity, number: f64, calls: f64) -> Option<String> {
    if column.kind != Kind::Event || calls <= 1.0 {
        return None;
    }
    let (figure, unit) = figure(number / calls, column);
    Some(format!(
        "{} per call",
        format!("{figure} {unit}").trim_end()
    ))
}

fn relative_spread(runs: &RunMean) -> GridCell {
    match (runs.mean.number(), runs.stddev) {
        (Some(mean), Some(stddev)) if mean != 0.0 => {
            GridCell::plain(format!("+- {:.2} %", 100.0 * stddev / mean.abs()))
        }
        _ => GridCell::default(),
    }
}

fn notes(value: Value) -> String {
    let Value::Number(_, quality) = value else {
        return String::new();
    };
    let words = quality
        .notes()
        .map(|note| match value.multiplexed_coverage() {
            Some(coverage) if note == Note::Estimated => {
                format!("estimated from {:.0} %", percent_covered(coverage))
            }
            _ => note.as_str().to_owned(),
        });
    words.collect::<Vec<_>>().join(", ")
}

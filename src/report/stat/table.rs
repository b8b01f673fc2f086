//! The report for people.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{Coverage, Region, Report, Spread, baseline::Baseline};
use crate::{
    registry::{Better, Kind, Quantity, Unit},
    report::number::grouped,
    text::printable,
    value::{Note, Value},
};

const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";

/// How the destination shows text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Look {
    pub colour: bool,
    /// A terminal's, to which descriptions are cut.
    pub width: Option<usize>,
}

#[derive(Default)]
struct Cell {
    text: String,
    style: Option<&'static str>,
}

impl Cell {
    fn new(text: impl AsRef<str>, style: Option<&'static str>) -> Self {
        let text = printable(text.as_ref()).into_owned();
        Self { text, style }
    }
}

/// The figure, its unit, name, spread, change, notes and description.
type Figure = [Cell; 7];
const RIGHT_ALIGNED: [bool; 7] = [true, false, false, true, true, false, false];

enum Line {
    Blank,
    Text(Cell),
    Figure(Box<Figure>),
}

pub(crate) fn write(
    out: &mut impl Write,
    report: &Report,
    baseline: Option<&Baseline>,
    look: Look,
) -> io::Result<()> {
    let sheet = Sheet { report, baseline };
    let mut lines = vec![
        Line::Blank,
        Line::Text(Cell::new(title(report), Some(BOLD))),
    ];
    for region in &report.regions {
        let heading = Cell::new(region_title(region, report.runs), Some(BOLD));
        lines.extend([Line::Blank, Line::Text(heading)]);
        lines.extend(sheet.figures(&region.values, Some(region)));
    }
    // A lone region is all the marked code there is.
    if report.coverage != Coverage::Regions || report.regions.len() > 1 {
        lines.push(Line::Blank);
        if report.coverage == Coverage::Regions {
            lines.push(Line::Text(Cell::new("all marked code", Some(BOLD))));
        }
        lines.extend(sheet.figures(&report.values, None));
    }
    lines.push(Line::Blank);
    lines.extend(sheet.times());
    let warnings = report.warnings.iter().map(|it| Cell::new(it, Some(YELLOW)));
    let failures = report.failures.iter().map(|it| Cell::new(it, Some(RED)));
    let remarks: Vec<_> = warnings.chain(failures).map(Line::Text).collect();
    lines.extend((!remarks.is_empty()).then_some(Line::Blank));
    lines.extend(remarks);
    lines.push(Line::Blank);
    out.write_all(lay_out(&lines, look).as_bytes())
}

fn title(report: &Report) -> String {
    let mut title = report.subject.clone();
    if report.runs > 1 {
        title += &format!(" (mean of {} runs)", report.runs);
    }
    title
}

fn region_title(region: &Region, runs: usize) -> String {
    let calls = grouped(region.calls, usize::from(region.calls.fract() != 0.0));
    let plural = if region.calls == 1.0 { "" } else { "s" };
    let (name, seconds) = (&region.name, grouped(region.seconds, 6));
    let mut title = format!("region {name}: {calls} call{plural}, {seconds} s");
    if region.runs < runs {
        title += &format!(", in {} of the runs", region.runs);
    }
    title
}

struct Sheet<'a> {
    report: &'a Report,
    baseline: Option<&'a Baseline>,
}

impl Sheet<'_> {
    fn figures(&self, values: &[Spread], region: Option<&Region>) -> Vec<Line> {
        let line = |(column, spread): (&Quantity, &Spread)| {
            let value = spread.mean;
            let (figure, unit) = match value {
                Value::Number(number, _) => {
                    let (figure, unit) = figure(number, column);
                    let style = if column.is_alarming(number) {
                        YELLOW
                    } else {
                        BOLD
                    };
                    (Cell::new(figure, Some(style)), unit)
                }
                Value::Absent(absence) => (Cell::new(absence.as_str(), Some(DIM)), ""),
            };
            let beside = region.and_then(|region| per_call(column, value.number()?, region.calls));
            let description = [
                &column.description,
                column.formula.as_ref().unwrap_or(&column.description),
            ];
            let description = description
                .into_iter()
                .find(|it| !it.is_empty() && **it != column.name);
            let region = region.map(|region| region.name.as_str());
            Line::Figure(Box::new([
                figure,
                Cell::new(unit, None),
                Cell::new(&column.name, None),
                relative_spread(spread),
                self.change(region, &column.name, value, column.better),
                Cell::new(notes(value), Some(YELLOW)),
                Cell::new(
                    beside.as_ref().or(description).map_or("", String::as_str),
                    Some(DIM),
                ),
            ]))
        };
        self.report.columns.iter().zip(values).map(line).collect()
    }

    fn times(&self) -> impl Iterator<Item = Line> {
        let times = ["wall", "user", "system"]
            .into_iter()
            .zip(&self.report.times);
        times.filter_map(|(name, time)| {
            let change = (name == "wall")
                .then(|| self.change(None, "seconds", time.mean, Some(Better::Lower)));
            Some(Line::Figure(Box::new([
                Cell::new(grouped(time.mean.number()?, 6), Some(BOLD)),
                Cell::new("s", None),
                Cell::new(format!("{name} time"), None),
                relative_spread(time),
                change.unwrap_or_default(),
                Cell::default(),
                Cell::default(),
            ])))
        })
    }

    fn change(&self, region: Option<&str>, name: &str, now: Value, better: Option<Better>) -> Cell {
        let (Some(baseline), Some(number)) = (self.baseline, now.number()) else {
            return Cell::default();
        };
        let Ok(before) = baseline.beside(self.report, region, name, now) else {
            return Cell::new("no baseline", Some(DIM));
        };
        let percent = 100.0 * (number - before) / before.abs();
        let style = better.map(|better| match (number > before, better) {
            (true, Better::Higher) | (false, Better::Lower) => GREEN,
            _ => RED,
        });
        match percent {
            _ if number == before => Cell::new("same", Some(DIM)),
            _ if before == 0.0 => Cell::new("was 0", style),
            _ => Cell::new(format!("{percent:+.2} %"), style),
        }
    }
}

/// Counts in full, and other values to at least three digits.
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

fn per_call(column: &Quantity, number: f64, calls: f64) -> Option<String> {
    (column.kind == Kind::Event && calls > 1.0).then(|| {
        let (figure, unit) = figure(number / calls, column);
        format!("{} per call", format!("{figure} {unit}").trim_end())
    })
}

fn relative_spread(spread: &Spread) -> Cell {
    match (spread.mean.number(), spread.stddev) {
        (Some(mean), Some(stddev)) if mean != 0.0 => {
            Cell::new(format!("+- {:.2} %", 100.0 * stddev / mean.abs()), None)
        }
        _ => Cell::default(),
    }
}

fn notes(value: Value) -> String {
    let Value::Number(_, quality) = value else {
        return String::new();
    };
    let word = |note| match note {
        Note::Estimated if value.partial_coverage().is_some() => format!(
            "estimated from {:.0} %",
            crate::report::number::percent_covered(quality.coverage())
        ),
        other => other.as_str().to_owned(),
    };
    quality.notes().map(word).collect::<Vec<_>>().join(", ")
}

fn lay_out(lines: &[Line], look: Look) -> String {
    let mut widths = [0; 7];
    for line in lines {
        if let Line::Figure(cells) = line {
            for (width, cell) in widths.iter_mut().zip(cells.iter()) {
                *width = cell.text.width().max(*width);
            }
        }
    }
    let paint = |text: &str, style: Option<&str>| match style {
        Some(style) if look.colour && !text.is_empty() => format!("\x1b[{style}m{text}\x1b[0m"),
        _ => text.to_owned(),
    };
    let row = |[cells @ .., description]: &Figure| {
        let (mut text, mut used) = (" ".to_owned(), 1);
        for (index, cell) in cells
            .iter()
            .enumerate()
            .filter(|(index, _)| widths[*index] > 0)
        {
            let gap = if index == 1 { " " } else { "  " };
            let padding = " ".repeat(widths[index] - cell.text.width());
            let painted = paint(&cell.text, cell.style);
            text += &match RIGHT_ALIGNED[index] {
                true => format!("{gap}{padding}{painted}"),
                false => format!("{gap}{painted}{padding}"),
            };
            used += gap.len() + widths[index];
        }
        let room = look
            .width
            .map_or(usize::MAX, |width| width.saturating_sub(used + 2));
        format!(
            "{text}  {}",
            paint(&fitted(&description.text, room), description.style)
        )
    };
    let text = |line: &Line| match line {
        Line::Blank => "\n".to_owned(),
        Line::Text(cell) => format!(" {}\n", paint(&cell.text, cell.style)),
        Line::Figure(cells) => format!("{}\n", row(cells).trim_end()),
    };
    lines.iter().map(text).collect()
}

/// Cut at a word, and left out if too little of it would remain.
fn fitted(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.to_owned();
    }
    let starts = text.match_indices(' ').map(|(end, _)| &text[..end]);
    let start = starts.take_while(|start| start.width() + 3 <= room).last();
    start
        .filter(|start| start.len() >= 10)
        .map_or_else(String::new, |start| format!("{start}..."))
}

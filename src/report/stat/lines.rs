//! The figures of a report one by one, in the words of every format that is for people.

use super::report::StatReport;
use crate::{
    model::RunMean,
    registry::{self, Better, Kind, Quantity, Unit},
    report::{
        marks::{percent_covered, with_bound},
        number::grouped,
    },
    value::{Note, Value},
};

/// The keys of wall, user and system time in JSON, and their names in a table.
pub(super) const TIMES: [(&str, &str); 3] = [
    ("seconds", "wall time"),
    ("user_seconds", "user time"),
    ("system_seconds", "system time"),
];

/// A column's mean, or one of the three times.
#[derive(Clone, Copy)]
pub(in crate::report) struct FigureLine<'a> {
    /// Its name in JSON.
    pub key: &'a str,
    pub name: &'a str,
    /// None for a time.
    pub column: Option<&'a Quantity>,
    pub runs: RunMean,
}

impl StatReport {
    /// The columns with these values: the whole run's, a region's or a part's.
    pub(super) fn column_lines(&self, values: &[RunMean]) -> Vec<FigureLine<'_>> {
        let lines = self.columns.iter().zip(values);
        Vec::from_iter(lines.map(|(column, runs)| FigureLine {
            key: &column.name,
            name: registry::given_name(&column.name).unwrap_or(&column.name),
            column: Some(column),
            runs: *runs,
        }))
    }

    /// The times that are known.
    pub(super) fn time_lines(&self) -> Vec<FigureLine<'_>> {
        let times = TIMES.into_iter().zip(self.times);
        let known = times.filter(|(_, runs)| runs.mean.number().is_some());
        Vec::from_iter(known.map(|((key, name), runs)| FigureLine {
            key,
            name,
            column: None,
            runs,
        }))
    }

    /// The times, and then the columns. A column keeps its name from a time that has the same.
    pub(in crate::report) fn lines(&self) -> Vec<FigureLine<'_>> {
        let mut lines = self.time_lines();
        lines.retain(|time| self.columns.iter().all(|it| it.name != time.key));
        lines.extend(self.column_lines(&self.values));
        lines
    }
}

impl FigureLine<'_> {
    pub fn better(&self) -> Option<Better> {
        self.column.map_or(Some(Better::Lower), |it| it.better)
    }

    /// A figure and its unit: a count in full, and any other value to at least three digits.
    pub fn figure_of(&self, number: f64) -> (String, &str) {
        let Some(column) = self.column else {
            return (grouped(number, 6), "s");
        };
        match &column.unit {
            Unit::Ratio => (decimal(100.0 * number), "%"),
            Unit::Nanoseconds if column.kind == Kind::Event => (decimal(number / 1e6), "ms"),
            Unit::None
                if column.kind == Kind::Event && (number.fract() == 0.0 || number >= 100.0) =>
            {
                (grouped(number, 0), "")
            }
            unit => (decimal(number), unit.as_str()),
        }
    }

    /// The mean's figure and unit, or the reason for its absence.
    pub fn figure(&self) -> (String, &str) {
        match self.runs.mean {
            Value::Number(number, _) => {
                let (figure, unit) = self.figure_of(number);
                (with_bound(self.runs.mean, figure), unit)
            }
            Value::Absent(absence) => (absence.as_str().to_owned(), ""),
        }
    }

    /// The standard deviation as a share of the mean, if there is one.
    pub fn spread(&self) -> String {
        match (self.runs.mean.number(), self.runs.stddev) {
            (Some(mean), Some(stddev)) if mean != 0.0 => {
                format!("+- {:.2} %", 100.0 * stddev / mean.abs())
            }
            _ => String::new(),
        }
    }

    pub fn notes(&self) -> String {
        let value @ Value::Number(_, quality) = self.runs.mean else {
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
}

/// A figure with its unit, as one text.
pub(in crate::report) fn joined((figure, unit): (String, &str)) -> String {
    format!("{figure} {unit}").trim_end().to_owned()
}

fn decimal(number: f64) -> String {
    match number.abs() {
        0.0 | 0.9995..1e18 => grouped(number, 2),
        0.09995..0.9995 => grouped(number, 3),
        0.009995..0.09995 => grouped(number, 4),
        0.001..0.009995 => grouped(number, 5),
        _ => format!("{number:.2e}"),
    }
}

//! The report of `pmtop stat -x`, which has the lines and fields of `perf stat -x`.

use std::io::{self, Write};

use super::report::StatReport;
use crate::{
    model::{By, Part, RunMean},
    registry::{Kind, Quantity, Unit},
    text::printable,
    value::{Absence, Note, Value},
};

/// What perf prints beside an event: the event, what it is divided by, the factor and the unit.
#[rustfmt::skip]
const RATIOS: [(&str, &str, f64, &str); 11] = [
    ("cycles", "task-clock", 1.0, "GHz"),
    ("instructions", "cycles", 1.0, "insn per cycle"),
    ("branch-misses", "branches", 100.0, "of all branches"),
    ("cache-misses", "cache-references", 100.0, "of all cache refs"),
    ("stalled-cycles-frontend", "cycles", 100.0, "frontend cycles idle"),
    ("stalled-cycles-backend", "cycles", 100.0, "backend cycles idle"),
    ("L1-dcache-load-misses", "L1-dcache-loads", 100.0, "of all L1-dcache accesses"),
    ("L1-icache-load-misses", "L1-icache-loads", 100.0, "of all L1-icache accesses"),
    ("LLC-load-misses", "LLC-loads", 100.0, "of all LL-cache accesses"),
    ("dTLB-load-misses", "dTLB-loads", 100.0, "of all dTLB cache accesses"),
    ("iTLB-load-misses", "iTLB-loads", 100.0, "of all iTLB cache accesses"),
];
const CLOCKS: [&str; 2] = ["task-clock", "cpu-clock"];

/// The separator, and the lines that each part gets.
#[derive(Clone, Debug)]
pub(crate) struct SeparatedLayout {
    pub separator: String,
    pub lines: Vec<SeparatedLine>,
}

/// One column, under the name that perf would print.
#[derive(Clone, Debug)]
pub(crate) struct SeparatedLine {
    pub column: usize,
    pub name: String,
    /// The only cgroup for which it is printed, where `-G` pairs them. All tasks have an empty one.
    pub cgroup: Option<String>,
}

/// The figures of one part, or of the whole.
#[derive(Clone, Copy)]
struct PartFigures<'a> {
    report: &'a StatReport,
    part: Option<&'a Part>,
    runs: usize,
    enabled_seconds: f64,
    values: &'a [RunMean],
}

pub(crate) fn write(
    out: &mut impl Write,
    report: &StatReport,
    layout: &SeparatedLayout,
) -> io::Result<()> {
    let whole = PartFigures {
        report,
        part: None,
        runs: report.runs,
        enabled_seconds: report.enabled_seconds,
        values: &report.values,
    };
    let mut parts = Vec::from_iter(report.parts.iter().map(|it| PartFigures {
        part: Some(&it.part),
        runs: it.runs,
        enabled_seconds: it.enabled_seconds,
        values: &it.values,
        ..whole
    }));
    if report.by.is_none() {
        parts.push(whole);
    }
    let mut pairs = Vec::new();
    for line in &layout.lines {
        let is_wanted =
            |it: &&PartFigures<'_>| line.cgroup.is_none() || it.cgroup() == line.cgroup.as_deref();
        let mut of_line = Vec::from_iter(parts.iter().filter(is_wanted));
        if report.by == Some(By::Thread) {
            let count = |it: &PartFigures<'_>| it.values[line.column].mean.number().unwrap_or(0.0);
            of_line.sort_by(|a, b| count(b).total_cmp(&count(a)));
        }
        pairs.extend(of_line.into_iter().map(|part| (part, line)));
    }
    // perf keeps the lines of a core, socket or node together, and otherwise those of an event.
    if parts.first().is_some_and(PartFigures::is_aggregate) {
        pairs.sort_by_key(|(part, _)| std::ptr::from_ref(*part));
    }
    for (part, line) in &pairs {
        let fields = Vec::from_iter(
            part.fields(line)
                .iter()
                .map(|it| printable(it).into_owned()),
        );
        writeln!(out, "{}", fields.join(&layout.separator))?;
    }
    write_comments(out, report)
}

/// perf has no field for a doubt, so a number that falls short gets a comment.
fn write_comments(out: &mut impl Write, report: &StatReport) -> io::Result<()> {
    for (column, value) in report.columns.iter().zip(&report.values) {
        let value = value.mean;
        if value.has(Note::Partial)
            || value.has(Note::Suspect)
            || value.absence() == Some(Absence::PermissionDenied)
        {
            writeln!(
                out,
                "# {} is {}",
                printable(&column.name),
                value.remarks().join(", ")
            )?;
        }
    }
    Ok(())
}

impl PartFigures<'_> {
    fn cgroup(&self) -> Option<&str> {
        self.part?.cgroup.as_deref()
    }

    fn is_aggregate(&self) -> bool {
        self.part
            .is_some_and(|it| matches!(it.by, By::Core | By::Socket | By::Node))
    }

    fn fields(&self, line: &SeparatedLine) -> Vec<String> {
        let mut fields = Vec::from_iter(self.report.elapsed.map(|it| format!("{it:16.9}")));
        if let Some(part) = self.part.filter(|it| !it.name.is_empty()) {
            fields.push(part.name.clone());
            if self.is_aggregate() {
                fields.push(part.cpus.to_string());
            }
        }
        let (column, runs) = (&self.report.columns[line.column], self.values[line.column]);
        let mut counter = self.counter_fields(line, column, runs);
        let metric = if column.kind == Kind::Metric && column.name != "duration_time" {
            counter.iter_mut().for_each(String::clear);
            metric_fields(column, runs.mean)
        } else {
            self.ratio(column, runs.mean).unwrap_or_default()
        };
        [fields, counter, metric.into()].concat()
    }

    /// The count, its unit, the event, perhaps the cgroup and the variance, and for how long and what
    /// share of the time it was counted.
    fn counter_fields(
        &self,
        line: &SeparatedLine,
        column: &Quantity,
        runs: RunMean,
    ) -> Vec<String> {
        let value = runs.mean;
        let (factor, decimals, unit) = match &column.unit {
            _ if column.name == "duration_time" => (1e9, 0, "ns"),
            Unit::Nanoseconds if is_clock(column) => (1e-6, 2, "msec"),
            Unit::Nanoseconds => (1.0, 0, "ns"),
            Unit::Joules => (1.0, 2, "Joules"),
            Unit::Other(unit) => (1.0, 2, unit.as_str()),
            Unit::None | Unit::Ratio | Unit::Percent => (1.0, 0, ""),
        };
        let count = match value {
            Value::Number(number, _) => format!("{:.decimals$}", number * factor),
            Value::Absent(Absence::Unsupported) => "<not supported>".to_owned(),
            Value::Absent(_) => "<not counted>".to_owned(),
        };
        let mut name = line.name.clone();
        if value.has(Note::UserOnly) {
            name += if name.ends_with('/') { "u" } else { ":u" };
        }
        let mut fields = vec![count, unit.to_owned(), name];
        fields.extend(self.cgroup().map(str::to_owned));
        if self.report.runs > 1 {
            // perf gives the standard error of the mean.
            let error = runs.stddev.unwrap_or(0.0) / (self.runs as f64).sqrt();
            let mean = value.number().filter(|it| *it != 0.0);
            fields.push(format!(
                "{:.2}%",
                mean.map_or(0.0, |it| 100.0 * error / it.abs())
            ));
        }
        let coverage = f64::from(value.coverage().unwrap_or(1.0));
        let running = value
            .number()
            .map_or(0.0, |_| self.enabled_seconds * coverage);
        fields.push(format!("{:.0}", running * 1e9));
        fields.push(format!("{:.2}", 100.0 * coverage));
        fields
    }

    /// The count of the event with this key in any one mode, if it is a column.
    fn count_of(&self, key: &str, mode: &str) -> Option<f64> {
        let is_it = |it: &Quantity| {
            it.event()
                .is_some_and(|it| it.key.strip_prefix(key) == Some(mode))
        };
        self.values[self.report.columns.iter().position(is_it)?]
            .mean
            .number()
    }

    /// The figure that perf works out beside an event, and its unit.
    fn ratio(&self, column: &Quantity, value: Value) -> Option<[String; 2]> {
        let (key, count) = (&*column.event()?.key, value.number()?);
        let (name, mode) = key.split_at(key.find(':').unwrap_or(key.len()));
        let clock = CLOCKS.iter().find_map(|it| self.count_of(it, ""));
        let (number, decimals, unit) = if is_clock(column) {
            (
                count / 1e9 / self.report.times[0].mean.number()?,
                3,
                "CPUs utilized",
            )
        } else if let Some((_, divisor, factor, unit)) = RATIOS.iter().find(|it| it.0 == name) {
            match *divisor {
                "task-clock" => (count / clock?, 3, *unit),
                _ => (factor * count / self.count_of(divisor, mode)?, 2, *unit),
            }
        } else {
            match 1e9 * count / clock? {
                rate @ 1e9.. => (rate / 1e9, 3, "G/sec"),
                rate @ 1e6.. => (rate / 1e6, 3, "M/sec"),
                rate @ 1e3.. => (rate / 1e3, 3, "K/sec"),
                rate => (rate, 3, "/sec"),
            }
        };
        number
            .is_finite()
            .then(|| [format!("{number:.decimals$}"), unit.to_owned()])
    }
}

fn is_clock(column: &Quantity) -> bool {
    column.event().is_some_and(|it| CLOCKS.contains(&&*it.key))
}

fn metric_fields(column: &Quantity, value: Value) -> [String; 2] {
    let (factor, unit) = match &column.unit {
        Unit::Ratio => (100.0, "%"),
        unit => (1.0, unit.as_str()),
    };
    let number = value.number().map(|it| format!("{:.3}", it * factor));
    let name = format!("{unit}  {}", column.name);
    [number.unwrap_or_default(), name.trim_start().to_owned()]
}

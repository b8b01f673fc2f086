//! What `pmtop stat` found, and its three forms.

pub(crate) mod baseline;
pub(crate) mod csv;
pub(crate) mod json;
pub(crate) mod table;

use serde::{Deserialize, Serialize};

use crate::{
    registry::Quantity,
    value::{Quality, Value},
};

/// Whose work the counts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Coverage {
    Command,
    Regions,
    Processes,
    Cpus,
}

/// One run's figures.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    /// None if no command was launched.
    pub exit_status: Option<u8>,
    /// Wall, user and system seconds.
    pub times: [Value; 3],
    /// By column.
    pub values: Vec<Value>,
    pub regions: Vec<RegionRun>,
}

#[derive(Clone, Debug)]
pub(crate) struct RegionRun {
    pub name: String,
    pub calls: u64,
    pub unfinished: u64,
    pub stray_stops: u64,
    pub seconds: f64,
    pub values: Vec<Value>,
}

/// One figure over all runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Spread {
    /// Absent if any run's figure is.
    pub mean: Value,
    /// Of the sample, so none for a single run.
    pub stddev: Option<f64>,
}

impl Spread {
    fn of(values: impl Iterator<Item = Value> + Clone) -> Self {
        let count = values.clone().count() as f64;
        let zero = Value::Number(0.0, Quality::EXACT);
        let sum = values
            .clone()
            .fold(zero, |sum, value| sum.zip(value, |a, b| a + b));
        let mean = sum.map(|sum| sum / count);
        let stddev = mean.number().filter(|_| count > 1.0).map(|mean| {
            let squares = values.filter_map(Value::number).map(|x| (x - mean).powi(2));
            (squares.sum::<f64>() / (count - 1.0)).sqrt()
        });
        Self { mean, stddev }
    }

    fn by_column<'a>(runs: impl Iterator<Item = &'a [Value]> + Clone) -> Vec<Self> {
        let columns = runs.clone().next().map_or(0, <[Value]>::len);
        let spread = |column| Self::of(runs.clone().map(|values| values[column]));
        (0..columns).map(spread).collect()
    }
}

/// A region over the runs in which it was started.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub name: String,
    pub runs: usize,
    pub calls: f64,
    /// Over all runs, as are the stray stops.
    pub unfinished: u64,
    pub stray_stops: u64,
    pub seconds: f64,
    pub values: Vec<Spread>,
}

impl Region {
    fn all_of(runs: &[Run]) -> Vec<Self> {
        let mut by_name: Vec<Vec<&RegionRun>> = Vec::new();
        for run in runs {
            // Long names are cut short, so two regions of one run may look alike.
            let mut met = Vec::new();
            for region in &run.regions {
                let is_its = |at: &usize| by_name[*at][0].name == region.name && !met.contains(at);
                let at = (0..by_name.len()).find(is_its).unwrap_or(by_name.len());
                by_name.resize_with(by_name.len().max(at + 1), Vec::new);
                by_name[at].push(region);
                met.push(at);
            }
        }
        by_name.iter().map(|runs| Self::of(runs)).collect()
    }

    fn of(runs: &[&RegionRun]) -> Self {
        let count = runs.len() as f64;
        let sum = |field: fn(&RegionRun) -> u64| {
            runs.iter()
                .fold(0, |sum, run| field(run).saturating_add(sum))
        };
        Self {
            name: runs[0].name.clone(),
            runs: runs.len(),
            calls: sum(|run| run.calls) as f64 / count,
            unfinished: sum(|run| run.unfinished),
            stray_stops: sum(|run| run.stray_stops),
            seconds: runs.iter().map(|run| run.seconds).sum::<f64>() / count,
            values: Spread::by_column(runs.iter().map(|run| &run.values[..])),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub command: Vec<String>,
    pub coverage: Coverage,
    /// What was counted, for people: `all CPUs`, `process 42`.
    pub subject: String,
    pub columns: Vec<Quantity>,
    /// Whether `-r` was given.
    pub repeated: bool,
    pub runs: usize,
    /// The first that was not 0.
    pub exit_status: Option<u8>,
    pub times: [Spread; 3],
    pub values: Vec<Spread>,
    pub regions: Vec<Region>,
    /// Doubts about the figures, each with its remedy.
    pub warnings: Vec<String>,
    /// Each `--fail-if` that did not pass, and why.
    pub failures: Vec<String>,
}

impl Report {
    /// `runs` is not empty. What the figures cannot tell is left for the caller to fill in.
    pub fn new(coverage: Coverage, columns: Vec<Quantity>, runs: &[Run]) -> Self {
        let statuses = || runs.iter().filter_map(|run| run.exit_status);
        Self {
            command: Vec::new(),
            coverage,
            subject: String::new(),
            columns,
            repeated: false,
            runs: runs.len(),
            exit_status: statuses().find(|status| *status != 0).or(statuses().next()),
            times: [0, 1, 2].map(|time| Spread::of(runs.iter().map(|run| run.times[time]))),
            values: Spread::by_column(runs.iter().map(|run| &run.values[..])),
            regions: Region::all_of(runs),
            warnings: Vec::new(),
            failures: Vec::new(),
        }
    }

    /// A column's mean, or for `seconds` the wall time.
    pub fn value(&self, name: &str) -> Option<Value> {
        if name == "seconds" {
            return Some(self.times[0].mean);
        }
        let column = self.columns.iter().position(|column| column.name == name)?;
        Some(self.values[column].mean)
    }
}

#[cfg(test)]
mod tests;

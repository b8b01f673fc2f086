//! What `pmtop stat` found, whatever the format.

use serde::{Deserialize, Serialize};

use crate::{
    model::{RegionMean, Run, RunMean},
    registry::Quantity,
    value::Value,
};

/// Whose work the counts are: the `scope` of the JSON report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StatScope {
    Command,
    Regions,
    Processes,
    Cpus,
}

/// The means of one or more runs, with what was counted and what was doubtful.
#[derive(Clone, Debug)]
pub(crate) struct StatReport {
    pub command: Vec<String>,
    pub scope: StatScope,
    /// What was counted, for people: `all CPUs`, `process 42`.
    pub subject: String,
    pub columns: Vec<Quantity>,
    /// Whether `-r` was given.
    pub repeated: bool,
    pub runs: usize,
    /// The first exit status that was not 0, or else 0, if a command was launched.
    pub exit_status: Option<u8>,
    /// Wall, user and system seconds.
    pub times: [RunMean; 3],
    /// One mean for each column.
    pub values: Vec<RunMean>,
    pub regions: Vec<RegionMean>,
    /// Doubts about the figures, each with its remedy.
    pub warnings: Vec<String>,
    /// Each `--fail-if` that did not pass, and why.
    pub failures: Vec<String>,
}

impl StatReport {
    /// `runs` is not empty. What the figures cannot tell is left for the caller to fill in.
    pub fn new(scope: StatScope, columns: Vec<Quantity>, runs: &[Run]) -> Self {
        let mut statuses = runs.iter().filter_map(|run| run.exit_status);
        Self {
            command: Vec::new(),
            scope,
            subject: String::new(),
            columns,
            repeated: false,
            runs: runs.len(),
            exit_status: statuses
                .clone()
                .find(|status| *status != 0)
                .or(statuses.next()),
            times: [0, 1, 2].map(|time| RunMean::of(runs.iter().map(|run| run.times[time]))),
            values: RunMean::by_column(runs.iter().map(|run| &run.values[..])),
            regions: RegionMean::all_of(runs),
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

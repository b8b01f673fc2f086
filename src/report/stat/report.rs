//! What `pmtop stat` found, whatever the format.

use serde::{Deserialize, Serialize};

use crate::{
    model::{By, PartMean, RegionMean, Run, RunMean},
    registry::Quantity,
    report::number::grouped,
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
    /// For how long the counters were enabled, summed over the tasks or CPUs.
    pub enabled_seconds: f64,
    pub regions: Vec<RegionMean>,
    /// The kind of the parts, if any were asked for.
    pub by: Option<By>,
    pub parts: Vec<PartMean>,
    /// For one of several intervals, the seconds from the start of counting to its end.
    pub elapsed: Option<f64>,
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
            enabled_seconds: runs.iter().map(|run| run.enabled_seconds).sum::<f64>()
                / runs.len() as f64,
            regions: RegionMean::all_of(runs),
            by: None,
            parts: PartMean::all_of(runs),
            elapsed: None,
            warnings: Vec::new(),
            failures: Vec::new(),
        }
    }

    pub(super) fn title(&self) -> String {
        match (self.runs, self.elapsed) {
            (_, Some(elapsed)) => format!("{}, up to {elapsed:.3} s", self.subject),
            (1, None) => self.subject.clone(),
            (runs, None) => format!("{} (mean of {runs} runs)", self.subject),
        }
    }

    pub(super) fn region_title(&self, region: &RegionMean) -> String {
        let calls = grouped(region.calls, usize::from(region.calls.fract() != 0.0));
        let plural = if region.calls == 1.0 { "" } else { "s" };
        let (name, seconds) = (&region.name, grouped(region.seconds, 6));
        let mut title = format!("region {name}: {calls} call{plural}, {seconds} s");
        if region.runs < self.runs {
            title += &format!(", in {} of the runs", region.runs);
        }
        title
    }

    /// Each part's label and values. One cgroup's are the total.
    pub(super) fn labelled_parts(&self) -> Vec<(String, &[RunMean])> {
        if self.by == Some(By::Cgroup) && self.parts.len() == 1 {
            return Vec::new();
        }
        let parts = self.parts.iter();
        parts.map(|it| (it.part.label(), &it.values[..])).collect()
    }

    /// What to call the total beside those. None if there are several cgroups, which have none.
    pub(super) fn label_of_total(&self) -> Option<String> {
        match &self.parts[..] {
            [] => Some(String::new()),
            [only] if self.by == Some(By::Cgroup) => Some(only.part.label()),
            [first, others @ ..] => {
                let has_one_cgroup = others.iter().all(|it| it.part.cgroup == first.part.cgroup);
                has_one_cgroup.then(|| "total".to_owned())
            }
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

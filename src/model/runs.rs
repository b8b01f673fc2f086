//! The runs of a command, and the means of their figures.

use std::iter;

use indexmap::IndexMap;

use super::{kind::By, statistics::Summary};
use crate::value::Value;

/// One run's figures.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    /// The command's exit status, if one was launched.
    pub exit_status: Option<u8>,
    /// Wall, user and system seconds.
    pub times: [Value; 3],
    /// One value for each column.
    pub values: Vec<Value>,
    /// For how long the counters were enabled, summed over the tasks or CPUs.
    pub enabled_seconds: f64,
    pub regions: Vec<RegionRun>,
    pub parts: Vec<PartRun>,
}

/// A part of what is counted that has figures of its own, such as a CPU or a thread.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Part {
    pub by: By,
    /// As perf writes it: `CPU3`, `S0-D0-C1`, `S0`, `N0` or `nginx-4412`. A whole cgroup has none.
    pub name: String,
    pub cgroup: Option<String>,
    pub cpus: u32,
}

/// One part's figures in one run.
#[derive(Clone, Debug)]
pub(crate) struct PartRun {
    pub part: Part,
    pub enabled_seconds: f64,
    pub values: Vec<Value>,
}

/// A part's means over the runs that had it.
#[derive(Clone, Debug)]
pub(crate) struct PartMean {
    pub part: Part,
    pub runs: usize,
    pub enabled_seconds: f64,
    pub values: Vec<RunMean>,
}

impl Part {
    /// Its cgroup and its name, as far as it has them.
    pub fn label(&self) -> String {
        let cgroup = self.cgroup.as_deref().unwrap_or_default();
        format!("{cgroup} {}", self.name).trim().to_owned()
    }
}

impl PartMean {
    /// Every part of these runs, in the order in which they first occur.
    pub fn all_of(runs: &[Run]) -> Vec<Self> {
        let mut by_part = IndexMap::<&Part, Vec<&PartRun>>::new();
        for run in runs.iter().flat_map(|run| &run.parts) {
            by_part.entry(&run.part).or_default().push(run);
        }
        let means = by_part.into_iter().map(|(part, runs)| Self {
            part: part.clone(),
            runs: runs.len(),
            enabled_seconds: runs.iter().map(|it| it.enabled_seconds).sum::<f64>()
                / runs.len() as f64,
            values: RunMean::by_column(runs.iter().map(|run| &run.values[..])),
        });
        means.collect()
    }
}

/// One marked region's figures in one run.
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
pub(crate) struct RunMean {
    /// The mean, with every run's notes. It is absent if any run's figure is.
    pub mean: Value,
    /// The standard deviation, if there is a mean of several runs.
    pub stddev: Option<f64>,
}

impl RunMean {
    pub fn of(values: impl IntoIterator<Item = Value>) -> Self {
        let values: Vec<_> = values.into_iter().collect();
        let quality = values
            .iter()
            .fold(Value::ZERO, |all, value| all.zip(*value, |_, _| 0.0));
        match Summary::of(&values, iter::repeat(1.0)) {
            Some(summary) if quality.number().is_some() => Self {
                mean: quality.map(|_| summary.mean),
                stddev: summary.deviation(),
            },
            _ => Self {
                mean: quality,
                stddev: None,
            },
        }
    }

    /// The mean of each column, from each run's values.
    pub fn by_column<'a>(runs: impl Iterator<Item = &'a [Value]> + Clone) -> Vec<Self> {
        let columns = runs.clone().next().map_or(0, <[Value]>::len);
        (0..columns)
            .map(|column| Self::of(runs.clone().map(|values| values[column])))
            .collect()
    }
}

/// A region's means over the runs in which it was started.
#[derive(Clone, Debug)]
pub(crate) struct RegionMean {
    pub name: String,
    pub runs: usize,
    pub calls: f64,
    /// The sum over all runs, as `stray_stops` is.
    pub unfinished: u64,
    pub stray_stops: u64,
    pub seconds: f64,
    pub values: Vec<RunMean>,
}

impl RegionMean {
    /// Every region of these runs, in the order in which they first occur.
    pub fn all_of(runs: &[Run]) -> Vec<Self> {
        let mut by_name: Vec<Vec<&RegionRun>> = Vec::new();
        for run in runs {
            // Long names are cut short, so two regions of one run may have the same.
            let mut used = Vec::new();
            for region in &run.regions {
                let known = (0..by_name.len())
                    .find(|at| by_name[*at][0].name == region.name && !used.contains(at));
                used.push(known.unwrap_or(by_name.len()));
                match known {
                    Some(at) => by_name[at].push(region),
                    None => by_name.push(vec![region]),
                }
            }
        }
        by_name.iter().map(|runs| Self::of(runs)).collect()
    }

    fn of(runs: &[&RegionRun]) -> Self {
        let count = runs.len() as f64;
        Self {
            name: runs[0].name.clone(),
            runs: runs.len(),
            calls: sum(runs, |run| run.calls) as f64 / count,
            unfinished: sum(runs, |run| run.unfinished),
            stray_stops: sum(runs, |run| run.stray_stops),
            seconds: runs.iter().map(|run| run.seconds).sum::<f64>() / count,
            values: RunMean::by_column(runs.iter().map(|run| &run.values[..])),
        }
    }
}

/// The program writes these numbers itself, so they may be large enough to overflow.
fn sum(runs: &[&RegionRun], field: fn(&RegionRun) -> u64) -> u64 {
    runs.iter()
        .fold(0, |sum, run| field(run).saturating_add(sum))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Absence;

    #[test]
    fn runs_give_a_mean_with_its_standard_deviation() {
        let runs = RunMean::of([2.0, 4.0, 9.0].map(Value::exact));
        assert_eq!(runs.mean, Value::exact(5.0));
        assert_eq!(runs.stddev, Some(13f64.sqrt()));
    }

    #[test]
    fn one_absent_run_makes_the_mean_absent() {
        let missed = Value::Absent(Absence::NotCounted);
        let runs = RunMean::of([Value::exact(2.0), Value::exact(3.0), missed]);
        assert_eq!((runs.mean, runs.stddev), (missed, None));
    }
}

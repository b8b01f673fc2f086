//! The JSON object of `pmtop stat`, which is also what `--baseline` reads.

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::{
    lines::TIMES,
    report::{StatReport, StatScope},
};
use crate::{
    model::{PartMean, RegionMean, RunMean},
    registry::Kind,
    report::{
        figures::{self, ByName, ChangeJson, Figures},
        json::SCHEMA,
    },
    value::Value,
};

/// The whole report. Scripts and stored baselines rely on the keys. Reading skips those that a
/// comparison does not need.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StatJson {
    pub schema: u64,
    #[serde(default)]
    pub command: Vec<String>,
    pub scope: Option<StatScope>,
    pub exit_status: Option<u8>,
    pub seconds: f64,
    pub user_seconds: Option<f64>,
    pub system_seconds: Option<f64>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    elapsed_seconds: Option<f64>,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(flatten)]
    pub repeats: Option<RepeatsJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regions: Option<Vec<RegionJson>>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    parts: Option<Vec<PartJson>>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub changes: Option<ByName<ChangeJson>>,
    #[serde(default)]
    pub formulas: ByName<String>,
    #[serde(skip_deserializing)]
    warnings: Vec<String>,
    #[serde(skip_deserializing)]
    failures: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct RegionJson {
    pub name: String,
    #[serde(skip_deserializing)]
    calls: Option<Number>,
    #[serde(skip_deserializing)]
    seconds: f64,
    #[serde(skip_deserializing)]
    unfinished: u64,
    #[serde(skip_deserializing)]
    stray_stops: u64,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(flatten)]
    pub repeats: Option<RepeatsJson>,
}

#[derive(Debug, Serialize)]
struct PartJson {
    kind: &'static str,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cgroup: Option<String>,
    #[serde(flatten)]
    figures: Figures,
    #[serde(flatten)]
    repeats: Option<RepeatsJson>,
}

/// The keys that `-r` adds.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct RepeatsJson {
    pub runs: usize,
    pub stddev: ByName<Option<f64>>,
}

pub(super) fn of(report: &StatReport) -> StatJson {
    let [wall, user, system] = report.times;
    let mut repeats = repeats(report, &report.values, report.runs);
    if let Some(RepeatsJson { stddev, .. }) = &mut repeats {
        for ((key, _), time) in TIMES.into_iter().zip(report.times) {
            // A column of the same name has the key.
            if stddev.get(key).is_none() {
                stddev.insert(key, time.stddev);
            }
        }
    }
    let mut regions = None;
    if report.scope == StatScope::Regions {
        regions = Some(report.regions.iter().map(|it| region(report, it)).collect());
    }
    StatJson {
        schema: SCHEMA,
        command: report.command.clone(),
        scope: Some(report.scope),
        exit_status: report.exit_status,
        // NaN is written as null.
        seconds: wall.mean.number().unwrap_or(f64::NAN),
        user_seconds: user.mean.number(),
        system_seconds: system.mean.number(),
        figures: figures(report, &report.values),
        repeats,
        regions,
        parts: report
            .by
            .map(|_| report.parts.iter().map(|it| part(report, it)).collect()),
        changes: None,
        elapsed_seconds: report.elapsed,
        formulas: formulas(report),
        warnings: report.warnings.clone(),
        failures: report.failures.clone(),
    }
}

fn part(report: &StatReport, mean: &PartMean) -> PartJson {
    PartJson {
        kind: mean.part.by.as_str(),
        name: mean.part.label(),
        cgroup: mean.part.cgroup.clone(),
        figures: figures(report, &mean.values),
        repeats: repeats(report, &mean.values, mean.runs),
    }
}

fn region(report: &StatReport, region: &RegionMean) -> RegionJson {
    RegionJson {
        name: region.name.clone(),
        calls: figures::count(Value::exact(region.calls)),
        seconds: region.seconds,
        unfinished: region.unfinished,
        stray_stops: region.stray_stops,
        figures: figures(report, &region.values),
        repeats: repeats(report, &region.values, region.runs),
    }
}

fn figures(report: &StatReport, values: &[RunMean]) -> Figures {
    let mut figures = Figures::default();
    for (column, value) in report.columns.iter().zip(values) {
        if column.kind == Kind::Event {
            figures.add_count(&column.name, value.mean);
        } else {
            figures.add(&column.name, value.mean);
        }
    }
    figures
}

fn repeats(report: &StatReport, values: &[RunMean], runs: usize) -> Option<RepeatsJson> {
    if !report.repeated {
        return None;
    }
    let mut stddev = ByName::default();
    for (column, value) in report.columns.iter().zip(values) {
        stddev.insert(&column.name, value.stddev);
    }
    Some(RepeatsJson { runs, stddev })
}

fn formulas(report: &StatReport) -> ByName<String> {
    let mut formulas = ByName::default();
    for column in &report.columns {
        if let (Kind::Metric, Some(formula)) = (column.kind, &column.formula) {
            formulas.insert(&column.name, formula.clone());
        }
    }
    formulas
}

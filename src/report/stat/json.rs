//! One object, which is also what `--baseline` reads.

use std::io::{self, Write};

use serde_json::{Map, Value as Json, json};

use super::{Region, Report, Spread};
use crate::{
    registry::{Kind, Quantity},
    report::json::write_line,
    value::{Note, Value},
};

pub(super) const SCHEMA: u64 = 1;
const TIMES: [&str; 3] = ["seconds", "user_seconds", "system_seconds"];

type Object = Map<String, Json>;

pub(crate) fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let mut object = Object::new();
    object.insert("schema".into(), SCHEMA.into());
    object.insert("command".into(), json!(report.command));
    object.insert("scope".into(), json!(report.coverage));
    object.insert("exit_status".into(), json!(report.exit_status));
    for (key, time) in TIMES.into_iter().zip(&report.times) {
        object.insert(key.into(), json!(time.mean.number()));
    }
    add_figures(&mut object, report, &report.values, report.runs);
    if let Some(Json::Object(stddev)) = object.get_mut("stddev") {
        for (key, time) in TIMES.into_iter().zip(&report.times) {
            stddev.entry(key).or_insert(json!(time.stddev));
        }
    }
    if report.coverage == super::Coverage::Regions {
        let regions = report.regions.iter().map(|it| region(report, it));
        object.insert("regions".into(), regions.collect());
    }
    let formulas = report.columns.iter().filter(|it| it.kind == Kind::Metric);
    let formulas = formulas.filter_map(|it| Some((it.name.clone(), json!(it.formula.as_ref()?))));
    object.insert("formulas".into(), formulas.collect::<Object>().into());
    object.insert("warnings".into(), json!(report.warnings));
    object.insert("failures".into(), json!(report.failures));
    write_line(out, &object)
}

fn region(report: &Report, region: &Region) -> Json {
    let mut object = Object::new();
    object.insert("name".into(), json!(region.name));
    object.insert("calls".into(), whole_if_it_is(region.calls));
    object.insert("seconds".into(), json!(region.seconds));
    object.insert("unfinished".into(), json!(region.unfinished));
    object.insert("stray_stops".into(), json!(region.stray_stops));
    add_figures(&mut object, report, &region.values, region.runs);
    object.into()
}

fn add_figures(object: &mut Object, report: &Report, values: &[Spread], runs: usize) {
    let by_name = |field: &dyn Fn(&Quantity, &Spread) -> Option<Json>| {
        let columns = report.columns.iter().zip(values);
        let entries =
            columns.filter_map(|(column, it)| Some((column.name.clone(), field(column, it)?)));
        entries.collect::<Object>()
    };
    let values = by_name(&|column, it| Some(number(column, it.mean)));
    object.insert("values".into(), values.into());
    let notes = by_name(&|_, it| {
        Some(it.mean.remarks())
            .filter(|all| !all.is_empty())
            .map(Json::from)
    });
    object.insert("notes".into(), notes.into());
    let coverage = by_name(&|_, it| it.mean.coverage().map(Json::from));
    if !coverage.is_empty() {
        object.insert("coverage".into(), coverage.into());
    }
    if report.repeated {
        object.insert("runs".into(), runs.into());
        object.insert(
            "stddev".into(),
            by_name(&|_, it| Some(json!(it.stddev))).into(),
        );
    }
}

fn number(column: &Quantity, value: Value) -> Json {
    let is_count = column.kind == Kind::Event && !value.has(Note::Estimated);
    match value.number() {
        Some(count) if is_count => whole_if_it_is(count),
        other => json!(other),
    }
}

fn whole_if_it_is(number: f64) -> Json {
    if number as u64 as f64 == number {
        json!(number as u64)
    } else {
        json!(number)
    }
}

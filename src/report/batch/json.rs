//! Batch mode's JSON: one object for each tick. Scripts rely on the keys.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::report::TickReport;
use crate::{
    model::{FieldValue, Row},
    registry::Kind,
    report::{
        field::timestamp,
        figures::{self, ByName, Figures},
        json::{SCHEMA, write_line},
    },
    source::CollectorKind,
};

#[derive(Serialize)]
struct TickJson<'a> {
    schema: u64,
    time: String,
    seconds: f64,
    by: &'a str,
    collector: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    totals: bool,
    #[serde(serialize_with = "serialize_rows")]
    rows: &'a TickReport<'a>,
    total: CountsJson,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct RowJson<'a> {
    kind: &'static str,
    #[serde(flatten)]
    fields: ByName<FieldValue<'a>>,
    #[serde(flatten)]
    task: Option<TaskJson<'a>>,
    #[serde(flatten)]
    counts: CountsJson,
    #[serde(flatten)]
    sampling: Option<SamplingJson>,
}

/// What only the row of a function has.
#[derive(Default, Serialize)]
struct SamplingJson {
    /// The number of samples of each event. Those of `cpu-clock` give the busy time.
    samples: ByName<u64>,
    /// Each column's relative standard error, where it has one.
    error: ByName<f64>,
}

/// What only the row of a process or thread has.
#[derive(Serialize)]
struct TaskJson<'a> {
    command: Option<Vec<&'a str>>,
    label: &'a str,
    ppid: Option<u32>,
    state: Option<char>,
}

/// What a row and the total both have.
#[derive(Serialize)]
struct CountsJson {
    busy_seconds: Option<f64>,
    #[serde(flatten)]
    figures: Figures,
}

pub(crate) fn write(out: &mut impl Write, report: &TickReport<'_>) -> io::Result<()> {
    let table = report.table;
    let json = TickJson {
        schema: SCHEMA,
        time: timestamp(table.time),
        seconds: table.seconds,
        by: table.by.as_str(),
        collector: table.status.collector.map(CollectorKind::as_str),
        totals: table.cumulative,
        rows: report,
        total: counts(report, &table.total),
        warnings: table
            .status
            .warnings
            .iter()
            .map(ToString::to_string)
            .collect(),
    };
    write_line(out, &json)
}

/// Makes the rows one at a time, since there can be very many.
fn serialize_rows<S: Serializer>(report: &TickReport<'_>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(report.rows.iter().map(|row| row_json(report, row)))
}

fn row_json<'a>(report: &TickReport<'_>, row: &'a Row) -> RowJson<'a> {
    let mut fields = ByName::default();
    for field in report.table.by.fields() {
        if let Some(value) = field.get(&row.identity) {
            fields.insert(field.key(), value);
        }
    }
    if let Some(parent) = row.identity.parent() {
        fields.insert("ppid", parent.pid.into());
    }
    let task = row.identity.task().map(|(process, tid)| TaskJson {
        command: (process.invocation.command.as_ref()).map(|it| it.arguments().collect()),
        label: process.label(),
        ppid: process.invocation.ppid,
        state: report
            .live
            .and_then(|backend| backend.task_state(process, tid)),
    });
    RowJson {
        kind: report.kind(row),
        fields,
        task,
        counts: counts(report, row),
        sampling: sampling(report, row),
    }
}

fn sampling(report: &TickReport<'_>, row: &Row) -> Option<SamplingJson> {
    let mut json = SamplingJson::default();
    json.samples
        .insert("cpu-clock", row.support.as_ref()?.last()?.samples);
    for column in &report.columns {
        for (input, support) in column.support(row) {
            if let Some(input) = input {
                json.samples
                    .insert(&column.quantity.inputs[input].name, support.samples);
            }
        }
        if let Some(error) = column.error(row) {
            json.error.insert(&column.quantity.name, error);
        }
    }
    Some(json)
}

fn counts(report: &TickReport<'_>, row: &Row) -> CountsJson {
    let mut figures = Figures::default();
    let mut counts = ByName::default();
    for column in &report.columns {
        let quantity = column.quantity;
        let breakdown = column.breakdown(row);
        figures.add(&quantity.name, breakdown.value);
        if quantity.kind == Kind::Event
            && let Some(count) = figures::count(column.count(row))
        {
            counts.insert(&quantity.name, count);
        }
        if quantity.event().is_some() {
            continue;
        }
        for (input, value) in breakdown.inputs {
            if let Some(count) = figures::count(value) {
                counts.insert(&input.name, count);
            }
        }
    }
    figures.counts = Some(counts);
    CountsJson {
        busy_seconds: row.busy_seconds.number(),
        figures,
    }
}

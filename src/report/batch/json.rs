//! One JSON object for each tick.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};

use super::{Field, TickReport, field, fields, timestamp};
use crate::{
    model::Row,
    registry::Kind,
    report::json::write_line,
    value::{Note, Value},
};

const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Report<'a> {
    schema: u32,
    time: String,
    seconds: f64,
    by: &'a str,
    rows: Rows<'a>,
    total: Map<String, Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// Made one at a time, since there can be very many.
struct Rows<'a>(&'a TickReport<'a>);

pub(crate) fn write(out: &mut impl Write, sheet: &TickReport<'_>) -> io::Result<()> {
    let table = sheet.table;
    let report = Report {
        schema: SCHEMA,
        time: timestamp(table.time),
        seconds: table.seconds,
        by: table.by.as_str(),
        rows: Rows(sheet),
        total: figures(sheet, &table.total),
        warnings: (table.status.warnings.iter().map(ToString::to_string)).collect(),
    };
    write_line(out, &report)
}

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let sheet = self.0;
        out.collect_seq(sheet.rows.iter().map(|row| {
            let mut object = Map::from_iter([("kind".to_owned(), sheet.kind(row).into())]);
            for key in fields(sheet.table.by) {
                match field(row, key) {
                    Some(Field::Number(number)) => object.insert((*key).into(), number.into()),
                    Some(Field::Text(text)) => object.insert((*key).into(), text.into()),
                    None => None,
                };
            }
            object.extend(figures(sheet, row));
            object
        }))
    }
}

fn figures(sheet: &TickReport<'_>, row: &Row) -> Map<String, Json> {
    let [mut values, mut counts, mut notes, mut coverage] = [(); 4].map(|()| Map::new());
    for column in &sheet.columns {
        let (name, breakdown) = (&column.quantity.name, column.breakdown(row));
        let value = breakdown.value;
        values.insert(name.clone(), value.number().into());
        if !value.remarks().is_empty() {
            notes.insert(name.clone(), value.remarks().into());
        }
        if let Some(share) = value.coverage() {
            coverage.insert(
                name.clone(),
                ((f64::from(share) * 1e6).round() / 1e6).into(),
            );
        }
        if column.quantity.kind == Kind::Event {
            counts.extend(count(name, column.count(row)));
        }
        if column.quantity.event().is_none() {
            let inputs = breakdown.inputs.iter();
            counts.extend(inputs.filter_map(|(input, value)| count(&input.name, *value)));
        }
    }
    let mut object = Map::new();
    object.insert("busy_seconds".into(), row.busy_seconds.number().into());
    object.insert("values".into(), values.into());
    object.insert("counts".into(), counts.into());
    object.insert("notes".into(), notes.into());
    if !coverage.is_empty() {
        object.insert("coverage".into(), coverage.into());
    }
    object
}

/// An integer if it is exact and whole; nothing if it is absent.
fn count(name: &str, value: Value) -> Option<(String, Json)> {
    let number = value.number()?;
    let is_whole = number as u64 as f64 == number && !value.has(Note::Estimated);
    let json = if is_whole {
        Json::from(number as u64)
    } else {
        Json::from(number)
    };
    Some((name.to_owned(), json))
}

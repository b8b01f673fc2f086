//! The list of events and metrics as CSV.

use std::io::{self, Write};

use super::item::{Derivation, EncodingJson, ListItem};
use crate::report::csv::{CsvRecord, write_records};

const HEADER: &str =
    "name kind description available reason pmu config config1 config2 formula events topic unit";

pub(crate) fn write_csv(out: &mut impl Write, items: &[ListItem]) -> io::Result<()> {
    let header = HEADER.split(' ').collect();
    write_records(out, [header].into_iter().chain(items.iter().map(record)))
}

fn record(item: &ListItem) -> CsvRecord {
    let (encoding, formula, events) = match &item.derivation {
        Derivation::Event { first, .. } => (first, &None, String::new()),
        Derivation::Formula { formula, events } => {
            (&EncodingJson::default(), formula, events.join(" "))
        }
    };
    let mut record = CsvRecord::from_iter([&item.name, item.kind, &item.description]);
    record.text(item.available.to_string());
    for cell in [
        &item.reason,
        &encoding.pmu,
        &encoding.config,
        &encoding.config1,
        &encoding.config2,
        formula,
    ] {
        record.text(cell.as_deref().unwrap_or_default());
    }
    record.text(events).text(&item.topic).text(&item.unit);
    record
}

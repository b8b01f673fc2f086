//! The report of `pmtop stat` as one line of JSON.

use std::io::{self, Write};

use super::{baseline::Baseline, report::StatReport, schema};
use crate::report::json::write_line;

pub(crate) fn write(
    out: &mut impl Write,
    report: &StatReport,
    baseline: Option<&Baseline>,
) -> io::Result<()> {
    let mut json = schema::of(report);
    json.changes = baseline.map(|it| it.changes(report));
    write_line(out, &json)
}

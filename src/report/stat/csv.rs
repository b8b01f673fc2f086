//! A row for the total, and one for each region, in the layout of batch mode.

use std::io::{self, Write};

use super::{Report, Spread};
use crate::report::csv::{inert, notes, write_records};

pub(crate) fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let cell = |number: Option<f64>| number.map_or_else(String::new, |it| it.to_string());
    let names = || report.columns.iter().map(|column| column.name.as_str());
    let finish = |identity: [String; 8], values: &[Spread]| {
        let mut cells = identity.to_vec();
        cells.extend(values.iter().map(|it| cell(it.mean.number())));
        if report.repeated {
            cells.extend(values.iter().map(|it| cell(it.stddev)));
        }
        cells.push(notes(names().zip(values.iter().map(|it| it.mean))));
        cells
    };

    let identity = "seconds user_seconds system_seconds kind name exit_status runs calls";
    let mut header: Vec<_> = identity.split(' ').chain(names()).map(inert).collect();
    if report.repeated {
        header.extend(names().map(|name| inert(&format!("{name} stddev"))));
    }
    header.push("notes".into());

    let [seconds, user, system] = report.times.map(|time| cell(time.mean.number()));
    let status = cell(report.exit_status.map(f64::from));
    let (name, runs) = (inert(&report.command.join(" ")), report.runs.to_string());
    let total = [
        seconds,
        user,
        system,
        "total".into(),
        name,
        status,
        runs,
        cell(None),
    ];
    let mut records = vec![header, finish(total, &report.values)];
    for region in &report.regions {
        let identity = [
            region.seconds.to_string(),
            cell(None),
            cell(None),
            "region".into(),
            inert(&region.name),
            cell(None),
            region.runs.to_string(),
            region.calls.to_string(),
        ];
        let mut cells = finish(identity, &region.values);
        if let (1.., Some(notes)) = (region.unfinished, cells.last_mut()) {
            let separator = if notes.is_empty() { "" } else { "; " };
            *notes += &format!("{separator}calls: unfinished={}", region.unfinished);
        }
        records.push(cells);
    }
    write_records(out, &records)
}

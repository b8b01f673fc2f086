//! Prints each tick as a table, as CSV or as JSON.

use std::io::{self, BufWriter, Write};

use crate::{
    model::{Sort, Table},
    report::batch::{TickReport, csv, json, table},
    session::{Failure, Feed, Notices, Outcome, Session, flags::Format, warn},
    text::printable,
};

pub(super) fn run(mut session: Session, format: Format) -> Outcome {
    session.filter.idle = session.shows_idle();
    if format == Format::Csv
        && let Some(column) =
            (session.columns.iter()).find(|it| csv::has_heading(session.grouping.by, &it.name))
    {
        return Err(Failure::usage(format!(
            "CSV has a heading {} of its own; give the column another name",
            column.name
        )));
    }
    let mut notices = Notices::start(&session);
    let demand = session.demand();
    let is_data = format != Format::Table;
    let live = (!session.subject.is_recording()).then_some(&*session.backend);
    let feed = Feed::open(&*session.backend, session.subject, &demand, is_data)?;
    let sort = session.sort.unwrap_or(Sort::usual(session.grouping.by));
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut is_first = true;
    let mut had_rows = false;
    let outcome = feed.run(session.count, &mut |tick| {
        let rows = Table::roll_up(tick, &session.grouping, &session.machine);
        notices.after(tick, &session.columns);
        had_rows |= !rows.rows.is_empty() || rows.total.ran();
        let mut order = rows.select(&session.filter, sort, &session.columns);
        let mut tree = Vec::new();
        if session.filter.nests {
            tree = rows.nest(&order, |_| false);
            order = tree.iter().map(|line| line.row).collect();
        }
        let mut report = TickReport::new(&rows, &order, &session.columns);
        report.live = live;
        let written = match format {
            Format::Table => table::write(&mut out, &report, &tree),
            Format::Csv => csv::write(&mut out, &report, is_first),
            Format::Json => json::write(&mut out, &report),
        };
        is_first = false;
        written.and_then(|()| out.flush()).map_err(Failure::writing)
    });
    if let Some(cgroup) = &session.grouping.cgroup
        && !had_rows
        && outcome.is_ok()
    {
        warn(format!("no task ran in a cgroup {}", printable(cgroup)));
    }
    outcome
}

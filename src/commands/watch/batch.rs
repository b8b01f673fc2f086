//! Prints each tick as a table, as CSV or as JSON.

use std::io::{self, BufWriter, Write};

use crate::{
    model::{By, FunctionSums, Sort, SortBy, Table, sampled_input},
    report::batch::{TickReport, csv, folded::FoldedStacks, json, table},
    session::{Failure, Feed, Notices, Outcome, Session, Subject, flags::TickFormat, warn},
    source::SampleDetail,
    text::printable,
};

pub(super) fn run(mut session: Session, format: TickFormat) -> Outcome {
    session.filter.idle = session.shows_idle();
    if format == TickFormat::Csv
        && let Some(column) =
            (session.columns.iter()).find(|it| csv::has_heading(session.grouping.by, &it.name))
    {
        return Err(Failure::usage(format!(
            "CSV has a heading {} of its own; give the column another name",
            column.name
        )));
    }
    let mut notices = Notices::start(&session);
    let mut demand = session.demand();
    if format == TickFormat::Folded {
        demand.raise_detail(SampleDetail::Callers);
    }
    let is_data = format != TickFormat::Table;
    let live = (!session.subject.is_recording()).then_some(&*session.backend);
    let has_command = matches!(session.subject, Subject::Command(_));
    let feed = Feed::open(&*session.backend, session.subject, &demand, is_data)?;
    let sort = session.sort.unwrap_or(Sort::usual(session.grouping.by));
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut is_first = true;
    let mut folded = FoldedStacks::default();
    let sorted_by = if let SortBy::Column(at) = sort.by {
        at
    } else {
        0
    };
    let folded_event = sampled_input(&session.columns[sorted_by]).map(|it| &*it.event);
    let mut lacks_samples = false;
    let mut had_rows = false;
    let outcome = feed.run(session.count, &mut |tick| {
        let rows = Table::roll_up(tick, &session.grouping, &session.machine);
        notices.after(tick, &session.columns);
        lacks_samples |= session.grouping.by == By::Function && tick.profile.is_none();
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
            TickFormat::Table => table::write(&mut out, &report, &tree),
            TickFormat::Csv => csv::write(&mut out, &report, is_first),
            TickFormat::Json => json::write(&mut out, &report),
            TickFormat::Folded => {
                folded.add(&FunctionSums::of(tick, &session.grouping).stacks(folded_event));
                Ok(())
            }
        };
        is_first = false;
        written.and_then(|()| out.flush()).map_err(Failure::writing)
    });
    if format == TickFormat::Folded {
        match folded.write(&mut out).map_err(Failure::writing) {
            Err(failure) if has_command => return Err(failure.into_launch_failure()),
            written => written?,
        }
    }
    if lacks_samples && live.is_none() {
        warn("some ticks have no functions; record --by function stores them");
    }
    if let Some(cgroup) = &session.grouping.cgroup
        && !had_rows
        && outcome.is_ok()
    {
        warn(format!("no task ran in a cgroup {}", printable(cgroup)));
    }
    outcome
}

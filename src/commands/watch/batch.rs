//! Prints each tick, or the totals of all, in one of the batch formats.

use std::io::{self, BufWriter, Write};

use crate::{
    model::{By, Filter, FunctionSums, RangeTotals, Sort, SortBy, Table, sampled_input},
    registry::Quantity,
    report::batch::{TickReport, csv, folded::FoldedStacks, json, table},
    session::{
        Failure, Feed, Notices, Outcome, Session, Subject,
        flags::{OutputOptions, TickFormat},
        warn,
    },
    source::{Backend, SampleDetail},
    text::printable,
};

/// Chooses, orders and writes the rows of tables.
struct Printer<'a> {
    out: BufWriter<io::StdoutLock<'static>>,
    format: TickFormat,
    columns: &'a [Quantity],
    filter: &'a Filter,
    sort: Sort,
    top: Option<usize>,
    live: Option<&'a dyn Backend>,
    is_first: bool,
    has_had_rows: bool,
}

pub(super) fn run(mut session: Session, format: TickFormat, options: &OutputOptions) -> Outcome {
    session.filter.idle = session.shows_idle();
    let grouping = &session.grouping;
    if format == TickFormat::Csv
        && let Some(column) =
            (session.columns.iter()).find(|it| csv::has_heading(grouping.by, &it.name))
    {
        return Err(Failure::usage(format!(
            "CSV has a heading {} of its own; give the column another name",
            column.name
        )));
    }
    let mut totals = None;
    if options.totals && format != TickFormat::Folded {
        let refusal = "--totals keeps no task's CPU; leave out --cgroup, or use --by process";
        totals = Some(RangeTotals::new(grouping, &session.machine).ok_or(Failure::usage(refusal))?);
    }
    let mut notices = Notices::start(&session);
    let mut demand = session.demand();
    if format == TickFormat::Folded {
        demand.raise_detail(SampleDetail::Callers);
    }
    let mut printer = Printer {
        out: BufWriter::with_capacity(64 << 10, io::stdout().lock()),
        format,
        columns: &session.columns,
        filter: &session.filter,
        sort: session.sort.unwrap_or(Sort::usual(grouping.by)),
        top: options.top,
        live: (!session.subject.is_recording()).then_some(&*session.backend),
        is_first: true,
        has_had_rows: false,
    };
    let is_data = format != TickFormat::Table;
    let has_command = matches!(session.subject, Subject::Command(_));
    let feed = Feed::open(&*session.backend, session.subject, &demand, is_data)?;
    let mut folded = FoldedStacks::default();
    let sorted_by = if let SortBy::Column(at) = printer.sort.by {
        at
    } else {
        0
    };
    let folded_event = sampled_input(&session.columns[sorted_by]).map(|it| &*it.event);
    let mut lacks_samples = false;
    let outcome = feed.run(session.count, &mut |tick| {
        notices.after(tick, &session.columns);
        lacks_samples |= grouping.by == By::Function && tick.profile.is_none();
        if format == TickFormat::Folded {
            folded.add(&FunctionSums::of(tick, grouping).stacks(folded_event));
        }
        match &mut totals {
            Some(totals) => totals.add(tick),
            None => printer
                .print(&Table::roll_up(tick, grouping, &session.machine))
                .map_err(Failure::writing)?,
        }
        Ok(())
    });
    let written = match totals.as_ref().and_then(RangeTotals::table) {
        Some(table) => printer.print(&table),
        None if format == TickFormat::Folded => folded.write(&mut printer.out),
        None => Ok(()),
    };
    match written.map_err(Failure::writing) {
        Err(failure) if has_command => return Err(failure.into_launch_failure()),
        written => written?,
    }
    if lacks_samples && printer.live.is_none() {
        warn("some ticks have no functions; record --by function stores them");
    } else if let Some(seconds) = totals.map(|it| it.unsampled_seconds).filter(|it| *it > 0.0) {
        warn(format!(
            "the totals leave out {seconds:.3} s in which other events were sampled, or none"
        ));
    }
    if let Some(cgroup) = &grouping.cgroup
        && !printer.has_had_rows
        && outcome.is_ok()
    {
        warn(format!("no task ran in a cgroup {}", printable(cgroup)));
    }
    outcome
}

impl Printer<'_> {
    fn print(&mut self, rows: &Table) -> io::Result<()> {
        self.has_had_rows |= !rows.rows.is_empty() || rows.total.ran();
        let mut order = rows.select(self.filter, self.sort, self.columns);
        let mut tree = Vec::new();
        if self.filter.nests {
            tree = rows.nest(&order, |_| false);
            order = tree.iter().map(|line| line.row).collect();
        }
        order.truncate(self.top.unwrap_or(usize::MAX));
        let mut report = TickReport::new(rows, &order, self.columns);
        report.live = self.live;
        let out = &mut self.out;
        match self.format {
            TickFormat::Table => table::write(out, &report, &tree)?,
            TickFormat::Markdown => table::write_markdown(out, &report, &tree)?,
            TickFormat::Csv => csv::write(out, &report, self.is_first)?,
            TickFormat::Json => json::write(out, &report)?,
            TickFormat::Folded => {}
        }
        self.is_first = false;
        out.flush()
    }
}

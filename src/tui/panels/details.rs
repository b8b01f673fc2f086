//! A row's details: a chart for each column with the counts behind it, and the row's tasks.

use ratatui::layout::Rect;

use super::{cell, table};
use crate::{
    model::{By, Identity, SpecialRow, Summary},
    registry::{Quantity, Unit},
    report::number,
    tui::{
        app::{App, Details},
        canvas::{Canvas, padded, take_bottom, take_right, width, wrap},
        layout::{DetailsLayout, TableLayout},
        widgets::axis_chart,
    },
    value::Value,
};

const NO_BREAK: &str = "\u{a0}";

pub(super) fn draw(app: &App, details: &Details, canvas: &mut Canvas, area: Rect) {
    let layout = DetailsLayout::of(app, details, area);
    let shown = layout.shown(details.page.at, app.columns.len());
    let mut title = padded(layout.title);
    if shown.len() < app.columns.len() {
        let (first, last, all) = (shown.start + 1, shown.end, app.columns.len());
        let place = format!(" charts {first}-{last} of {all} ↑↓");
        canvas
            .line(take_right(&mut title, width(&place)), 0)
            .plain(&place);
    }
    let mut pen = canvas.line(title, 0);
    pen.label(&details.identity.name(), pen.theme.tab)
        .skip(1)
        .dim(&facts(app, &details.identity).join(" · "));
    for (index, column) in shown.enumerate() {
        chart(
            app,
            details,
            column,
            layout.breakdown,
            canvas,
            layout.chart(index),
        );
    }
    if let Some(tasks) = details.tasks.as_ref().filter(|_| layout.tasks.height > 0) {
        let kind = if tasks.grouping.by == By::Thread {
            "threads"
        } else {
            "processes"
        };
        canvas.frame(layout.tasks, &format!("{kind} ({})", tasks.len()));
        let table_layout = TableLayout::of(app, tasks, layout.tasks);
        table::contents(app, tasks, &table_layout, canvas, layout.tasks);
    }
}

fn facts(app: &App, identity: &Identity) -> Vec<String> {
    let mut facts = Vec::new();
    match identity {
        Identity::Thread(thread) => {
            facts.push(format!("thread {} of {}", thread.tid, thread.process.name));
        }
        Identity::Cgroup(path) => facts.push(path.to_string()),
        Identity::Cpu(cpu) => {
            facts.push(format!(
                "core {} · socket {} · node {}",
                cpu.core, cpu.socket, cpu.node
            ));
        }
        Identity::Special(SpecialRow::Idle) => {
            facts.push("the idle loop, and the interrupts that it served".into())
        }
        Identity::Special(SpecialRow::Unattributed) => {
            facts.push("counts whose task is not known for certain".into())
        }
        Identity::Special(SpecialRow::ShortLived) => {
            facts.push("threads and children that got no row".into())
        }
        _ => {}
    }
    if let Some(process) = identity.process() {
        facts.push(format!("PID {}", process.pid));
        facts.extend(process.user.as_deref().map(str::to_owned));
        facts.push(app.local_time(process.started, "started %b %-d %H:%M:%S"));
        facts.extend(process.cgroup.as_deref().map(str::to_owned));
    }
    facts
}

fn chart(app: &App, details: &Details, column: usize, lines: u16, canvas: &mut Canvas, area: Rect) {
    let (theme, quantity) = (canvas.theme, &app.columns[column]);
    let mut inner = canvas.frame(area, &number::heading(quantity, false));
    if let Some(table) = &app.rows.table {
        let value = table.value(&details.row(table), quantity);
        let total = if table.cumulative { "in total " } else { "" };
        let figure = format!("{total}{}", cell::marked(value, quantity));
        let reference = details.references.get(column).copied().flatten();
        let change = reference.and_then(|reference| reference.change(value));
        let change = change.map(|change| cell::change(theme, change, quantity));
        let mut pen = canvas.top_edge(area);
        pen.leave(width(&figure) + 2 + change.as_ref().map_or(0, |(text, _)| width(text) + 1))
            .label(&figure, cell::style(theme, value, quantity, theme.heading));
        if let Some((text, style)) = change {
            pen.text(&text, style).plain(" ");
        }
    }
    let below = padded(take_bottom(&mut inner, lines));
    for (line, text) in breakdown(app, details, quantity, below.width)
        .iter()
        .enumerate()
    {
        canvas.line(below, line).dim(text);
    }

    let values = details.traces.of(quantity);
    let figure = |number: f64| number::figure(number, &quantity.unit);
    let age = |ticks: usize| match ticks {
        0 => "now".to_owned(),
        _ => format!("-{}", cell::span_of_time(app.timeline.seconds_back(ticks))),
    };
    inner.width = inner.width.saturating_sub(1);
    axis_chart(
        canvas,
        inner,
        &cell::series(values),
        &|level| figure(level.into()),
        &age,
    );
    let (history, ticks) = (app.timeline.history(), app.timeline.recent(values.len()));
    if let Some(summary) = Summary::of(values, ticks.map(|tick| history.seconds(tick))) {
        let mut pen = canvas.bottom_edge(area);
        let (least, mean, most) = (summary.minimum, summary.mean, summary.maximum);
        for (name, number) in [(" min ", least), (" mean ", mean), (" max ", most)] {
            pen.dim(name).plain(&figure(number));
        }
        pen.plain(" ");
    }
}

/// The formula and the counts that went into it, wrapped.
pub(in crate::tui) fn breakdown(
    app: &App,
    details: &Details,
    quantity: &Quantity,
    room: u16,
) -> Vec<String> {
    let Some(table) = &app.rows.table else {
        return Vec::new();
    };
    let breakdown = table.column(quantity).breakdown(&details.row(table));
    let told = |value: Value, unit: &Unit| {
        let mut text = match value.number() {
            Some(count) if *unit == Unit::None && room >= 60 => number::grouped(count, 0),
            _ => number::cell(value, unit),
        };
        text.extend(crate::report::marks::mark(value));
        let coverage = value.partial_coverage();
        text.extend(coverage.map(|share| {
            format!(
                " ({:.0}% counted)",
                crate::report::marks::percent_covered(share)
            )
        }));
        text
    };
    let inputs = breakdown.inputs.iter();
    let mut counts: Vec<_> = inputs
        .map(|(input, count)| {
            format!(
                "{} {}",
                input.name,
                told(*count, &(&input.event.unit).into())
            )
        })
        .collect();
    if quantity.uses_busy_seconds() {
        let busy = breakdown.context.busy_seconds.map(|seconds| seconds * 1e9);
        counts.push(format!("busy {}", told(busy, &Unit::Nanoseconds)));
    }
    let seconds = number::figure(breakdown.context.seconds * 1e9, &Unit::Nanoseconds);
    let formula = quantity
        .formula
        .as_deref()
        .filter(|_| quantity.event().is_none());
    let mut lines = formula.map_or(Vec::new(), |text| wrap(&cell::formula(text), room));
    counts.push(format!("over {seconds}"));
    // Lines break between the counts, and never between a name and its figure.
    let unbroken: Vec<_> = counts
        .iter()
        .map(|count| count.replace(' ', NO_BREAK))
        .collect();
    let wrapped = wrap(&unbroken.join(", "), room);
    lines.extend(wrapped.iter().map(|line| line.replace(NO_BREAK, " ")));
    lines
}

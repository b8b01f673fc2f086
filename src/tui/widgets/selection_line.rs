//! The line under the rows, which says how the selected one has spent its time, or for a function
//! how exact its figures are.

use ratatui::layout::Rect;

use super::activities;
use crate::{
    model::{Activity, By, Row, Table, cgroup},
    report::number::heading,
    source::TaskStatus,
    tui::{
        canvas::{Canvas, Pen, padded, width},
        state::ScreenState,
    },
};

/// Whether a CPU limit has held a row back for long enough to be shown.
pub(crate) fn is_throttled(table: &Table, row: &Row) -> bool {
    let mut parts = table.time_spent(row).into_iter();
    parts.any(|(activity, share)| activity == Activity::Throttled && share.number() >= Some(0.005))
}

pub(crate) fn draw(state: &ScreenState, canvas: &mut Canvas, area: Rect) {
    let (Some(table), Some(row)) = (state.counts(), state.table.rows.selected()) else {
        return;
    };
    if state.table.by() == By::Function {
        return draw_errors(state, row, &mut canvas.line(padded(area), 0));
    }
    let has_limit = row.identity.process().is_some() && is_throttled(table, row);
    let status = state.inspected.as_ref().filter(|_| has_limit);
    let limit = status.and_then(limit).unwrap_or_default();
    let mut pen = canvas.line(padded(area), 0);
    let name = match row.identity.task() {
        Some((_, tid)) => tid.to_string().into(),
        None => (row.identity.special_label()).unwrap_or_else(|| row.identity.name()),
    };
    let style = pen.theme.heading;
    pen.clipped(&name, area.width / 4, style).skip(2);
    let for_limit = width(&limit).min(area.width / 2);
    let room = pen
        .room()
        .saturating_sub(for_limit + 2 * u16::from(for_limit > 0));
    activities::legend(&mut pen, &table.time_spent(row), room);
    pen.text(&limit, pen.theme.bad);
}

fn draw_errors(state: &ScreenState, row: &Row, pen: &mut Pen) {
    let Some(table) = &state.table.rows.table else {
        return;
    };
    let mut errors = Vec::new();
    for quantity in state.columns.all() {
        if let Some(error) = table.column(quantity).error(row) {
            let decimals = usize::from(error < 0.1);
            let name = heading(quantity, false);
            errors.push(format!("{name} ±{:.decimals$}%", 100.0 * error));
        }
    }
    let errors = errors.join("  ");
    // The table may have had no room for the whole name.
    let room = pen
        .room()
        .saturating_sub(width(&errors) + 2)
        .max(pen.room() / 3);
    pen.clipped(&row.identity.name(), room, pen.theme.heading)
        .skip(2);
    pen.clipped(&errors, pen.room(), pen.theme.dim);
}

fn limit(status: &TaskStatus) -> Option<String> {
    let cpus = cgroup::cpu_limit(status.limits.cpus?);
    let name = cgroup::readable(status.cgroup.as_ref()?);
    Some(format!("limited to {cpus} in {name}"))
}

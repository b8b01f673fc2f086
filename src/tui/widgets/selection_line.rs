//! The line under the rows, which says in words how the selected one has spent its time.

use ratatui::layout::Rect;

use super::{activities, task_facts};
use crate::{
    model::{Activity, Row, Table, cgroup},
    source::TaskStatus,
    tui::{
        canvas::{Canvas, padded, width},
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

fn limit(status: &TaskStatus) -> Option<String> {
    let cpus = task_facts::cpu_limit(status.limits.cpus?);
    let name = cgroup::readable(status.cgroup.as_ref()?);
    Some(format!("limited to {cpus} in {name}"))
}

//! The bottom edge of a table: what is hidden, what the marks mean, and how much there is.

use ratatui::{layout::Rect, style::Style};

use super::cell::{self, ALARMING, BETTER, WITHIN_SPREAD, WORSE};
use crate::{
    model::By,
    registry::Quantity,
    report::marks::{ABSENCES, MARKS},
    tui::{
        app::App,
        canvas::{Canvas, width},
        layout::{Cells, TableLayout},
    },
    value::{Absence, Note, Value},
};

/// What the cells on screen need explained.
#[derive(Default)]
pub(super) struct Legend {
    notes: [bool; MARKS.len()],
    absences: [bool; ABSENCES.len()],
    least_coverage: Option<f32>,
    is_alarming: bool,
}

impl Legend {
    pub fn note(&mut self, value: Value, quantity: &Quantity) {
        if let Some(at) = MARKS.iter().position(|(note, ..)| value.has(*note)) {
            self.notes[at] = true;
        }
        let absence = value.absence();
        if let Some(at) = ABSENCES.iter().position(|(one, ..)| Some(*one) == absence) {
            self.absences[at] = true;
        }
        let coverages = self
            .least_coverage
            .into_iter()
            .chain(value.partial_coverage());
        self.least_coverage = coverages.reduce(f32::min);
        self.is_alarming |= cell::is_alarming(value, quantity);
    }

    fn entries(&self) -> Vec<String> {
        let mut entries = Vec::new();
        for ((note, mark, meaning), _) in MARKS.iter().zip(self.notes).filter(|(_, is)| *is) {
            entries.push(match self.least_coverage {
                Some(share) if *note == Note::Estimated => {
                    format!(
                        "{mark} estimated, ≥{:.0}% counted",
                        crate::report::marks::percent_covered(share)
                    )
                }
                None if *note == Note::Estimated => format!("{mark} estimated"),
                _ => format!("{mark} {meaning}"),
            });
        }
        entries.extend((self.is_alarming).then(|| format!("{ALARMING} past its threshold")));
        for ((absence, word, meaning), is_shown) in ABSENCES.iter().zip(self.absences) {
            if is_shown && *absence != Absence::Undefined {
                entries.push(format!("{word}: {meaning}"));
            }
        }
        entries
    }
}

pub(super) fn draw(
    app: &App,
    layout: &TableLayout,
    legend: &Legend,
    canvas: &mut Canvas,
    area: Rect,
) {
    let theme = canvas.theme;
    let mut parts: Vec<(String, Style)> = Vec::new();
    if !app.outer.is_empty() {
        let names: Vec<_> = app.outer.iter().map(|(_, name)| name.as_str()).collect();
        parts.push((format!("in {}", names.join(" › ")), theme.accent));
    }
    if !app.filter.text().is_empty() {
        parts.push((format!("filter: {}", app.filter.text()), theme.accent));
    }
    if let Some(least) = app.min_cpu() {
        parts.push((format!("hiding rows under {least}% CPU"), theme.warning));
    }
    if let Some(table) = app.rows.table.as_ref().filter(|table| table.cumulative) {
        let span = cell::span_of_time(table.seconds);
        parts.push((format!("totals of {span}"), theme.accent));
    } else if app.timeline.shows_totals {
        parts.push(("no totals for these rows".to_owned(), theme.warning));
    }
    if let Some(baseline) = app
        .baseline
        .as_ref()
        .filter(|_| layout.cells != Cells::Values)
    {
        let against = match baseline.ticks() {
            1 => "baseline of 1 tick".to_owned(),
            ticks => format!("baseline of {ticks} ticks"),
        };
        parts.push((against, theme.accent));
    }
    if let Some(depth) = app
        .rows
        .grouping
        .depth
        .filter(|_| app.rows.grouping.by == By::Cgroup)
    {
        parts.push((format!("depth {depth}"), theme.accent));
    }
    parts.extend(legend.entries().into_iter().map(|entry| (entry, theme.dim)));
    if layout.cells != Cells::Values {
        let signs = format!("{BETTER} better {WORSE} worse {WITHIN_SPREAD} noise");
        parts.push((signs, theme.dim));
    }

    let extent = extent(app, layout);
    let reserved = width(&extent) + 2;
    let mut pen = canvas.bottom_edge(area);
    for (at, (text, style)) in parts.iter().enumerate() {
        let room = pen.room().saturating_sub(reserved + 3);
        if width(text) <= room || at == 0 {
            pen.plain(" ")
                .clipped(text, room, *style)
                .plain(" ")
                .skip(1);
        }
    }
    pen.leave(reserved).label(&extent, theme.dim);
}

fn extent(app: &App, layout: &TableLayout) -> String {
    let rows = match app.rows.len() {
        1 => "1 row".to_owned(),
        rows => format!("{rows} rows"),
    };
    let after = app.columns.len() - app.first_column - layout.columns.len();
    match (app.first_column, after) {
        (0, 0) => rows,
        (0, after) => format!("{rows} · {after} more →"),
        (before, 0) => format!("{rows} · ← {before} more"),
        (before, after) => format!("{rows} · ← {before} more {after} →"),
    }
}

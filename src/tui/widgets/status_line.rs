//! The bottom edge of the main table: what is hidden, what the marks mean, and how much there is.

use ratatui::{layout::Rect, style::Style};

use super::{
    cell::{BETTER, CHANGED, NO_DIFFERENCE, WORSE},
    phrase,
    severity::{ALARMING, ValueSeverity},
    table_layout::{CellContent, TableLayout},
};
use crate::{
    model::By,
    report::marks::{ENDED, LegendLength, MarkLegend},
    tui::{
        canvas::{Canvas, width},
        state::ScreenState,
    },
    value::{Absence, Value},
};

/// The marks, words and signs in the cells on screen, which the status line explains.
#[derive(Default)]
pub(crate) struct CellLegend {
    marks: MarkLegend,
    has_alarm: bool,
    pub has_ended: bool,
}

impl CellLegend {
    pub fn add(&mut self, value: Value, severity: ValueSeverity) {
        self.marks.add(value);
        self.has_alarm |= severity == ValueSeverity::Alarming;
    }

    fn entries(&self, length: LegendLength) -> Vec<String> {
        let mut entries = (self.marks).marks(length, |percent| {
            format!("estimated, ≥{percent:.0}% counted")
        });
        if self.has_alarm {
            entries.push(format!("{ALARMING} past its threshold"));
        }
        if self.has_ended {
            entries.push(format!("{}: {}", ENDED.0, ENDED.1));
        }
        for (absence, word, meaning) in self.marks.absences() {
            if absence != Absence::Undefined {
                entries.push(format!("{word}: {meaning}"));
            }
        }
        entries
    }
}

pub(crate) fn draw(
    state: &ScreenState,
    layout: &TableLayout,
    legend: &CellLegend,
    canvas: &mut Canvas,
    area: Rect,
) {
    let theme = canvas.theme;
    let shows_changes = layout.content != CellContent::Values;
    let extent = extent(state, layout);
    let reserved = width(&extent) + 2;
    let mut pen = canvas.bottom_edge(area);
    let mut parts = Vec::new();
    // A mark is better explained in brief than not at all.
    for length in [LegendLength::Full, LegendLength::Brief] {
        parts = settings(state, shows_changes);
        parts.extend(legend.entries(length).into_iter().map(|it| (it, theme.dim)));
        if shows_changes {
            let mut signs = format!("{BETTER} better {WORSE} worse {NO_DIFFERENCE} noise");
            if length == LegendLength::Full {
                signs += &format!(" {CHANGED} changed");
            }
            parts.push((signs, theme.dim));
        }
        let lengths = parts.iter().map(|(text, _)| usize::from(width(text)) + 3);
        if lengths.sum::<usize>() <= pen.room().saturating_sub(reserved).into() {
            break;
        }
    }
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

/// The choices that make the table differ from the usual one.
fn settings(state: &ScreenState, shows_changes: bool) -> Vec<(String, Style)> {
    let (theme, table) = (state.theme(), &state.table);
    let mut parts = Vec::new();
    let path = table.path();
    if !path.is_empty() {
        let of = if table.by() == By::Function {
            "functions of"
        } else {
            "in"
        };
        parts.push((format!("{of} {}", path.join(" › ")), theme.accent));
    }
    if !table.filter.text().is_empty() {
        parts.push((format!("filter: {}", table.filter.text()), theme.accent));
    }
    if let Some(filter) = &table.rows.grouping.sample_filter {
        parts.push((format!("samples of {}", filter.text), theme.accent));
    }
    if let Some(user) = table.user.as_ref().filter(|_| table.by().has_users()) {
        parts.push((format!("user: {user}"), theme.accent));
    }
    if let Some(percent) = state.min_cpu() {
        parts.push((format!("hiding rows under {percent}% CPU"), theme.warning));
    }
    if let Some(counts) = state.counts()
        && counts.cumulative
    {
        let duration = phrase::duration(counts.seconds);
        parts.push((format!("totals of {duration}"), theme.accent));
    } else if let Some(counts) = state.counts().filter(|it| it.by == By::Function) {
        parts.push((
            format!("last {}", phrase::duration(counts.seconds)),
            theme.accent,
        ));
    } else if state.timeline.shows_totals {
        parts.push(("no totals for these rows".to_owned(), theme.warning));
    }
    if shows_changes && let Some(baseline) = &state.baseline {
        let text = match baseline.ticks() {
            1 => "baseline of 1 tick".to_owned(),
            ticks => format!("baseline of {ticks} ticks"),
        };
        parts.push((text, theme.accent));
    }
    if table.by() == By::Cgroup
        && let Some(depth) = table.rows.grouping.depth
    {
        parts.push((format!("depth {depth}"), theme.accent));
    }
    parts
}

/// The number of rows, and of the columns that are scrolled out of sight.
fn extent(state: &ScreenState, layout: &TableLayout) -> String {
    let rows = match state.table.rows.len() {
        1 => "1 row".to_owned(),
        rows => format!("{rows} rows"),
    };
    let before = state.columns.first_shown;
    let after = state.columns.all().len() - before - layout.columns.len() - layout.unsuited;
    match (before, after) {
        (0, 0) => rows,
        (0, _) => format!("{rows} · {after} more →"),
        (_, 0) => format!("{rows} · ← {before} more"),
        _ => format!("{rows} · ← {before} more {after} →"),
    }
}

//! The baseline on screen: taking it, marking the change, and comparing rows with it.

use rustc_hash::FxHashMap;

use super::screen::ScreenState;
use crate::model::{CellComparison, Row, RowKey, TickBaseline};

/// Rows' levels in the baseline and since the change, one pair for each column.
pub(crate) type RowLevels = FxHashMap<RowKey, Vec<CellComparison>>;

/// A moment that charts point out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MarkedTick {
    /// How many ticks lie between it and the end of the one on screen.
    pub age: usize,
    /// The key that marked it.
    pub letter: char,
}

impl ScreenState {
    pub fn toggle_baseline(&mut self) {
        if self.baseline.take().is_some() {
            return self.show_message("dropped the baseline");
        }
        self.timeline.shows_totals = false;
        let ticks = self.timeline.recent(TickBaseline::TICKS);
        self.baseline = TickBaseline::capture(self.timeline.history(), ticks);
        self.timeline.restart_window();
        if self.baseline.is_none() {
            self.show_error("a baseline needs a tick; try again in a moment");
        }
    }

    /// Compares only the ticks after the one on screen with the baseline. Says whether there is one.
    pub fn mark_change(&mut self, has_restarted: bool) -> bool {
        let time = self
            .timeline
            .shown()
            .and_then(|it| self.timeline.history().time(it));
        let (Some(baseline), Some(time)) = (&mut self.baseline, time) else {
            return false;
        };
        baseline.mark_change(time, has_restarted);
        self.timeline.restart_window();
        true
    }

    /// The levels of some rows of the main table. Without a baseline, or in totals, there are none.
    pub fn compare(&mut self, rows: &[Row]) -> RowLevels {
        let list = &self.table.rows;
        match (&mut self.baseline, &list.table) {
            (Some(baseline), Some(table)) if !self.timeline.shows_totals => baseline.compare(
                (self.timeline.history(), self.timeline.recent(usize::MAX)),
                (table, &list.grouping),
                &Vec::from_iter(rows),
                self.columns.all(),
            ),
            _ => RowLevels::default(),
        }
    }

    /// When the baseline was taken and when the change was marked, as far as those ticks are kept.
    pub fn moments(&self) -> Vec<MarkedTick> {
        let Some(baseline) = &self.baseline else {
            return Vec::new();
        };
        let mut moments = vec![(baseline.taken(), 'b')];
        if baseline.changed() != baseline.taken() {
            moments.push((baseline.changed(), 'B'));
        }
        let history = self.timeline.history();
        let marked = moments.into_iter().filter_map(|(time, letter)| {
            let mut newest_first = self.timeline.recent(usize::MAX).rev();
            let age = newest_first.position(|tick| history.time(tick) == Some(time))?;
            Some(MarkedTick { age, letter })
        });
        marked.collect()
    }
}

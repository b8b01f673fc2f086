//! The rows of a table on screen: their order, the selection, and their pasts.

use rustc_hash::FxHashMap;

use super::{Cursor, Timeline};
use crate::{
    model::{
        BaselineLevel, ColumnSeries, Filter, Grouping, Identity, Row, RowKey, Sort, Table,
        TickBaseline,
    },
    registry::Quantity,
};

/// For how many ticks a row that stopped running may keep its line, showing zeros. Otherwise a
/// task that wakes now and then would flicker, and take its sparkline with it.
const LINGER: u64 = 30;

#[derive(Default)]
pub(crate) struct Rows {
    pub grouping: Grouping,
    /// None before the first tick.
    pub table: Option<Table>,
    pub cursor: Cursor,
    pub trails: ColumnSeries,
    /// With a baseline: for the total and each row on screen, one for each column.
    pub references: FxHashMap<RowKey, Vec<Option<BaselineLevel>>>,
    /// Indices into the table's rows.
    order: Vec<usize>,
    /// The row that the selection follows. Until the user picks one it stays on the top line.
    followed: Option<RowKey>,
    /// The rows on screen, each with the tick in which it last ran.
    lingering: FxHashMap<RowKey, (Identity, u64)>,
}

impl Rows {
    pub fn new(grouping: Grouping) -> Self {
        Self {
            grouping,
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn get(&self, position: usize) -> Option<&Row> {
        self.table.as_ref()?.rows.get(*self.order.get(position)?)
    }

    pub fn selected(&self) -> Option<&Row> {
        self.get(self.cursor.at)
    }

    /// Each row on screen, with its position.
    pub fn visible(&self) -> impl Iterator<Item = (usize, &Row)> {
        (self.cursor.visible()).filter_map(|position| Some((position, self.get(position)?)))
    }

    pub fn follow_selected(&mut self) {
        self.followed = self.selected().map(|row| row.key.clone());
    }

    pub fn forget(&mut self) {
        self.trails = ColumnSeries::default();
        let followed = self.followed.as_ref();
        self.lingering.retain(|key, _| Some(key) == followed);
    }

    pub fn return_to_top(&mut self) {
        (self.followed, self.cursor.at) = (None, 0);
    }

    /// Evaluates the sort column for every row, and no other column.
    pub fn arrange(
        &mut self,
        timeline: &Timeline,
        filter: &Filter,
        sort: Sort,
        columns: &[Quantity],
    ) {
        self.table = timeline.table(&self.grouping);
        let Some(table) = &mut self.table else {
            return self.order.clear();
        };
        let now = timeline.shown().unwrap_or_default();
        self.lingering.retain(|key, (_, ran)| {
            self.followed.as_ref() == Some(key) || now.abs_diff(*ran) <= LINGER
        });
        for (key, (identity, _)) in &self.lingering {
            if table.row(key).is_none() {
                table.rows.push(Row {
                    identity: identity.clone(),
                    ..table.counts_of(key)
                });
            }
        }
        let with_idle = Filter {
            idle: true,
            ..filter.clone()
        };
        self.order = table.select(&with_idle, sort, columns);
        if !filter.idle && !table.by.is_topology() {
            let stays = |row: &Row| row.ran() || self.lingering.contains_key(&row.key);
            self.order.retain(|at| stays(&table.rows[*at]));
        }
        let is_followed = |at: &usize| Some(&table.rows[*at].key) == self.followed.as_ref();
        if let Some(position) = self.order.iter().position(is_followed) {
            self.cursor.at = position;
        }
    }

    /// Scrolls to the selection, and brings the sparklines of the rows on screen up to date.
    pub fn fit(&mut self, timeline: &Timeline, lines: usize, traced: (&Quantity, u16)) {
        self.cursor.fit(self.order.len(), lines);
        let now = timeline.shown().unwrap_or_default();
        let lingering = self.visible().filter_map(|(position, row)| {
            let last_ran = match self.lingering.get(&row.key) {
                _ if row.ran() && self.table.as_ref()?.row(&row.key).is_some() => now,
                Some((_, ran)) => *ran,
                None if position == self.cursor.at => now,
                None => return None,
            };
            Some((row.key.clone(), (row.identity.clone(), last_ran)))
        });
        self.lingering = lingering.collect();
        if let (Some(table), (quantity, cells)) = (&self.table, traced) {
            let on_screen = self.order[self.cursor.visible()].iter();
            let keys = on_screen.map(|at| &table.rows[*at].key);
            let ticks = timeline.recent(cells.into());
            (self.trails).update(timeline.history(), ticks, &self.grouping, quantity, keys);
        }
    }

    pub fn compare(&mut self, baseline: Option<&mut TickBaseline>, columns: &[Quantity]) {
        let (Some(baseline), Some(table)) = (baseline, &self.table) else {
            return self.references.clear();
        };
        let rows = self.visible().map(|(_, row)| row).chain([&table.total]);
        let references = rows.map(|row| {
            let references = baseline.levels(&self.grouping, row, columns);
            (row.key.clone(), references.to_vec())
        });
        self.references = references.collect();
    }
}

//! The rows of a table on screen: their order, the selection, and their past values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    columns::ColumnSet,
    cursor::Cursor,
    timeline::{Timeline, TimelineRevision},
};
use crate::{
    model::{By, ColumnSeries, Filter, Grouping, Identity, Row, RowKey, Sort, Table, TreeLine},
    registry::Quantity,
    tui::keymap::Action,
};

/// For how many ticks a row that stopped running may keep its line, showing zeros. Otherwise a
/// task that wakes now and then would flicker, and take its sparkline with it.
const MAX_LINGER_TICKS: u64 = 30;

/// A table's rows, filtered and sorted, with a selection.
#[derive(Default)]
pub(crate) struct RowList {
    pub grouping: Grouping,
    /// The counts on screen, once there has been a tick.
    pub table: Option<Table>,
    /// How many of the table's rows are its own. Those of `lingering` follow.
    own_rows: usize,
    /// The sparklines of the rows on screen.
    pub series: ColumnSeries,
    cursor: Cursor,
    /// Indices into the table's rows, in the order shown.
    order: Vec<usize>,
    /// In a tree, a line for each of `order`.
    tree: Vec<TreeLine>,
    /// The rows that stand for their descendants too, in a tree.
    folded: FxHashSet<RowKey>,
    /// What `table` and `order` were worked out from.
    inputs: Option<RowInputs>,
    /// The timeline's epoch for which `series` and `lingering` hold.
    epoch: u64,
    /// The row that the selection follows. Until the user picks one it stays on the top line.
    followed: Option<RowKey>,
    /// The rows on screen.
    lingering: FxHashMap<RowKey, LingeringRow>,
}

/// What is kept of a row on screen, for the ticks that lack it.
struct LingeringRow {
    identity: Identity,
    has_ended: bool,
    /// The number of the tick.
    last_ran: u64,
}

/// All that the rows and their order depend on.
#[derive(PartialEq)]
struct RowInputs {
    timeline: TimelineRevision,
    columns: u64,
    filter: Filter,
    sort: Sort,
}

impl RowList {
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
        if let Some((sum, _)) = self.tree_line(position).and_then(|it| it.folded.as_ref()) {
            return Some(sum);
        }
        self.table.as_ref()?.rows.get(*self.order.get(position)?)
    }

    pub fn tree_line(&self, position: usize) -> Option<&TreeLine> {
        self.tree.get(position)
    }

    /// Whether the row sums its descendants. History and baselines have only its own counts.
    pub fn is_folded(&self, position: usize) -> bool {
        self.tree_line(position)
            .is_some_and(|it| it.folded.is_some())
    }

    pub fn is_tree(&self) -> bool {
        !self.tree.is_empty()
    }

    /// Folds the selected row of a tree, or unfolds it.
    pub fn toggle_fold(&mut self) {
        self.select(self.cursor.at);
        if let Some(key) = &self.followed
            && !self.folded.remove(key)
        {
            self.folded.insert(key.clone());
        }
        self.inputs = None;
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    pub fn selected(&self) -> Option<&Row> {
        self.get(self.cursor.at)
    }

    /// Each row on screen, with its position.
    pub fn visible(&self) -> impl Iterator<Item = (usize, &Row)> {
        let positions = self.cursor.visible();
        positions.filter_map(|position| Some((position, self.get(position)?)))
    }

    /// Whether any process's command line is known. Most recordings have none.
    pub fn has_command_lines(&self) -> bool {
        let rows = self.table.iter().flat_map(|table| &table.rows);
        rows.filter_map(|row| row.identity.process())
            .any(|process| process.invocation.command.is_some())
    }

    /// Whether the table shows the totals since the start.
    pub fn is_cumulative(&self) -> bool {
        self.table.as_ref().is_some_and(|table| table.cumulative)
    }

    /// Selects the row at a position, and follows that row from now on.
    pub fn select(&mut self, position: usize) {
        self.cursor.at = position;
        self.followed = self.selected().map(|row| row.key.clone());
    }

    /// Moves the selection if the action is a movement, and says whether it is.
    pub fn move_selection(&mut self, action: Action) -> bool {
        let is_movement = self.cursor.act(action);
        if is_movement {
            self.select(self.cursor.at);
        }
        is_movement
    }

    /// Keeps the selection on the top line, whichever row is there.
    pub fn return_to_top(&mut self) {
        self.followed = None;
        self.cursor.at = 0;
        // The row that was followed may have been listed only for that reason.
        self.inputs = None;
    }

    /// Rolls up, filters and sorts the rows, unless nothing that they depend on has changed. Only
    /// the sort column is evaluated for every row.
    pub fn arrange(&mut self, timeline: &Timeline, columns: &ColumnSet, filter: Filter) {
        let inputs = RowInputs {
            timeline: timeline.revision(),
            columns: columns.revision(),
            sort: columns.sort(self.grouping.by),
            filter,
        };
        if self.inputs.as_ref() == Some(&inputs) {
            return;
        }
        self.drop_outdated(timeline);
        if self.inputs.as_ref().map(|last| &last.timeline) != Some(&inputs.timeline) {
            self.table = timeline.table(&self.grouping);
            self.own_rows = self.table.as_ref().map_or(0, |table| table.rows.len());
        }
        self.order_rows(&inputs, columns.all());
        self.inputs = Some(inputs);
    }

    /// Forgets the rows that have lingered for long enough, and what a new epoch has made wrong.
    fn drop_outdated(&mut self, timeline: &Timeline) {
        let is_same_epoch = self.epoch == timeline.epoch();
        if !is_same_epoch {
            self.epoch = timeline.epoch();
            self.series = ColumnSeries::default();
        }
        let now = timeline.shown().unwrap_or_default();
        self.lingering.retain(|key, row| {
            let is_recent = is_same_epoch && now.abs_diff(row.last_ran) <= MAX_LINGER_TICKS;
            is_recent || self.followed.as_ref() == Some(key)
        });
    }

    fn order_rows(&mut self, inputs: &RowInputs, columns: &[Quantity]) {
        self.tree.clear();
        let Some(table) = &mut self.table else {
            return self.order.clear();
        };
        table.rows.truncate(self.own_rows);
        for (key, lingering) in &self.lingering {
            if table.row(key).is_none() {
                table.rows.push(Row {
                    has_ended: lingering.has_ended,
                    ..table.unlisted_row(key, lingering.identity.clone())
                });
            }
        }
        let with_idle = Filter {
            idle: true,
            ..inputs.filter.clone()
        };
        self.order = table.select(&with_idle, inputs.sort, columns);
        if !inputs.filter.idle && !table.by.is_topology() {
            self.order.retain(|at| {
                let row = &table.rows[*at];
                row.ran() || self.lingering.contains_key(&row.key)
            });
        }
        if inputs.filter.nests && table.by == By::Process {
            self.tree = table.nest(&self.order, |key| self.folded.contains(key));
            self.order = self.tree.iter().map(|line| line.row).collect();
        }
        if let Some(followed) = &self.followed
            && let Some(position) = self
                .order
                .iter()
                .position(|at| table.rows[*at].key == *followed)
        {
            let is_alive =
                self.order[position] < self.own_rows && !table.rows[self.order[position]].has_ended;
            if is_alive || !self.tree.is_empty() {
                self.cursor.at = position;
            } else {
                // It has stopped running. To follow it would leave the busy rows for the idle ones.
                let at = self.order.remove(position);
                self.cursor.at = self.cursor.at.min(self.order.len());
                self.order.insert(self.cursor.at, at);
            }
        }
    }

    /// Scrolls the selection into `lines` lines, and brings the sparklines of the rows on screen up
    /// to date. They show `ticks` ticks of `quantity`.
    pub fn fit(&mut self, timeline: &Timeline, lines: usize, quantity: &Quantity, ticks: u16) {
        self.cursor.fit(self.order.len(), lines);
        let now = timeline.shown().unwrap_or_default();
        let mut lingering = FxHashMap::default();
        for (position, row) in self.visible() {
            if let Some(last_ran) = self.last_ran(position, row, now) {
                let kept = LingeringRow {
                    identity: row.identity.clone(),
                    has_ended: row.has_ended,
                    last_ran,
                };
                lingering.insert(row.key.clone(), kept);
            }
        }
        self.lingering = lingering;
        if let Some(table) = &self.table {
            let on_screen = self.order[self.cursor.visible()].iter();
            let keys = on_screen.map(|at| &table.rows[*at].key);
            let ticks = timeline.recent(ticks.into());
            self.series
                .update(timeline.history(), ticks, &self.grouping, quantity, keys);
        }
    }

    /// The tick from which a row on screen may linger, if it may.
    fn last_ran(&self, position: usize, row: &Row, now: u64) -> Option<u64> {
        if row.ran() && self.table.as_ref()?.row(&row.key).is_some() {
            Some(now)
        } else if let Some(lingering) = self.lingering.get(&row.key) {
            Some(lingering.last_ran)
        } else if position == self.cursor.at {
            Some(now)
        } else {
            None
        }
    }
}

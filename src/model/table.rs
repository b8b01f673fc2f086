//! The rows of one interval.

use std::{sync::Arc, time::SystemTime};

use rustc_hash::FxHashMap;

use super::{
    column::Column,
    kind::By,
    memory::RowMemory,
    row::{Identity, Row, RowKey},
};
use crate::{
    registry::Quantity,
    source::{CountedEvent, TickStatus},
    value::Value,
};

/// A tick's counts, or the totals so far, summed into rows of one kind by `Table::roll_up`.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub time: SystemTime,
    pub seconds: f64,
    pub by: By,
    pub events: Arc<[CountedEvent]>,
    pub status: TickStatus,
    /// The rows, in no particular order; see `Table::select`.
    pub rows: Vec<Row>,
    pub total: Row,
    /// Whether events show their counts, as totals since the start do, instead of rates.
    pub cumulative: bool,
    /// Whether estimates are withheld.
    pub(super) strict: bool,
    pub(super) cache_line_bytes: Option<u32>,
    pub(super) index: FxHashMap<RowKey, usize>,
    /// The counts of any row that is not in `rows`.
    pub(super) unlisted: Row,
    pub(super) memory: Option<RowMemory>,
    /// The sum of the tasks' `throttled-time`, for the rows that show their cgroups' own.
    pub(super) throttled_tasks: FxHashMap<RowKey, Value>,
}

impl Table {
    pub fn row(&self, key: &RowKey) -> Option<&Row> {
        if *key == RowKey::TOTAL {
            return Some(&self.total);
        }
        self.rows.get(*self.index.get(key)?)
    }

    /// The row with this key. One that is not in the table has no name or user. It has zeros if its
    /// task did not run, and is `not-counted` if that started later or was not collected.
    pub fn counts_of(&self, key: &RowKey) -> Row {
        if let Some(row) = self.row(key) {
            return row.clone();
        }
        self.unlisted_row(key, self.unlisted.identity.clone())
    }

    /// As `counts_of`, but a task that started later has done nothing.
    pub fn counts_or_zeros(&self, key: &RowKey) -> Row {
        match key.task() {
            Some(task) if task.started > self.time => self.unlisted.clone(),
            Some(_) | None => self.counts_of(key),
        }
    }

    /// The row that the table lacks for this key, as in `counts_of`.
    pub fn unlisted_row(&self, key: &RowKey, identity: Identity) -> Row {
        let mut row = Row {
            key: key.clone(),
            identity,
            ..self.unlisted.clone()
        };
        if key.task().is_some_and(|task| task.started > self.time) {
            row.mark_not_counted();
        } else if let Some(memory) = &self.memory {
            memory.fill_in(&mut row);
        }
        row
    }

    /// The rows and the total.
    pub(super) fn each_row(&mut self) -> impl Iterator<Item = &mut Row> {
        self.rows.iter_mut().chain([&mut self.total])
    }

    /// Binds a quantity to this table's events, to evaluate it for many rows.
    pub fn column<'a>(&'a self, quantity: &'a Quantity) -> Column<'a> {
        let indices = quantity.inputs.iter().map(|input| {
            let key = &input.event.key;
            self.events.iter().position(|it| it.event.key == *key)
        });
        Column {
            quantity,
            events: &self.events,
            indices: indices.collect(),
            seconds: self.seconds,
            cache_line_bytes: self.cache_line_bytes,
            cumulative: self.cumulative,
            strict: self.strict,
        }
    }

    /// The value of one cell. `column` is cheaper for many.
    pub fn value(&self, row: &Row, quantity: &Quantity) -> Value {
        self.column(quantity).value(row)
    }
}

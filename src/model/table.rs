//! The rows of one interval.

use std::{sync::Arc, time::SystemTime};

use rustc_hash::FxHashMap;

use super::{By, Column, Row, RowKey};
use crate::{
    registry::Quantity,
    source::{CountedEvent, Status},
    value::Value,
};

/// Made by `Table::roll_up`.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub time: SystemTime,
    pub seconds: f64,
    pub by: By,
    pub events: Arc<[CountedEvent]>,
    pub status: Status,
    /// In no particular order; see `Table::select`.
    pub rows: Vec<Row>,
    pub total: Row,
    /// Whether events show their counts, as totals since the start do, instead of rates.
    pub cumulative: bool,
    pub(super) cache_line_bytes: Option<u32>,
    pub(super) index: FxHashMap<RowKey, usize>,
    /// Stands for each row that is not listed.
    pub(super) unlisted: Row,
}

impl Table {
    pub fn row(&self, key: &RowKey) -> Option<&Row> {
        match key {
            RowKey::Total => Some(&self.total),
            _ => self.rows.get(*self.index.get(key)?),
        }
    }

    /// The counts of any row: true zeros for a task that did not run, and `not-counted` for one
    /// that was not born yet or not looked for. Only a listed row has its identity.
    pub fn counts_of(&self, key: &RowKey) -> Row {
        if let Some(row) = self.row(key) {
            return row.clone();
        }
        let mut row = self.unlisted.clone();
        row.key = key.clone();
        if matches!(key, RowKey::Process(task) | RowKey::Thread(task) if task.started > self.time) {
            row.busy_seconds = super::NOT_COUNTED;
            row.counts.fill(super::NOT_COUNTED);
        }
        row
    }

    /// Binds a quantity to this table's events, to evaluate it for many rows.
    pub fn column<'a>(&'a self, quantity: &'a Quantity) -> Column<'a> {
        Column::bind(self, quantity)
    }

    /// For one cell; `column` is cheaper for many.
    pub fn value(&self, row: &Row, quantity: &Quantity) -> Value {
        self.column(quantity).value(row)
    }
}

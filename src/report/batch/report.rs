//! What batch mode prints for a tick, whatever the format.

use crate::{
    model::{Column, Row, Table},
    registry::Quantity,
    source::Backend,
};

/// A tick's chosen rows in their order, and its columns.
pub(crate) struct TickReport<'a> {
    pub table: &'a Table,
    pub rows: Vec<&'a Row>,
    pub columns: Vec<Column<'a>>,
    /// The system on which the rows' tasks run, unless they are a recording's.
    pub live: Option<&'a dyn Backend>,
}

impl<'a> TickReport<'a> {
    /// `order` holds indices into the table's rows, as `Table::select` gives them.
    pub fn new(table: &'a Table, order: &[usize], columns: &'a [Quantity]) -> Self {
        Self {
            table,
            rows: order.iter().map(|at| &table.rows[*at]).collect(),
            columns: columns.iter().map(|column| table.column(column)).collect(),
            live: None,
        }
    }

    /// A row's `kind`: the `--by` word, or the name of a special row.
    pub(super) fn kind(&self, row: &Row) -> &'static str {
        match row.identity.special() {
            Some(special) => special.name(),
            None => self.table.by.as_str(),
        }
    }
}

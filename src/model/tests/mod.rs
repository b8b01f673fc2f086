//! The model over scripted ticks.

mod memory;
mod over_time;
mod rows;

use super::{
    row::{NOT_COUNTED, TaskIdentity, UNSUPPORTED},
    script::*,
    *,
};
use crate::{
    source::{Owner, Tick},
    value::{Absence, Note, Quality, Value},
};

fn table(tick: &Tick, by: By) -> Table {
    Table::roll_up(tick, &Grouping::by(by), &machine())
}

fn pid(id: u32) -> RowKey {
    RowKey::Process(TaskIdentity { id, started: at(0) })
}

fn value(table: &Table, key: &RowKey, column: &str) -> Value {
    table.value(table.row(key).unwrap(), &quantity(column))
}

#[track_caller]
fn number(table: &Table, key: &RowKey, column: &str) -> f64 {
    value(table, key, column).number().unwrap()
}

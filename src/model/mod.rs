//! From samples to rows: roll-up, values, order, history and baselines. No I/O and no clock.

mod baseline;
pub(crate) mod cgroup;
mod column;
mod grouping;
mod history;
mod order;
mod packed;
mod roll_up;
mod row;
mod table;
mod totals;

#[cfg(test)]
pub(crate) mod script;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    baseline::{Baseline, Change, Reference, Summary},
    column::{Column, is_rate},
    grouping::{By, Grouping},
    history::{ColumnSeries, History},
    order::{Filter, Sort, SortBy},
    row::{Identity, Row, RowKey, TaskId},
    table::Table,
    totals::Totals,
};
use crate::value::{Absence, Value};

const NOT_COUNTED: Value = Value::Absent(Absence::NotCounted);
const UNSUPPORTED: Value = Value::Absent(Absence::Unsupported);

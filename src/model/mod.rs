//! From ticks to rows: roll-up, values, order, history and statistics. No I/O and no clock.

mod baseline;
mod calls;
pub(crate) mod cgroup;
mod column;
mod field;
mod filter;
mod functions;
mod grouping;
mod history;
mod kind;
mod level;
mod memory;
mod order;
mod packed;
mod parts;
mod quality;
mod range;
mod roll_up;
mod row;
mod runs;
mod series;
mod statistics;
mod survey;
mod table;
mod time_spent;
mod totals;
mod tree;

#[cfg(feature = "bench")]
pub mod benchmark;
#[cfg(any(test, feature = "bench"))]
#[cfg_attr(not(test), allow(dead_code))]
#[allow(clippy::unwrap_used)]
pub(crate) mod script;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    baseline::{CellComparison, TickBaseline},
    calls::{CallTree, FunctionCalls},
    column::{Column, is_rate, sampled_input, suits_functions},
    field::{Align, FieldValue, IdField, SortBy},
    filter::{Filter, function_mentions},
    functions::{FunctionSums, WeightedStack},
    grouping::Grouping,
    history::History,
    kind::By,
    order::Sort,
    quality::MIN_SECONDS_FOR_MODES,
    range::RangeTotals,
    row::{Identity, Row, RowKey, SpecialRow},
    runs::{Part, PartMean, PartRun, RegionMean, RegionRun, Run, RunMean},
    series::ColumnSeries,
    statistics::{Change, ChangeVerdict, MeasuredMean, Summary},
    survey::{Peak, Survey},
    table::Table,
    time_spent::{Activity, TIME_SPENT_EVENTS, TimeSpent, in_modes},
    totals::RunningTotals,
    tree::TreeLine,
};

//! One row's level in each column, over a series of ticks.

use super::{
    column::as_rate,
    row::{NOT_COUNTED, RowKey},
    statistics::{MeasuredMean, Summary},
    table::Table,
};
use crate::{
    registry::{Context, Quantity},
    value::Sum,
};

/// Ticks that follow each other are not independent, and the screen judges each cell again at every
/// tick. So however many there are, they count as no more than this many measurements.
const MAX_INDEPENDENT_TICKS: usize = 3;

/// The sums of one row's ticks.
#[derive(Clone, Debug, Default)]
pub(super) struct RowLevel {
    columns: Vec<ColumnLevel>,
    /// The zeros of a task that has exited are no part of its level.
    has_ended: bool,
}

#[derive(Clone, Debug, Default)]
struct ColumnLevel {
    /// The count of each input.
    counts: Vec<Sum>,
    context: Option<Context>,
    ticks: Summary,
}

impl RowLevel {
    /// Adds a tick, if the row existed in it and was collected. The columns are always the same.
    pub fn add(&mut self, table: &Table, key: &RowKey, columns: &[Quantity]) {
        let row = table.counts_of(key);
        if row.busy_seconds == NOT_COUNTED || self.has_ended {
            return;
        }
        self.has_ended = row.has_ended;
        // It lived for an unknown part of its last tick.
        if row.has_ended && !self.columns.is_empty() {
            return;
        }
        self.columns
            .resize_with(columns.len(), ColumnLevel::default);
        for (level, quantity) in self.columns.iter_mut().zip(columns) {
            let breakdown = table.column(quantity).breakdown(&row);
            level.ticks.add(breakdown.value, table.seconds);
            level.counts.resize(quantity.inputs.len(), Sum::default());
            for (sum, (_, count)) in level.counts.iter_mut().zip(breakdown.inputs) {
                sum.add(count, table.seconds);
            }
            let mut so_far = breakdown.context;
            if let Some(earlier) = level.context {
                so_far.seconds += earlier.seconds;
                so_far.busy_seconds = earlier.busy_seconds.zip(so_far.busy_seconds, |a, b| a + b);
            }
            level.context = Some(so_far);
        }
    }

    /// The level in column `at`: its formula over the counts of all the ticks together.
    pub fn of(&self, at: usize, quantity: &Quantity) -> Option<MeasuredMean> {
        let ColumnLevel {
            counts,
            context,
            ticks,
        } = self.columns.get(at)?;
        let context = context.filter(|_| ticks.count > 0)?;
        let overall = quantity.evaluate(&|at| counts[at].value(), &context);
        let overall = as_rate(quantity, overall, context.seconds).number();
        // A gauge, or a formula such as `2 * cycles`, grows with the interval. Only a level that
        // lies among the ticks' own can be compared.
        let overall = overall.filter(|it| (ticks.minimum..=ticks.maximum).contains(it));
        Some(MeasuredMean {
            mean: overall.unwrap_or(ticks.mean),
            deviation: ticks.deviation(),
            count: ticks.count.min(MAX_INDEPENDENT_TICKS),
        })
    }
}

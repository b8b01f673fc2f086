//! One row's values in past ticks, for charts.

use super::timeline::Timeline;
use crate::{
    model::{ColumnSeries, Grouping, RowKey},
    registry::Quantity,
    value::Value,
};

/// The past values of one row in each of several quantities.
pub(crate) struct RowSeries {
    grouping: Grouping,
    pub key: RowKey,
    /// The series by the quantity's name, so that adding a column costs the others nothing.
    columns: Vec<(String, ColumnSeries)>,
    /// The timeline's epoch when they were worked out.
    epoch: u64,
}

impl RowSeries {
    pub fn new(grouping: Grouping, key: RowKey) -> Self {
        Self {
            grouping,
            key,
            columns: Vec::new(),
            epoch: 0,
        }
    }

    /// Makes `of` answer for these quantities, over at most `ticks` ticks up to the one on screen.
    pub fn update<'a>(
        &mut self,
        timeline: &Timeline,
        quantities: impl IntoIterator<Item = &'a Quantity>,
        ticks: u16,
    ) {
        let mut cached = std::mem::take(&mut self.columns);
        if self.epoch != timeline.epoch() {
            self.epoch = timeline.epoch();
            cached.clear();
        }
        let quantities = Vec::from_iter(quantities);
        for quantity in &quantities {
            self.columns.push(
                match cached.iter().position(|(name, _)| *name == quantity.name) {
                    Some(at) => cached.swap_remove(at),
                    None => (quantity.name.clone(), ColumnSeries::default()),
                },
            );
        }
        let all = self.columns.iter_mut().map(|(_, it)| it).zip(quantities);
        let ticks = timeline.recent(ticks.into());
        ColumnSeries::update_each(all, timeline.history(), ticks, &self.grouping, &self.key);
    }

    /// The row's values in a quantity, the oldest first.
    pub fn of(&self, quantity: &Quantity) -> &[Value] {
        let known = self.columns.iter().find(|(name, _)| *name == quantity.name);
        known.map_or(&[], |(_, series)| series.get(&self.key))
    }
}

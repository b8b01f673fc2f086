//! One row's past in each of several quantities.

use super::Timeline;
use crate::{
    model::{ColumnSeries, Grouping, RowKey},
    registry::Quantity,
    value::Value,
};

pub(crate) struct Traces {
    pub grouping: Grouping,
    pub key: RowKey,
    /// By the quantity's name, so that adding a column costs the others nothing.
    trails: Vec<(String, ColumnSeries)>,
}

impl Traces {
    pub fn new(grouping: Grouping, key: RowKey) -> Self {
        Self {
            grouping,
            key,
            trails: Vec::new(),
        }
    }

    pub fn update<'a>(
        &mut self,
        timeline: &Timeline,
        quantities: impl IntoIterator<Item = &'a Quantity>,
        ticks: u16,
    ) {
        let mut earlier = std::mem::take(&mut self.trails);
        for quantity in quantities {
            let known = earlier.iter().position(|(name, _)| *name == quantity.name);
            let (name, mut trails) = known.map_or_else(
                || (quantity.name.clone(), ColumnSeries::default()),
                |at| earlier.swap_remove(at),
            );
            let (history, ticks) = (timeline.history(), timeline.recent(ticks.into()));
            trails.update(history, ticks, &self.grouping, quantity, [&self.key]);
            self.trails.push((name, trails));
        }
    }

    pub fn forget(&mut self) {
        self.trails.clear();
    }

    /// Oldest first.
    pub fn of(&self, quantity: &Quantity) -> &[Value] {
        let known = self.trails.iter().find(|(name, _)| *name == quantity.name);
        known.map_or(&[], |(_, trails)| trails.get(&self.key))
    }
}

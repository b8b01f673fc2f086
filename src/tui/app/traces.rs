//! One row's past in each of several quantities.

use super::Timeline;
use crate::{
    model::{RowKey, Shape, Trails},
    registry::Quantity,
    value::Value,
};

pub(crate) struct Traces {
    pub shape: Shape,
    pub key: RowKey,
    /// By the quantity's name, so that adding a column costs the others nothing.
    trails: Vec<(String, Trails)>,
}

impl Traces {
    pub fn new(shape: Shape, key: RowKey) -> Self {
        Self {
            shape,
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
                || (quantity.name.clone(), Trails::default()),
                |at| earlier.swap_remove(at),
            );
            let (history, ticks) = (timeline.history(), timeline.recent(ticks.into()));
            trails.update(history, ticks, &self.shape, quantity, [&self.key]);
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

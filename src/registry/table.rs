//! Events and metrics of particular CPUs, whether built in or read from a vendor's files.

use std::sync::Arc;

use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TableEvent {
    pub name: String,
    /// A PMU's name, or the name that its instances share.
    pub pmu: String,
    pub terms: String,
    /// A bit for each general counter that can count it; none if all can.
    pub counters: Option<u64>,
    pub scale: Option<f64>,
    pub unit: Option<String>,
    pub topic: Arc<str>,
    pub description: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TableMetric {
    pub name: String,
    /// The core PMU whose events it means.
    pub pmu: String,
    pub formula: String,
    /// Short names in the formula, and the events that they stand for.
    pub aliases: Vec<(String, String)>,
    /// The result is multiplied by this to be in `unit`.
    pub scale: Option<f64>,
    pub unit: String,
    pub topic: Arc<str>,
    pub description: String,
}

pub(super) trait Named {
    fn name(&self) -> &str;
    fn pmu(&self) -> &str;
}

/// Finds items whatever their case, and with `_` for `.`.
#[derive(Debug)]
pub(super) struct Index<T> {
    items: Vec<T>,
    by_name: FxHashMap<String, Vec<usize>>,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    pub events: Index<TableEvent>,
    pub metrics: Index<TableMetric>,
    /// Generic events, each with the event that counts it here as its formula, or with none.
    pub overrides: Index<TableMetric>,
    /// Mean retire latencies in cycles, by their events' folded names.
    pub latencies: FxHashMap<String, f64>,
}

impl Table {
    /// How many events and metrics it has.
    pub fn len(&self) -> usize {
        self.events.items.len() + self.metrics.items.len()
    }

    pub fn forget_widest_masks(&mut self) {
        let mut widest: FxHashMap<String, u64> = FxHashMap::default();
        for event in &self.events.items {
            *widest.entry(event.pmu.clone()).or_default() |= event.counters.unwrap_or(0);
        }
        for event in &mut self.events.items {
            // No core has fewer than four counters, so a table of narrower masks is merely short.
            event
                .counters
                .take_if(|mask| *mask == widest[&event.pmu] | 0b1111);
        }
    }
}

/// Whether a vendor's metric is a node of Intel's top-down tree, and so a share of issue slots.
pub(super) fn is_top_down_node(metric: &str) -> bool {
    metric.starts_with("tma_") && !metric.starts_with("tma_info_")
}

pub(super) fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace('.', "_")
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            by_name: FxHashMap::default(),
        }
    }
}

impl<T: Named> Index<T> {
    /// The first item with a name on a PMU stays.
    pub fn add(&mut self, item: T) {
        let places = self.by_name.entry(fold(item.name())).or_default();
        let repeated = places.iter().map(|place| &self.items[*place]).any(|known| {
            known.pmu() == item.pmu() && known.name().eq_ignore_ascii_case(item.name())
        });
        if !repeated {
            places.push(self.items.len());
            self.items.push(item);
        }
    }

    /// One item for each PMU that has the name. Of `a.b_c` and `a_b.c`, the one as typed wins.
    pub fn find(&self, name: &str) -> Vec<&T> {
        let places = self.by_name.get(&fold(name)).into_iter().flatten();
        let mut found: Vec<&T> = places.map(|place| &self.items[*place]).collect();
        let typed = found
            .iter()
            .find(|item| item.name().eq_ignore_ascii_case(name));
        if let Some(&chosen) = typed.or(found.first()) {
            found.retain(|item| item.name().eq_ignore_ascii_case(chosen.name()));
        }
        found
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter()
    }
}

impl Named for TableEvent {
    fn name(&self) -> &str {
        &self.name
    }

    fn pmu(&self) -> &str {
        &self.pmu
    }
}

impl Named for TableMetric {
    fn name(&self) -> &str {
        &self.name
    }

    fn pmu(&self) -> &str {
        &self.pmu
    }
}

/// The mask of a list such as `0,1,2,3` or `0-3`. Fixed and free-running counters give none.
pub(super) fn counter_mask(list: &str) -> Option<u64> {
    let counters: crate::machine::CpuSet = list.parse().ok()?;
    let mask = counters
        .iter()
        .filter(|bit| *bit < 32)
        .fold(0, |mask, bit| mask | 1 << bit);
    (mask != 0).then_some(mask)
}

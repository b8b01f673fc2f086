//! Events and metrics of particular CPUs, whether built in or read from a vendor's files.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{machine::CpuSet, registry::similar::fold};

/// An event on one PMU.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TableEvent {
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

/// A formula for one core type.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TableMetric {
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
    pub node: Option<TableNode>,
}

/// A vendor's metric's place in the top-down tree, below level 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TableNode {
    pub parent: String,
    /// A condition in perf's dialect, over the vendor's metrics.
    pub threshold: String,
    /// The events whose samples show where it arises, the best first.
    pub locate: Vec<String>,
}

impl TableNode {
    /// `locate` is a list with semicolons. `_PS` after a name only asks for precise sampling.
    pub fn new(parent: &str, threshold: String, locate: &str) -> Self {
        let names = locate
            .split(';')
            .map(|it| it.trim().trim_end_matches('.').trim_end_matches("_PS"));
        Self {
            parent: parent.to_owned(),
            threshold,
            locate: names
                .filter(|it| !it.is_empty())
                .map(str::to_owned)
                .collect(),
        }
    }
}

/// What an index needs of its entries.
pub(crate) trait TableEntry {
    fn name(&self) -> &str;
    fn pmu(&self) -> &str;
}

/// Entries by name. It finds them whatever their case, and with `_` for `.`.
#[derive(Debug)]
pub(crate) struct NameIndex<T> {
    items: Vec<T>,
    by_name: FxHashMap<String, Vec<usize>>,
}

/// The events and metrics of one machine's CPU, from `cpus/` or from its vendor.
#[derive(Debug, Default)]
pub(crate) struct EventTable {
    pub events: NameIndex<TableEvent>,
    pub metrics: NameIndex<TableMetric>,
    /// Generic events, each with the event that counts it here as its formula, or with none.
    pub overrides: NameIndex<TableMetric>,
    /// Mean retire latencies in cycles, by their events' folded names.
    pub latencies: FxHashMap<String, f64>,
}

impl EventTable {
    /// How many events and metrics it has.
    pub fn len(&self) -> usize {
        self.events.items.len() + self.metrics.items.len()
    }

    /// Drops each mask that allows every counter that the table knows of. Such an event can also
    /// use the counters that a core gains when SMT is off.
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
pub(crate) fn is_top_down_node(metric: &str) -> bool {
    metric.starts_with("tma_") && !metric.starts_with("tma_info_")
}

impl<T> Default for NameIndex<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            by_name: FxHashMap::default(),
        }
    }
}

impl<T: TableEntry> NameIndex<T> {
    /// Adds an entry, unless its PMU has one of that name already.
    pub fn add(&mut self, item: T) {
        let indexes = self.by_name.entry(fold(item.name())).or_default();
        let repeated = indexes
            .iter()
            .map(|index| &self.items[*index])
            .any(|known| {
                known.pmu() == item.pmu() && known.name().eq_ignore_ascii_case(item.name())
            });
        if !repeated {
            indexes.push(self.items.len());
            self.items.push(item);
        }
    }

    /// One item for each PMU that has the name. Of `a.b_c` and `a_b.c`, the one as typed wins.
    pub fn find(&self, name: &str) -> Vec<&T> {
        let indexes = self.by_name.get(&fold(name)).into_iter().flatten();
        let mut found: Vec<&T> = indexes.map(|index| &self.items[*index]).collect();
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

impl TableEntry for TableEvent {
    fn name(&self) -> &str {
        &self.name
    }

    fn pmu(&self) -> &str {
        &self.pmu
    }
}

impl TableEntry for TableMetric {
    fn name(&self) -> &str {
        &self.name
    }

    fn pmu(&self) -> &str {
        &self.pmu
    }
}

/// The mask of a list such as `0,1,2,3` or `0-3`. Fixed and free-running counters give none.
pub(crate) fn counter_mask(list: &str) -> Option<u64> {
    let counters: CpuSet = list.parse().ok()?;
    let mask = counters
        .iter()
        .filter(|bit| *bit < 32)
        .fold(0, |mask, bit| mask | 1 << bit);
    (mask != 0).then_some(mask)
}

//! The sums behind Prometheus's counters: one set for each row, within a limit on cgroups.

use std::collections::BTreeMap;

use super::exposition::Labels;
use crate::{
    model::{By, Column, Row, RowKey, Table},
    report::field,
    value::{Note, Value},
};

/// A cgroup in which nothing has run for this long is forgotten.
pub(super) const CGROUP_EXPIRY_SECONDS: f64 = 600.0;
/// The label of all the cgroups past the limit. Real paths start with a slash.
const OTHER: &str = "other";

/// Every row that has series.
pub(super) struct SeriesStore {
    pub rows: BTreeMap<RowKey, RowCounters>,
    /// The time that has been measured so far.
    pub seconds: f64,
    /// The ticks in which the total of some counter was a lower bound.
    pub partial_total: TickTime,
    metrics: usize,
    max_cgroups: usize,
}

/// One row's labels, and its counter for each metric.
pub(super) struct RowCounters {
    pub labels: Labels,
    pub counters: Vec<RunningCount>,
    /// `SeriesStore::seconds` when the row was last in a tick.
    seen_at: f64,
}

/// The state of one counter's series.
#[derive(Clone, Copy, Default)]
pub(super) struct RunningCount {
    /// The count so far, once there has been one.
    pub sum: Option<f64>,
    /// The ticks that the sum lacks.
    pub missed: TickTime,
    /// The ticks of which the sum has only a lower bound.
    pub partial: TickTime,
}

/// The length of some ticks. Each counts once, although several rows can add to one series in it.
#[derive(Clone, Copy, Default)]
pub(super) struct TickTime {
    pub seconds: f64,
    /// When the latest of them ended.
    until: f64,
}

impl TickTime {
    fn add(&mut self, seconds: f64, now: f64) {
        if self.until < now {
            self.seconds += seconds;
            self.until = now;
        }
    }
}

impl SeriesStore {
    pub fn new(metrics: usize, max_cgroups: usize) -> Self {
        Self {
            rows: BTreeMap::new(),
            seconds: 0.0,
            partial_total: TickTime::default(),
            metrics,
            max_cgroups,
        }
    }

    /// Moves on by a tick's length, and forgets the cgroups that have expired.
    pub fn advance(&mut self, seconds: f64) {
        self.seconds += seconds;
        self.rows.retain(|key, row| {
            By::of(key) != Some(By::Cgroup) || self.seconds - row.seen_at < CGROUP_EXPIRY_SECONDS
        });
    }

    /// Adds a table's counts to these counters, each given with its metric's index.
    pub fn add(&mut self, table: &Table, counters: &[(usize, Column<'_>)]) {
        let mut cgroups = self.rows.keys().filter(|key| is_real_cgroup(key)).count();
        for row in &table.rows {
            let mut key = row.key.clone();
            if is_real_cgroup(&key) && !self.rows.contains_key(&key) {
                if cgroups < self.max_cgroups {
                    cgroups += 1;
                } else {
                    key = RowKey::Cgroup(OTHER.into());
                }
            }
            let series = self.rows.entry(key).or_insert_with_key(|key| RowCounters {
                labels: labels(table.by, key, row),
                counters: vec![RunningCount::default(); self.metrics],
                seen_at: 0.0,
            });
            series.seen_at = self.seconds;
            for (at, column) in counters {
                series.counters[*at].add(column.count(row), table.seconds, self.seconds);
            }
        }
        // A row that the table lacks may have run unseen.
        for (key, series) in &mut self.rows {
            if series.seen_at < self.seconds && By::of(key) == Some(table.by) {
                let row = table.counts_of(key);
                for (at, column) in counters {
                    if column.count(&row).has(Note::Partial) {
                        (series.counters[*at].partial).add(table.seconds, self.seconds);
                    }
                }
            }
        }
        let total = |(_, column): &(usize, Column<'_>)| column.count(&table.total);
        if counters.iter().map(total).any(|it| it.has(Note::Partial)) {
            self.partial_total.add(table.seconds, self.seconds);
        }
    }
}

impl RunningCount {
    /// Adds the count of a tick of `seconds` that ended at `now`.
    fn add(&mut self, count: Value, seconds: f64, now: f64) {
        if let Some(count) = count.number() {
            *self.sum.get_or_insert(0.0) += count.max(0.0);
        } else {
            self.missed.add(seconds, now);
        }
        if count.has(Note::Partial) {
            self.partial.add(seconds, now);
        }
    }
}

/// Whether this is the key of the sum of the cgroups past the limit.
pub(super) fn is_other(key: &RowKey) -> bool {
    matches!(key, RowKey::Cgroup(path) if &**path == OTHER)
}

fn is_real_cgroup(key: &RowKey) -> bool {
    matches!(key, RowKey::Cgroup(_)) && !is_other(key)
}

/// The labels of the series `key`, to which `row` adds. A special row has its name in each.
fn labels(by: By, key: &RowKey, row: &Row) -> Labels {
    let mut labels = Labels::default();
    for id in by.fields() {
        let value = if is_other(key) {
            OTHER.into()
        } else if key.is_special() {
            row.identity.name()
        } else {
            field::text(*id, &row.identity)
        };
        labels = labels.with(id.key(), &value);
    }
    labels
}

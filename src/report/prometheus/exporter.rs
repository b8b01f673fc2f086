//! Turns ticks into the page that Prometheus scrapes.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    exposition::{Labels, MetricType, write_metric},
    metric::ExportedMetric,
    series::{RowCounters, SeriesStore, is_other},
};
use crate::{
    machine::Machine,
    model::{By, Grouping, Row, Table},
    registry::Quantity,
    source::Tick,
    text::printable,
    value::Value,
};

/// The metrics that `pmtop serve` exports, with their counts so far.
pub(crate) struct Exporter {
    machine: Arc<Machine>,
    grouping: Grouping,
    metrics: Vec<ExportedMetric>,
    store: SeriesStore,
}

/// A tick's table, and each row of its kind that has series, with that row's counts in the tick.
struct LatestCounts<'a> {
    table: &'a Table,
    rows: Vec<(&'a RowCounters, Row)>,
}

/// How the latest values fell short, by each metric's full name.
#[derive(Default)]
struct Shortcomings {
    /// The number of series with each note.
    notes: BTreeMap<(String, &'static str), usize>,
    min_coverage: BTreeMap<String, f32>,
}

impl Exporter {
    /// Fails if two different quantities would get the same name.
    pub fn new(
        machine: Arc<Machine>,
        grouping: Grouping,
        quantities: Vec<Quantity>,
        max_cgroups: usize,
    ) -> Result<Self, String> {
        let mut metrics: Vec<ExportedMetric> = Vec::new();
        for metric in quantities.into_iter().map(ExportedMetric::new) {
            match metrics.iter().find(|known| known.name == metric.name) {
                None => metrics.push(metric),
                Some(known) if known.is_same_as(&metric) => {}
                Some(known) => {
                    let (a, b) = (&known.quantity.name, &metric.quantity.name);
                    let message = format!(
                        "{a} and {b} would both be {}; give one another name with -m NAME=FORMULA",
                        metric.full_name()
                    );
                    return Err(printable(&message).into_owned());
                }
            }
        }
        Ok(Self {
            machine,
            grouping,
            store: SeriesStore::new(metrics.len(), max_cgroups),
            metrics,
        })
    }

    /// Adds a tick, and returns the whole page.
    pub fn page(&mut self, tick: &Tick) -> String {
        let by_socket = Grouping {
            strict: self.grouping.strict,
            ..Grouping::by(By::Socket)
        };
        let rows = Table::roll_up(tick, &self.grouping, &self.machine);
        let sockets = Table::roll_up(tick, &by_socket, &self.machine);
        self.store.advance(tick.seconds);
        self.add_counts(&rows, false);
        self.add_counts(&sockets, true);

        let mut page = String::new();
        let mut shortcomings = Shortcomings::default();
        let (rows, sockets) = (self.latest(&rows), self.latest(&sockets));
        for (at, metric) in self.metrics.iter().enumerate() {
            let latest = if metric.per_socket { &sockets } else { &rows };
            write_column(&mut page, at, metric, latest, &mut shortcomings);
        }
        shortcomings.write(&mut page);
        self.write_times(&mut page);
        page
    }

    /// Adds a table to the counters that are given per socket, or to the others.
    fn add_counts(&mut self, table: &Table, per_socket: bool) {
        let mut counters = Vec::new();
        for (at, metric) in self.metrics.iter().enumerate() {
            if metric.kind == MetricType::Counter && metric.per_socket == per_socket {
                counters.push((at, table.column(&metric.quantity)));
            }
        }
        self.store.add(table, &counters);
    }

    fn latest<'a>(&'a self, table: &'a Table) -> LatestCounts<'a> {
        let mut rows = Vec::new();
        for (key, series) in &self.store.rows {
            let belongs = match By::of(key) {
                Some(by) => by == table.by,
                // Only tables of tasks have special rows.
                None => !table.by.is_topology(),
            };
            if belongs {
                rows.push((series, table.counts_of(key)));
            }
        }
        LatestCounts { table, rows }
    }

    /// Writes the time in which each counter fell short, and the time that was measured.
    fn write_times(&self, page: &mut String) {
        let (mut missed, mut partial) = (Vec::new(), Vec::new());
        for row in self.store.rows.values() {
            for (metric, counter) in self.metrics.iter().zip(&row.counters) {
                for (list, time) in [
                    (&mut missed, counter.missed),
                    (&mut partial, counter.partial),
                ] {
                    if counter.sum.is_some() && time.seconds > 0.0 {
                        let labels = row.labels.clone().with("counter", &metric.full_name());
                        list.push((labels, time.seconds));
                    }
                }
            }
        }
        let mut overall = Vec::new();
        if self.store.partial_total.seconds > 0.0 {
            overall.push((Labels::default(), self.store.partial_total.seconds));
        }
        for (name, help, series) in [
            (
                "missed_seconds_total",
                "The time that a counter lacks, since its value was absent",
                missed,
            ),
            (
                "partial_seconds_total",
                "The time for which a counter has only a lower bound",
                partial,
            ),
            (
                "overall_partial_seconds_total",
                "The time for which all series of some counter together are only a lower bound",
                overall,
            ),
            (
                "measured_seconds_total",
                "The time over which the counters were read",
                vec![(Labels::default(), self.store.seconds)],
            ),
        ] {
            write_metric(page, name, MetricType::Counter, help, series);
        }
    }
}

/// Writes the series of the metric with index `at`, and for a gauge also its overall value.
fn write_column(
    page: &mut String,
    at: usize,
    metric: &ExportedMetric,
    latest: &LatestCounts<'_>,
    shortcomings: &mut Shortcomings,
) {
    let column = latest.table.column(&metric.quantity);
    let is_gauge = metric.kind == MetricType::Gauge;
    let mut series = Vec::new();
    for (stored, row) in &latest.rows {
        // The cgroups past the limit have no row in the table, from which a gauge could be read.
        if is_gauge && is_other(&row.key) {
            continue;
        }
        let value = column.value(row);
        shortcomings.add(metric, value);
        let number = match value.number() {
            Some(_) if !is_gauge => stored.counters[at].sum,
            number => number,
        };
        if let Some(number) = number {
            series.push((stored.labels.clone(), number * metric.scale));
        }
    }
    write_metric(page, &metric.name, metric.kind, &metric.help(), series);
    if is_gauge && let Some(total) = column.value(&latest.table.total).number() {
        let name = format!("overall_{}", metric.name);
        let series = [(Labels::default(), total * metric.scale)];
        write_metric(page, &name, metric.kind, &metric.help(), series);
    }
}

impl Shortcomings {
    fn add(&mut self, metric: &ExportedMetric, value: Value) {
        for note in value.remarks() {
            *self.notes.entry((metric.full_name(), note)).or_default() += 1;
        }
        if let Some(share) = value.coverage() {
            let lowest = self.min_coverage.entry(metric.full_name()).or_insert(share);
            *lowest = lowest.min(share);
        }
    }

    fn write(self, page: &mut String) {
        let notes = self.notes.into_iter().map(|((name, note), series)| {
            (
                Labels::default().with("name", &name).with("note", note),
                series as f64,
            )
        });
        let help = "Series whose latest value was inexact, or absent and so left out";
        write_metric(page, "noted_series", MetricType::Gauge, help, notes);
        let coverage = self
            .min_coverage
            .into_iter()
            .map(|(name, share)| (Labels::default().with("name", &name), f64::from(share)));
        let help = "The least share of the latest tick for which an estimate was counted";
        write_metric(page, "coverage_ratio", MetricType::Gauge, help, coverage);
    }
}

//! The name, type and unit that a column has in Prometheus.

use super::exposition::{MetricType, PREFIX};
use crate::{
    model::is_rate,
    registry::{Quantity, Unit},
};

/// Endings that Prometheus keeps for counters, summaries and histograms.
const RESERVED_ENDINGS: [&str; 4] = ["total", "count", "sum", "bucket"];

/// A column as a Prometheus metric.
pub(super) struct ExportedMetric {
    /// The name without `PREFIX`.
    pub name: String,
    pub quantity: Quantity,
    /// The factor from the quantity's unit to Prometheus's base unit.
    pub scale: f64,
    pub kind: MetricType,
    /// Whether its series are sockets whatever the rows are, as for energy and uncore counts.
    pub per_socket: bool,
}

impl ExportedMetric {
    pub fn new(quantity: Quantity) -> Self {
        let kind = if is_rate(&quantity) || quantity.name == "busy_seconds" {
            MetricType::Counter
        } else {
            MetricType::Gauge
        };
        let (unit, scale) = base_unit(&quantity.unit);
        Self {
            name: name(&quantity, unit, kind),
            scale,
            kind,
            per_socket: quantity.inputs.iter().any(|it| it.event.is_per_package()),
            quantity,
        }
    }

    pub fn full_name(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    /// Whether the two always have the same values.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let (a, b) = (&self.quantity, &other.quantity);
        a.formula == b.formula && a.events() == b.events()
    }

    /// The text of the `# HELP` line.
    pub fn help(&self) -> String {
        let mut help = self.quantity.name.clone();
        if self.scale != 1.0 {
            help += &format!(" times {}", self.scale);
        }
        if !self.quantity.description.is_empty() {
            help += &format!(": {}", self.quantity.description);
        } else if let Some(formula) = &self.quantity.formula {
            help += &format!(": {formula}");
        }
        help
    }
}

/// The word for Prometheus's base unit, which is empty if there is none, and the factor to it.
fn base_unit(unit: &Unit) -> (&'static str, f64) {
    match (unit, unit.as_str()) {
        (Unit::Nanoseconds, _) => ("seconds", 1e-9),
        (Unit::Joules, _) => ("joules", 1.0),
        (Unit::Ratio, _) => ("ratio", 1.0),
        (Unit::Percent, _) => ("ratio", 0.01),
        (_, "W") => ("watts", 1.0),
        (_, "B" | "Bytes") => ("bytes", 1.0),
        (_, "MiB") => ("bytes", 1_048_576.0),
        (_, "B/s") => ("bytes_per_second", 1.0),
        (_, "MB/s") => ("bytes_per_second", 1e6),
        _ => ("", 1.0),
    }
}

/// The quantity's words, then its unit, then the ending that its type needs.
fn name(quantity: &Quantity, unit: &str, kind: MetricType) -> String {
    let source = match quantity.event() {
        // Every spelling of an event gives the same series, unless the user named it.
        Some(event) if quantity.formula.is_none() => event.key.to_ascii_lowercase(),
        _ => quantity.name.to_ascii_lowercase(),
    };
    let mut words: Vec<_> = source.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    words.retain(|word| !word.is_empty() && *word != unit);
    if quantity.unit == Unit::Percent {
        words.retain(|word| *word != "percent");
    }
    if !unit.is_empty() {
        words.push(unit);
    }
    if kind == MetricType::Counter {
        words.push("total");
    } else if words
        .last()
        .is_none_or(|last| RESERVED_ENDINGS.contains(last))
    {
        words.push("value");
    }
    words.join("_")
}

//! Prometheus's text exposition format.

use std::fmt::Write;

use crate::text::distinct;

/// What every metric's name starts with.
pub(super) const PREFIX: &str = "pmtop_";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MetricType {
    Counter,
    Gauge,
}

/// The labels of a series, as they stand between its braces.
#[derive(Clone, Debug, Default)]
pub(super) struct Labels(String);

impl Labels {
    /// These labels and one more, whose value may be any text.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        let comma = if self.0.is_empty() { "" } else { "," };
        let value = escape(value).replace('"', "\\\"");
        let _ = write!(self.0, "{comma}{key}=\"{value}\"");
        self
    }
}

/// Appends a metric with its series to a page. A metric with no series is left out.
pub(super) fn write_metric(
    page: &mut String,
    name: &str,
    kind: MetricType,
    help: &str,
    series: impl IntoIterator<Item = (Labels, f64)>,
) {
    let kind = match kind {
        MetricType::Counter => "counter",
        MetricType::Gauge => "gauge",
    };
    for (at, (Labels(labels), number)) in series.into_iter().enumerate() {
        if at == 0 {
            let _ = writeln!(page, "# HELP {PREFIX}{name} {}", escape(help));
            let _ = writeln!(page, "# TYPE {PREFIX}{name} {kind}");
        }
        if labels.is_empty() {
            let _ = writeln!(page, "{PREFIX}{name} {number}");
        } else {
            let _ = writeln!(page, "{PREFIX}{name}{{{labels}}} {number}");
        }
    }
}

fn escape(text: &str) -> String {
    distinct(text).replace('\\', "\\\\")
}

//! The page that `pmtop serve` gives to Prometheus: counters that only rise, and each metric's
//! latest value.

mod exporter;
mod exposition;
mod metric;
mod series;
#[cfg(test)]
mod tests;

pub(crate) use self::exporter::Exporter;

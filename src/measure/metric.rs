//! Metrics written in Rust.

use crate::registry::Context;

/// A metric that a formula cannot express. Formulas and other metrics can use it by name.
///
/// ```
/// use pmtop::{Inputs, Metric, Registry};
///
/// struct FaultMagnitude;
///
/// impl Metric for FaultMagnitude {
///     fn name(&self) -> &str {
///         "fault-magnitude"
///     }
///
///     fn events(&self) -> Vec<&str> {
///         vec!["page-faults"]
///     }
///
///     fn calculate(&self, inputs: &Inputs<'_>) -> Option<f64> {
///         let faults = inputs.get("page-faults")?;
///         (faults > 0.0).then(|| faults.log10())
///     }
/// }
///
/// let mut registry = Registry::new();
/// registry.add_metric(FaultMagnitude)?;
/// registry.add_formula("fault-decibels", "10 * fault-magnitude")?;
/// # Ok::<(), pmtop::Error>(())
/// ```
pub trait Metric: Send + Sync + 'static {
    /// The name under which [`Registry::add_metric`](crate::Registry::add_metric) adds it.
    fn name(&self) -> &str;

    /// The events, and other metrics, that it needs. They are counted together where they fit.
    fn events(&self) -> Vec<&str>;

    /// Its value, or `None` where it has none.
    ///
    /// It is called only when all that it needs was measured; otherwise the metric is absent for
    /// the same reason as its input.
    fn calculate(&self, inputs: &Inputs<'_>) -> Option<f64>;
}

/// What a [`Metric`] calculates from.
#[derive(Debug)]
pub struct Inputs<'a> {
    pub(super) names: &'a [String],
    pub(super) values: &'a [f64],
    pub(super) context: &'a Context,
}

impl Inputs<'_> {
    /// The count or value of one of [`Metric::events`]; `None` for any other name.
    pub fn get(&self, name: &str) -> Option<f64> {
        let index = self.names.iter().position(|known| known == name)?;
        self.values.get(index).copied()
    }

    /// The wall time that was measured.
    pub fn seconds(&self) -> f64 {
        self.context.seconds
    }
}

//! The names that a program can measure.

use std::sync::Arc;

use super::{Error, Inputs, Metric};
use crate::{
    formula,
    registry::{self, Context, Quantity},
    source::{self, Backend},
};

/// Events and metrics by name: all that `pmtop list --all` shows, and those that a program adds.
///
/// A name that is added hides any earlier one. The user's own `metrics.toml` is not read.
///
/// ```
/// let mut registry = pmtop::Registry::new();
/// registry.add_event("l2-fills", "r1ff1")?;
/// registry.add_formula("l2-fills-pki", "1000 * l2-fills / instructions")?;
///
/// let error = registry.add_formula("rate-of-faults", "rate(page-fualts)").unwrap_err();
/// assert!(error.to_string().contains("did you mean page-faults"));
/// # Ok::<(), pmtop::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Registry(
    pub(super) registry::NameRegistry,
    pub(super) Arc<dyn Backend>,
);

impl Registry {
    /// The built-in names, and those of this machine.
    pub fn new() -> Self {
        let backend = source::host();
        Self(backend.registry(), backend)
    }

    /// Gives a name to an event, spelt as for `pmtop -e`: `cpu/event=0xf1,umask=0x1f/`, `r00c0`...
    ///
    /// # Errors
    ///
    /// If the name is malformed, or `event` is not one event.
    pub fn add_event(&mut self, name: &str, event: &str) -> Result<(), Error> {
        formula::check_name(name).map_err(|why| Error::new(why.to_string()))?;
        self.0.define_event(name, event).map_err(Error::in_name)
    }

    /// Adds a metric written in pmtop's formula language.
    ///
    /// # Errors
    ///
    /// If the name or the formula is wrong. The error points at the fault.
    pub fn add_formula(&mut self, name: &str, formula: &str) -> Result<(), Error> {
        formula::check_name(name).map_err(|why| Error::new(why.to_string()))?;
        let defined = self.0.define(name, formula);
        defined
            .map(drop)
            .map_err(|fault| Error::new(fault.render(formula)))
    }

    /// Adds a metric written in Rust, under its own name.
    ///
    /// # Errors
    ///
    /// If its name is malformed, or it needs a name that is unknown.
    pub fn add_metric(&mut self, metric: impl Metric) -> Result<(), Error> {
        let name = metric.name().to_owned();
        self.add_metric_as(&name, metric)
    }

    /// Adds a metric written in Rust, under another name than its own.
    ///
    /// # Errors
    ///
    /// As for [`add_metric`](Self::add_metric).
    pub fn add_metric_as(&mut self, name: &str, metric: impl Metric) -> Result<(), Error> {
        let names: Vec<String> = metric.events().into_iter().map(Into::into).collect();
        let inputs = names.clone();
        let calculation = move |values: &[f64], context: &Context| {
            metric.calculate(&Inputs {
                names: &names,
                values,
                context,
            })
        };
        let defined = self.0.define_native(name, inputs, Arc::new(calculation));
        defined.map(drop).map_err(Error::in_name)
    }

    pub(super) fn quantity(&self, name: &str) -> Result<Quantity, Error> {
        self.0.quantity(name).map_err(Error::in_name)
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

//! The names that a command can use, on this machine, another CPU or a recording.

use std::sync::Arc;

use crate::{
    machine::Machine,
    recording::Reader,
    registry::{Availability, NameRegistry, View},
    source::Backend,
};

/// The view that holds the columns with which a recording was made.
pub(crate) const RECORDED_VIEW: &str = "recorded";

/// A registry, and the means to warn which of its events have values.
pub(crate) struct Catalog {
    pub registry: NameRegistry,
    pub availability: Box<dyn Availability + Send>,
    /// Faults in the definitions that were loaded, not yet shown.
    pub warnings: Vec<String>,
}

impl Catalog {
    /// The built-in names of the running machine.
    pub fn of_host(backend: &dyn Backend) -> Self {
        Self {
            registry: backend.registry(),
            availability: backend.availability(),
            warnings: Vec::new(),
        }
    }

    /// The names that a recording has.
    pub(super) fn of_recording(reader: &Reader) -> Self {
        let (registry, warnings) = reader.columns().registry(reader.header().machine.clone());
        Self {
            registry,
            availability: Box::new(reader.availability()),
            warnings,
        }
    }

    pub fn machine(&self) -> &Arc<Machine> {
        self.registry.machine()
    }

    /// Adds the view of a recording's columns. They stay even where they were absent, as they did
    /// live.
    pub(super) fn add_recorded_view(&mut self, reader: &Reader) {
        let mut columns = Vec::new();
        for name in &reader.columns().shown {
            match self.registry.column(name) {
                Ok(_) => columns.push(name.clone()),
                Err(why) => (self.warnings).push(format!("a recorded column is left out: {why}")),
            }
        }
        self.registry.add_view(View {
            name: RECORDED_VIEW.to_owned(),
            description: "The columns that were recorded".to_owned(),
            without_pmu: columns.clone(),
            columns,
        });
    }
}

//! Events and metrics by name.
//!
//! A name is looked up in this order: reserved words, the user's definitions (the latest first),
//! `metrics.toml`, generic events, the files of `cpus/`, sysfs, vendors' tables.

mod arm;
mod build;
mod catalogue;
mod definitions;
mod described;
mod event;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod export;
mod facts;
mod family;
mod generic;
mod kernel;
mod latency;
mod listing;
mod lookup;
mod metrics_file;
mod pmus;
mod probes;
mod quantity;
mod remedy;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod save;
mod spelling;
mod table;
mod terms;
#[cfg(test)]
mod tests;
mod vendor;
mod view;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use rustc_hash::FxHashMap;

pub(crate) use self::{
    arm::arm_lacks,
    catalogue::Entry,
    definitions::{BadEntry, FILE_LIMIT},
    described::Described,
    event::{Account, Availability, Counting, Encoding, Event, EventUnit, Mode, Probe},
    probes::Tracepoints,
    quantity::{Better, Calculation, Context, Input, Kind, Quantity, Unit},
    spelling::split_list,
    vendor::{ListingFormat, TABLE_LIMIT, read_listing},
    view::{Selection, View},
};
use self::{
    build::Builder,
    catalogue::Catalogue,
    definitions::{Body, Definition},
    table::Table,
    vendor::{Folder, Vendor},
};
use crate::{
    files, files::FileError, formula, formula::Diagnostic, machine::Machine, problem::Problem,
};

#[derive(Clone)]
pub(crate) struct Registry {
    machine: Arc<Machine>,
    /// The user's, from files and from this run.
    definitions: FxHashMap<String, Definition>,
    /// All of them, once the user has added one.
    views: Option<Vec<View>>,
    recorded: FxHashMap<String, Arc<Event>>,
    tracepoints: Option<Arc<dyn Tracepoints>>,
    family: Arc<OnceLock<Table>>,
    table_folders: Vec<Folder>,
    vendor: Arc<OnceLock<Vendor>>,
    catalogue: OnceLock<Arc<Catalogue>>,
}

impl Registry {
    /// The built-in names and the machine's own. Tracepoints need `with_tracepoints`.
    pub fn new(machine: Arc<Machine>) -> Self {
        Self {
            machine,
            definitions: FxHashMap::default(),
            views: None,
            recorded: FxHashMap::default(),
            tracepoints: None,
            family: Arc::default(),
            table_folders: Vec::new(),
            vendor: Arc::default(),
            catalogue: OnceLock::new(),
        }
    }

    pub fn with_tracepoints(self, tracepoints: impl Tracepoints + 'static) -> Self {
        Self {
            tracepoints: Some(Arc::new(tracepoints)),
            catalogue: OnceLock::new(),
            ..self
        }
    }

    /// Adds a folder of vendors' tables, which is read when a name is first not found elsewhere.
    /// If `is_expected`, finding nothing for this CPU in it is worth a warning.
    pub fn add_tables(&mut self, folder: &Path, is_expected: bool) {
        self.table_folders.push(Folder {
            path: folder.to_owned(),
            is_expected,
        });
        self.vendor = Arc::default();
        self.catalogue.take();
    }

    /// What was wrong with the vendors' tables, if they have been read. Printable.
    pub fn table_warnings(&self) -> &[String] {
        self.vendor.get().map_or(&[], |vendor| &vendor.warnings)
    }

    /// Why there are no tracepoints to list on the running machine.
    pub fn tracepoint_problem(&self) -> Option<Problem> {
        self.tracepoints.as_ref()?.names().err()
    }

    pub fn machine(&self) -> &Arc<Machine> {
        &self.machine
    }

    /// One event or metric. A name that is known but lacking here resolves too, to missing events.
    pub fn quantity(&self, name: &str) -> Result<Quantity, Diagnostic> {
        Builder::new(self, None).named(name)
    }

    /// Checks a formula without defining it. Spans are in `text`.
    pub fn formula(&self, name: Option<&str>, text: &str) -> Result<Quantity, Diagnostic> {
        if let Some(name) = name {
            formula::check_name(name).map_err(|why| Diagnostic::error(0..0, why))?;
        }
        let definition = self.redefinition(name.unwrap_or(text.trim()), text);
        let builder = Builder::new(self, name.map(|_| &definition));
        builder.defined(&definition)
    }

    /// Defines a metric, or replaces one, for the rest of this run. A fault changes nothing.
    pub fn define(&mut self, name: &str, text: &str) -> Result<Quantity, Diagnostic> {
        let quantity = self.formula(Some(name), text)?;
        self.declare(name, quantity.formula.as_deref().unwrap_or(text));
        Ok(quantity)
    }

    pub fn is_defined_by_user(&self, name: &str) -> bool {
        self.definitions.contains_key(name)
    }

    /// Like `define`, but unchecked, so that several metrics can be given in any order.
    pub fn declare(&mut self, name: &str, text: &str) {
        self.insert(self.redefinition(name, text));
    }

    /// Names an event, as `[events]` in a metrics file does. A fault changes nothing.
    pub fn define_event(&mut self, name: &str, text: &str) -> Result<(), Diagnostic> {
        let definition = Definition::new(name, Kind::Event, Body::Formula(text.to_owned()));
        Builder::new(self, Some(&definition)).defined(&definition)?;
        self.insert(definition);
        Ok(())
    }

    /// Defines a metric that is worked out in Rust from the values of `inputs`.
    pub fn define_native(
        &mut self,
        name: &str,
        inputs: Vec<String>,
        calculation: Calculation,
    ) -> Result<Quantity, Diagnostic> {
        formula::check_name(name).map_err(|why| Diagnostic::error(0..0, why))?;
        let definition = Definition::new(name, Kind::Metric, Body::Native(inputs, calculation));
        let quantity = Builder::new(self, Some(&definition)).defined(&definition)?;
        self.insert(definition);
        Ok(quantity)
    }

    /// Makes a name stand for an event as it was resolved elsewhere, such as in a recording.
    pub fn add_event(&mut self, name: &str, event: Arc<Event>) {
        self.recorded.insert(name.to_owned(), event);
        self.catalogue.take();
    }

    /// Adds the good entries of a metrics file on top of what is known, and returns the bad ones.
    pub fn load(&mut self, path: &Path) -> Result<Vec<BadEntry>, FileError> {
        let text = files::read_text(path, FILE_LIMIT)?;
        Ok(self.load_text(path, &text))
    }

    /// A new formula for one of the user's own metrics keeps its heading and its unit.
    fn redefinition(&self, name: &str, text: &str) -> Definition {
        let body = Body::Formula(text.to_owned());
        match self.definitions.get(name) {
            Some(known) => Definition {
                body,
                is_saved: false,
                ..known.clone()
            },
            None => Definition::new(name, Kind::Metric, body),
        }
    }

    fn insert(&mut self, definition: Definition) -> Option<Definition> {
        self.catalogue.take();
        self.definitions.insert(definition.name.clone(), definition)
    }

    /// The machine is known only by its CPU id.
    fn is_described(&self) -> bool {
        self.machine.cpus.is_empty() && self.machine.cpu_id.is_some()
    }

    fn family(&self) -> &Table {
        self.family.get_or_init(|| family::table(&self.machine))
    }

    fn vendor(&self) -> &Table {
        &self
            .vendor
            .get_or_init(|| vendor::load(&self.table_folders, &self.machine))
            .table
    }
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let defined: Vec<_> = self.definitions.keys().collect();
        out.debug_struct("Registry")
            .field("defined", &defined)
            .finish_non_exhaustive()
    }
}

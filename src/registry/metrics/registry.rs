//! The registry as the rest of pmtop uses it.

use std::{fmt, path::Path, sync::Arc};

use super::{
    build::QuantityBuilder,
    built_in::built_in,
    catalogue::CatalogueEntry,
    compile,
    definition::{Body, Definition},
    file::MAX_METRICS_FILE_BYTES,
    load::{self, BadEntry},
    namespace::Namespace,
    quantity::Quantity,
    recipe::Calculation,
    selection::{self, Selection},
    unit::Kind,
    view::View,
};
#[cfg(feature = "cli")]
use super::{
    export,
    nodes::{self, tree::NodeTree},
    save::{self, SaveError},
};
use crate::{
    files::{self, FileError},
    formula::{self, Diagnostic, KnownNames},
    machine::Machine,
    problem::Problem,
    registry::events::{
        event::{Availability, Event},
        tracepoints::Tracepoints,
        uprobe::Builds,
    },
};

/// The events, metrics and views that one user can name on one machine.
///
/// It turns a name or a formula into a `Quantity`, which says what to count and how to work out a
/// value. It opens no counter, and reads each table only when a name first needs it.
#[derive(Clone)]
pub(crate) struct NameRegistry {
    pub(in crate::registry) names: Namespace,
    /// All views, once the user has added one. Until then the built-in file need not be parsed.
    views: Option<Vec<View>>,
}

impl NameRegistry {
    /// The built-in names and the machine's own. Tracepoints need `with_tracepoints`.
    pub fn new(machine: Arc<Machine>) -> Self {
        Self {
            names: Namespace::new(machine),
            views: None,
        }
    }

    pub fn with_tracepoints(mut self, tracepoints: impl Tracepoints + 'static) -> Self {
        self.names.events_mut().tracepoints = Some(Arc::new(tracepoints));
        self
    }

    /// Adds a folder of vendors' tables, which is read when a name is first not found elsewhere.
    /// If `is_expected`, finding nothing for this CPU in it is worth a warning.
    pub fn add_tables(&mut self, folder: &Path, is_expected: bool) {
        self.names
            .events_mut()
            .tables
            .add_folder(folder, is_expected);
    }

    /// Makes a name stand for an event as it was resolved elsewhere, such as in a recording.
    pub fn add_event(&mut self, name: &str, event: Arc<Event>) {
        self.names
            .events_mut()
            .recorded
            .insert(name.to_owned(), event);
    }

    /// Puts uprobes in the files of one of several commands that are compared.
    pub fn set_builds(&mut self, builds: Builds) {
        self.names.events_mut().builds = builds;
    }

    /// The tracepoints that a pattern with `*` or `?` matches.
    pub fn matching(&self, pattern: &str) -> Result<Vec<String>, Problem> {
        self.names.events().matching(pattern)
    }

    pub fn machine(&self) -> &Arc<Machine> {
        self.names.machine()
    }

    /// What was wrong with the vendors' tables, if they have been read, as lines safe to print.
    pub fn table_warnings(&self) -> &[String] {
        match self.names.tables().vendor_if_read() {
            Some(vendor) => &vendor.warnings,
            None => &[],
        }
    }

    /// Why there are no tracepoints to list on the running machine.
    pub fn tracepoint_problem(&self) -> Option<Problem> {
        self.names.events().tracepoints.as_ref()?.names().err()
    }

    /// One event or metric. A name that is known but lacking here resolves too, to missing events.
    pub fn quantity(&self, name: &str) -> Result<Quantity, Diagnostic> {
        compile::name(&self.names, name)
    }

    /// Checks a formula without defining it. Spans are in `text`.
    pub fn formula(&self, name: Option<&str>, text: &str) -> Result<Quantity, Diagnostic> {
        compile::formula(&self.names, name, text)
    }

    /// A name in any spelling with no quotes, or else a formula.
    pub fn column(&self, text: &str) -> Result<Quantity, Diagnostic> {
        compile::column(&self.names, text)
    }

    /// Defines a metric, or replaces one, for the rest of this run. A fault changes nothing.
    pub fn define(&mut self, name: &str, text: &str) -> Result<Quantity, Diagnostic> {
        let quantity = self.formula(Some(name), text)?;
        self.declare(name, quantity.formula.as_deref().unwrap_or(text));
        Ok(quantity)
    }

    /// Like `define`, with a label, a unit or a direction.
    #[cfg(feature = "cli")]
    pub fn define_shown_as(
        &mut self,
        name: &str,
        text: &str,
        presentation: super::presentation::Presentation,
    ) -> Result<Quantity, Diagnostic> {
        let checked = self.formula(Some(name), text)?;
        let known = (self.names).redefinition(name, checked.formula.as_deref().unwrap_or(text));
        self.insert_checked(Definition {
            label: presentation.label.or(known.label),
            unit: presentation.unit.or(known.unit),
            better: presentation.better.or(known.better),
            ..known
        })
    }

    /// Like `define`, but unchecked, so that several metrics can be given in any order.
    pub fn declare(&mut self, name: &str, text: &str) {
        self.names.insert(self.names.redefinition(name, text));
    }

    /// Names an event, as `[events]` in a metrics file does. A fault changes nothing.
    pub fn define_event(&mut self, name: &str, text: &str) -> Result<(), Diagnostic> {
        let body = Body::Formula(text.to_owned());
        self.insert_checked(Definition::new(name, Kind::Event, body))?;
        Ok(())
    }

    /// Defines a metric that is worked out in Rust from the values of `inputs`.
    pub fn define_native(
        &mut self,
        name: &str,
        inputs: Vec<String>,
        calculation: Calculation,
    ) -> Result<Quantity, Diagnostic> {
        formula::check_name(name)?;
        let body = Body::Native(inputs, calculation);
        self.insert_checked(Definition::new(name, Kind::Metric, body))
    }

    fn insert_checked(&mut self, definition: Definition) -> Result<Quantity, Diagnostic> {
        let quantity = QuantityBuilder::new(&self.names, Some(&definition)).defined(&definition)?;
        self.names.insert(definition);
        Ok(quantity)
    }

    pub fn is_defined_by_user(&self, name: &str) -> bool {
        self.names.users().contains_key(name)
    }

    /// Adds the good entries of a metrics file on top of what is known, and returns the bad ones.
    pub fn load(&mut self, path: &Path) -> Result<Vec<BadEntry>, FileError> {
        let text = files::read_text(path, MAX_METRICS_FILE_BYTES)?;
        Ok(self.load_text(path, &text))
    }

    /// Like `load`, for a text that has been read. `path` is only for the messages.
    pub fn load_text(&mut self, path: &Path, text: &str) -> Vec<BadEntry> {
        let (views, faults) = load::load(&mut self.names, path, text);
        for view in views {
            self.add_view(view);
        }
        faults
    }

    /// Saves a metric in a file, with any unsaved metrics that it names, and adds it to the view of
    /// saved columns there. An error changes nothing.
    #[cfg(feature = "cli")]
    pub fn save_metric(&self, path: &Path, name: &str, formula: &str) -> Result<(), SaveError> {
        save::metric(&self.names, path, name, formula)
    }

    /// Takes a name off the file's view of saved columns.
    #[cfg(feature = "cli")]
    pub fn unsave_column(&self, path: &Path, name: &str) -> Result<(), SaveError> {
        save::without_column(&self.names, path, name)
    }

    /// Saves a view in the same way. A column is a name or a formula.
    #[cfg(feature = "cli")]
    pub fn save_view(&self, path: &Path, name: &str, columns: &[String]) -> Result<(), SaveError> {
        save::view(&self.names, path, name, columns)
    }

    /// The definitions behind some columns, as the text of a metrics file.
    #[cfg(feature = "cli")]
    pub fn export(&self, columns: &[Quantity]) -> String {
        export::definitions(&self.names, columns)
    }

    /// The nodes by which a row is explained, as far as they can be counted.
    #[cfg(feature = "cli")]
    pub fn node_tree(&self, availability: &dyn Availability) -> NodeTree {
        nodes::build::tree(&self.names, availability)
    }

    /// The built-in views, then the user's.
    pub fn views(&self) -> &[View] {
        match &self.views {
            Some(views) => views,
            None => &built_in().views,
        }
    }

    /// Adds a view, or replaces the one of that name.
    pub fn add_view(&mut self, view: View) {
        let views = self.views.get_or_insert_with(|| built_in().views.clone());
        match views.iter_mut().find(|known| known.name == view.name) {
            Some(known) => *known = view,
            None => views.push(view),
        }
    }

    /// What can be counted of a view, which may be nothing, and why not the rest. None if there is
    /// no such view.
    pub fn select(&self, name: &str, availability: &dyn Availability) -> Option<Selection> {
        let view = self.views().iter().find(|view| view.name == name)?;
        Some(selection::select(&self.names, view, availability))
    }

    /// Every name, topic by topic. The first call reads the vendor's tables and the tracepoints.
    pub fn entries(&self) -> &[CatalogueEntry] {
        self.names.catalogue().entries()
    }

    /// Up to `limit` names that start with `prefix`, or else hold it, the likeliest first.
    pub fn complete(&self, prefix: &str, limit: usize) -> Vec<&CatalogueEntry> {
        self.names.catalogue().complete(prefix, limit)
    }

    /// The entries with every word in their name, topic or description, matching names first.
    pub fn search(&self, words: &str) -> Vec<&CatalogueEntry> {
        self.names.catalogue().search(words)
    }
}

impl KnownNames for NameRegistry {
    fn knows(&self, name: &str) -> bool {
        self.names.knows(name)
    }

    fn suggestions(&self, name: &str) -> Vec<String> {
        self.names.suggestions(name)
    }

    fn completes(&self, prefix: &str) -> bool {
        self.names.completes(prefix)
    }

    fn rejection_reason(&self, name: &str) -> Option<String> {
        self.names.rejection_reason(name)
    }
}

impl fmt::Debug for NameRegistry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let defined: Vec<_> = self.names.users().keys().collect();
        out.debug_struct("NameRegistry")
            .field("defined", &defined)
            .finish_non_exhaustive()
    }
}

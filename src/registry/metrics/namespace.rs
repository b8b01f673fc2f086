//! What a name means: the order in which its sources are asked.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::{
    built_in::built_in,
    catalogue::{Catalogue, VENDOR_PREFIX},
    definition::{Body, Definition},
    latency,
    nodes::definition::NodeDefinition,
    unit::{Better, Kind, Unit},
};
use crate::{
    formula::{Diagnostic, KnownNames, ReservedWord, TextSpan},
    machine::Machine,
    problem::Problem,
    registry::{
        events::{
            encoding::Mode,
            error::NameError,
            event::Event,
            generic,
            modifiers::Modifiers,
            pmus,
            registry::EventRegistry,
            syntax::{self, EventSyntax, SyntaxError, with_mode},
            table::TableMetric,
            tables::CpuTables,
        },
        similar::closest,
    },
};

/// How much of a name an error quotes.
const MAX_QUOTED_CHARS: usize = 100;
/// After a name that is known, so few letters behind a colon are a wrong modifier, not a
/// tracepoint.
const MAX_MODIFIER_BYTES: usize = 3;
/// An unknown name of at least this length is taken for the start of a known one.
const MIN_PREFIX_BYTES: usize = 4;

/// All names of one machine and one user: the events, with the definitions on top.
#[derive(Clone)]
pub(crate) struct Namespace {
    events: EventRegistry,
    /// The user's definitions, from files and from this run.
    users: FxHashMap<String, Definition>,
    /// The nodes of explanations that the user's files add or change, in their order.
    pub(super) nodes: Vec<NodeDefinition>,
    /// Made on demand, and dropped whenever a name changes.
    catalogue: OnceLock<Arc<Catalogue>>,
}

/// What a name stands for.
pub(super) enum Resolved<'a> {
    Reserved(ReservedWord),
    /// A definition of the user's, or of `metrics.toml`.
    Defined(&'a Definition),
    VendorMetric(&'a TableMetric),
    Event(Arc<Event>),
}

impl Namespace {
    pub fn new(machine: Arc<Machine>) -> Self {
        Self {
            events: EventRegistry::new(machine),
            users: FxHashMap::default(),
            nodes: Vec::new(),
            catalogue: OnceLock::new(),
        }
    }

    pub fn events(&self) -> &EventRegistry {
        &self.events
    }

    pub fn events_mut(&mut self) -> &mut EventRegistry {
        self.catalogue.take();
        &mut self.events
    }

    pub fn tables(&self) -> &CpuTables {
        &self.events.tables
    }

    pub fn machine(&self) -> &Arc<Machine> {
        &self.events.tables.machine
    }

    /// The user's definitions, by name.
    pub fn users(&self) -> &FxHashMap<String, Definition> {
        &self.users
    }

    /// Adds a definition unchecked, and returns the one that it replaces.
    pub fn insert(&mut self, definition: Definition) -> Option<Definition> {
        self.catalogue.take();
        self.users.insert(definition.name.clone(), definition)
    }

    pub fn remove(&mut self, name: &str) {
        self.catalogue.take();
        self.users.remove(name);
    }

    /// A metric with this formula. If the user has one of that name, it keeps its heading and unit.
    pub fn redefinition(&self, name: &str, text: &str) -> Definition {
        let body = Body::Formula(text.to_owned());
        match self.users.get(name) {
            Some(known) => Definition {
                body,
                is_saved: false,
                ..known.clone()
            },
            None => Definition::new(name, Kind::Metric, body),
        }
    }

    /// Every name. The first call reads the vendor's tables and the tracepoints.
    pub fn catalogue(&self) -> &Catalogue {
        self.catalogue
            .get_or_init(|| Arc::new(Catalogue::new(&self.events, &self.users)))
    }

    /// What a name stands for, and the modifiers that then hold: `outer` with the name's own.
    /// `draft` is a definition that is being checked, and hides any other of its name.
    pub(super) fn resolve<'a>(
        &'a self,
        name: &str,
        outer: &Modifiers,
        draft: Option<&'a Definition>,
    ) -> Result<(Resolved<'a>, Modifiers), NameError> {
        if let Some(resolved) = self.resolve_verbatim(name, outer, draft) {
            return Ok((resolved, outer.clone()));
        }
        let (syntax, letters) = syntax::parse(name)?;
        let mut modifiers = Modifiers {
            mode: letters.mode.unwrap_or(outer.mode),
            side: letters.side.or(outer.side),
            ..outer.clone()
        };
        // The name inside the modifiers, which may be a metric's: `ipc` of `cpu_atom/ipc/u`.
        let inner = match syntax {
            EventSyntax::Plain(name) => Some(name),
            EventSyntax::Terms { pmu, terms } if pmus::is_core(self.machine(), pmu) => {
                if self.machine().is_hybrid() && pmu != "cpu" {
                    modifiers.pmu = Some(pmu.to_owned());
                }
                Some(terms)
            }
            _ => None,
        };
        if let Some(resolved) = inner.and_then(|name| self.definition(name, &modifiers, draft)) {
            return Ok((resolved, modifiers));
        }
        let metric = || inner.and_then(|name| self.vendor_metric(name, &modifiers));
        let resolved = match self.event(syntax, &modifiers) {
            Ok(event) => {
                // Intel's metric `ICache_Misses` is spelt like another CPU's event `icache.misses`.
                let is_foreign = matches!(
                    event.missing_reason(),
                    Some(Problem::EventOfOtherCpu { .. })
                );
                match is_foreign.then(metric).flatten() {
                    Some(metric) => Resolved::VendorMetric(metric),
                    None => Resolved::Event(Arc::new(event)),
                }
            }
            Err(error) => match metric() {
                Some(metric) => Resolved::VendorMetric(metric),
                None => {
                    let foreign = self.events.resolve_foreign(syntax, &modifiers);
                    Resolved::Event(Arc::new(foreign.ok_or(error)?))
                }
            },
        };
        Ok((resolved, modifiers))
    }

    /// The meanings that a name has as it stands, before it is taken apart.
    fn resolve_verbatim<'a>(
        &'a self,
        name: &str,
        modifiers: &Modifiers,
        draft: Option<&'a Definition>,
    ) -> Option<Resolved<'a>> {
        if let Some(word) = ReservedWord::named(name) {
            return Some(Resolved::Reserved(word));
        }
        if let Some(resolved) = self.definition(name, modifiers, draft) {
            return Some(resolved);
        }
        if let Some(event) = self.events.find_recorded(name, modifiers) {
            return Some(Resolved::Event(event.clone()));
        }
        // A retire latency that has a mean has been replaced by that number already.
        if modifiers.in_vendor_table && latency::event_of(name).is_some() {
            let event = Event::missing(name, Problem::NoMeanLatency);
            return Some(Resolved::Event(Arc::new(event)));
        }
        None
    }

    fn definition<'a>(
        &'a self,
        name: &str,
        modifiers: &Modifiers,
        draft: Option<&'a Definition>,
    ) -> Option<Resolved<'a>> {
        if modifiers.in_vendor_table {
            // A vendor's metric can share its name with the event that it is made from.
            if !self.tables().vendor().events.find(name).is_empty() {
                return None;
            }
            return self
                .vendor_metric(name, modifiers)
                .map(Resolved::VendorMetric);
        }
        if let Some(own) = self.users_definition(name, draft) {
            return Some(Resolved::Defined(own));
        }
        // No built-in definition has a generic name, and parsing them is a third of a short `stat`.
        if generic::find(name).is_some() {
            return None;
        }
        // Built-in names are found in any case, and so is the user's replacement for one.
        let built_in = built_in().find(name)?;
        let own = self.users_definition(&built_in.name, draft);
        Some(Resolved::Defined(own.unwrap_or(built_in)))
    }

    fn users_definition<'a>(
        &'a self,
        name: &str,
        draft: Option<&'a Definition>,
    ) -> Option<&'a Definition> {
        match draft {
            Some(draft) if draft.name == name => Some(draft),
            _ => self.users.get(name),
        }
    }

    fn event(&self, syntax: EventSyntax<'_>, modifiers: &Modifiers) -> Result<Event, NameError> {
        let outcome = self.events.resolve(syntax, modifiers);
        let exists = outcome
            .as_ref()
            .is_ok_and(|event| event.missing_reason().is_none());
        if let EventSyntax::Tracepoint { system, name } = syntax
            && !exists
        {
            // Where tracefs cannot be read, `EVENT:MASK` would pass for a tracepoint.
            if let Some(event) = self.events.resolve_foreign(syntax, modifiers) {
                return Ok(event);
            }
            if name.len() <= MAX_MODIFIER_BYTES && self.knows(system) {
                return Err(SyntaxError::Modifier(name.to_owned()).into());
            }
        }
        outcome
    }

    /// The vendor's metric for the modifiers' core type, or else for the P-cores.
    fn vendor_metric(&self, name: &str, modifiers: &Modifiers) -> Option<&TableMetric> {
        let name = name.strip_prefix(VENDOR_PREFIX).unwrap_or(name);
        let mut metrics = self.tables().vendor().metrics.find(name);
        metrics.retain(|metric| {
            let is_for_one_type = metric.pmu != "cpu" && pmus::is_core(self.machine(), &metric.pmu);
            !is_for_one_type || modifiers.allow_pmu(&metric.pmu)
        });
        metrics
            .into_iter()
            .min_by_key(|metric| metric.pmu != "cpu_core")
    }

    /// The heading, description and unit of a name, as a definition whose body means nothing.
    pub(super) fn describe(&self, name: &str, resolved: &Resolved<'_>) -> Definition {
        let mut about = Definition::new(name, Kind::Metric, Body::PerCpu);
        match resolved {
            Resolved::Defined(definition) => return (*definition).clone(),
            Resolved::Reserved(word) => about.description = word.description().to_owned(),
            Resolved::VendorMetric(metric) => {
                about.description = metric.description.clone();
                about.unit = Some(Unit::named(&metric.unit));
            }
            Resolved::Event(event) => {
                about.kind = Kind::Event;
                let (inner, is_unmodified) = match syntax::parse(name) {
                    Ok((EventSyntax::Plain(inner), _)) => (inner, inner == name),
                    Ok((EventSyntax::Terms { terms, .. }, _)) => (terms, false),
                    _ => (name, false),
                };
                let Some(generic) = generic::find(inner) else {
                    about.description = self.events.description(inner, event);
                    about.label = name.strip_prefix("syscalls:sys_enter_").map(str::to_owned);
                    return about;
                };
                about.description = generic.description.clone();
                if is_unmodified {
                    about.label = Some(generic.label.clone());
                }
                about.warn = generic.warn();
                if generic.is_cost() {
                    about.better = Some(Better::Lower);
                }
            }
        }
        about
    }

    /// Whether a text is meant as one event or metric with no quotes, and not as a formula.
    pub fn is_one_name(&self, text: &str) -> bool {
        let text = text.trim();
        if !text.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            return false;
        }
        if !text.contains([' ', '+', '*', '(', '\'', '`', '<', '>', '-', '/']) {
            return true;
        }
        if !text.contains(' ') && self.knows(text) {
            return true;
        }
        // A wrong event should be reported as one, and not as a wrong division.
        let is_probe = text.starts_with("uprobe:") || text.starts_with("mem:");
        (is_probe || self.looks_like_terms(text)) && !text.contains('\'')
    }

    /// Whether a text has the form `pmu/terms/modifiers`, and is unlikely to be `a/b/c`.
    fn looks_like_terms(&self, text: &str) -> bool {
        let [pmu, terms, letters] = text.split('/').collect::<Vec<_>>()[..] else {
            return false;
        };
        let are_modifiers = letters
            .bytes()
            .all(|byte| byte.is_ascii_alphabetic() || byte == b':');
        if pmu.contains(' ') || !are_modifiers {
            return false;
        }
        letters.is_empty() || terms.contains('=') || !pmus::named(self.machine(), pmu).is_empty()
    }
}

/// Why a name did not resolve, as a fault at `span`.
pub(super) fn diagnostic(error: &NameError, name: &str, span: TextSpan) -> Diagnostic {
    if let NameError::Unknown = error {
        return Diagnostic::unknown_name(span, name);
    }
    let name: String = name.chars().take(MAX_QUOTED_CHARS).collect();
    Diagnostic::error(span, format!("{name}: {error}"))
}

impl KnownNames for Namespace {
    fn knows(&self, name: &str) -> bool {
        self.resolve(name, &Modifiers::default(), None).is_ok()
    }

    fn suggestions(&self, name: &str) -> Vec<String> {
        let (stem, mode) = match syntax::parse(name) {
            Ok((EventSyntax::Plain(stem), letters)) => (stem, letters.mode.unwrap_or_default()),
            _ => (name, Mode::Both),
        };
        let catalogue = self.catalogue();
        let names = catalogue.entries().iter().map(|entry| entry.name.as_str());
        let aliases = generic::ALL.iter().flat_map(|generic| generic.aliases);
        let mut meant = match generic::ALL
            .iter()
            .find(|it| it.label.eq_ignore_ascii_case(stem))
        {
            Some(under_this_heading) => vec![under_this_heading.name.as_str()],
            None => closest(stem, names.chain(aliases.copied())),
        };
        if meant.is_empty() && stem.len() >= MIN_PREFIX_BYTES {
            let completions = catalogue.complete(stem, 3);
            meant.extend(completions.iter().map(|entry| entry.name.as_str()));
        }
        let meant = meant.into_iter().map(|meant| with_mode(meant, mode));
        meant.filter(|meant| meant != name).collect()
    }

    fn completes(&self, prefix: &str) -> bool {
        self.catalogue().starting_with(prefix).next().is_some()
            || prefix
                .strip_suffix(':')
                .is_some_and(|name| self.knows(name))
    }

    fn rejection_reason(&self, name: &str) -> Option<String> {
        match self.resolve(name, &Modifiers::default(), None) {
            Ok(_) | Err(NameError::Unknown) => None,
            Err(error) => Some(diagnostic(&error, name, 0..0).message),
        }
    }
}

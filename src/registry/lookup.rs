//! What a name means: the order in which its sources are asked.

use std::sync::Arc;

use super::{
    Counting, Encoding, Event, EventUnit, Kind, Mode, Probe, Registry, Unit,
    catalogue::closest,
    definitions::{self, Body, Definition},
    generic, latency, probes,
    quantity::Reserved,
    spelling::{self, Spelling, with_mode},
    table::TableMetric,
};
use crate::{
    formula::{Diagnostic, Names, Span},
    machine::PmuKind,
    problem::Problem,
};

/// Reaches a vendor's metric whose name something earlier in the order has taken.
pub(super) const VENDOR_PREFIX: &str = "vendor.";

/// What the names around a name impose on it: `ipc:u` counts its inputs in user mode.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub mode: Mode,
    /// Core events count on this core type only.
    pub pmu: Option<String>,
    /// Time on another core type makes the counts unsupported, instead of adding nothing.
    pub must_stay_on_pmu: bool,
    /// Inside a vendor's formula, whose table's own metrics come first.
    pub in_vendor_table: bool,
}

impl Scope {
    pub fn is_plain(&self) -> bool {
        self.mode == Mode::Both && self.pmu.is_none()
    }
}

pub(super) enum Meaning<'a> {
    Reserved(Reserved),
    Defined(&'a Definition),
    Vendor(&'a TableMetric),
    Event(Arc<Event>),
}

#[derive(Debug)]
pub(super) enum Refusal {
    Unknown,
    Because(String),
}

impl Refusal {
    pub fn diagnostic(self, name: &str, span: Span) -> Diagnostic {
        match self {
            Self::Unknown => Diagnostic::unknown_name(span, name),
            Self::Because(why) => {
                let name: String = name.chars().take(100).collect();
                Diagnostic::error(span, format!("{name}: {why}"))
            }
        }
    }
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self::Because(why)
    }
}

impl Registry {
    /// The meaning, and the scope that the name's modifiers and PMU make for it.
    pub(super) fn meaning<'a>(
        &'a self,
        name: &str,
        outer: &Scope,
        draft: Option<&'a Definition>,
    ) -> Result<(Meaning<'a>, Scope), Refusal> {
        if let Some(word) = Reserved::named(name) {
            return Ok((Meaning::Reserved(word), outer.clone()));
        }
        if let Some(meaning) = self.definition(name, outer, draft) {
            return Ok((meaning, outer.clone()));
        }
        let recorded = self.recorded.get(&with_mode(name, outer.mode));
        if let Some(event) = recorded.filter(|_| outer.pmu.is_none()) {
            return Ok((Meaning::Event(event.clone()), outer.clone()));
        }
        // Those that have a mean are numbers by now.
        if latency::event_of(name).is_some() && outer.in_vendor_table {
            let problem = Problem::NoMeanLatency;
            let event = Event::missing(name, problem);
            return Ok((Meaning::Event(Arc::new(event)), outer.clone()));
        }
        let (spelling, mode) = spelling::parse(name)?;
        let mut scope = Scope {
            mode: mode.unwrap_or(outer.mode),
            ..outer.clone()
        };
        let inner = match spelling {
            Spelling::Plain(name) => Some(name),
            Spelling::Terms { pmu, terms } if self.is_core_pmu(pmu) => {
                if self.machine.core_pmus().count() > 1 && pmu != "cpu" {
                    scope.pmu = Some(pmu.to_owned());
                }
                Some(terms)
            }
            _ => None,
        };
        if let Some(meaning) = inner.and_then(|name| self.definition(name, &scope, draft)) {
            return Ok((meaning, scope));
        }
        let meaning = match self.event(spelling, &scope) {
            Ok(event) => Meaning::Event(Arc::new(in_mode(event, scope.mode)?)),
            Err(refusal) => match inner.and_then(|name| self.vendor_metric(name, &scope)) {
                Some(metric) => Meaning::Vendor(metric),
                None => return Err(refusal),
            },
        };
        Ok((meaning, scope))
    }

    fn definition<'a>(
        &'a self,
        name: &str,
        scope: &Scope,
        draft: Option<&'a Definition>,
    ) -> Option<Meaning<'a>> {
        if scope.in_vendor_table {
            // A vendor's metric can share its name with the event that it is made from.
            let is_event = !self.vendor().events.find(name).is_empty();
            return self
                .vendor_metric(name, scope)
                .filter(|_| !is_event)
                .map(Meaning::Vendor);
        }
        let users = |name: &str| {
            draft
                .filter(|draft| draft.name == name)
                .or(self.definitions.get(name))
        };
        let built_in = || {
            // No built-in definition has such a name, and reading them all is a third of a short `stat`.
            if generic::find(name).is_some() {
                return None;
            }
            let definition = definitions::built_in().find(name)?;
            users(&definition.name).or(Some(definition))
        };
        users(name).or_else(built_in).map(Meaning::Defined)
    }

    fn vendor_metric(&self, name: &str, scope: &Scope) -> Option<&TableMetric> {
        let name = name.strip_prefix(VENDOR_PREFIX).unwrap_or(name);
        let mut metrics = self.vendor().metrics.find(name);
        let is_for_another = |pmu: &str| {
            self.is_core_pmu(pmu)
                && pmu != "cpu"
                && scope.pmu.as_ref().is_some_and(|own| own != pmu)
        };
        metrics.retain(|metric| !is_for_another(&metric.pmu));
        metrics
            .into_iter()
            .min_by_key(|metric| metric.pmu != "cpu_core")
    }

    fn event(&self, spelling: Spelling<'_>, scope: &Scope) -> Result<Event, Refusal> {
        match spelling {
            Spelling::Plain(name) => self.plain_event(name, scope),
            Spelling::Terms { pmu, terms } => self.pmu_event(pmu, terms, scope),
            Spelling::Tracepoint { system, name } => self.tracepoint(system, name),
            Spelling::Breakpoint(place) => {
                Ok(single(&format!("mem:{place}"), probes::breakpoint(place)?))
            }
            Spelling::Uprobe { binary, function } => {
                let key = format!("uprobe:{binary}:{function}");
                let (binary, offset) = probes::locate(binary, function)?;
                let Some(pmu) = self.machine.pmu("uprobe") else {
                    return Ok(Event::missing(&key, Problem::NoUprobes));
                };
                let encoding = Encoding {
                    config2: offset,
                    probe: Some(Probe::uprobe(binary)),
                    ..Encoding::new(&pmu.name, PmuKind::Free, pmu.type_id, 0)
                };
                Ok(single(&key, encoding))
            }
        }
    }

    fn tracepoint(&self, system: &str, name: &str) -> Result<Event, Refusal> {
        let key = format!("{system}:{name}");
        let is_word = |text: &str, also: &[u8]| {
            let allowed = |byte: u8| byte.is_ascii_alphanumeric() || also.contains(&byte);
            !text.is_empty() && text.bytes().all(allowed)
        };
        let id = match &self.tracepoints {
            _ if !is_word(system, b"_-") || !is_word(name, b"_") => Ok(None),
            Some(tracepoints) => tracepoints.id(system, name),
            None => Err(Problem::NoRunningKernel),
        };
        match id {
            Ok(Some(id)) => {
                let kind = PmuKind::Free;
                Ok(single(
                    &key,
                    Encoding::new("tracepoint", kind, Encoding::TYPE_TRACEPOINT, id),
                ))
            }
            _ if name.len() <= 3 && self.knows(system) => Err(spelling::bad_modifier(name).into()),
            // With no list to ask, a hyphen may as well be a subtraction.
            Err(problem) if !system.contains('-') => Ok(Event::missing(&key, problem)),
            _ if name.is_empty() || system.contains('-') => Err(Refusal::Unknown),
            _ => Err("this kernel has no such tracepoint".to_owned().into()),
        }
    }

    /// The heading, description and unit of a name.
    pub(super) fn describe(&self, name: &str, meaning: &Meaning<'_>) -> Definition {
        let mut about = Definition::new(name, Kind::Metric, Body::PerCpu);
        match meaning {
            Meaning::Defined(definition) => return (*definition).clone(),
            Meaning::Reserved(word) => about.description = word.description().to_owned(),
            Meaning::Vendor(metric) => {
                about.description = metric.description.clone();
                about.unit = Some(Unit::named(&metric.unit));
            }
            Meaning::Event(event) => {
                about.kind = Kind::Event;
                let spelling = spelling::parse(name);
                let name = match spelling {
                    Ok((Spelling::Plain(name) | Spelling::Terms { terms: name, .. }, _)) => name,
                    _ => name,
                };
                if let Some(generic) = generic::find(name) {
                    let is_whole = matches!(spelling, Ok((Spelling::Plain(_), None)));
                    about.label = is_whole.then(|| generic.label.clone());
                    about.description = generic.description.clone();
                    about.better = generic.better();
                } else {
                    about.description = self.event_description(name, event);
                }
            }
        }
        about
    }

    fn event_description(&self, name: &str, event: &Event) -> String {
        let pmu = event
            .encodings()
            .first()
            .map(|encoding| encoding.pmu.as_str());
        match pmu {
            Some("tracepoint") => return "Hits of a kernel tracepoint".to_owned(),
            Some("breakpoint") => return "Accesses to an address".to_owned(),
            Some("uprobe") => return "Calls of a function".to_owned(),
            _ => {}
        }
        let tables = [
            Some(self.family()),
            self.vendor.get().map(|vendor| &vendor.table),
        ]
        .into_iter()
        .flatten();
        let listed = tables.flat_map(|table| table.events.find(name)).next();
        match (listed, super::listing::well_known(name), pmu) {
            (Some(listed), ..) => listed.description.clone(),
            (_, Some(description), _) => description.to_owned(),
            (_, _, Some(pmu)) => format!("An event of the {} PMU", super::pmus::stem(pmu)),
            _ => String::new(),
        }
    }

    /// Whether a text is meant as one event or metric with no quotes, and not as a formula.
    pub(super) fn is_one_name(&self, text: &str) -> bool {
        let text = text.trim();
        let has_operator = text.contains([' ', '+', '*', '(', '\'', '`', '<', '>', '-', '/']);
        let is_spelt_out = text.starts_with("uprobe:")
            || text.starts_with("mem:")
            || matches!(text.split('/').collect::<Vec<_>>()[..], [pmu, terms, modifiers]
                if !pmu.contains(' ')
                    && modifiers.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b':')
                    && (modifiers.is_empty() || terms.contains('=') || !self.pmus_named(pmu).is_empty()));
        let starts_as_name = text.starts_with(|first: char| first.is_alphabetic() || first == '_');
        starts_as_name
            && (!has_operator
                || !text.contains(' ') && self.knows(text)
                || is_spelt_out && !text.contains('\''))
    }
}

/// An event of one encoding, which counts occurrences.
pub(super) fn single(key: &str, encoding: Encoding) -> Event {
    Event {
        key: key.into(),
        unit: EventUnit::Count,
        counting: Counting::Perf {
            encodings: vec![encoding],
            names_its_pmu: false,
        },
    }
}

fn in_mode(mut event: Event, mode: Mode) -> Result<Event, Refusal> {
    if mode == Mode::Both {
        return Ok(event);
    }
    let key = with_mode(&event.key, mode);
    let is_clock = event.unit == EventUnit::Nanoseconds;
    let no_modes = Problem::EventHasNoModes {
        event: event.key.to_string(),
        is_clock,
    };
    match &mut event.counting {
        Counting::Missing(_) => {}
        // The kernel accepts the flags for its clocks, and then ignores them.
        _ if is_clock => event.counting = Counting::Missing(no_modes),
        // The same goes for a uprobe.
        _ if event.key.starts_with("uprobe:") && mode == Mode::Kernel => {
            event.counting = Counting::Missing(Problem::KernelModeUprobe);
        }
        Counting::Perf { encodings, .. } => {
            for encoding in encodings {
                if encoding.mode != Mode::Both && encoding.mode != mode {
                    return Err("its USR and OS bits contradict the modifier"
                        .to_owned()
                        .into());
                }
                encoding.mode = mode;
            }
        }
        _ => event.counting = Counting::Missing(no_modes),
    }
    Ok(Event {
        key: key.into(),
        ..event
    })
}

impl Names for Registry {
    fn knows(&self, name: &str) -> bool {
        self.meaning(name, &Scope::default(), None).is_ok()
    }

    fn suggestions(&self, name: &str) -> Vec<String> {
        let (stem, mode) = match spelling::parse(name) {
            Ok((Spelling::Plain(stem), Some(mode))) => (stem, mode),
            _ => (name, Mode::Both),
        };
        let aliases = generic::ALL
            .iter()
            .flat_map(|generic| generic.aliases)
            .copied();
        let names = self.entries().iter().map(|entry| entry.name.as_str());
        let mut meant = closest(stem, names.chain(aliases));
        if meant.is_empty() && stem.len() >= 4 {
            meant.extend(
                self.complete(stem, 3)
                    .iter()
                    .map(|entry| entry.name.as_str()),
            );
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

    fn objection(&self, name: &str) -> Option<String> {
        match self.meaning(name, &Scope::default(), None) {
            Err(refusal @ Refusal::Because(_)) => Some(refusal.diagnostic(name, 0..0).message),
            _ => None,
        }
    }
}

//! What a replay needs to know the recorded names, wherever it runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use crate::{
    machine::Machine,
    problem::Problem,
    registry::{Availability, Event, MAX_METRICS_FILE_BYTES, NameRegistry, Quantity},
};

/// Limits on what the `columns` lines of one file may add up to.
const MAX_EVENT_NAMES: usize = 4096;
const MAX_COLUMNS: usize = 256;
const MAX_DEFINITION_FILES: usize = 256;

/// How many of the recorded events a warning lists.
const MAX_LISTED_EVENTS: usize = 30;

/// The columns of a recording, with the events and definitions that give their names a meaning.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Columns {
    /// Names or formulas, in their order on screen.
    pub shown: Vec<String>,
    /// Each event under its key, and under the names by which it was asked for.
    pub(super) events: BTreeMap<String, Arc<Event>>,
    /// Metrics files, of which later ones override earlier ones.
    pub(super) definitions: Vec<String>,
}

/// The keys of the events that a recording has, as an `Availability`.
#[derive(Clone, Debug)]
pub(crate) struct Recorded(BTreeSet<Arc<str>>);

impl Columns {
    /// The columns `shown`. The events of `hidden` are recorded too, for formulas given at replay.
    pub fn new(registry: &NameRegistry, shown: &[Quantity], hidden: &[Quantity]) -> Self {
        let mut events = BTreeMap::new();
        for input in shown.iter().chain(hidden).flat_map(|column| &column.inputs) {
            events.insert(input.name.clone(), input.event.clone());
            events.insert(input.event.key.to_string(), input.event.clone());
        }
        Self {
            shown: shown.iter().map(|column| column.name.clone()).collect(),
            events,
            definitions: vec![registry.export(shown)],
        }
    }

    /// A registry of the recorded machine's names, and printable warnings about definitions that do
    /// not load.
    pub fn registry(&self, machine: Arc<Machine>) -> (NameRegistry, Vec<String>) {
        let mut registry = NameRegistry::new(machine);
        for (name, event) in &self.events {
            registry.add_event(name, event.clone());
        }
        let mut warnings = Vec::new();
        for text in &self.definitions {
            if text.len() > MAX_METRICS_FILE_BYTES {
                continue;
            }
            let faults = registry.load_text(Path::new("the recording's definitions"), text);
            warnings.extend(faults.iter().map(ToString::to_string));
        }
        (registry, warnings)
    }

    pub(super) fn availability(&self) -> Recorded {
        Recorded(
            self.events
                .values()
                .map(|event| event.key.clone())
                .collect(),
        )
    }

    /// Adds the columns of a later `columns` line.
    pub(super) fn extend(&mut self, later: Self) {
        for name in later.shown {
            if self.shown.len() < MAX_COLUMNS && !self.shown.contains(&name) {
                self.shown.push(name);
            }
        }
        let room = MAX_EVENT_NAMES.saturating_sub(self.events.len());
        self.events.extend(later.events.into_iter().take(room));
        for text in later.definitions {
            self.definitions.retain(|known| *known != text);
            if self.definitions.len() < MAX_DEFINITION_FILES {
                self.definitions.push(text);
            }
        }
    }
}

impl Availability for Recorded {
    fn of(&self, event: &Event) -> Result<(), Problem> {
        if self.0.contains(&event.key) {
            return Ok(());
        }
        let listed = self.0.iter().take(MAX_LISTED_EVENTS);
        Err(Problem::NotRecorded {
            recorded: listed.map(ToString::to_string).collect(),
        })
    }
}

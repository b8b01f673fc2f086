//! What a replay needs to know the recorded names, wherever it runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{
    machine::Machine,
    problem::Problem,
    registry::{Availability, Event, FILE_LIMIT, Quantity, Registry},
};

const MOST_NAMES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Columns {
    /// Names or formulas, in their order on screen.
    pub shown: Vec<String>,
    /// Each event under its key, and under the names by which it was asked for.
    events: BTreeMap<String, Arc<Event>>,
    /// Metrics files, of which later ones override earlier ones.
    definitions: Vec<String>,
}

/// Which events a recording has.
#[derive(Clone, Debug)]
pub(crate) struct Recorded(BTreeSet<Arc<str>>);

impl Columns {
    /// `also` is counted but not shown.
    pub fn new(registry: &Registry, shown: &[Quantity], also: &[Quantity]) -> Self {
        let inputs = shown.iter().chain(also).flat_map(|column| &column.inputs);
        let names = inputs.flat_map(|input| {
            [&*input.name, &*input.event.key].map(|name| (name.to_owned(), input.event.clone()))
        });
        Self {
            shown: shown.iter().map(|column| column.name.clone()).collect(),
            events: names.collect(),
            definitions: vec![registry.export(shown)],
        }
    }

    /// The recorded machine's names, and printable warnings about definitions that do not load.
    pub fn registry(&self, machine: Arc<Machine>) -> (Registry, Vec<String>) {
        let mut registry = Registry::new(machine);
        for (name, event) in &self.events {
            registry.add_event(name, event.clone());
        }
        let mut warnings = Vec::new();
        for text in self.definitions.iter().filter(|it| it.len() <= FILE_LIMIT) {
            let faults = registry.load_text(Path::new("the recording's definitions"), text);
            warnings.extend(faults.iter().map(ToString::to_string));
        }
        (registry, warnings)
    }

    pub(super) fn availability(&self) -> Recorded {
        Recorded(self.events.values().map(|it| it.key.clone()).collect())
    }

    /// Adds what was shown later on.
    pub(super) fn extend(&mut self, later: Self) {
        const MOST_COLUMNS: usize = 256;
        for name in later.shown {
            if self.shown.len() < MOST_COLUMNS && !self.shown.contains(&name) {
                self.shown.push(name);
            }
        }
        let room = MOST_NAMES.saturating_sub(self.events.len());
        self.events.extend(later.events.into_iter().take(room));
        for text in later.definitions {
            self.definitions.retain(|known| *known != text);
            if self.definitions.len() < MOST_COLUMNS {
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
        let recorded = self.0.iter().take(30).map(ToString::to_string).collect();
        Err(Problem::NotRecorded { recorded })
    }
}

//! What the formula editor asks of the registry, for `benches/keystrokes.rs` to time.

use std::{path::Path, sync::Arc};

use super::metrics::registry::NameRegistry;

/// A registry with a folder of vendors' tables, which the first question loads.
#[derive(Debug)]
pub struct EditorLookups(NameRegistry);

impl EditorLookups {
    /// Reads nothing yet.
    pub fn new(tables: &Path) -> Self {
        let mut registry = NameRegistry::new(Arc::default());
        registry.add_tables(tables, true);
        Self(registry)
    }

    /// Every name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.entries().iter().map(|entry| entry.name.as_str())
    }

    /// Whether a formula is right. A wrong name costs a search for suggestions.
    pub fn check(&self, formula: &str) -> bool {
        self.0.formula(None, formula).is_ok()
    }

    /// How many completions the editor would list.
    pub fn complete(&self, prefix: &str) -> usize {
        self.0.complete(prefix, 10).len()
    }

    /// How many entries have these words.
    pub fn search(&self, words: &str) -> usize {
        self.0.search(words).len()
    }
}

//! The metrics, counts and views of `metrics.toml`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{definition::Definition, file, view::View};

pub(crate) const BUILT_IN_TEXT: &str = include_str!("../../../metrics.toml");

/// The contents of `metrics.toml`.
pub(crate) struct BuiltIn {
    pub definitions: Vec<Definition>,
    pub views: Vec<View>,
    by_lower_case_name: FxHashMap<String, usize>,
}

/// The built-in file, which the first call parses.
pub(crate) fn built_in() -> &'static BuiltIn {
    static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| {
        let parsed = file::parse(BUILT_IN_TEXT);
        debug_assert_eq!(parsed.faults, []);
        let definitions: Vec<_> = parsed.definitions.into_iter().map(|(one, _)| one).collect();
        let names = definitions.iter().map(|one| one.name.to_ascii_lowercase());
        BuiltIn {
            by_lower_case_name: names.zip(0..).collect(),
            definitions,
            views: parsed.views.into_iter().map(|(view, _)| view).collect(),
        }
    });
    &BUILT_IN
}

impl BuiltIn {
    /// The definition with this name, in any case.
    pub fn find(&self, name: &str) -> Option<&Definition> {
        let index = self.by_lower_case_name.get(&name.to_ascii_lowercase())?;
        Some(&self.definitions[*index])
    }
}

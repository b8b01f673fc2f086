//! Named formulas: those of `metrics.toml`, and those that users' files add.

use std::{
    cell::Cell,
    fmt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use rustc_hash::FxHashMap;

use super::{
    Better, Calculation, Kind, Registry, Unit, View,
    build::Builder,
    metrics_file::{MOST_FAULTS, Parsed, parse},
};
pub(super) use crate::text::one_line;
use crate::{files::line_and_column, text::printable};

/// The largest metrics file, in bytes.
pub(crate) const FILE_LIMIT: usize = 1 << 20;
/// The same, with each metric counted again wherever another names it.
const EXPANDED_LIMIT: usize = 8 << 20;

#[derive(Clone)]
pub(super) struct Definition {
    pub name: String,
    pub kind: Kind,
    pub body: Body,
    pub label: Option<String>,
    pub description: String,
    pub topic: Option<String>,
    pub unit: Option<Unit>,
    pub better: Option<Better>,
    pub warn: Option<f64>,
    pub needs_kernel_mode: bool,
    /// It came from a file, so the next run has it too.
    pub is_saved: bool,
}

#[derive(Clone)]
pub(super) enum Body {
    /// For an event, also one name in any spelling, with no quotes.
    Formula(String),
    /// Each CPU's file in `cpus/` gives the formula.
    PerCpu,
    Native(Vec<String>, Calculation),
}

impl Definition {
    pub fn new(name: &str, kind: Kind, body: Body) -> Self {
        Self {
            name: name.to_owned(),
            // A preset is a count under whichever heading a user defines it.
            kind: if name.starts_with("PAPI_") {
                Kind::Event
            } else {
                kind
            },
            body,
            label: None,
            description: String::new(),
            topic: None,
            unit: None,
            better: None,
            warn: None,
            needs_kernel_mode: false,
            is_saved: false,
        }
    }
}

/// A fault in a metrics file. It prints as `file:line:column: message`, safely.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BadEntry {
    pub path: PathBuf,
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl fmt::Display for BadEntry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            path,
            line,
            column,
            message,
        } = self;
        let text = format!("{}:{line}:{column}: {message}", path.display());
        out.write_str(&printable(&text))
    }
}

pub(super) struct BuiltIn {
    pub definitions: Vec<Definition>,
    pub views: Vec<View>,
    by_lower_case_name: FxHashMap<String, usize>,
}

pub(super) const BUILT_IN_TEXT: &str = include_str!("../../metrics.toml");

pub(super) fn built_in() -> &'static BuiltIn {
    static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| {
        let parsed = parse(BUILT_IN_TEXT);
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
    pub fn find(&self, name: &str) -> Option<&Definition> {
        let index = self.by_lower_case_name.get(&name.to_ascii_lowercase())?;
        Some(&self.definitions[*index])
    }
}

impl Registry {
    /// `load`, of a text that has been read.
    pub fn load_text(&mut self, path: &Path, text: &str) -> Vec<BadEntry> {
        let Parsed {
            definitions,
            views,
            mut faults,
        } = parse(text);
        let budget = Cell::new(EXPANDED_LIMIT);
        let mut added = Vec::new();
        for (definition, place) in definitions {
            added.push((definition.name.clone(), place, self.insert(definition)));
        }
        // Taking a bad entry away can break those that name it, so go on until all are sound.
        loop {
            let known = faults.len();
            let broken: Vec<_> = added
                .extract_if(.., |(name, place, _)| {
                    let outcome = Builder::new(self, None)
                        .with_budget(&budget)
                        .defined(&self.definitions[name]);
                    let fault = outcome.err().map(|problem| place.fault(name, &problem));
                    fault.map(|fault| faults.push(fault)).is_some()
                })
                .collect();
            for (name, _, shadowed) in broken {
                self.definitions.remove(&name);
                self.definitions
                    .extend(shadowed.map(|earlier| (name, earlier)));
                self.catalogue.take();
            }
            if faults.len() == known {
                break;
            }
        }
        for (view, places) in views {
            let mut columns = view.columns.iter().chain(&view.without_pmu).zip(places);
            let fault = columns.find_map(|(column, place)| {
                Some(place.fault(&view.name, &self.column(column).err()?))
            });
            match fault {
                Some(fault) => faults.push(fault),
                None => self.add_view(view),
            }
        }
        faults.sort();
        let locate = |(offset, message)| {
            let (line, column) = line_and_column(text, offset);
            BadEntry {
                path: path.to_owned(),
                line,
                column,
                message,
            }
        };
        faults.into_iter().take(MOST_FAULTS).map(locate).collect()
    }
}

//! Adds the entries of a metrics file to the known names, and leaves out those that are wrong.

use std::{
    cell::Cell,
    fmt,
    path::{Path, PathBuf},
};

use super::{
    build::QuantityBuilder,
    compile,
    definition::Definition,
    file::{self, MAX_FAULTS},
    file_items::{FileFault, StringPosition},
    namespace::Namespace,
    nodes::check::add_nodes,
    view::View,
};
use crate::{files::line_and_column, text::printable};

/// The largest file in bytes, with each metric counted again wherever another names it.
const MAX_EXPANDED_BYTES: usize = 8 << 20;

/// A fault in a metrics file. It prints as `file:line:column: message`, and is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BadEntry {
    pub path: PathBuf,
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// A definition that is in the namespace, but may yet be taken out again.
struct AddedDefinition {
    name: String,
    position: StringPosition,
    /// The earlier definition of its name, which comes back if this one is wrong.
    replaced: Option<Definition>,
}

/// Adds the good definitions of a file. Returns its good views, and its first faults.
pub(super) fn load(names: &mut Namespace, path: &Path, text: &str) -> (Vec<View>, Vec<BadEntry>) {
    let parsed = file::parse(text);
    let mut faults = parsed.faults;
    add_definitions(names, parsed.definitions, &mut faults);
    add_nodes(names, parsed.nodes, &mut faults);
    let mut views = Vec::new();
    for (view, positions) in parsed.views {
        match check_view(names, &view, &positions, faults.len() < MAX_FAULTS) {
            Ok(()) => views.push(view),
            Err(fault) => faults.push(fault),
        }
    }
    faults.sort();
    faults.truncate(MAX_FAULTS);
    let located = faults
        .into_iter()
        .map(|fault| BadEntry::new(path, text, fault));
    (views, located.collect())
}

/// Entries may name each other in any order, so all go in before any is checked.
fn add_definitions(
    names: &mut Namespace,
    definitions: Vec<(Definition, StringPosition)>,
    faults: &mut Vec<FileFault>,
) {
    let mut added = Vec::new();
    for (definition, position) in definitions {
        added.push(AddedDefinition {
            name: definition.name.clone(),
            position,
            replaced: names.insert(definition),
        });
    }
    let budget = Cell::new(MAX_EXPANDED_BYTES);
    // Taking a bad entry away can break those that name it, so go on until all are sound.
    loop {
        let mut broken = Vec::new();
        for entry in std::mem::take(&mut added) {
            let builder = QuantityBuilder::new(names, None)
                .with_budget(&budget)
                .suggesting(faults.len() < MAX_FAULTS);
            match builder.defined(&names.users()[&entry.name]) {
                Ok(_) => added.push(entry),
                Err(diagnostic) => {
                    faults.push(entry.position.fault(&entry.name, &diagnostic));
                    broken.push(entry);
                }
            }
        }
        if broken.is_empty() {
            return;
        }
        for entry in broken {
            names.remove(&entry.name);
            if let Some(earlier) = entry.replaced {
                names.insert(earlier);
            }
        }
    }
}

fn check_view(
    names: &Namespace,
    view: &View,
    positions: &[StringPosition],
    suggests: bool,
) -> Result<(), FileFault> {
    let columns = view.columns.iter().chain(&view.without_pmu);
    for (column, position) in columns.zip(positions) {
        if let Err(diagnostic) = compile::column_suggesting(names, column, suggests) {
            return Err(position.fault(&view.name, &diagnostic));
        }
    }
    Ok(())
}

impl BadEntry {
    fn new(path: &Path, text: &str, fault: FileFault) -> Self {
        let (line, column) = line_and_column(text, fault.offset);
        Self {
            path: path.to_owned(),
            line,
            column,
            message: fault.message,
        }
    }
}

impl fmt::Display for BadEntry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        let text = format!("{path}:{}:{}: {}", self.line, self.column, self.message);
        out.write_str(&printable(&text))
    }
}

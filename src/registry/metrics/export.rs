//! The definitions behind some columns, as a metrics file that needs no other.

use std::collections::HashSet;

use toml::{Table, Value};

use super::{
    definition::{Body, Definition},
    namespace::{Namespace, Resolved},
    quantity::Quantity,
    unit::Kind,
};
use crate::{formula, registry::events::modifiers::Modifiers};

/// The text of that file. It leaves out what the machine's description or a vendor's table gives.
pub(super) fn definitions(names: &Namespace, columns: &[Quantity]) -> String {
    let (mut events, mut metrics) = (Table::new(), Table::new());
    // Each text is a name or a formula.
    let mut pending: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    let mut seen = HashSet::new();
    while let Some(text) = pending.pop() {
        if !seen.insert(text.clone()) {
            continue;
        }
        match names.resolve(text.trim(), &Modifiers::default(), None) {
            Ok((Resolved::Defined(definition), _)) => {
                if let Body::Formula(formula) = &definition.body {
                    let section = match definition.kind {
                        Kind::Event => &mut events,
                        Kind::Metric => &mut metrics,
                    };
                    section.insert(definition.name.clone(), entry(definition, formula));
                    pending.push(formula.clone());
                }
            }
            Ok(_) => {}
            Err(_) => {
                if let Ok(expr) = formula::parse(&text, names) {
                    pending.extend(expr.names().map(|(name, _)| name.to_owned()));
                }
            }
        }
    }
    let mut file = Table::new();
    for (heading, section) in [("events", events), ("metrics", metrics)] {
        if !section.is_empty() {
            file.insert(heading.to_owned(), section.into());
        }
    }
    file.to_string()
}

/// A definition in its long form.
fn entry(definition: &Definition, formula: &str) -> Value {
    let mut entry = Table::new();
    entry.insert("formula".into(), formula.into());
    if let Some(label) = &definition.label {
        entry.insert("label".into(), label.as_str().into());
    }
    if !definition.description.is_empty() {
        entry.insert("description".into(), definition.description.as_str().into());
    }
    if let Some(topic) = &definition.topic {
        entry.insert("topic".into(), topic.as_str().into());
    }
    if let Some(unit) = &definition.unit {
        entry.insert("unit".into(), unit.as_str().into());
    }
    if let Some(better) = definition.better {
        entry.insert("better".into(), better.as_str().into());
    }
    if let Some(warn) = definition.warn {
        entry.insert("warn".into(), warn.into());
    }
    if definition.needs_kernel_mode {
        entry.insert("needs-kernel-mode".into(), true.into());
    }
    entry.into()
}

//! From what a user typed to a `Quantity`.

use super::{build::QuantityBuilder, namespace::Namespace, quantity::Quantity};
use crate::formula::{self, Diagnostic};

/// One event or metric, by its name.
pub(super) fn name(names: &Namespace, name: &str) -> Result<Quantity, Diagnostic> {
    QuantityBuilder::new(names, None).named(name)
}

/// A formula, checked as if it were defined under `name`. Spans are in `text`.
pub(super) fn formula(
    names: &Namespace,
    name: Option<&str>,
    text: &str,
) -> Result<Quantity, Diagnostic> {
    let Some(name) = name else {
        let definition = names.redefinition(text.trim(), text);
        return QuantityBuilder::new(names, None).defined(&definition);
    };
    formula::check_name(name)?;
    let definition = names.redefinition(name, text);
    QuantityBuilder::new(names, Some(&definition)).defined(&definition)
}

/// A name in any spelling with no quotes, or else a formula.
pub(super) fn column(names: &Namespace, text: &str) -> Result<Quantity, Diagnostic> {
    column_suggesting(names, text, true)
}

/// The same, where a fault has suggestions only if it `suggests`.
pub(super) fn column_suggesting(
    names: &Namespace,
    text: &str,
    suggests: bool,
) -> Result<Quantity, Diagnostic> {
    let builder = QuantityBuilder::new(names, None).suggesting(suggests);
    if names.is_one_name(text) {
        builder.named(text.trim())
    } else {
        builder.defined(&names.redefinition(text.trim(), text))
    }
}

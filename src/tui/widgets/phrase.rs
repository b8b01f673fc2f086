//! Formulas and durations as the screen words them.

use crate::registry::Quantity;

/// A name as it can stand in a formula.
pub(crate) fn quoted_if_needed(name: &str) -> String {
    if name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c))
    {
        name.to_owned()
    } else {
        format!("'{name}'")
    }
}

/// `= FORMULA`, without the quotes that only a saved formula needs.
pub(crate) fn formula(text: &str) -> String {
    let mut shown = "= ".to_owned();
    for (at, piece) in text.split('\'').enumerate() {
        let was_quoted = at % 2 == 1;
        if was_quoted {
            shown += &quoted_if_needed(piece);
        } else {
            shown += piece;
        }
    }
    shown
}

/// A quantity's formula, unless it is only another name for an event.
pub(crate) fn formula_of_metric(quantity: &Quantity) -> Option<String> {
    if quantity.event().is_some() {
        return None;
    }
    quantity.formula.as_deref().map(formula)
}

/// A duration such as `250 ms`, `2.5 s`, `3 min` or `1 h 5 min`.
pub(crate) fn duration(seconds: f64) -> String {
    let minutes = (seconds / 60.0) as u64;
    match seconds {
        ..0.9995 => format!("{:.0} ms", seconds * 1000.0),
        ..9.95 => format!("{} s", (seconds * 10.0).round() / 10.0),
        ..120.0 => format!("{seconds:.0} s"),
        ..3600.0 => format!("{minutes} min"),
        _ => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}

//! The parts of an explanation in words, for the screen and for printing.

use crate::{
    explain::{RowFinding, Whereabouts, percent},
    model::is_rate,
    registry::NodeTree,
    report::{marks, number},
    value::Value,
};

/// A share in whole percent, or the word for its absence. Its mark is not included.
pub(crate) fn share(value: Value) -> String {
    match value {
        Value::Number(share, _) => marks::with_bound(value, percent(share)),
        Value::Absent(absence) => marks::absent(absence).to_owned(),
    }
}

/// `copy 62% · hash 14%  (by cache-misses)`. None if no function has enough samples.
pub(crate) fn functions(whereabouts: &Whereabouts) -> Option<String> {
    let functions = whereabouts.functions.iter();
    let named =
        Vec::from_iter(functions.map(|(it, share)| format!("{} {}", it.label(), percent(*share))));
    (!named.is_empty()).then(|| format!("{}  (by {})", named.join(" · "), whereabouts.event))
}

/// What follows a finding's sentence: its evidence, its functions and advice, each with a heading.
pub(crate) fn parts(finding: &RowFinding, tree: &NodeTree) -> Vec<(&'static str, String)> {
    let mut evidence = Vec::new();
    for (quantity, value) in &finding.evidence {
        let quantity = &tree.quantities[*quantity];
        let mut figure = number::cell_of(*value, quantity);
        figure.extend(marks::mark(*value));
        let rate = if is_rate(quantity) { "/s" } else { "" };
        evidence.push(format!("{}{rate} {figure}", quantity.name));
    }
    let parts = [
        ("evidence", evidence.join(" · ")),
        ("where", functions(&finding.whereabouts).unwrap_or_default()),
        ("try", tree.nodes[finding.node].advice.clone()),
    ];
    parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .collect()
}

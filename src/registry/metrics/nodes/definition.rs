//! An entry of `[nodes]` in a metrics file.

use crate::{
    registry::metrics::file_items::{
        FileFault, StringPosition, TomlItem, expected, flag, number, short_line, string,
        unknown_key,
    },
    text::one_line,
};

const KEYS: [&str; 13] = [
    "formula",
    "parent",
    "threshold",
    "when",
    "label",
    "summary",
    "detail",
    "advice",
    "evidence",
    "locate",
    "estimate",
    "replaces",
    "frames",
];
/// The most names in a list.
const MAX_NAMES: usize = 16;

/// The keys of one node, which `docs/explain.md` describes. An entry may give only some of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct NodeDefinition {
    pub name: String,
    /// Its place in its file.
    pub offset: usize,
    pub formula: Option<String>,
    pub parent: Option<String>,
    pub threshold: Option<f64>,
    pub when: Option<String>,
    pub label: Option<String>,
    pub summary: Option<String>,
    pub detail: Option<String>,
    pub advice: Option<String>,
    pub evidence: Option<Vec<String>>,
    pub locate: Option<Vec<String>>,
    pub estimate: Option<bool>,
    pub replaces: Option<String>,
    pub frames: Option<Vec<String>>,
}

/// A text of an entry that names something else, and so has to be checked.
pub(crate) struct NodeReference {
    pub text: String,
    pub position: StringPosition,
    /// It names a node, and not an event or a metric.
    pub is_node: bool,
}

impl NodeDefinition {
    /// This entry, with the keys that it lacks from another.
    #[cfg(feature = "cli")]
    pub fn or(self, other: &Self) -> Self {
        let other = other.clone();
        Self {
            formula: self.formula.or(other.formula),
            parent: self.parent.or(other.parent),
            threshold: self.threshold.or(other.threshold),
            when: self.when.or(other.when),
            label: self.label.or(other.label),
            summary: self.summary.or(other.summary),
            detail: self.detail.or(other.detail),
            advice: self.advice.or(other.advice),
            evidence: self.evidence.or(other.evidence),
            locate: self.locate.or(other.locate),
            estimate: self.estimate.or(other.estimate),
            replaces: self.replaces.or(other.replaces),
            frames: self.frames.or(other.frames),
            ..self
        }
    }
}

pub(in crate::registry::metrics) fn parse(
    name: &str,
    item: &TomlItem<'_>,
    source: &str,
) -> Result<(NodeDefinition, Vec<NodeReference>), FileFault> {
    let Some(table) = item.get_ref().as_table() else {
        return Err(expected("a table with a formula and a threshold", item));
    };
    let mut node = NodeDefinition {
        name: name.to_owned(),
        offset: item.span().start,
        ..NodeDefinition::default()
    };
    let mut references = Vec::new();
    let mut reference = |value: &TomlItem<'_>, is_node| -> Result<String, FileFault> {
        let text = string(value)?.to_owned();
        references.push(NodeReference {
            text: text.clone(),
            position: StringPosition::of(value, source),
            is_node,
        });
        Ok(text)
    };
    for (key, value) in table {
        match key.get_ref().as_ref() {
            "formula" => node.formula = Some(reference(value, false)?),
            "when" => node.when = Some(reference(value, false)?),
            "parent" => node.parent = Some(reference(value, true)?),
            "replaces" => node.replaces = Some(reference(value, true)?),
            "threshold" => node.threshold = Some(share(value)?),
            "estimate" => node.estimate = Some(flag(value)?),
            "label" => node.label = Some(short_line(value)?),
            "summary" => node.summary = Some(one_line(string(value)?)),
            "detail" => node.detail = Some(string(value)?.to_owned()),
            "advice" => node.advice = Some(one_line(string(value)?)),
            "evidence" => node.evidence = Some(list(value, |it| reference(it, false))?),
            "locate" => node.locate = Some(list(value, |it| reference(it, false))?),
            "frames" => node.frames = Some(list(value, short_line)?),
            other => return Err(FileFault::at(key, unknown_key(other, &KEYS))),
        }
    }
    Ok((node, references))
}

fn share(item: &TomlItem<'_>) -> Result<f64, FileFault> {
    match number(item)? {
        share @ 0.0..=1.0 => Ok(share),
        _ => Err(FileFault::at(
            item,
            "a threshold is a share from 0 to 1, such as 0.2 for 20%",
        )),
    }
}

fn list(
    item: &TomlItem<'_>,
    each: impl FnMut(&TomlItem<'_>) -> Result<String, FileFault>,
) -> Result<Vec<String>, FileFault> {
    match item.get_ref().as_array() {
        Some(array) if array.len() <= MAX_NAMES => array.iter().map(each).collect(),
        Some(_) => Err(FileFault::at(
            item,
            format!("this may have {MAX_NAMES} names at most"),
        )),
        None => Err(expected("a list such as [\"cycles\"]", item)),
    }
}

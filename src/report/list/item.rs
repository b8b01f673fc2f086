//! An event or a metric as `list` and `check` describe it, which is also its JSON.

use serde::Serialize;

use crate::{
    problem::Problem,
    registry::{Availability, CatalogueEntry, Encoding, NameRegistry, Quantity},
    report::encoding,
};

/// An event or a metric. Scripts rely on the keys.
#[derive(Debug, Serialize)]
pub(crate) struct ListItem {
    pub name: String,
    pub(super) kind: &'static str,
    pub(super) description: String,
    pub available: bool,
    pub reason: Option<String>,
    #[serde(flatten)]
    pub(super) derivation: Derivation,
    pub topic: String,
    pub(super) unit: String,
    pub(super) aliases: &'static [&'static str],
}

/// Where an item's value comes from: an event's encodings, or a formula.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Derivation {
    Event {
        #[serde(flatten)]
        first: EncodingJson,
        /// All the encodings, where core types or uncore instances are summed.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        encodings: Vec<EncodingJson>,
        #[serde(skip)]
        summary: String,
    },
    Formula {
        formula: Option<String>,
        events: Vec<String>,
    },
}

/// One encoding, with its words in hexadecimal. An event that has none gets nulls.
#[derive(Debug, Default, Serialize)]
pub(super) struct EncodingJson {
    pub(super) pmu: Option<String>,
    pub(super) config: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) config1: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) config2: Option<String>,
    /// `perf_event_attr.type`, which tells a generic event's config from a raw one.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    type_id: Option<u32>,
}

impl EncodingJson {
    fn new(encoding: &Encoding) -> Self {
        Self {
            pmu: Some(encoding.pmu.clone()),
            config: Some(format!("{:#x}", encoding.config)),
            config1: hex_unless_zero(encoding.config1),
            config2: hex_unless_zero(encoding.config2),
            type_id: Some(encoding.type_id),
        }
    }
}

fn hex_unless_zero(word: u64) -> Option<String> {
    if word == 0 {
        None
    } else {
        Some(format!("{word:#x}"))
    }
}

impl ListItem {
    pub fn new(quantity: &Quantity, availability: &dyn Availability) -> Self {
        let reason = quantity.availability(availability).err();
        let derivation = match quantity.event() {
            Some(event) => Derivation::Event {
                first: event
                    .encodings()
                    .first()
                    .map(EncodingJson::new)
                    .unwrap_or_default(),
                encodings: match event.encodings() {
                    [_] => Vec::new(),
                    several => several.iter().map(EncodingJson::new).collect(),
                },
                summary: encoding::summary(event),
            },
            None => Derivation::Formula {
                formula: quantity.formula.clone(),
                events: quantity
                    .inputs
                    .iter()
                    .map(|input| input.name.clone())
                    .collect(),
            },
        };
        Self {
            name: quantity.name.clone(),
            kind: quantity.kind.as_str(),
            description: quantity.description.clone(),
            available: reason.is_none(),
            reason: reason.as_ref().map(Problem::to_string),
            derivation,
            topic: "as typed".to_owned(),
            unit: quantity.unit.as_str().to_owned(),
            aliases: &[],
        }
    }

    /// An entry that does not resolve, such as a vendor's broken metric, says why as its reason.
    pub fn of_entry(
        entry: &CatalogueEntry,
        registry: &NameRegistry,
        availability: &dyn Availability,
    ) -> Self {
        let mut item = match registry.quantity(&entry.name) {
            Ok(quantity) => Self::new(&quantity, availability),
            Err(why) => Self::unresolved(entry, why.message),
        };
        if !entry.description.is_empty() {
            item.description.clone_from(&entry.description);
        }
        Self {
            topic: entry.topic.to_string(),
            aliases: entry.aliases,
            ..item
        }
    }

    fn unresolved(entry: &CatalogueEntry, reason: String) -> Self {
        Self {
            name: entry.name.clone(),
            kind: entry.kind.as_str(),
            description: String::new(),
            available: false,
            reason: Some(reason),
            derivation: Derivation::Formula {
                formula: None,
                events: Vec::new(),
            },
            topic: String::new(),
            unit: String::new(),
            aliases: &[],
        }
    }

    /// The encoding or the formula, on one line.
    pub(super) fn detail(&self) -> Option<String> {
        match &self.derivation {
            Derivation::Event { summary, .. } => Some(summary.clone()),
            Derivation::Formula { formula, .. } => Some(format!("= {}", formula.as_ref()?)),
        }
    }
}

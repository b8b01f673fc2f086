//! A row's values in JSON, with their notes and coverage. Batch mode and `stat` share this form.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;

use crate::{
    model::{Change, ChangeVerdict},
    value::{Note, Value},
};

/// The keys that give a row's columns. Scripts rely on them.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Figures {
    /// Each column's number, or null if it is absent.
    pub values: ByName<Option<Number>>,
    /// In batch mode, whose values are rates, each event's count over the tick.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub counts: Option<ByName<Number>>,
    /// Why a value is absent or inexact. An exact value has no entry.
    #[serde(default)]
    pub notes: ByName<Vec<String>>,
    /// The share of the time for which each estimate was counted.
    #[serde(skip_deserializing, skip_serializing_if = "ByName::is_empty")]
    coverage: ByName<f64>,
}

/// A figure's change against an earlier one, as fractions of that.
#[derive(Debug, Serialize)]
pub(super) struct ChangeJson {
    change: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    verdict: Option<&'static str>,
}

impl ChangeJson {
    pub fn new(change: Change, verdict: Option<ChangeVerdict>) -> Self {
        let (low, high) = change.interval.unzip();
        Self {
            change: change.relative(),
            low,
            high,
            verdict: verdict.map(ChangeVerdict::as_str),
        }
    }
}

impl Figures {
    /// Adds a rate or a metric, which is always written as a float.
    pub fn add(&mut self, name: &str, value: Value) {
        self.values
            .insert(name, value.number().and_then(Number::from_f64));
        self.add_notes(name, value);
    }

    /// Adds a count, which is written as an integer if it is exact and whole.
    pub fn add_count(&mut self, name: &str, value: Value) {
        self.values.insert(name, count(value));
        self.add_notes(name, value);
    }

    fn add_notes(&mut self, name: &str, value: Value) {
        if !value.is_exact() {
            let remarks = value.remarks();
            self.notes
                .insert(name, remarks.into_iter().map(String::from).collect());
        }
        if let Some(share) = value.coverage() {
            // An `f32` has no more digits than these.
            self.coverage
                .insert(name, (f64::from(share) * 1e6).round() / 1e6);
        }
    }
}

/// A count as an integer if it is exact and whole, and otherwise as a float, unless it is absent.
pub(super) fn count(value: Value) -> Option<Number> {
    let number = value.number()?;
    if number as u64 as f64 == number && !value.has(Note::Estimated) {
        Some(Number::from(number as u64))
    } else {
        Number::from_f64(number)
    }
}

/// A JSON object whose keys are written in the order in which they were inserted.
#[derive(Debug)]
pub(super) struct ByName<T>(Vec<(String, T)>);

impl<T> ByName<T> {
    /// Adds an entry, or replaces the one with this name.
    pub fn insert(&mut self, name: &str, value: T) {
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => *old = value,
            None => self.0.push((name.to_owned(), value)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        let (_, value) = self.0.iter().find(|(known, _)| known == name)?;
        Some(value)
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Default for ByName<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Serialize> Serialize for ByName<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByName<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(BTreeMap::deserialize(input)?.into_iter().collect()))
    }
}

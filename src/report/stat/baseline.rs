//! An earlier JSON report, and whether its figures can be set beside this run's.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Coverage, Report, json::SCHEMA};
use crate::value::{Note, Value};

#[derive(Debug, Deserialize)]
pub(crate) struct Baseline {
    schema: u64,
    #[serde(default)]
    command: Vec<String>,
    scope: Option<Coverage>,
    exit_status: Option<u8>,
    seconds: f64,
    values: HashMap<String, Option<f64>>,
    #[serde(default)]
    notes: HashMap<String, Vec<String>>,
    #[serde(default)]
    formulas: HashMap<String, String>,
    #[serde(default)]
    regions: Vec<BaselineRegion>,
}

#[derive(Debug, Deserialize)]
struct BaselineRegion {
    name: String,
    values: HashMap<String, Option<f64>>,
    #[serde(default)]
    notes: HashMap<String, Vec<String>>,
}

impl Baseline {
    /// In bytes.
    pub const FILE_LIMIT: usize = 16 << 20;

    pub fn parse(text: &str) -> Result<Self, String> {
        let remedy = "make one with pmtop stat --format json -o FILE";
        let baseline: Self = serde_json::from_str(text)
            .map_err(|why| format!("not a report of pmtop stat ({why}); {remedy}"))?;
        if baseline.schema != SCHEMA {
            let schema = baseline.schema;
            return Err(format!(
                "its schema is {schema}, and this pmtop reads {SCHEMA}; {remedy}"
            ));
        }
        Ok(baseline)
    }

    /// Another command may be meant, as an old build is, or be a slip.
    pub fn warning(&self, report: &Report) -> Option<String> {
        (!self.command.is_empty() && self.command != report.command)
            .then(|| format!("the baseline ran `{}`", self.command.join(" ")))
    }

    /// The earlier figure for a name that is `now` in this report, or why the two are not alike.
    pub fn beside(
        &self,
        report: &Report,
        region: Option<&str>,
        name: &str,
        now: Value,
    ) -> Result<f64, String> {
        if let Some(scope) = self.scope.filter(|scope| *scope != report.coverage) {
            return Err(format!("the baseline counted {}", scope.in_words()));
        }
        if let Some(status @ 1..) = self
            .exit_status
            .filter(|it| Some(*it) != report.exit_status)
        {
            return Err(format!("the baseline's command ended with status {status}"));
        }
        if name == "seconds" && region.is_none() {
            return Ok(self.seconds);
        }
        let (values, notes) = match region {
            None => (&self.values, &self.notes),
            Some(region) => {
                let found = self.regions.iter().find(|known| known.name == region);
                let found = found.ok_or("the baseline has no such region")?;
                (&found.values, &found.notes)
            }
        };
        let notes = notes.get(name).map_or(&[][..], Vec::as_slice);
        let before = values
            .get(name)
            .ok_or(format!("the baseline has no {name}"))?;
        let before = before.ok_or(format!(
            "{name} is absent from the baseline ({})",
            words(notes)
        ))?;
        let column = report.columns.iter().find(|column| column.name == name);
        let formula = column.and_then(|column| column.formula.as_ref());
        if self
            .formulas
            .get(name)
            .is_some_and(|was| Some(was) != formula)
        {
            return Err(format!("{name} had another formula in the baseline"));
        }
        if let Some(doubt) = doubt(notes) {
            return Err(format!("{name} is {doubt} in the baseline"));
        }
        let remarks = now.remarks();
        if now.number().is_some() && doubt(&remarks).is_none() && remarks != notes {
            let (is, was) = (words(&remarks), words(notes));
            return Err(format!("{name} is {is} here, but {was} in the baseline"));
        }
        Ok(before)
    }
}

impl Coverage {
    fn in_words(self) -> &'static str {
        match self {
            Self::Command => "a whole command",
            Self::Regions => "marked regions",
            Self::Processes => "running processes",
            Self::Cpus => "whole CPUs",
        }
    }
}

/// The note, if any, that makes a number unfit to pass a test on.
pub(crate) fn doubt(notes: &[impl AsRef<str>]) -> Option<&'static str> {
    let mut doubts = [Note::Suspect, Note::Estimated]
        .map(Note::as_str)
        .into_iter();
    doubts.find(|doubt| notes.iter().any(|note| note.as_ref() == *doubt))
}

fn words(notes: &[impl AsRef<str>]) -> String {
    match notes {
        [] => "exact".into(),
        _ => notes
            .iter()
            .map(AsRef::as_ref)
            .collect::<Vec<_>>()
            .join(", "),
    }
}

//! An earlier report of `pmtop stat`, and whether its figures can be compared with this run's.

use serde_json::Number;

use super::{
    json::StatJson,
    report::{StatReport, StatScope},
};
use crate::{
    report::{figures::Figures, json::SCHEMA},
    value::{Note, Value},
};

/// The JSON report that `--baseline` names.
#[derive(Debug)]
pub(crate) struct Baseline(StatJson);

impl Baseline {
    /// The size of the largest file that is read, in bytes.
    pub const FILE_LIMIT: usize = 16 << 20;

    pub fn parse(text: &str) -> Result<Self, String> {
        let remedy = "make one with pmtop stat --format json -o FILE";
        let json: StatJson = serde_json::from_str(text)
            .map_err(|why| format!("not a report of pmtop stat ({why}); {remedy}"))?;
        if json.schema != SCHEMA {
            let schema = json.schema;
            return Err(format!(
                "its schema is {schema}, and this pmtop reads {SCHEMA}; {remedy}"
            ));
        }
        Ok(Self(json))
    }

    /// A warning if the baseline ran another command. That may be meant, as with an old build.
    pub fn warning(&self, report: &StatReport) -> Option<String> {
        let command = &self.0.command;
        if command.is_empty() || *command == report.command {
            return None;
        }
        Some(format!("the baseline ran `{}`", command.join(" ")))
    }

    /// The earlier figure for a name whose value in `report` is `now`, or why the two cannot be
    /// compared.
    pub fn beside(
        &self,
        report: &StatReport,
        region: Option<&str>,
        name: &str,
        now: Value,
    ) -> Result<f64, String> {
        self.check_run(report)?;
        if name == "seconds" && region.is_none() {
            return Ok(self.0.seconds);
        }
        let figures = self
            .figures(region)
            .ok_or("the baseline has no such region")?;
        let notes = figures.notes.get(name).map_or(&[][..], Vec::as_slice);
        let Some(before) = figures.values.get(name) else {
            return Err(format!("the baseline has no {name}"));
        };
        let Some(before) = before.as_ref().and_then(Number::as_f64) else {
            return Err(format!(
                "{name} is absent from the baseline ({})",
                words(notes)
            ));
        };
        let column = report.columns.iter().find(|column| column.name == name);
        if let Some(formula) = self.0.formulas.get(name)
            && column.and_then(|column| column.formula.as_ref()) != Some(formula)
        {
            return Err(format!("{name} had another formula in the baseline"));
        }
        if let Some(note) = unreliable_note(notes) {
            return Err(format!("{name} is {note} in the baseline"));
        }
        let remarks = now.remarks();
        if now.number().is_some() && unreliable_note(&remarks).is_none() && remarks != notes {
            let (is, was) = (words(&remarks), words(notes));
            return Err(format!("{name} is {is} here, but {was} in the baseline"));
        }
        Ok(before)
    }

    /// Fails if the baseline counted something else, or its command failed in another way.
    fn check_run(&self, report: &StatReport) -> Result<(), String> {
        if let Some(scope) = self.0.scope
            && scope != report.scope
        {
            return Err(format!("the baseline counted {}", in_words(scope)));
        }
        if let Some(status @ 1..) = self.0.exit_status
            && Some(status) != report.exit_status
        {
            return Err(format!("the baseline's command ended with status {status}"));
        }
        Ok(())
    }

    /// The figures of a region, or of the whole run.
    fn figures(&self, region: Option<&str>) -> Option<&Figures> {
        let Some(name) = region else {
            return Some(&self.0.figures);
        };
        let region = self.0.regions.as_ref()?.iter().find(|it| it.name == name)?;
        Some(&region.figures)
    }
}

fn in_words(scope: StatScope) -> &'static str {
    match scope {
        StatScope::Command => "a whole command",
        StatScope::Regions => "marked regions",
        StatScope::Processes => "running processes",
        StatScope::Cpus => "whole CPUs",
    }
}

/// The note, if any, that makes a number unfit to pass a test on.
pub(crate) fn unreliable_note(notes: &[impl AsRef<str>]) -> Option<&'static str> {
    let mut unreliable = [Note::Partial, Note::Suspect, Note::Estimated]
        .map(Note::as_str)
        .into_iter();
    unreliable.find(|word| notes.iter().any(|note| note.as_ref() == *word))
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

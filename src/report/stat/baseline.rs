//! An earlier report of `pmtop stat`, and whether its figures can be compared with this run's.

use serde_json::Number;

use super::{
    lines::{FigureLine, TIMES},
    report::{StatReport, StatScope},
    schema::{self, RepeatsJson, StatJson},
};
use crate::{
    model::{Change, ChangeVerdict, MeasuredMean, RegionMean},
    report::{
        figures::{ByName, ChangeJson, Figures},
        json::SCHEMA,
    },
    value::{Note, Value},
};

/// The JSON report that `--baseline` names, or that of the first command that is compared.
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

    pub fn of(report: &StatReport) -> Self {
        Self(schema::of(report))
    }

    /// Doubts about comparing a report with it. Another command may be meant, as an old build is.
    pub fn warnings(&self, report: &StatReport) -> Vec<String> {
        let mut warnings = Vec::new();
        let command = &self.0.command;
        if !command.is_empty() && *command != report.command {
            warnings.push(format!("the baseline ran `{}`", command.join(" ")));
        }
        if report.runs > 1 && self.0.repeats.as_ref().is_none_or(|it| it.runs < 2) {
            warnings.push(
                "the baseline is a single run, so there are no verdicts; make it with -r"
                    .to_owned(),
            );
        }
        warnings
    }

    /// A figure's change and its verdict, or why the two cannot be compared. What may lack a part
    /// gets no verdict.
    pub(in crate::report) fn compare(
        &self,
        report: &StatReport,
        region: Option<&RegionMean>,
        line: &FigureLine<'_>,
    ) -> Result<(Change, Option<ChangeVerdict>), String> {
        let now = line.runs.mean;
        let (before, notes) = self.beside(report, region.map(|it| &*it.name), line.key, now)?;
        let after = MeasuredMean {
            mean: now
                .number()
                .ok_or_else(|| format!("{} is absent", line.key))?,
            deviation: line.runs.stddev,
            count: region.map_or(report.runs, |it| it.runs),
        };
        let change = Change::between(before, after);
        let is_doubtful = [Note::Partial, Note::Suspect]
            .into_iter()
            .any(|note| now.has(note) || notes.iter().any(|it| it == note.as_str()));
        Ok((
            change,
            change.verdict(line.better()).filter(|_| !is_doubtful),
        ))
    }

    /// The change of each figure that can be compared.
    pub(in crate::report) fn changes(&self, report: &StatReport) -> ByName<ChangeJson> {
        let mut changes = ByName::default();
        for line in report.lines() {
            if let Ok((change, verdict)) = self.compare(report, None, &line) {
                changes.insert(line.key, ChangeJson::new(change, verdict));
            }
        }
        changes
    }

    /// The earlier figure for a name whose value in `report` is `now`, if a test can be passed on it.
    pub fn reliable(&self, report: &StatReport, name: &str, now: Value) -> Result<f64, String> {
        let (before, notes) = self.beside(report, None, name, now)?;
        match unreliable_note(notes) {
            Some(note) => Err(format!("{name} is {note} in the baseline")),
            None => Ok(before.mean),
        }
    }

    /// The earlier figure with its notes, unless it was measured in another way.
    fn beside(
        &self,
        report: &StatReport,
        region: Option<&str>,
        name: &str,
        now: Value,
    ) -> Result<(MeasuredMean, &[String]), String> {
        self.check_run(report)?;
        let (figures, repeats) = self
            .figures(region)
            .ok_or("the baseline has no such region")?;
        let measured = |mean| MeasuredMean {
            mean,
            deviation: repeats.and_then(|it| *it.stddev.get(name)?),
            count: repeats.map_or(1, |it| it.runs),
        };
        let column = report.columns.iter().find(|column| column.name == name);
        let times = [
            Some(self.0.seconds),
            self.0.user_seconds,
            self.0.system_seconds,
        ];
        if let Some((_, Some(time))) = TIMES.iter().zip(times).find(|((key, _), _)| *key == name)
            && region.is_none()
            && (column.is_none() || name == "seconds")
        {
            return Ok((measured(time), &[]));
        }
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
        if let Some(formula) = self.0.formulas.get(name)
            && column.and_then(|column| column.formula.as_ref()) != Some(formula)
        {
            return Err(format!("{name} had another formula in the baseline"));
        }
        let remarks = now.remarks();
        if now.number().is_some() && method(&remarks) != method(notes) {
            let (is, was) = (words(&remarks), words(notes));
            return Err(format!("{name} is {is} here, but {was} in the baseline"));
        }
        Ok((measured(before), notes))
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
    fn figures(&self, region: Option<&str>) -> Option<(&Figures, Option<&RepeatsJson>)> {
        let Some(name) = region else {
            return Some((&self.0.figures, self.0.repeats.as_ref()));
        };
        let region = self.0.regions.as_ref()?.iter().find(|it| it.name == name)?;
        Some((&region.figures, region.repeats.as_ref()))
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

/// The notes that say what was counted, and not how well.
fn method(notes: &[impl AsRef<str>]) -> Vec<&str> {
    let notes = notes.iter().map(AsRef::as_ref);
    notes
        .filter(|note| unreliable_note(&[note]).is_none())
        .collect()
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

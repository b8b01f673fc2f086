//! `--fail-if`, which passes only on figures that were measured, and measured alike.

use std::cell::RefCell;

use crate::{
    formula::{self, Program},
    registry::{NameRegistry, Quantity},
    report::{
        number::grouped,
        stat::{
            StatReport,
            baseline::{Baseline, unreliable_note},
        },
    },
    session::Failure,
    value::{Absence, Value},
};

/// The exit status when a `--fail-if` holds.
pub(in crate::commands) const CONDITION_FAILED: u8 = 124;
const UNUSABLE: Value = Value::Absent(Absence::NotCounted);

/// The formula of one `--fail-if`.
pub(in crate::commands) struct Condition {
    text: String,
    program: Program,
}

impl Condition {
    /// Parses each `--fail-if`, and adds what they name to the columns.
    pub fn parse_all(
        texts: &[String],
        registry: &NameRegistry,
        has_baseline: bool,
        columns: &mut Vec<Quantity>,
    ) -> Result<Vec<Self>, Failure> {
        let mut conditions = Vec::new();
        for text in texts {
            let condition = Self::new(text, registry, has_baseline)?;
            condition.add_columns(registry, columns)?;
            conditions.push(condition);
        }
        Ok(conditions)
    }

    fn new(text: &str, registry: &NameRegistry, has_baseline: bool) -> Result<Self, Failure> {
        let expr = formula::parse_condition(text, registry);
        let expr = expr.map_err(|fault| Failure::usage(fault.render(text)))?;
        if let (false, Err(mut fault)) = (has_baseline, formula::parse(text, registry)) {
            fault.message = "baseline() needs an earlier report; give --baseline FILE".into();
            return Err(Failure::usage(fault.render(text)));
        }
        Ok(Self {
            text: text.to_owned(),
            program: Program::compile(&expr),
        })
    }

    /// Has what it names counted and reported, so that the report can be the next baseline.
    fn add_columns(
        &self,
        registry: &NameRegistry,
        columns: &mut Vec<Quantity>,
    ) -> Result<(), Failure> {
        for name in self.program.names() {
            if name != "seconds" && !columns.iter().any(|column| column.name == *name) {
                columns.push(registry.column(name).map_err(Failure::usage)?);
            }
        }
        Ok(())
    }

    /// Why the report does not pass, if it does not.
    pub fn failure(&self, report: &StatReport, baseline: Option<&Baseline>) -> Option<String> {
        let names = self.program.names();
        let (figures, refusals) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
        let note = |label: String, outcome: Result<f64, String>| {
            let (mut list, entry, value) = match outcome {
                Ok(number) => {
                    let figure = grouped(number, if number.fract() == 0.0 { 0 } else { 4 });
                    (
                        figures.borrow_mut(),
                        format!("{label} is {figure}"),
                        Value::exact(number),
                    )
                }
                Err(refusal) => (refusals.borrow_mut(), refusal, UNUSABLE),
            };
            if !list.contains(&entry) {
                list.push(entry);
            }
            value
        };
        let now = |name: &str| report.value(name).unwrap_or(UNUSABLE);
        let verdict = self.program.evaluate_against(
            &|index| {
                note(
                    names[index].clone(),
                    usable(&names[index], now(&names[index])),
                )
            },
            &|index| {
                let name = &names[index];
                let baseline = baseline.ok_or_else(|| "there is no baseline".to_owned());
                let before = baseline.and_then(|it| it.reliable(report, name, now(name)));
                note(format!("baseline({name})"), before)
            },
        );
        let (outcome, mut reasons) = match verdict {
            Value::Number(0.0, _) => return None,
            Value::Number(..) => ("is true", figures.into_inner()),
            UNUSABLE => ("cannot be computed", refusals.into_inner()),
            Value::Absent(_) => (
                "cannot be computed, as it divides by zero",
                figures.into_inner(),
            ),
        };
        reasons.insert(0, format!("failed: {} {outcome}", self.text));
        Some(reasons.join("; "))
    }
}

fn usable(name: &str, value: Value) -> Result<f64, String> {
    match (value, unreliable_note(&value.remarks())) {
        (Value::Number(number, _), None) => Ok(number),
        (Value::Number(..), Some(note)) => Err(format!("{name} is {note}")),
        (Value::Absent(absence), _) => Err(format!("{name} is {}", absence.as_str())),
    }
}

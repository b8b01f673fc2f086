//! Named sets of columns.

use super::{Availability, Quantity, Registry};
use crate::{
    formula::Diagnostic,
    machine::PmuKind,
    problem::{Affected, Problem, ProblemSet},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct View {
    pub name: String,
    pub description: String,
    /// Names, or formulas.
    pub columns: Vec<String>,
    /// The columns instead, where none that needs a hardware counter can be counted.
    pub without_pmu: Vec<String>,
}

/// What a machine can count of a view.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub quantities: Vec<Quantity>,
    /// Why the other columns were left out: each distinct cause once, with the columns it hit.
    pub missing: Vec<Problem>,
}

impl Registry {
    /// The built-in views, then the user's.
    pub fn views(&self) -> &[View] {
        self.views
            .as_deref()
            .unwrap_or_else(|| &super::definitions::built_in().views)
    }

    /// Adds a view, or replaces the one of that name.
    pub fn add_view(&mut self, view: View) {
        let views = self
            .views
            .get_or_insert_with(|| super::definitions::built_in().views.clone());
        match views.iter_mut().find(|known| known.name == view.name) {
            Some(known) => *known = view,
            None => views.push(view),
        }
    }

    /// What this machine can count of a view, which may be nothing, and why not the rest.
    pub fn select(&self, name: &str, availability: &dyn Availability) -> Option<Selection> {
        let view = self.views().iter().find(|view| view.name == name)?;
        let mut quantities = Vec::new();
        let mut missing = ProblemSet::default();
        for column in &view.columns {
            let outcome = self
                .column(column)
                .map_err(|why| Problem::BadDefinition(why.to_string()));
            // The fallback's columns stay in any case: the kernel's accounting can stand in for them.
            let outcome = outcome.and_then(|quantity| match quantity.first_lack(availability) {
                Some((_, problem)) if !view.without_pmu.contains(column) => Err(problem),
                _ => Ok(quantity),
            });
            match outcome {
                Ok(quantity) => quantities.push(quantity),
                Err(problem) => missing.add(column, &problem),
            }
        }
        if !view.without_pmu.is_empty() && !quantities.iter().any(needs_hardware) {
            let columns = view.without_pmu.iter();
            quantities = columns
                .filter_map(|column| self.column(column).ok())
                .collect();
        }
        // With nothing counted on hardware the cause concerns the machine, not some columns.
        let missing = missing.as_slice();
        let is_general = missing.len() == 1 && !quantities.iter().any(needs_hardware);
        let explain = |Affected { problem, names }: &Affected| {
            if is_general {
                return problem.clone();
            }
            Problem::ColumnsLeftOut {
                columns: names.clone(),
                problem: Box::new(problem.clone()),
            }
        };
        Some(Selection {
            quantities,
            missing: missing.iter().map(explain).collect(),
        })
    }

    /// A name in any spelling with no quotes, or else a formula.
    pub fn column(&self, text: &str) -> Result<Quantity, Diagnostic> {
        if self.is_one_name(text) {
            self.quantity(text.trim())
        } else {
            self.formula(None, text)
        }
    }
}

fn needs_hardware(quantity: &Quantity) -> bool {
    let mut encodings = quantity
        .inputs
        .iter()
        .flat_map(|input| input.event.encodings());
    encodings.any(|encoding| encoding.kind != PmuKind::Free)
}

//! Which columns of a view a machine can count.

use super::{compile, namespace::Namespace, quantity::Quantity, view::View};
use crate::{
    machine::PmuKind,
    problem::{Problem, ProblemSet},
    registry::events::event::Availability,
};

/// What a machine can count of a view.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub quantities: Vec<Quantity>,
    /// Why the other columns were left out: each distinct cause once, with the columns it hit.
    pub missing: Vec<Problem>,
}

pub(super) fn select(names: &Namespace, view: &View, availability: &dyn Availability) -> Selection {
    let mut quantities = Vec::new();
    let mut problems = ProblemSet::default();
    for column in &view.columns {
        match compile::column(names, column) {
            Err(fault) => problems.add(column, &Problem::BadDefinition(fault.to_string())),
            Ok(quantity) => match quantity.first_unavailable(availability) {
                // A column of the fallback stays in any case: `/proc` may have its counts.
                Some((_, problem)) if !view.without_pmu.contains(column) => {
                    problems.add(column, &problem);
                }
                _ => quantities.push(quantity),
            },
        }
    }
    if !view.without_pmu.is_empty() && !quantities.iter().any(needs_hardware) {
        let columns = view.without_pmu.iter();
        quantities = columns
            .filter_map(|column| compile::column(names, column).ok())
            .collect();
    }
    let missing = match problems.as_slice() {
        // With nothing counted on hardware, the cause concerns the machine and not some columns.
        [only] if !quantities.iter().any(needs_hardware) => vec![only.problem.clone()],
        all => all
            .iter()
            .map(|affected| Problem::ColumnsLeftOut {
                columns: affected.names.clone(),
                problem: Box::new(affected.problem.clone()),
            })
            .collect(),
    };
    Selection {
        quantities,
        missing,
    }
}

fn needs_hardware(quantity: &Quantity) -> bool {
    let inputs = quantity.inputs.iter();
    let mut encodings = inputs.flat_map(|input| input.event.encodings());
    encodings.any(|encoding| encoding.kind != PmuKind::Software)
}

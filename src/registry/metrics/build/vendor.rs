//! The metrics of vendors' tables.

use std::sync::Arc;

use super::builder::QuantityBuilder;
use crate::{
    formula::{self, Diagnostic, Expr, Operator},
    problem::Problem,
    registry::{
        events::{event::Event, modifiers::Modifiers, table::TableMetric},
        metrics::{
            facts::MachineFacts,
            latency,
            recipe::{Operand, Operation},
        },
        similar::fold,
    },
};

impl QuantityBuilder<'_> {
    /// The value of a vendor's metric. On a hybrid CPU it combines every core type's of that name.
    pub(super) fn vendor_name(
        &mut self,
        metric: &TableMetric,
        modifiers: &Modifiers,
    ) -> Result<Operand, Diagnostic> {
        let same_name = self.names.tables().vendor().metrics.find(&metric.name);
        let pmus = self.names.machine().core_pmus();
        let parts: Vec<_> = pmus
            .filter_map(|pmu| {
                same_name
                    .iter()
                    .copied()
                    .find(|other| other.pmu == pmu.name)
            })
            .collect();
        if modifiers.pmu.is_none() && parts.len() > 1 {
            self.across_core_types(&parts, modifiers)
        } else {
            self.vendor_metric(metric, modifiers)
        }
    }

    /// The value of one core type's metric. It is scaled to its unit only if the user named it,
    /// since vendors' formulas use each other's unscaled values.
    pub(super) fn vendor_metric(
        &mut self,
        metric: &TableMetric,
        outer: &Modifiers,
    ) -> Result<Operand, Diagnostic> {
        let mut modifiers = Modifiers {
            in_vendor_table: true,
            ..outer.clone()
        };
        let machine = self.names.machine();
        if modifiers.pmu.is_none() && machine.is_hybrid() {
            modifiers.pmu = machine.pmu(&metric.pmu).map(|pmu| pmu.name.clone());
            modifiers.must_stay_on_pmu = true;
        }
        // The `cpu=` term asks for one core type's share of an event that all of them count.
        modifiers.must_stay_on_pmu |= metric.formula.replace('\\', "").contains(",cpu=");
        let facts = MachineFacts {
            names: self.names,
            modifiers: &modifiers,
        };
        let mut expr = match formula::parse_perf(&metric.formula, &facts) {
            Ok(expr) => expr,
            // A `#literal` that this machine lacks makes the metric missing, and not wrong.
            Err(problem) if metric.formula[problem.span.start..].starts_with('#') => {
                let missing = Event::missing(&metric.name, Problem::BadDefinition(problem.message));
                return self.input(metric.name.clone(), Arc::new(missing));
            }
            Err(problem) => return Err(problem),
        };
        rename(&mut expr, &metric.aliases);
        let latencies = &self.names.tables().vendor().latencies;
        let is_estimate =
            latency::replace(&mut expr, &|event| latencies.get(&fold(event)).copied());
        if machine.is_synthetic() && metric.formula.contains('#') {
            // The tree holds placeholders for sizes that only the real machine could tell.
            let legend = metric
                .aliases
                .iter()
                .map(|(alias, name)| format!("; {alias} = {name}"));
            self.formula
                .get_or_insert_with(|| metric.formula.clone() + &legend.collect::<String>());
        }
        if let Some(scale) = metric.scale
            && !outer.in_vendor_table
        {
            expr = Expr::Chain(
                Box::new(expr),
                vec![(Operator::Multiply, Expr::Number(scale))],
            );
        }
        let value = self.expression(&expr, &modifiers, false)?;
        if is_estimate {
            self.step(Operation::Estimate, vec![value], false)
        } else {
            Ok(value)
        }
    }
}

/// Replaces the short names of intel/perfmon's formulas by the events that they stand for.
fn rename(expr: &mut Expr, aliases: &[(String, String)]) {
    if let Expr::Name { name, .. } = expr
        && let Some((_, meant)) = aliases.iter().find(|(alias, _)| alias == name)
    {
        name.clone_from(meant);
    }
    for operand in expr.operands_mut() {
        rename(operand, aliases);
    }
}

//! The metrics of vendors' tables.

use std::sync::Arc;

use super::Builder;
use crate::{
    formula,
    formula::{Diagnostic, Expr, Operator},
    problem::Problem,
    registry::{
        Event,
        facts::Facts,
        latency,
        lookup::Scope,
        quantity::{Operand, Operation},
        table::{TableMetric, fold},
    },
};

impl Builder<'_> {
    /// What the name of `metric` means here: on a hybrid CPU, every core type's metric of that name.
    pub(super) fn vendor_name(
        &mut self,
        metric: &TableMetric,
        scope: &Scope,
    ) -> Result<Operand, Diagnostic> {
        let namesakes = self.registry.vendor().metrics.find(&metric.name);
        let pmus = self.registry.machine.core_pmus();
        let parts: Vec<_> = pmus
            .filter_map(|pmu| namesakes.iter().copied().find(|it| it.pmu == pmu.name))
            .collect();
        if scope.pmu.is_none() && parts.len() > 1 {
            self.across_core_types(&parts, scope)
        } else {
            self.vendor_metric(metric, scope)
        }
    }

    /// Vendors' formulas name each other's values from before the scale that makes the unit.
    pub(super) fn vendor_metric(
        &mut self,
        metric: &TableMetric,
        outer: &Scope,
    ) -> Result<Operand, Diagnostic> {
        let mut scope = Scope {
            in_vendor_table: true,
            ..outer.clone()
        };
        if scope.pmu.is_none() && self.registry.machine.core_pmus().count() > 1 {
            scope.pmu = self
                .registry
                .machine
                .pmu(&metric.pmu)
                .map(|pmu| pmu.name.clone());
            scope.must_stay_on_pmu = true;
        }
        // The `cpu=` term asks for one core type's share of an event that all of them count.
        scope.must_stay_on_pmu |= metric.formula.replace('\\', "").contains(",cpu=");
        let facts = Facts::new(self.registry, &scope);
        let mut expr = match formula::parse_perf(&metric.formula, &facts) {
            Ok(expr) => expr,
            Err(problem) if metric.formula[problem.span.start..].starts_with('#') => {
                let missing = Event::missing(&metric.name, Problem::BadDefinition(problem.message));
                return self.input(metric.name.clone(), Arc::new(missing));
            }
            Err(problem) => return Err(problem),
        };
        rename(&mut expr, &metric.aliases);
        let latencies = &self.registry.vendor().latencies;
        let mean = |event: &str| latencies.get(&fold(event)).copied();
        let is_estimate = latency::replace(&mut expr, &mean);
        if self.registry.is_described() && metric.formula.contains('#') {
            // The tree holds placeholders for sizes that only the real machine could tell.
            let legend = metric
                .aliases
                .iter()
                .map(|(alias, name)| format!("; {alias} = {name}"));
            self.formula
                .get_or_insert_with(|| metric.formula.clone() + &legend.collect::<String>());
        }
        if let Some(scale) = metric.scale.filter(|_| !outer.in_vendor_table) {
            expr = Expr::Chain(
                Box::new(expr),
                vec![(Operator::Multiply, Expr::Number(scale))],
            );
        }
        let value = self.expression(&expr, &scope, false)?;
        match is_estimate {
            true => self.step(Operation::Estimate, vec![value], false),
            false => Ok(value),
        }
    }
}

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

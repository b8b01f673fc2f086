//! Counts and metrics for which each core type of a hybrid CPU has its own formula.

use std::sync::Arc;

use super::Builder;
use crate::{
    formula::Diagnostic,
    machine::PmuKind,
    problem::Problem,
    registry::{
        Context, Counting, Event,
        lookup::{Meaning, Scope},
        quantity::{Operand, Operation, evaluate},
        spelling::with_mode,
        table::{TableMetric, is_top_down_node},
    },
    value::Value,
};

impl Builder<'_> {
    /// A count of `cpus/`. Where core types differ, their counts add up.
    pub(super) fn per_cpu(&mut self, name: &str, scope: &Scope) -> Result<Operand, Diagnostic> {
        let mut parts = self.registry.family().metrics.find(name);
        parts.retain(|part| scope.pmu.as_ref().is_none_or(|pmu| *pmu == part.pmu));
        let core_types = self.registry.machine.core_pmus().count();
        match parts[..] {
            [] => {
                let problem = match core_types {
                    0 => self.registry.no_such_pmu("cpu"),
                    _ => Problem::NoKnownEvent(name.to_owned()),
                };
                let key = with_mode(name, scope.mode);
                self.input(key.clone(), Arc::new(Event::missing(&key, problem)))
            }
            [part] if core_types < 2 || scope.pmu.is_some() => self.count(&part.formula, scope),
            _ => {
                let operands = self.each_type(&parts, scope, |this, part, scope| {
                    this.count(&part.formula, scope)
                })?;
                let sum = self.step(Operation::Sum, operands, false)?;
                self.only_on(&parts, sum, scope)
            }
        }
    }

    /// A vendor's metric that several core types define. Rates add up. Ratios are weighted by what
    /// they divide by: issue slots for the top-down tree, and cycles where no one event is that.
    pub(super) fn across_core_types(
        &mut self,
        parts: &[&TableMetric],
        scope: &Scope,
    ) -> Result<Operand, Diagnostic> {
        let values = self.each_type(parts, scope, Self::vendor_metric)?;
        let with_slots = self.registry.family().metrics.find("issue-slots");
        let weighs_slots = parts.iter().all(|part| {
            is_top_down_node(&part.name) && with_slots.iter().any(|count| count.pmu == part.pmu)
        });
        let is_rate = values.iter().all(|value| {
            let is_core = |index: usize| {
                let encodings = self.inputs[index].event.encodings();
                encodings.iter().any(|it| it.kind == PmuKind::Core)
            };
            self.factor_on_doubling(*value, &is_core) == Some(2.0)
        });
        let divisors: Option<Vec<_>> = values.iter().map(|value| self.divisor(*value)).collect();
        let mut operands = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let scope = Scope {
                in_vendor_table: false,
                ..on_type(parts, part, scope)
            };
            let weight = match &divisors {
                _ if weighs_slots => self.per_cpu("issue-slots", &scope)?,
                Some(divisors) if !is_rate => divisors[index],
                _ => self.operand("cycles", &scope)?,
            };
            operands.extend([values[index], weight]);
        }
        let operation = if is_rate {
            Operation::SumOfActive
        } else {
            Operation::WeightedMean
        };
        let combined = self.step(operation, operands, false)?;
        self.only_on(parts, combined, scope)
    }

    /// Builds each part on its own core type, and shows them all as the formula.
    fn each_type(
        &mut self,
        parts: &[&TableMetric],
        scope: &Scope,
        build: impl Fn(&mut Self, &TableMetric, &Scope) -> Result<Operand, Diagnostic>,
    ) -> Result<Vec<Operand>, Diagnostic> {
        let outer_formula = self.formula.take();
        let (mut operands, mut texts) = (Vec::new(), Vec::new());
        for part in parts {
            operands.push(build(self, part, &on_type(parts, part, scope))?);
            let text = self.formula.take();
            texts.push(format!(
                "{}: {}",
                part.pmu,
                text.as_ref().unwrap_or(&part.formula)
            ));
        }
        self.formula = outer_formula.or_else(|| Some(texts.join("; ")));
        Ok(operands)
    }

    /// Makes `value` unsupported for a row that ran on a core type with no part. A lone part's own
    /// events see to that, but those of several must each add nothing on the others' cores.
    fn only_on(
        &mut self,
        parts: &[&TableMetric],
        value: Operand,
        scope: &Scope,
    ) -> Result<Operand, Diagnostic> {
        if parts.len() == 1 || parts.len() == self.registry.machine.core_pmus().count() {
            return Ok(value);
        }
        let Ok((Meaning::Event(cycles), _)) = self.meaning("cpu/cycles/", scope) else {
            return Ok(value);
        };
        let pmus: Vec<_> = parts.iter().map(|part| part.pmu.as_str()).collect();
        let mut encodings = cycles.encodings().to_vec();
        encodings.retain(|encoding| pmus.contains(&encoding.pmu.as_str()));
        let key = format!("{}@{}", cycles.key, pmus.join("+"));
        let event = Event {
            key: key.as_str().into(),
            unit: cycles.unit.clone(),
            counting: Counting::Perf {
                encodings,
                names_its_pmu: false,
            },
        };
        let witness = self.input(key, Arc::new(event))?;
        self.step(Operation::First, vec![value, witness], false)
    }

    /// The one event to which a value is inversely proportional, however its formula is written.
    fn divisor(&self, value: Operand) -> Option<Operand> {
        let halves =
            |input: &usize| self.factor_on_doubling(value, &|it| it == *input) == Some(0.5);
        match (0..self.inputs.len()).filter(halves).collect::<Vec<_>>()[..] {
            [only] => Some(Operand::Input(only)),
            _ => None,
        }
    }

    /// By what factor a value changes when some inputs double. Powers of two come out exact.
    fn factor_on_doubling(&self, value: Operand, doubles: &dyn Fn(usize) -> bool) -> Option<f64> {
        let context = Context {
            seconds: 1.0,
            busy_seconds: Value::exact(1.0),
            cpus: 1.0,
            cache_line_bytes: Some(64),
            calls: None,
        };
        let [before, after] = [1.0, 2.0].map(|factor| {
            let count = |index| {
                Value::exact((index + 1) as f64 * if doubles(index) { factor } else { 1.0 })
            };
            evaluate(&self.steps, value, &count, &context).number()
        });
        Some(after? / before?)
    }
}

fn on_type(parts: &[&TableMetric], part: &TableMetric, outer: &Scope) -> Scope {
    Scope {
        pmu: Some(part.pmu.clone()),
        must_stay_on_pmu: parts.len() == 1,
        ..outer.clone()
    }
}

//! Counts and metrics for which each core type of a hybrid CPU has its own formula.

use std::sync::Arc;

use super::builder::QuantityBuilder;
use crate::{
    formula::Diagnostic,
    machine::PmuKind,
    problem::Problem,
    registry::{
        events::{
            event::Event,
            modifiers::Modifiers,
            syntax::with_mode,
            table::{TableMetric, is_top_down_node},
        },
        metrics::{
            namespace::Resolved,
            recipe::{Context, Operand, Operation, evaluate},
        },
    },
    value::Value,
};

impl QuantityBuilder<'_> {
    /// The value of a count whose formula is in `cpus/`. Where core types differ, their counts add
    /// up.
    pub(super) fn per_cpu(
        &mut self,
        name: &str,
        modifiers: &Modifiers,
    ) -> Result<Operand, Diagnostic> {
        let mut parts = self.names.tables().family().metrics.find(name);
        parts.retain(|part| modifiers.allow_pmu(&part.pmu));
        let core_types = self.names.machine().core_pmus().count();
        match parts[..] {
            [] => {
                let problem = match core_types {
                    0 => Problem::no_core_pmu(self.names.machine()),
                    _ => Problem::NoKnownEvent(name.to_owned()),
                };
                let key = with_mode(name, modifiers.mode);
                self.input(key.clone(), Arc::new(Event::missing(&key, problem)))
            }
            [part] if core_types < 2 || modifiers.pmu.is_some() => {
                self.count(&part.formula, modifiers)
            }
            _ => {
                let operands = self.each_type(&parts, modifiers, |this, part, modifiers| {
                    this.count(&part.formula, modifiers)
                })?;
                let sum = self.step(Operation::Sum, operands, false)?;
                self.only_on(&parts, sum, modifiers)
            }
        }
    }

    /// The value of a vendor's metric that several core types define.
    ///
    /// Rates add up. Ratios are weighted by what they divide by: issue slots for the top-down tree,
    /// and cycles where no one event is that.
    pub(super) fn across_core_types(
        &mut self,
        parts: &[&TableMetric],
        modifiers: &Modifiers,
    ) -> Result<Operand, Diagnostic> {
        let values = self.each_type(parts, modifiers, Self::vendor_metric)?;
        let with_slots = self.names.tables().family().metrics.find("issue-slots");
        let weighs_slots = parts.iter().all(|part| {
            is_top_down_node(&part.name) && with_slots.iter().any(|count| count.pmu == part.pmu)
        });
        let is_rate = values.iter().all(|value| self.is_rate(*value));
        let divisors: Option<Vec<_>> = values.iter().map(|value| self.divisor(*value)).collect();
        let mut operands = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let modifiers = Modifiers {
                in_vendor_table: false,
                ..on_type(parts, part, modifiers)
            };
            let weight = match &divisors {
                _ if weighs_slots => self.per_cpu("issue-slots", &modifiers)?,
                Some(divisors) if !is_rate => divisors[index],
                _ => self.operand("cycles", &modifiers)?,
            };
            operands.extend([values[index], weight]);
        }
        let operation = if is_rate {
            Operation::SumOfActive
        } else {
            Operation::WeightedMean
        };
        let combined = self.step(operation, operands, false)?;
        self.only_on(parts, combined, modifiers)
    }

    /// Builds each part on its own core type, and shows them all as the formula.
    fn each_type(
        &mut self,
        parts: &[&TableMetric],
        modifiers: &Modifiers,
        build: impl Fn(&mut Self, &TableMetric, &Modifiers) -> Result<Operand, Diagnostic>,
    ) -> Result<Vec<Operand>, Diagnostic> {
        let outer_formula = self.formula.take();
        let (mut operands, mut texts) = (Vec::new(), Vec::new());
        for part in parts {
            operands.push(build(self, part, &on_type(parts, part, modifiers))?);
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
        modifiers: &Modifiers,
    ) -> Result<Operand, Diagnostic> {
        if parts.len() == 1 || parts.len() == self.names.machine().core_pmus().count() {
            return Ok(value);
        }
        let Ok((Resolved::Event(cycles), _)) = self.resolve("cpu/cycles/", modifiers) else {
            return Ok(value);
        };
        let pmus: Vec<_> = parts.iter().map(|part| part.pmu.as_str()).collect();
        let mut encodings = cycles.encodings().to_vec();
        encodings.retain(|encoding| pmus.contains(&encoding.pmu.as_str()));
        let key = format!("{}@{}", cycles.key, pmus.join("+"));
        let event = Event::perf(&key, encodings).in_unit(cycles.unit.clone());
        // These cycles are unsupported for just the rows that ran on another core type.
        let guard = self.input(key, Arc::new(event))?;
        self.step(Operation::First, vec![value, guard], false)
    }

    /// Whether a value is proportional to the counts of the cores.
    fn is_rate(&self, value: Operand) -> bool {
        let factor = self.factor_on_doubling(value, &|input| {
            let encodings = self.inputs[input].event.encodings();
            encodings
                .iter()
                .any(|encoding| encoding.kind == PmuKind::Core)
        });
        factor == Some(2.0)
    }

    /// The one event to which a value is inversely proportional, however its formula is written.
    fn divisor(&self, value: Operand) -> Option<Operand> {
        let mut divisors = (0..self.inputs.len())
            .filter(|input| self.factor_on_doubling(value, &|other| other == *input) == Some(0.5));
        match (divisors.next(), divisors.next()) {
            (Some(only), None) => Some(Operand::Input(only)),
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
        let mut counts: Vec<_> = (1..=self.inputs.len()).map(|count| count as f64).collect();
        let before = evaluate(
            &self.steps,
            value,
            &|input| Value::exact(counts[input]),
            &context,
        );
        for (input, count) in counts.iter_mut().enumerate() {
            if doubles(input) {
                *count *= 2.0;
            }
        }
        let after = evaluate(
            &self.steps,
            value,
            &|input| Value::exact(counts[input]),
            &context,
        );
        Some(after.number()? / before.number()?)
    }
}

/// The modifiers that keep one of the parts to its own core type.
fn on_type(parts: &[&TableMetric], part: &TableMetric, outer: &Modifiers) -> Modifiers {
    Modifiers {
        pmu: Some(part.pmu.clone()),
        must_stay_on_pmu: parts.len() == 1,
        ..outer.clone()
    }
}

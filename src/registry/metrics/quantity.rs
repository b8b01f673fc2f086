//! What a column shows: an event or a metric, with the events that it needs and its arithmetic.

use std::sync::Arc;

use super::{
    recipe::{Context, Operand, Recipe},
    unit::{Better, Kind, Unit},
};
use crate::{
    formula::ReservedWord,
    machine::PmuKind,
    problem::Problem,
    registry::events::event::{Availability, Event},
    value::Value,
};

/// An event or a metric, resolved down to the events to count and the arithmetic over them.
#[derive(Clone, Debug)]
pub(crate) struct Quantity {
    /// The name as the user wrote it. A formula with no name is its own name.
    pub name: String,
    /// A short heading. An event's has no `/s`, since `stat` shows totals.
    pub label: String,
    pub description: String,
    pub unit: Unit,
    pub better: Option<Better>,
    /// A value on the wrong side of this deserves attention; see `is_alarming`.
    pub warn: Option<f64>,
    pub kind: Kind,
    /// Its formula in canonical form, unless it is a plain event.
    pub formula: Option<String>,
    /// The events that it needs, each once, however many metrics lie between.
    pub inputs: Vec<Input>,
    /// The events of the `{group}` in which the user has listed it.
    pub grouped_with: Vec<Arc<Event>>,
    pub(super) recipe: Arc<Recipe>,
}

/// An event that a quantity needs, under the name to show for it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Input {
    pub name: String,
    pub event: Arc<Event>,
}

impl Quantity {
    /// Its value for one row. `count` gives an input's count by its index. The value of an event is
    /// its count, not a rate.
    pub fn evaluate(&self, count: &dyn Fn(usize) -> Value, context: &Context) -> Value {
        self.recipe.evaluate(count, context)
    }

    /// Its events, which should be counted in one group.
    pub fn events(&self) -> Vec<Arc<Event>> {
        if !self.grouped_with.is_empty() {
            return self.grouped_with.clone();
        }
        self.inputs
            .iter()
            .map(|input| input.event.clone())
            .collect()
    }

    /// The event, if this is one event and no arithmetic.
    pub fn event(&self) -> Option<&Arc<Event>> {
        match self.recipe.result {
            Operand::Input(index) if self.kind == Kind::Event => Some(&self.inputs[index].event),
            _ => None,
        }
    }

    /// Whether all its inputs can be counted. The problem is that of the first that cannot, and
    /// names it unless it is this very event.
    pub fn availability(&self, availability: &dyn Availability) -> Result<(), Problem> {
        match self.first_unavailable(availability) {
            None => Ok(()),
            Some((input, problem)) if input.name == self.name => Err(problem),
            Some((input, problem)) => Err(Problem::Needs {
                input: input.name.clone(),
                problem: Box::new(problem),
            }),
        }
    }

    /// The first input that cannot be counted, and why not.
    pub(super) fn first_unavailable(
        &self,
        availability: &dyn Availability,
    ) -> Option<(&Input, Problem)> {
        for input in &self.inputs {
            if let Some(problem) = input.event.missing_reason() {
                return Some((input, problem.clone()));
            }
            if let Err(problem) = availability.of(&input.event) {
                return Some((input, problem));
            }
        }
        None
    }

    /// Whether a value is past `warn`: below it if higher is better, else above it.
    pub fn is_alarming(&self, value: f64) -> bool {
        self.warn.is_some_and(|limit| match self.better {
            Some(Better::Higher) => value < limit,
            _ => value > limit,
        })
    }

    /// Whether it needs nothing from a row, so that any `Context` gives the same value.
    pub fn is_constant(&self) -> bool {
        self.inputs.is_empty() && !ReservedWord::ALL.iter().any(|word| self.recipe.uses(*word))
    }

    /// Whether it has an event that the cores' PMUs count.
    pub fn needs_core_counters(&self) -> bool {
        let mut encodings = self.inputs.iter().flat_map(|it| it.event.encodings());
        encodings.any(|it| it.kind == PmuKind::Core)
    }

    /// Whether it needs `rss` or `swap`.
    pub fn uses_memory_size(&self) -> bool {
        self.inputs.iter().any(|it| it.event.is_memory_size())
    }

    /// Whether twice the work gives the same value, so that a task that barely ran can have any.
    pub fn is_ratio(&self) -> bool {
        if self.kind != Kind::Metric || self.inputs.is_empty() {
            return false;
        }
        let once = self.value_after(1.0);
        once.is_some() && once == self.value_after(2.0)
    }

    /// Its value for made-up counts, which differ from each other and grow with `work`.
    fn value_after(&self, work: f64) -> Option<f64> {
        let context = Context {
            seconds: 1.0,
            busy_seconds: Value::exact(work / 4.0),
            cpus: 1.0,
            cache_line_bytes: Some(64),
            calls: None,
        };
        let count = |input| Value::exact(work * 1024.0 * (input + 3) as f64);
        self.evaluate(&count, &context).number()
    }

    pub fn uses_busy_seconds(&self) -> bool {
        self.recipe.uses(ReservedWord::BusySeconds)
    }
}

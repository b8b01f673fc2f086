//! What a column shows: an event or a metric, with the events that it needs and its arithmetic.

use std::{fmt, sync::Arc};

use super::{Availability, Event, EventUnit};
use crate::{
    formula::Program,
    problem::Problem,
    value::{Absence, Note, Quality, Value},
};

#[derive(Clone, Debug)]
pub(crate) struct Quantity {
    /// As the user wrote it. A formula with no name is its own name.
    pub name: String,
    /// A short heading. An event's has no `/s`, since `stat` shows totals.
    pub label: String,
    pub description: String,
    pub unit: Unit,
    pub better: Option<Better>,
    /// A value on the wrong side of this deserves attention; see `is_alarming`.
    pub warn: Option<f64>,
    pub kind: Kind,
    pub formula: Option<String>,
    /// Each event once, however many metrics lie between.
    pub inputs: Vec<Input>,
    pub(super) recipe: Arc<Recipe>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A count, which tables show as a rate. It may be worked out from several inputs, as many
    /// PAPI presets are, so take it from `Quantity::evaluate`.
    Event,
    Metric,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Unit {
    #[default]
    None,
    /// 0..1 in data, and a percentage on screen.
    Ratio,
    /// Already multiplied by 100.
    Percent,
    Nanoseconds,
    Joules,
    /// `W`, `B/s`, `GHz`, `MiB`...
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Better {
    Higher,
    Lower,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Input {
    pub name: String,
    pub event: Arc<Event>,
}

/// What a formula may ask of its row, besides counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Context {
    pub seconds: f64,
    pub busy_seconds: Value,
    pub cpus: f64,
    pub cache_line_bytes: Option<u32>,
    pub calls: Option<f64>,
}

/// A metric written in Rust: the values of its inputs to a number, or none if it is undefined.
pub(crate) type Calculation = Arc<dyn Fn(&[f64], &Context) -> Option<f64> + Send + Sync>;

/// A name that stands for part of the `Context`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reserved {
    Seconds,
    BusySeconds,
    Cpus,
    CacheLineBytes,
    Calls,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operand {
    Input(usize),
    Step(usize),
    Reserved(Reserved),
}

/// Each step uses only earlier ones, so a metric that many others name is worked out once.
#[derive(Debug)]
pub(super) struct Recipe {
    pub steps: Vec<Step>,
    pub result: Operand,
}

#[derive(Debug)]
pub(super) struct Step {
    pub operation: Operation,
    pub operands: Vec<Operand>,
    /// User-only counts would make it false, not merely partial.
    pub needs_kernel_mode: bool,
}

pub(super) enum Operation {
    Formula(Program),
    Native(Calculation),
    Sum,
    /// Of pairs of a value and its weight. A value of no weight is left out, even if it is absent.
    WeightedMean,
    /// Of such pairs, the sum of the values that have any weight.
    SumOfActive,
    /// The first operand, which is absent if any is.
    First,
    /// Its operand, noted `estimated`.
    Estimate,
}

impl Quantity {
    /// `count` gives the count of an input by its index. An event gives its count, not a rate.
    pub fn evaluate(&self, count: &dyn Fn(usize) -> Value, context: &Context) -> Value {
        evaluate(&self.recipe.steps, self.recipe.result, count, context)
    }

    pub fn bundle(&self) -> Vec<Arc<Event>> {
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

    /// The first input that cannot be counted, named in the cause unless it is this very event.
    pub fn availability(&self, availability: &dyn Availability) -> Result<(), Problem> {
        match self.first_lack(availability) {
            None => Ok(()),
            Some((input, problem)) if input.name == self.name => Err(problem),
            Some((input, problem)) => Err(Problem::Needs {
                input: input.name.clone(),
                problem: Box::new(problem),
            }),
        }
    }

    pub fn first_lack(&self, availability: &dyn Availability) -> Option<(&Input, Problem)> {
        self.inputs.iter().find_map(|input| {
            let known = input.event.lack().cloned();
            Some((
                input,
                known.or_else(|| availability.of(&input.event).err())?,
            ))
        })
    }

    /// Whether a value is past `warn`: below it if higher is better, else above it.
    pub fn is_alarming(&self, value: f64) -> bool {
        self.warn.is_some_and(|limit| match self.better {
            Some(Better::Higher) => value < limit,
            _ => value > limit,
        })
    }

    /// Needs nothing from a row, so any `Context` gives the same value.
    pub fn is_constant(&self) -> bool {
        self.inputs.is_empty() && Reserved::ALL.iter().all(|word| !self.uses(*word))
    }

    pub fn uses_busy_seconds(&self) -> bool {
        self.uses(Reserved::BusySeconds)
    }

    fn uses(&self, word: Reserved) -> bool {
        let wanted = Operand::Reserved(word);
        self.recipe.result == wanted
            || self.recipe.steps.iter().any(|step| {
                matches!(step.operation, Operation::Native(_)) || step.operands.contains(&wanted)
            })
    }
}

pub(super) fn evaluate(
    steps: &[Step],
    result: Operand,
    count: &dyn Fn(usize) -> Value,
    context: &Context,
) -> Value {
    let read = |operand: Operand, done: &[Value]| match operand {
        Operand::Input(index) => count(index),
        Operand::Step(index) => done[index],
        Operand::Reserved(word) => word.value(context),
    };
    let Operand::Step(last) = result else {
        return read(result, &[]);
    };
    let run =
        |step: &Step, done: &[Value]| step.run(&|index| read(step.operands[index], done), context);
    let mut done = Vec::with_capacity(last);
    for step in &steps[..last] {
        done.push(run(step, &done));
    }
    run(&steps[last], &done)
}

fn sum(values: impl Iterator<Item = Value>) -> Value {
    values.fold(Value::ZERO, |sum, part| sum.zip(part, |a, b| a + b))
}

impl Step {
    fn run(&self, operand: &dyn Fn(usize) -> Value, context: &Context) -> Value {
        let operands = (0..self.operands.len()).map(operand);
        let weighted = || {
            let firsts = (0..self.operands.len()).step_by(2);
            let pairs = firsts.map(|index| (operand(index), operand(index + 1)));
            pairs.filter(|(_, weight)| weight.number() != Some(0.0))
        };
        let value = match &self.operation {
            Operation::Formula(program) => program.evaluate(operand),
            Operation::Sum => sum(operands),
            Operation::WeightedMean => {
                let products = weighted().map(|(value, weight)| value.zip(weight, |a, b| a * b));
                sum(products).zip(sum(weighted().map(|(_, weight)| weight)), |a, b| a / b)
            }
            Operation::SumOfActive => {
                sum(weighted().map(|(value, weight)| value.zip(weight, |a, _| a)))
            }
            Operation::First => operands.fold(operand(0), |first, it| first.zip(it, |a, _| a)),
            Operation::Estimate => operand(0).noted(Note::Estimated),
            Operation::Native(calculation) => {
                let mut numbers = Vec::with_capacity(self.operands.len());
                let quality = operands.fold(Value::Number(0.0, Quality::EXACT), |all, one| {
                    numbers.extend(one.number());
                    all.zip(one, |_, _| 0.0)
                });
                quality.map(|_| calculation(&numbers, context).unwrap_or(f64::NAN))
            }
        };
        if self.needs_kernel_mode && value.has(Note::UserOnly) {
            Value::Absent(Absence::PermissionDenied)
        } else {
            value
        }
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Formula(_) => "Formula",
            Self::Native(_) => "Native",
            Self::Sum => "Sum",
            Self::WeightedMean => "WeightedMean",
            Self::SumOfActive => "SumOfActive",
            Self::First => "First",
            Self::Estimate => "Estimate",
        })
    }
}

impl Reserved {
    pub const ALL: [Self; 5] = [
        Self::Seconds,
        Self::BusySeconds,
        Self::Cpus,
        Self::CacheLineBytes,
        Self::Calls,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|word| word.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Seconds => "seconds",
            Self::BusySeconds => "busy_seconds",
            Self::Cpus => "cpus",
            Self::CacheLineBytes => "cache_line_bytes",
            Self::Calls => "calls",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Seconds => "The measured length of the interval",
            Self::BusySeconds => "The time that the row spent on CPUs",
            Self::Cpus => "The number of CPUs in the row; for a task, the online CPUs",
            Self::CacheLineBytes => "The size of a cache line",
            Self::Calls => "How many times a region was entered",
        }
    }

    fn value(self, context: &Context) -> Value {
        let known =
            |number: Option<f64>| number.map_or(Value::Absent(Absence::Unsupported), Value::exact);
        match self {
            Self::Seconds => Value::exact(context.seconds),
            Self::BusySeconds => context.busy_seconds,
            Self::Cpus => Value::exact(context.cpus),
            Self::CacheLineBytes => known(context.cache_line_bytes.map(f64::from)),
            Self::Calls => known(context.calls),
        }
    }
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Metric => "metric",
        }
    }
}

impl Unit {
    /// From the word that metrics files use.
    pub fn named(word: &str) -> Self {
        match word {
            "" => Self::None,
            _ if word.eq_ignore_ascii_case("ratio") => Self::Ratio,
            "%" => Self::Percent,
            "ns" => Self::Nanoseconds,
            "J" => Self::Joules,
            other => Self::Other(other.to_owned()),
        }
    }

    /// The word that metrics files use.
    pub fn as_str(&self) -> &str {
        match self {
            Self::None => "",
            Self::Ratio => "ratio",
            Self::Percent => "%",
            Self::Nanoseconds => "ns",
            Self::Joules => "J",
            Self::Other(word) => word,
        }
    }
}

impl From<&EventUnit> for Unit {
    fn from(unit: &EventUnit) -> Self {
        match unit {
            EventUnit::Count => Self::None,
            EventUnit::Nanoseconds => Self::Nanoseconds,
            EventUnit::Joules => Self::Joules,
            EventUnit::Other(word) => Self::Other(word.clone()),
        }
    }
}

//! The arithmetic of a quantity: a list of steps from counts to one value.

use std::{fmt, sync::Arc};

use crate::{
    formula::{Program, ReservedWord},
    value::{Absence, Note, Value},
};

/// What a formula may ask of its row besides counts: the values of the reserved words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Context {
    pub seconds: f64,
    pub busy_seconds: Value,
    pub cpus: f64,
    pub cache_line_bytes: Option<u32>,
    /// None unless the row is a region.
    pub calls: Option<f64>,
}

/// A metric written in Rust: the values of its inputs to a number, or none if it is undefined.
pub(crate) type Calculation = Arc<dyn Fn(&[f64], &Context) -> Option<f64> + Send + Sync>;

/// The steps that work out a quantity. Each uses only earlier ones, so a metric that many others
/// name is worked out once.
#[derive(Debug)]
pub(super) struct Recipe {
    pub steps: Vec<RecipeStep>,
    pub result: Operand,
}

/// One metric or count on the way to the result.
#[derive(Debug)]
pub(super) struct RecipeStep {
    pub operation: Operation,
    pub operands: Vec<Operand>,
    /// User-only counts would make it false, not merely partial.
    pub needs_kernel_mode: bool,
}

/// Where a step gets a value from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operand {
    /// The count of an event, by its index in the quantity's inputs.
    Input(usize),
    /// The result of an earlier step.
    Step(usize),
    Reserved(ReservedWord),
}

/// What a step does with its operands.
pub(super) enum Operation {
    Formula(Program),
    Native(Calculation),
    Sum,
    /// The mean of operands that come as pairs of a value and its weight. A value of no weight is
    /// left out, even if it is absent.
    WeightedMean,
    /// The sum of those values of such pairs that have any weight.
    SumOfActive,
    /// The first operand, which is absent if any is.
    First,
    /// Its operand, noted `estimated`.
    Estimate,
}

impl Context {
    fn value_of(&self, word: ReservedWord) -> Value {
        let number = match word {
            ReservedWord::BusySeconds => return self.busy_seconds,
            ReservedWord::Seconds => Some(self.seconds),
            ReservedWord::Cpus => Some(self.cpus),
            ReservedWord::CacheLineBytes => self.cache_line_bytes.map(f64::from),
            ReservedWord::Calls => self.calls,
        };
        number.map_or(Value::Absent(Absence::Unsupported), Value::exact)
    }
}

impl Recipe {
    pub fn evaluate(&self, count: &dyn Fn(usize) -> Value, context: &Context) -> Value {
        evaluate(&self.steps, self.result, count, context)
    }

    /// Whether its value may depend on a reserved word. Rust code may use any.
    pub fn uses(&self, word: ReservedWord) -> bool {
        let wanted = Operand::Reserved(word);
        self.result == wanted
            || self.steps.iter().any(|step| {
                matches!(step.operation, Operation::Native(_)) || step.operands.contains(&wanted)
            })
    }
}

/// The value of `result`, after as many of the steps as it needs.
pub(super) fn evaluate(
    steps: &[RecipeStep],
    result: Operand,
    count: &dyn Fn(usize) -> Value,
    context: &Context,
) -> Value {
    let mut values = OperandValues {
        count,
        context,
        steps: Vec::new(),
    };
    let Operand::Step(last) = result else {
        return values.get(result);
    };
    // The last result is not stored, so that a recipe of one step allocates nothing.
    values.steps.reserve_exact(last);
    for step in &steps[..last] {
        values.steps.push(step.run(&values));
    }
    steps[last].run(&values)
}

/// What is known part of the way through a recipe.
struct OperandValues<'a> {
    count: &'a dyn Fn(usize) -> Value,
    context: &'a Context,
    /// The results of the steps so far.
    steps: Vec<Value>,
}

impl OperandValues<'_> {
    fn get(&self, operand: Operand) -> Value {
        match operand {
            Operand::Input(index) => (self.count)(index),
            Operand::Step(index) => self.steps[index],
            Operand::Reserved(word) => self.context.value_of(word),
        }
    }
}

impl RecipeStep {
    fn run(&self, values: &OperandValues<'_>) -> Value {
        let operands = self.operands.iter().map(|operand| values.get(*operand));
        let value = match &self.operation {
            Operation::Formula(program) => {
                program.evaluate(&|index| values.get(self.operands[index]))
            }
            Operation::Native(calculation) => calculate(calculation, operands, values.context),
            Operation::Sum => sum(operands),
            Operation::WeightedMean => {
                let pairs = self.weighted_pairs(values);
                let products = sum(pairs.map(|(value, weight)| value.zip(weight, |a, b| a * b)));
                let weights = sum(self.weighted_pairs(values).map(|(_, weight)| weight));
                products.zip(weights, |a, b| a / b).without_bound()
            }
            Operation::SumOfActive => {
                let pairs = self.weighted_pairs(values);
                sum(pairs.map(|(value, weight)| value.zip(weight, |value, _| value)))
            }
            Operation::First => {
                let first = values.get(self.operands[0]);
                operands.fold(first, |first, other| first.zip(other, |first, _| first))
            }
            Operation::Estimate => values.get(self.operands[0]).noted(Note::Estimated),
        };
        if self.needs_kernel_mode && value.has(Note::UserOnly) {
            Value::Absent(Absence::PermissionDenied)
        } else {
            value
        }
    }

    /// The operands as pairs of a value and its weight, without those whose weight is 0.
    fn weighted_pairs(&self, values: &OperandValues<'_>) -> impl Iterator<Item = (Value, Value)> {
        let (pairs, _) = self.operands.as_chunks::<2>();
        pairs
            .iter()
            .map(|[value, weight]| (values.get(*value), values.get(*weight)))
            .filter(|(_, weight)| weight.number() != Some(0.0))
    }
}

fn sum(values: impl Iterator<Item = Value>) -> Value {
    values.fold(Value::ZERO, |sum, part| sum.zip(part, |a, b| a + b))
}

/// Runs a metric's Rust code if no input is absent. The result has the notes of all inputs, but is
/// not known to be a lower bound if one of them is.
fn calculate(
    calculation: &Calculation,
    inputs: impl Iterator<Item = Value>,
    context: &Context,
) -> Value {
    let mut numbers = Vec::new();
    let mut combined = Value::ZERO;
    for input in inputs {
        numbers.extend(input.number());
        combined = combined.zip(input, |_, _| 0.0);
    }
    (combined.without_bound()).map(|_| calculation(&numbers, context).unwrap_or(f64::NAN))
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

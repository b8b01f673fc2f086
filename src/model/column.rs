//! A quantity's value for a row, and how it came about.

use super::row::{NOT_COUNTED, Row, SampleSupport};
use crate::{
    problem::Problem,
    registry::{Context, Input, Kind, Quantity},
    source::CountedEvent,
    value::{Absence, Value},
};

/// With fewer samples a function's value is dimmed, and a ratio is absent.
const MIN_SAMPLES: u64 = 10;

/// A quantity bound to a table's events, so that it can be evaluated for the table's rows.
#[derive(Debug)]
pub(crate) struct Column<'a> {
    pub quantity: &'a Quantity,
    pub(super) events: &'a [CountedEvent],
    /// The index of each of the quantity's inputs among `events`, if it was counted.
    pub(super) indices: Vec<Option<usize>>,
    pub(super) seconds: f64,
    pub(super) cache_line_bytes: Option<u32>,
    pub(super) cumulative: bool,
    pub(super) strict: bool,
}

/// A value with the counts that went into it.
#[derive(Debug)]
pub(crate) struct Breakdown<'a> {
    pub value: Value,
    /// Each event with its count over the interval.
    pub inputs: Vec<(&'a Input, Value)>,
    pub context: Context,
}

/// Whether a table shows the quantity per second: an event is, unless it is a gauge.
pub(crate) fn is_rate(quantity: &Quantity) -> bool {
    quantity.kind == Kind::Event && !quantity.inputs.iter().any(|input| input.event.is_gauge())
}

/// The input by which a column weights stacks: the first that can be sampled. None stands for time.
pub(crate) fn sampled_input(quantity: &Quantity) -> Option<&Input> {
    quantity.inputs.iter().find(|it| it.event.can_be_sampled())
}

/// Whether functions can have values in a column.
pub(crate) fn suits_functions(quantity: &Quantity) -> bool {
    quantity
        .inputs
        .iter()
        .all(|it| it.event.can_be_sampled() || it.event.missing_reason().is_some())
}

impl<'a> Column<'a> {
    /// What the table shows: an event's rate, or a metric's value.
    pub fn value(&self, row: &Row) -> Value {
        if self.cumulative {
            return self.count(row);
        }
        as_rate(self.quantity, self.count(row), self.seconds)
    }

    /// An event's count over the interval, or a metric's value.
    pub fn count(&self, row: &Row) -> Value {
        let value = self.evaluate(row);
        if self.has_few_samples(row) && self.quantity.is_ratio() && self.is_unfounded(row, value) {
            return Value::Absent(Absence::TooFewSamples);
        }
        // A formula can make an estimate of counts that are none.
        if self.strict { value.strict() } else { value }
    }

    /// What a function's value rests on: each input's samples by its index, and busy time's.
    pub fn support(&self, row: &Row) -> Vec<(Option<usize>, SampleSupport)> {
        let Some(support) = &row.support else {
            return Vec::new();
        };
        let inputs = self.indices.iter().enumerate();
        let mut found =
            Vec::from_iter(inputs.filter_map(|(input, at)| Some((Some(input), support[(*at)?]))));
        if self.quantity.uses_busy_seconds() {
            found.push((None, support[self.events.len()]));
        }
        found
    }

    pub fn has_few_samples(&self, row: &Row) -> bool {
        self.support(row)
            .iter()
            .any(|(_, it)| it.samples < MIN_SAMPLES)
    }

    fn evaluate(&self, row: &Row) -> Value {
        (self.quantity).evaluate(&|input| self.input(row, input), &self.context(row))
    }

    /// Whether a function's ratio has few samples in its divisor, or in every input.
    fn is_unfounded(&self, row: &Row, value: Value) -> bool {
        let Some(number) = value.number() else {
            return value.absence() == Some(Absence::Undefined);
        };
        let support = self.support(row);
        let mut few = support.iter().filter(|(_, it)| it.samples < MIN_SAMPLES);
        let divides = |input| self.slope(row, input, number).is_some_and(|it| it < -0.5);
        few.clone().count() == support.len() || few.any(|(input, _)| divides(*input))
    }

    /// By how many percent a value changes with 1% more of an input, or with none of busy time.
    fn slope(&self, row: &Row, varied: Option<usize>, value: f64) -> Option<f64> {
        const STEP: f64 = 1e-4;
        let factor = |input| if varied == input { 1.0 + STEP } else { 1.0 };
        let mut context = self.context(row);
        context.busy_seconds = context.busy_seconds.map(|it| it * factor(None));
        let count = |input| self.input(row, input).map(|it| it * factor(Some(input)));
        Some((self.quantity.evaluate(&count, &context).number()? / value - 1.0) / STEP)
    }

    /// The relative standard error of a function's value. Its inputs are sampled apart, so each
    /// adds to the variance what a change by its own error would do.
    pub fn error(&self, row: &Row) -> Option<f64> {
        row.support.as_ref()?;
        let value = self.count(row).number()?;
        let mut variance = 0.0;
        for (input, support) in self.support(row) {
            variance += (self.slope(row, input, value)? * support.error.unwrap_or(0.0)).powi(2);
        }
        Some(variance.sqrt()).filter(|it| it.is_finite())
    }

    pub fn breakdown(&self, row: &Row) -> Breakdown<'a> {
        let inputs = self.quantity.inputs.iter().enumerate();
        Breakdown {
            value: self.value(row),
            inputs: inputs
                .map(|(at, input)| (input, self.input(row, at)))
                .collect(),
            context: self.context(row),
        }
    }

    /// Each input that is absent or falls short, with the reason.
    pub fn problems(&self) -> Vec<(&'a Input, &'a Problem)> {
        let mut problems = Vec::new();
        for (input, index) in self.quantity.inputs.iter().zip(&self.indices) {
            let in_this_tick = index.and_then(|index| self.events[index].problem.as_ref());
            if let Some(problem) = in_this_tick.or(input.event.missing_reason()) {
                problems.push((input, problem));
            }
        }
        problems
    }

    /// The count of one of the quantity's inputs.
    fn input(&self, row: &Row, input: usize) -> Value {
        if let Some(index) = self.indices[input] {
            return row.counts[index];
        }
        match self.quantity.inputs[input].event.missing_reason() {
            Some(problem) => Value::Absent(problem.absence()),
            None => NOT_COUNTED,
        }
    }

    fn context(&self, row: &Row) -> Context {
        Context {
            seconds: self.seconds,
            busy_seconds: row.busy_seconds,
            cpus: f64::from(row.cpus),
            cache_line_bytes: self.cache_line_bytes,
            calls: None,
        }
    }
}

/// A quantity's value over `seconds`, divided by them if the quantity is shown as a rate.
pub(super) fn as_rate(quantity: &Quantity, value: Value, seconds: f64) -> Value {
    if is_rate(quantity) {
        value.map(|count| count / seconds)
    } else {
        value
    }
}

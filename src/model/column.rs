//! A quantity's value for a row, and how it came about.

use super::row::{NOT_COUNTED, Row};
use crate::{
    problem::Problem,
    registry::{Context, Input, Kind, Quantity},
    source::CountedEvent,
    value::Value,
};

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
        let context = self.context(row);
        let value = (self.quantity).evaluate(&|input| self.input(row, input), &context);
        // A formula can make an estimate of counts that are none.
        if self.strict { value.strict() } else { value }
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

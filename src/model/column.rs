//! A quantity's value for a row, and how it came about.

use super::{NOT_COUNTED, Row, Table};
use crate::{
    problem::Problem,
    registry::{Context, Input, Kind, Quantity},
    value::Value,
};

/// A quantity bound to a table's events.
#[derive(Debug)]
pub(crate) struct Column<'a> {
    pub quantity: &'a Quantity,
    table: &'a Table,
    /// Where each input is among the table's events.
    slots: Vec<Option<usize>>,
}

/// What went into a value.
#[derive(Debug)]
pub(crate) struct Breakdown<'a> {
    pub value: Value,
    pub formula: Option<&'a str>,
    /// Each event with its count over the interval.
    pub inputs: Vec<(&'a Input, Value)>,
    pub context: Context,
}

/// Whether a table shows it per second: an event is, unless it is a gauge.
pub(crate) fn is_rate(quantity: &Quantity) -> bool {
    let gauge = |input: &Input| input.event.is_gauge();
    quantity.kind == Kind::Event && !quantity.inputs.iter().any(gauge)
}

impl<'a> Column<'a> {
    pub(super) fn bind(table: &'a Table, quantity: &'a Quantity) -> Self {
        let slot = |input: &Input| {
            (table.events.iter()).position(|counted| counted.event.key == input.event.key)
        };
        Self {
            quantity,
            table,
            slots: quantity.inputs.iter().map(slot).collect(),
        }
    }

    /// What the table shows: an event's rate, or a metric's value.
    pub fn value(&self, row: &Row) -> Value {
        let count = |input| self.input(row, input);
        shown(
            self.quantity,
            &count,
            &self.context(row),
            self.table.cumulative,
        )
    }

    /// An event's count over the interval, or a metric's value.
    pub fn count(&self, row: &Row) -> Value {
        (self.quantity).evaluate(&|input| self.input(row, input), &self.context(row))
    }

    pub fn breakdown(&self, row: &Row) -> Breakdown<'a> {
        let inputs = self.quantity.inputs.iter().enumerate();
        Breakdown {
            value: self.value(row),
            formula: self.quantity.formula.as_deref(),
            inputs: (inputs.map(|(at, input)| (input, self.input(row, at)))).collect(),
            context: self.context(row),
        }
    }

    /// Each input that is absent or falls short, with the reason.
    pub fn problems(&self) -> Vec<(&'a Input, &'a Problem)> {
        let (inputs, events) = (&self.quantity.inputs, &self.table.events);
        let problems = inputs.iter().zip(&self.slots).filter_map(|(input, slot)| {
            let counted = slot.and_then(|slot| events[slot].problem.as_ref());
            Some((input, counted.or(input.event.lack())?))
        });
        problems.collect()
    }

    /// The count of one of the quantity's inputs.
    pub fn input(&self, row: &Row, input: usize) -> Value {
        match self.slots[input] {
            Some(slot) => row.counts[slot],
            None => (self.quantity.inputs[input].event.lack())
                .map_or(NOT_COUNTED, |lack| Value::Absent(lack.absence())),
        }
    }

    pub(super) fn context(&self, row: &Row) -> Context {
        Context {
            seconds: self.table.seconds,
            busy_seconds: row.busy_seconds,
            cpus: f64::from(row.cpus),
            cache_line_bytes: self.table.cache_line_bytes,
            calls: None,
        }
    }
}

pub(super) fn shown(
    quantity: &Quantity,
    count: &dyn Fn(usize) -> Value,
    context: &Context,
    cumulative: bool,
) -> Value {
    let value = quantity.evaluate(count, context);
    if is_rate(quantity) && !cumulative {
        value.map(|count| count / context.seconds)
    } else {
        value
    }
}

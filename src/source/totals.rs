//! What happened between a start and a stop, for `stat` and the library.

use super::{CountedEvent, Counts, plausibility};
use crate::{
    machine::{CpuSet, Machine},
    problem::Problem,
    registry::{Context, Event, Quantity},
    value::{Absence, Value},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scope {
    /// The thread that opens the meter, which must also be the one that starts and stops it.
    CallingThread,
    /// With all their threads and descendants, present and future.
    Processes(Vec<u32>),
    /// The command that the calling thread starts next, from its exec on.
    NextCommand,
    /// These CPUs, or all that are not isolated.
    Cpus(Option<CpuSet>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Totals {
    pub events: Vec<CountedEvent>,
    /// One for each of `events`.
    pub counts: Counts,
    pub busy_seconds: Value,
    pub seconds: f64,
    pub cpus: u32,
}

impl Totals {
    fn index(&self, event: &Event) -> Option<usize> {
        let mut events = self.events.iter();
        events.position(|counted| counted.event.key == event.key)
    }

    pub fn count(&self, event: &Event) -> Value {
        match self.index(event).map(|index| self.counts[index]) {
            Some(count) if plausibility::measures_progress(event) => {
                plausibility::doubted(count, self.busy_seconds)
            }
            count => count.unwrap_or(Value::Absent(Absence::NotCounted)),
        }
    }

    pub fn context(&self, machine: &Machine) -> Context {
        Context {
            seconds: self.seconds,
            busy_seconds: self.busy_seconds,
            cpus: self.cpus.into(),
            cache_line_bytes: machine.cache_line_bytes,
            calls: None,
        }
    }

    pub fn value(&self, quantity: &Quantity, context: &Context) -> Value {
        quantity.evaluate(&|input| self.count(&quantity.inputs[input].event), context)
    }

    /// Each of its inputs that is absent or falls short, by name, with the reason.
    pub fn problems<'a>(
        &'a self,
        quantity: &'a Quantity,
    ) -> impl Iterator<Item = (&'a str, &'a Problem)> {
        quantity.inputs.iter().filter_map(|input| {
            let counted = &self.events[self.index(&input.event)?];
            Some((input.name.as_str(), counted.problem.as_ref()?))
        })
    }
}

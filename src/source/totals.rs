//! What happened between a start and a stop, for `stat` and the library.

use std::{fmt::Debug, io, os::fd::BorrowedFd, time::Instant};

use super::{CountedEvent, Counts, Target, Tick, TotalCounts, plausibility};
use crate::{
    machine::{CpuSet, Machine},
    problem::Problem,
    registry::{Context, Event, Quantity},
    value::{Absence, Note, Value},
};

/// Whose work a [`Meter`] counts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum MeterTarget {
    Whole(Target),
    /// As `Target::Child`, for a meter that is read and stopped before the child is reaped.
    UnreapedChild(u32),
    /// These threads, each with a row that also has the tasks which it starts.
    Threads(Vec<u32>),
    /// The same for every thread of these processes and their descendants, or else of the machine.
    ThreadsOf(Option<Vec<u32>>),
    /// The tasks in a cgroup and beneath it, on these CPUs.
    Cgroup(String, CpuSet),
}

/// Open counters that give totals between a start and a stop.
pub(crate) trait Meter: Debug {
    /// Starts from zero, also if it was running or has been stopped.
    fn start(&mut self);

    /// Sleeps until the counted tasks have all ended, `interrupt` is readable, or the deadline has
    /// come, and says whether it was one of the first two. CPUs never end.
    fn wait_for_end(
        &mut self,
        interrupt: BorrowedFd<'_>,
        deadline: Option<Instant>,
    ) -> io::Result<bool>;

    /// What has been counted since the start or the last call. Counting goes on.
    fn read(&mut self) -> MeterReading;

    /// Stops counting. A counted child must have been reaped, or its accounting is missing.
    fn stop(&mut self) -> MeterReading;
}

/// What a [`Meter`] measured.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MeterReading {
    pub totals: Totals,
    pub cpu_times: CpuTimes,
    /// The same interval with its CPUs or threads, if it has rows for them.
    pub tick: Option<Tick>,
}

/// The target's user and system seconds, from the kernel's accounting.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CpuTimes {
    pub user: Value,
    pub system: Value,
    /// Why they fall short.
    pub problem: Option<Problem>,
}

/// Counts over a whole run, summed over its tasks or CPUs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Totals {
    pub events: Vec<CountedEvent>,
    /// One for each of `events`.
    pub counts: Counts,
    pub busy_seconds: Value,
    /// Wall time.
    pub seconds: f64,
    /// The CPUs that were counted, or on which the tasks could run.
    pub cpus: u32,
}

impl Totals {
    /// The total of a tick. Its first warning is why counters are missing.
    pub(super) fn of_tick(tick: Tick) -> Self {
        let mut events = tick.events.to_vec();
        let cpus = match tick.cpus.len() {
            0 => tick.online_cpus,
            counted => counted as u32,
        };
        let mut total =
            (tick.total).unwrap_or_else(|| TotalCounts::of_cpus(events.len(), &tick.cpus));
        for (index, counted) in events.iter_mut().enumerate() {
            if counted.event.is_per_package() {
                let sockets = tick.sockets.iter().map(|socket| socket.counts[index]);
                let sum = sockets.reduce(|sum, socket| sum.zip(socket, |a, b| a + b));
                let sum = sum.unwrap_or(Value::Absent(Absence::NotCounted));
                total.counts[index] = sum.noted(Note::MachineWide);
            }
            let is_explained =
                !counted.event.encodings().is_empty() || total.counts[index].has(Note::Partial);
            if counted.problem.is_none() && is_explained {
                counted.problem = tick.status.warnings.first().cloned();
            }
        }
        Self {
            events,
            counts: total.counts,
            busy_seconds: total.busy_seconds,
            seconds: tick.seconds,
            cpus,
        }
    }

    pub(super) fn index(&self, event: &Event) -> Option<usize> {
        let mut events = self.events.iter();
        events.position(|counted| counted.event.key == event.key)
    }

    /// An event's total; `not-counted` for one that was not asked for.
    pub fn count(&self, event: &Event) -> Value {
        let Some(index) = self.index(event) else {
            return Value::Absent(Absence::NotCounted);
        };
        if plausibility::measures_progress(event) {
            plausibility::noted_if_suspect(self.counts[index], self.busy_seconds)
        } else {
            self.counts[index]
        }
    }

    /// What formulas can know of the run besides its counts.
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

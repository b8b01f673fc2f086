//! Totals between a start and a stop.

use std::{marker::PhantomData, time::Duration};

use super::{Error, Registry};
use crate::{
    registry::Quantity,
    source::{Meter, MeterTarget, Target},
    value::{Absence, Note, Value},
};

/// Counts events and metrics for the calling thread, a process or CPUs.
///
/// ```
/// use pmtop::{EventCounter, Registry};
///
/// let registry = Registry::new();
/// let mut counter = EventCounter::new(&registry);
/// counter.add("page-faults")?.add("instructions-per-cycle")?;
///
/// counter.start()?;
/// let memory = std::hint::black_box(vec![1u8; 1 << 20]);
/// let result = counter.stop()?;
///
/// match result.get("instructions-per-cycle") {
///     Some(ipc) => println!("{ipc:.2} instructions per cycle"),
///     None => println!("no IPC: {:?}", result.problem("instructions-per-cycle")),
/// }
/// assert_eq!(result.get("branches"), None, "it was not added");
/// # Ok::<(), pmtop::Error>(())
/// ```
#[derive(Debug)]
pub struct EventCounter<'r> {
    registry: &'r Registry,
    target: Target,
    quantities: Vec<Quantity>,
    meter: Option<Box<dyn Meter>>,
    running: bool,
    /// Its counters belong to the thread that opened them.
    on_this_thread: PhantomData<*const ()>,
}

impl<'r> EventCounter<'r> {
    /// For the calling thread alone: not for the threads that it starts.
    pub fn new(registry: &'r Registry) -> Self {
        Self::over(registry, Target::CallingThread)
    }

    /// For a process, with all its threads and descendants, present and future.
    pub fn for_process(registry: &'r Registry, pid: u32) -> Self {
        Self::over(registry, Target::Processes(vec![pid]))
    }

    /// For everything that runs on these CPUs, summed. This needs privilege.
    pub fn for_cpus(registry: &'r Registry, cpus: impl IntoIterator<Item = u32>) -> Self {
        Self::over(registry, Target::Cpus(Some(cpus.into_iter().collect())))
    }

    /// For everything that runs on any CPU but the isolated ones. This needs privilege.
    pub fn for_machine(registry: &'r Registry) -> Self {
        Self::over(registry, Target::Cpus(None))
    }

    fn over(registry: &'r Registry, target: Target) -> Self {
        Self {
            registry,
            target,
            quantities: Vec::new(),
            meter: None,
            running: false,
            on_this_thread: PhantomData,
        }
    }

    /// Adds an event, or a metric with the events that it needs.
    ///
    /// # Errors
    ///
    /// If the name is unknown, or the counter is running.
    pub fn add(&mut self, name: &str) -> Result<&mut Self, Error> {
        if self.running {
            return Err(Error::new(
                "the counter is running; stop it before adding to it",
            ));
        }
        if !self.quantities.iter().any(|known| known.name == name) {
            self.quantities.push(self.registry.quantity(name)?);
            self.meter = None;
        }
        Ok(self)
    }

    /// Starts counting from zero. The first start opens the counters, and later ones reuse them.
    ///
    /// # Errors
    ///
    /// If the process or a CPU does not exist.
    pub fn start(&mut self) -> Result<(), Error> {
        let meter = match &mut self.meter {
            Some(meter) => meter,
            closed => {
                let event_sets: Vec<_> = self.quantities.iter().map(Quantity::events).collect();
                let target = MeterTarget::Whole(self.target.clone());
                let opened = self.registry.1.open_meter(&target, &event_sets);
                closed.insert(opened.map_err(Error::in_target)?)
            }
        };
        self.running = true;
        meter.start();
        Ok(())
    }

    /// Stops counting, and gives what happened since the start.
    ///
    /// # Errors
    ///
    /// If the counter is not running.
    pub fn stop(&mut self) -> Result<Measurement, Error> {
        let (Some(meter), true) = (&mut self.meter, self.running) else {
            return Err(Error::new("the counter is not running; start it first"));
        };
        let totals = meter.stop().totals;
        self.running = false;
        let context = totals.context(self.registry.0.machine());
        let mut entries = Vec::with_capacity(self.quantities.len());
        for quantity in &self.quantities {
            let problem = totals.problems(quantity).next();
            entries.push(MeasuredValue {
                name: quantity.name.clone(),
                value: totals.value(quantity, &context),
                problem: problem.map(|(event, problem)| format!("{event}: {problem}")),
            });
        }
        Ok(Measurement {
            entries,
            wall_time: Duration::from_secs_f64(totals.seconds),
        })
    }

    /// Gives the counters back to the kernel, as dropping it does.
    pub fn close(self) {}
}

/// What an [`EventCounter`] measured. Names are as they were added.
#[derive(Clone, Debug)]
pub struct Measurement {
    entries: Vec<MeasuredValue>,
    wall_time: Duration,
}

/// One added name's value.
#[derive(Clone, Debug)]
struct MeasuredValue {
    name: String,
    value: Value,
    problem: Option<String>,
}

impl Measurement {
    /// An event's count or a metric's value; `None` for what was not measured, never 0.
    ///
    /// Clocks are in nanoseconds and energy in joules. See [`notes`](Self::notes) for how far the
    /// number can be trusted.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.entry(name)?.value.number()
    }

    /// Why a name that was added has no value.
    pub fn absence(&self, name: &str) -> Option<Absence> {
        self.entry(name)?.value.absence()
    }

    /// The ways in which a value falls short of an exact count.
    pub fn notes(&self, name: &str) -> Vec<Note> {
        match self.entry(name).map(|entry| entry.value) {
            Some(Value::Number(_, quality)) => quality.notes().collect(),
            _ => Vec::new(),
        }
    }

    /// For an estimate, the share of the time that was counted, 0 to 1.
    pub fn coverage(&self, name: &str) -> Option<f64> {
        self.entry(name)?.value.coverage().map(f64::from)
    }

    /// What this machine or user lacks for an exact value, with the remedy if there is one.
    pub fn problem(&self, name: &str) -> Option<String> {
        self.entry(name)?.problem.clone()
    }

    /// From the start to the stop.
    pub fn wall_time(&self) -> Duration {
        self.wall_time
    }

    /// Each name with its value, in the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<f64>)> {
        let entries = self.entries.iter();
        entries.map(|entry| (entry.name.as_str(), entry.value.number()))
    }

    fn entry(&self, name: &str) -> Option<&MeasuredValue> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}

//! What the library needs of the system, where there are no perf events: only time is measured.

use std::{convert::Infallible, sync::Arc, thread, time::Instant};

use crate::{
    machine::Machine,
    problem::Problem,
    registry::{Event, Registry},
    source::{Bundle, CountedEvent, OpenError, Scope, ThreadCounts, Totals},
    value::{Absence, Value},
};

const UNSUPPORTED: Value = Value::Absent(Absence::Unsupported);

pub(super) fn registry() -> Registry {
    Registry::new(Arc::default())
}

#[derive(Debug)]
pub(super) struct Meter {
    events: Vec<Arc<Event>>,
    started: Instant,
}

impl Meter {
    pub fn open(_: Arc<Machine>, bundles: &[Bundle], _: Scope) -> Result<Self, OpenError> {
        Ok(Self {
            events: bundles.concat(),
            started: Instant::now(),
        })
    }

    pub fn start(&mut self) {
        self.started = Instant::now();
    }

    pub fn read(&mut self, _usage: Option<Infallible>) -> Totals {
        let uncounted = |event: &Arc<Event>| CountedEvent {
            event: event.clone(),
            resting: UNSUPPORTED,
            problem: Some(Problem::NeedsLinux),
        };
        Totals {
            seconds: self.started.elapsed().as_secs_f64(),
            events: self.events.iter().map(uncounted).collect(),
            counts: vec![UNSUPPORTED; self.events.len()].into(),
            busy_seconds: UNSUPPORTED,
            cpus: thread::available_parallelism().map_or(1, |cpus| cpus.get() as u32),
        }
    }
}

/// There never are any.
#[derive(Debug)]
pub(super) enum ThreadCounters {}

#[derive(Clone, Copy, Debug)]
pub(super) enum ThreadReading {}

impl ThreadCounters {
    pub fn new(_: &Machine, _: &[Arc<Event>]) -> Result<Self, Problem> {
        Err(Problem::NeedsLinux)
    }

    pub fn is_user_only(&self) -> bool {
        match *self {}
    }

    pub fn prepare(&self) {
        match *self {}
    }

    pub fn read(&self) -> Result<ThreadReading, Absence> {
        match *self {}
    }

    pub fn since(&self, _: &ThreadReading) -> Result<ThreadCounts, Absence> {
        match *self {}
    }
}

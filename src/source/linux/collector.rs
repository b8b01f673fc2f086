//! What the ways of collecting have in common.

use std::{
    os::fd::BorrowedFd,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{cpu_watch::CpuWatch, setup::Setup};
use crate::{
    problem::Problem,
    source::{CpuSample, Owner, TaskSample, Thread, Whole},
    value::{Sum, Value},
};

/// A reason to open the counters anew, in rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trouble {
    /// Another program had the hardware counters for part of the time.
    Contended,
    /// A group never had its counters.
    Starved,
    CpusChanged,
}

/// A collector's part of a tick.
#[derive(Debug, Default)]
pub(super) struct Harvest {
    pub cpus: Vec<CpuSample>,
    pub tasks: Vec<TaskSample>,
    pub whole: Option<Whole>,
    pub warnings: Vec<Problem>,
    pub trouble: Option<Trouble>,
    pub target_ended: bool,
    /// When counting resumed, if it paused after this harvest.
    pub resumed: Option<Instant>,
}

impl Harvest {
    pub fn add_resting(&mut self, setup: &Setup, threads: impl IntoIterator<Item = Arc<Thread>>) {
        let counts = setup.resting_counts();
        let sample = |thread| TaskSample {
            owner: Owner::Thread(thread),
            cpu: None,
            busy_seconds: Value::ZERO,
            counts: counts.clone(),
        };
        self.tasks.extend(threads.into_iter().map(sample));
    }
}

pub(super) fn sum_over<'a>(
    samples: impl IntoIterator<Item = &'a TaskSample>,
    value: impl Fn(&TaskSample) -> Value,
) -> Value {
    let mut sum = Sum::default();
    for sample in samples {
        sum.add(value(sample), sample.busy_seconds.number().unwrap_or(0.0));
    }
    sum.value()
}

pub(super) trait Collector: Send {
    /// Begins the first interval.
    fn start(&mut self, setup: &Setup);

    /// Stops counting for good, so that a successor can start at once. One more harvest may follow.
    fn stop(&mut self) {}

    /// Whether everything watched has its counters.
    fn is_complete(&self) -> bool {
        true
    }

    /// What happened since the last harvest.
    fn harvest(&mut self, setup: &Setup) -> Harvest;

    /// `attend` is to be called when one of these is readable.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    /// `attend` is to be called at this time.
    fn due(&self, _interval: Duration) -> Option<Instant> {
        None
    }

    fn attend(&mut self, _interval: Duration) {}

    /// The tick need not be waited out, since what was watched has ended.
    fn is_over(&self) -> bool {
        false
    }

    fn samples_tasks(&self) -> bool {
        false
    }

    /// The processes that a successor would have to watch.
    fn processes(&self) -> Vec<u32> {
        Vec::new()
    }
}

impl Collector for CpuWatch {
    fn start(&mut self, setup: &Setup) {
        self.restart(setup);
    }

    fn harvest(&mut self, setup: &Setup) -> Harvest {
        let cpus = self.take_counts(setup);
        let trouble = self
            .broken
            .then_some(Trouble::CpusChanged)
            .or(self.starved.then_some(Trouble::Starved));
        Harvest {
            cpus,
            trouble,
            warnings: self.problem().cloned().into_iter().collect(),
            ..Harvest::default()
        }
    }
}

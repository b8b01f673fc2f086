//! What a collector shares with its open spans.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::sample::{Legend, Report, Sample};
use crate::{problem::Problem, source::ThreadCounters};

/// The counters to read, and a fixed number of slots for samples.
#[derive(Debug)]
pub(super) struct SampleStore {
    pub legend: Arc<Legend>,
    pub counters: Result<ThreadCounters, Problem>,
    slots: Box<[OnceLock<Sample>]>,
    /// The number of samples so far, with those that found no slot.
    offered: AtomicUsize,
}

impl SampleStore {
    /// `events` has each event's name as it was given, and its canonical one.
    pub fn new(
        capacity: usize,
        events: Vec<(String, Arc<str>)>,
        counters: Result<ThreadCounters, Problem>,
    ) -> Self {
        let user_only = counters.as_ref().is_ok_and(ThreadCounters::is_user_only);
        Self {
            legend: Arc::new(Legend { events, user_only }),
            counters,
            slots: (0..capacity).map(|_| OnceLock::new()).collect(),
            offered: AtomicUsize::new(0),
        }
    }

    pub fn record(&self, sample: Sample) {
        if let Some(slot) = self.slots.get(self.offered.fetch_add(1, Relaxed)) {
            // Each slot is given out once.
            let _ = slot.set(sample);
        }
    }

    pub fn report(&self) -> Report {
        let samples = self.slots.iter().filter_map(OnceLock::get).cloned();
        Report {
            samples: samples.collect(),
            dropped: self.offered.load(Relaxed).saturating_sub(self.slots.len()),
        }
    }

    pub fn clear(&mut self) {
        self.slots.fill_with(OnceLock::new);
        *self.offered.get_mut() = 0;
    }
}

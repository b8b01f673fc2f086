//! Profiles many short regions, from many threads, in memory that is set aside beforehand.
//!
//! ```
//! use pmtop::collector::{Collector, Status};
//!
//! let collector = Collector::with_counters(1);
//! for _ in 0..2 {
//!     collector.measure("sum", || (0..10_000u64).map(std::hint::black_box).sum::<u64>());
//! }
//!
//! let report = collector.report();
//! assert_eq!((report.samples.len(), report.dropped), (1, 1));
//! let sample = &report.samples[0];
//! assert!(!sample.wall_time().is_zero());
//! assert_eq!(sample.instructions_per_cycle().is_some(), sample.status() == Status::Valid);
//! ```

mod sample;
mod span;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use self::sample::{Known, Legend};
pub use self::{
    sample::{Report, Sample, Status},
    span::Span,
};
use super::{Error, Registry};
use crate::{
    problem::Problem,
    registry::{Counting, Event},
    source::{ThreadCounters, ThreadCounts},
    text::printable,
};

/// Keeps a fixed number of samples, and counts those that come after.
///
/// Recording never allocates, not even on a thread's first region.
#[derive(Debug)]
pub struct Collector {
    slots: Box<[OnceLock<Sample>]>,
    offered: AtomicUsize,
    legend: Arc<Legend>,
    counters: Result<ThreadCounters, Problem>,
}

impl Collector {
    /// Records wall and CPU time only, and makes no perf_event call.
    pub fn new(capacity: usize) -> Self {
        let timing_only = Problem::TimingOnly;
        Self::assemble(capacity, Vec::new(), Err(timing_only))
    }

    /// Also counts `cycles`, `instructions`, `cache-references` and `cache-misses`, as one group.
    ///
    /// On a CPU that lacks the last two, samples are valid without them.
    pub fn with_counters(capacity: usize) -> Self {
        let registry = Registry::new();
        let choose = |known: &[Known]| {
            let names: Vec<_> = known.iter().map(|known| known.name()).collect();
            Self::with_events(capacity, &registry, &names).ok()
        };
        choose(&Known::ALL)
            .filter(|collector| collector.counters.is_ok())
            .or_else(|| choose(&[Known::Cycles, Known::Instructions]))
            .unwrap_or_else(|| Self::new(capacity))
    }

    /// Also counts up to 8 events of the caller's choice, as one group.
    ///
    /// If this machine or user cannot count one of them, no sample is valid, and
    /// [`problem`](Self::problem) says why.
    ///
    /// # Errors
    ///
    /// If there are too many names, or one is unknown or is no counter of a thread: a metric,
    /// energy, or the kernel's accounting.
    pub fn with_events(
        capacity: usize,
        registry: &Registry,
        names: &[&str],
    ) -> Result<Self, Error> {
        let most = ThreadCounts::MAX_EVENTS;
        if !(1..=most).contains(&names.len()) {
            return Err(Error::new(format!("a collector takes 1 to {most} events")));
        }
        let events = names.iter().map(|name| thread_event(registry, name));
        let events = events.collect::<Result<Vec<_>, _>>()?;
        let counters = ThreadCounters::new(registry.0.machine(), &events);
        let named = names.iter().zip(&events);
        let named = named.map(|(name, event)| (name.to_string(), event.key.clone()));
        Ok(Self::assemble(capacity, named.collect(), counters))
    }

    fn assemble(
        capacity: usize,
        events: Vec<(String, Arc<str>)>,
        counters: Result<ThreadCounters, Problem>,
    ) -> Self {
        let user_only = counters.as_ref().is_ok_and(ThreadCounters::is_user_only);
        Self {
            slots: (0..capacity).map(|_| OnceLock::new()).collect(),
            offered: AtomicUsize::new(0),
            legend: Arc::new(Legend { events, user_only }),
            counters,
        }
    }

    /// Why this collector has no counters, with the remedy if there is one.
    pub fn problem(&self) -> Option<String> {
        self.counters.as_ref().err().map(Problem::to_string)
    }

    /// Runs `work` on this thread, and records one sample of it.
    pub fn measure<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let _span = self.enter(name);
        work()
    }

    /// Starts a region, which is recorded when the span is dropped.
    pub fn enter(&self, name: &'static str) -> Span<'_> {
        Span::start(self, name)
    }

    /// A copy of the samples so far, in the order in which their regions ended.
    pub fn report(&self) -> Report {
        let samples = self.slots.iter().filter_map(OnceLock::get).cloned();
        Report {
            samples: samples.collect(),
            dropped: self.offered.load(Relaxed).saturating_sub(self.slots.len()),
        }
    }

    /// Forgets all samples, so that the whole capacity is free again.
    pub fn clear(&mut self) {
        self.slots.fill_with(OnceLock::new);
        *self.offered.get_mut() = 0;
    }

    fn record(&self, sample: Sample) {
        if let Some(slot) = self.slots.get(self.offered.fetch_add(1, Relaxed)) {
            // Each slot is given out once.
            let _ = slot.set(sample);
        }
    }
}

fn thread_event(registry: &Registry, name: &str) -> Result<Arc<Event>, Error> {
    let quantity = registry.quantity(name)?;
    let event = quantity.event().filter(|event| {
        !event.is_per_package() && !matches!(event.counting, Counting::Accounting(_))
    });
    event.cloned().ok_or_else(|| {
        let name = printable(name);
        Error::new(format!(
            "{name} is no counter of a thread; an EventCounter can measure it"
        ))
    })
}

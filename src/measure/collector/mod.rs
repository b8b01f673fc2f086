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
mod store;

use std::sync::Arc;

use self::{sample::DefaultEvent, store::SampleStore};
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
pub struct Collector(SampleStore);

impl Collector {
    /// Records wall and CPU time only, and makes no perf_event call.
    pub fn new(capacity: usize) -> Self {
        Self(SampleStore::new(
            capacity,
            Vec::new(),
            Err(Problem::TimingOnly),
        ))
    }

    /// Also counts `cycles`, `instructions`, `cache-references` and `cache-misses`, as one group.
    ///
    /// On a CPU that lacks the last two, samples are valid without them.
    pub fn with_counters(capacity: usize) -> Self {
        let registry = Registry::new();
        let all = DefaultEvent::ALL.map(DefaultEvent::name);
        match Self::with_events(capacity, &registry, &all) {
            Ok(collector) if collector.0.counters.is_ok() => collector,
            _ => {
                let basic =
                    [DefaultEvent::Cycles, DefaultEvent::Instructions].map(DefaultEvent::name);
                Self::with_events(capacity, &registry, &basic)
                    .unwrap_or_else(|_| Self::new(capacity))
            }
        }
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
        Ok(Self(SampleStore::new(capacity, named.collect(), counters)))
    }

    /// Why this collector has no counters, with the remedy if there is one.
    pub fn problem(&self) -> Option<String> {
        self.0.counters.as_ref().err().map(Problem::to_string)
    }

    /// Runs `work` on this thread, and records one sample of it.
    pub fn measure<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let _span = self.enter(name);
        work()
    }

    /// Starts a region, which is recorded when the span is dropped.
    pub fn enter(&self, name: &'static str) -> Span<'_> {
        Span::start(&self.0, name)
    }

    /// A copy of the samples so far, in the order in which their regions ended.
    pub fn report(&self) -> Report {
        self.0.report()
    }

    /// Forgets all samples, so that the whole capacity is free again.
    pub fn clear(&mut self) {
        self.0.clear();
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

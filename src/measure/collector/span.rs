//! A region that is being measured, on one thread or on several.

use std::{
    cell::Cell,
    marker::PhantomData,
    ptr,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use rustix::time::{ClockId, clock_gettime};

use super::{Sample, store::SampleStore};
use crate::{
    source::{ThreadCounts, ThreadReading},
    value::Absence,
};

thread_local! {
    /// The address of the span for which this thread is working inside `include`, or 0.
    static HELPING: Cell<usize> = const { Cell::new(0) };
}

/// An open region, which becomes a [`Sample`] when it is dropped.
///
/// It stays on the thread that entered it. Other threads can borrow it to [`include`](Self::include)
/// their share of the work.
#[derive(Debug)]
#[must_use = "the region ends when its span is dropped"]
pub struct Span<'a> {
    store: &'a SampleStore,
    name: &'static str,
    thread: usize,
    started: Instant,
    own: ThreadStopwatch,
    included: Mutex<ThreadShare>,
    /// Shareable between threads, but not sendable.
    on_this_thread: PhantomData<MutexGuard<'static, ()>>,
}

impl<'a> Span<'a> {
    pub(super) fn start(store: &'a SampleStore, name: &'static str) -> Self {
        // A thread's first reading opens its counters, which is no part of the region's time.
        if let Ok(counters) = &store.counters {
            counters.prepare();
        }
        Self {
            store,
            name,
            thread: this_thread(),
            included: Mutex::new(ThreadShare::NOTHING),
            on_this_thread: PhantomData,
            started: Instant::now(),
            own: ThreadStopwatch::start(store),
        }
    }

    /// Runs `work` on the calling thread, and adds its counts and CPU time to this region's.
    ///
    /// A region that starts threads or processes and includes fewer is not called valid. Work
    /// that it hands to threads which already exist, as a pool's, cannot be noticed: include it.
    ///
    /// ```
    /// let collector = pmtop::collector::Collector::with_counters(16);
    /// let span = collector.enter("sort in parallel");
    /// let mut halves = [vec![3, 1, 2], vec![6, 5, 4]];
    /// std::thread::scope(|scope| {
    ///     for half in &mut halves {
    ///         scope.spawn(|| span.include(|| half.sort()));
    ///     }
    /// });
    /// drop(span);
    /// assert_eq!(collector.report().samples.len(), 1);
    /// ```
    pub fn include<T>(&self, work: impl FnOnce() -> T) -> T {
        let address = ptr::from_ref(self).addr();
        // A pool may run a share on a thread that is being counted already.
        let is_counted = this_thread() == self.thread || HELPING.get() == address;
        let _helper = (!is_counted).then(|| HelperThread {
            span: self,
            helped_before: HELPING.replace(address),
            stopwatch: ThreadStopwatch::start(self.store),
        });
        work()
    }
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        let own = self.own.stop(self.store);
        let wall_time = self.started.elapsed();
        let all = self
            .included
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        let helpers = all.parts;
        all.add(own);
        self.store.record(Sample {
            name: self.name,
            wall_time,
            cpu_time: all.cpu_time,
            counts: all.counts.and_then(|ThreadCounts { counts, births }| {
                (births <= helpers)
                    .then_some(counts)
                    .ok_or(Absence::Unsupported)
            }),
            legend: self.store.legend.clone(),
        });
    }
}

/// Another thread at work for a span. It adds its share even if the work panics.
struct HelperThread<'a> {
    span: &'a Span<'a>,
    helped_before: usize,
    stopwatch: ThreadStopwatch,
}

impl Drop for HelperThread<'_> {
    fn drop(&mut self) {
        let share = self.stopwatch.stop(self.span.store);
        HELPING.set(self.helped_before);
        let included = self.span.included.lock();
        included.unwrap_or_else(PoisonError::into_inner).add(share);
    }
}

/// One thread's clock and counters, as they stood at a start.
#[derive(Debug)]
struct ThreadStopwatch {
    cpu_time: Duration,
    reading: Result<ThreadReading, Absence>,
}

impl ThreadStopwatch {
    fn start(store: &SampleStore) -> Self {
        let counters = store.counters.as_ref().map_err(|why| why.absence());
        Self {
            cpu_time: thread_cpu_time(),
            reading: counters.and_then(|counters| counters.read()),
        }
    }

    fn stop(&self, store: &SampleStore) -> ThreadShare {
        let counters = store.counters.as_ref().map_err(|why| why.absence());
        ThreadShare {
            counts: counters.and_then(|counters| counters.since(&self.reading?)),
            cpu_time: thread_cpu_time().saturating_sub(self.cpu_time),
            parts: 1,
        }
    }
}

/// What some threads did for a region.
#[derive(Debug)]
struct ThreadShare {
    counts: Result<ThreadCounts, Absence>,
    cpu_time: Duration,
    parts: u64,
}

impl ThreadShare {
    const NOTHING: Self = Self {
        counts: Ok(ThreadCounts::ZERO),
        cpu_time: Duration::ZERO,
        parts: 0,
    };

    fn add(&mut self, other: Self) {
        self.counts = self.counts.and_then(|counts| counts.plus(other.counts?));
        self.cpu_time += other.cpu_time;
        self.parts += other.parts;
    }
}

/// Differs between live threads. Unlike `thread::current`, it never allocates.
fn this_thread() -> usize {
    HELPING.with(|cell| ptr::from_ref(cell).addr())
}

fn thread_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

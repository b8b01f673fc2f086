//! The library's API. Most of this is checked by compiling: each function is given a pointer type
//! with its released signature, and each type must have its released traits.

use std::{
    fmt::{Debug, Display},
    hash::Hash,
    time::Duration,
};

use pmtop::{
    Absence, Error, EventCounter, Inputs, Measurement, Metric, Note, Registry,
    collector::{Collector, Report, Sample, Span, Status},
    region::{self, Guard},
};
use serde::{Serialize, de::DeserializeOwned};

/// Has only the released methods, so a new required one would not compile.
struct Constant;

impl Metric for Constant {
    fn name(&self) -> &str {
        "constant"
    }

    fn events(&self) -> Vec<&str> {
        Vec::new()
    }

    fn calculate(&self, _: &Inputs<'_>) -> Option<f64> {
        Some(42.0)
    }
}

type Outcome<T = ()> = Result<T, Error>;

const _: fn() -> Registry = Registry::new;
const _: fn(&mut Registry, &str, &str) -> Outcome = Registry::add_event;
const _: fn(&mut Registry, &str, &str) -> Outcome = Registry::add_formula;
const _: fn(&mut Registry, Constant) -> Outcome = Registry::add_metric;
const _: fn(&mut Registry, &str, Constant) -> Outcome = Registry::add_metric_as;

const _: Option<&dyn Metric> = None;
const _: fn(&Inputs<'static>, &str) -> Option<f64> = Inputs::get;
const _: fn(&Inputs<'static>) -> f64 = Inputs::seconds;

type Counter = EventCounter<'static>;

const _: fn(&'static Registry) -> Counter = EventCounter::new;
const _: fn(&'static Registry, u32) -> Counter = EventCounter::for_process;
const _: fn(&'static Registry, Vec<u32>) -> Counter = EventCounter::for_cpus;
const _: fn(&'static Registry, std::ops::Range<u32>) -> Counter = EventCounter::for_cpus;
const _: fn(&'static Registry) -> Counter = EventCounter::for_machine;
const _: for<'a> fn(&'a mut Counter, &str) -> Outcome<&'a mut Counter> = EventCounter::add;
const _: fn(&mut Counter) -> Outcome = EventCounter::start;
const _: fn(&mut Counter) -> Outcome<Measurement> = EventCounter::stop;
const _: fn(Counter) = EventCounter::close;

const _: fn(&Measurement, &str) -> Option<f64> = Measurement::get;
const _: fn(&Measurement, &str) -> Option<Absence> = Measurement::absence;
const _: fn(&Measurement, &str) -> Vec<Note> = Measurement::notes;
const _: fn(&Measurement, &str) -> Option<f64> = Measurement::coverage;
const _: fn(&Measurement, &str) -> Option<String> = Measurement::problem;
const _: fn(&Measurement) -> Duration = Measurement::wall_time;
type Item<'a> = (&'a str, Option<f64>);
const _: fn(&Measurement) -> Option<Item<'_>> = |result| result.iter().next();

const _: fn(Absence) -> &'static str = Absence::as_str;
const _: fn(Note) -> &'static str = Note::as_str;

type Work = Box<dyn FnOnce() -> u8>;

const _: fn(usize) -> Collector = Collector::new;
const _: fn(usize) -> Collector = Collector::with_counters;
const _: fn(usize, &Registry, &[&str]) -> Outcome<Collector> = Collector::with_events;
const _: fn(&Collector) -> Option<String> = Collector::problem;
const _: fn(&Collector, &'static str, Work) -> u8 = Collector::measure::<u8>;
const _: for<'a> fn(&'a Collector, &'static str) -> Span<'a> = Collector::enter;
const _: fn(&Collector) -> Report = Collector::report;
const _: fn(&mut Collector) = Collector::clear;
const _: fn(&Span<'static>, Work) -> u8 = Span::include::<u8>;
const _: fn(Report) -> (Vec<Sample>, usize) = |report| (report.samples, report.dropped);

const _: fn(&Sample) -> &'static str = Sample::name;
const _: fn(&Sample) -> Duration = Sample::wall_time;
const _: fn(&Sample) -> Duration = Sample::cpu_time;
const _: fn(&Sample) -> Status = Sample::status;
const _: fn(&Sample) -> bool = Sample::is_user_only;
const _: fn(&Sample, &str) -> Option<u64> = Sample::count;
const _: fn(&Sample) -> Option<f64> = Sample::instructions_per_cycle;
const _: fn(&Sample) -> Option<f64> = Sample::cache_miss_ratio;

const _: fn() = region::start;
const _: fn() = region::stop;
const _: fn(&str) = region::start_named;
const _: fn(&str) = region::stop_named;
const _: fn(&str) -> Guard<'_> = region::enter;

macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            check::<$type>();
        };
    };
}

implements!(Error: std::error::Error + Clone + Send + Sync + Unpin + 'static);
implements!(Registry: Clone + Debug + Default + Send + Sync + Unpin);
implements!(Inputs<'static>: Debug + Send + Sync);
implements!(Counter: Debug + Unpin);
implements!(Measurement: Clone + Debug + Send + Sync + Unpin + std::panic::UnwindSafe);
implements!(Absence: Copy + Debug + Ord + Hash + Send + Sync + Serialize + DeserializeOwned);
implements!(Note: Copy + Debug + Eq + Hash + Send + Sync + Serialize + DeserializeOwned);
implements!(Collector: Debug + Send + Sync + Unpin + std::panic::RefUnwindSafe);
implements!(Span<'static>: Debug + Sync);
implements!(Report: Clone + Debug + Send + Sync);
implements!(Sample: Clone + Debug + Send + Sync);
implements!(Status: Copy + Debug + Display + Eq + Hash + Send + Sync);
implements!(Guard<'static>: Debug);

#[test]
fn absences_keep_their_words_and_their_order() {
    let absences = [
        (Absence::Unsupported, "unsupported"),
        (Absence::PermissionDenied, "permission-denied"),
        (Absence::Overflowed, "overflowed"),
        (Absence::NotCounted, "not-counted"),
        (Absence::Multiplexed, "multiplexed"),
        (Absence::Undefined, "undefined"),
    ];
    assert!(absences.is_sorted_by_key(|(absence, _)| *absence));
    for (absence, word) in absences {
        assert_eq!(absence.as_str(), word);
        assert_eq!(serde_json::to_value(absence).unwrap(), word);
    }
}

#[test]
fn notes_keep_their_words() {
    for (note, word) in [
        (Note::Estimated, "estimated"),
        (Note::UserOnly, "user-only"),
        (Note::FromProc, "from-proc"),
        (Note::MachineWide, "machine-wide"),
        (Note::Suspect, "suspect"),
    ] {
        assert_eq!(note.as_str(), word);
        assert_eq!(serde_json::to_value(note).unwrap(), word);
    }
}

#[test]
fn statuses_keep_their_words() {
    for (status, word) in [
        (Status::Valid, "valid"),
        (Status::Unsupported, "unsupported"),
        (Status::PermissionDenied, "permission-denied"),
        (Status::Multiplexed, "multiplexed"),
        (Status::Overflowed, "overflowed"),
    ] {
        assert_eq!(status.to_string(), word);
    }
}

#[test]
fn a_metric_with_the_released_methods_is_measured() {
    let mut registry = Registry::new();
    registry.add_metric(Constant).unwrap();
    let mut counter = EventCounter::new(&registry);
    counter.add("constant").unwrap().start().unwrap();
    assert_eq!(counter.stop().unwrap().get("constant"), Some(42.0));
}

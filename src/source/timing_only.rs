//! The backend of systems without perf events. It measures wall time, and says that counting needs
//! Linux.

use std::{io, os::fd::BorrowedFd, sync::Arc, thread, time::Instant};

use rustix::event::{PollFd, PollFlags, poll};

#[cfg(not(target_os = "linux"))]
pub(crate) use self::thread_counters::{ThreadCounters, ThreadReading};
use super::{
    Backend, CountedEvent, CpuTimes, EventSet, Meter, MeterReading, MeterTarget, OpenError, Totals,
};
#[cfg(feature = "cli")]
use super::{Demand, Process, RegionMeter, Source, Target, TaskStatus};
#[cfg(feature = "cli")]
use crate::problem::Finding;
use crate::{
    machine::Machine,
    problem::Problem,
    registry::{Availability, Event, NameRegistry},
    value::{Absence, Value},
};

const UNSUPPORTED: Value = Value::Absent(Absence::Unsupported);

/// A backend that has no counters.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimingOnly;

impl Backend for TimingOnly {
    fn machine(&self) -> Arc<Machine> {
        Arc::default()
    }

    fn registry(&self) -> NameRegistry {
        NameRegistry::new(self.machine())
    }

    fn open_meter(
        &self,
        _: &MeterTarget,
        event_sets: &[EventSet],
    ) -> Result<Box<dyn Meter>, OpenError> {
        Ok(Box::new(Stopwatch {
            events: event_sets.concat(),
            started: Instant::now(),
        }))
    }

    #[cfg(feature = "cli")]
    fn open_source(&self, _: &Target, _: &Demand) -> Result<Box<dyn Source>, OpenError> {
        Err(OpenError::NeedsLinux)
    }

    #[cfg(feature = "cli")]
    fn open_regions(&self, _: &[EventSet]) -> io::Result<Box<dyn RegionMeter>> {
        Err(io::Error::other(OpenError::NeedsLinux))
    }

    #[cfg(feature = "cli")]
    fn availability(&self) -> Box<dyn Availability + Send> {
        Box::new(*self)
    }

    #[cfg(feature = "cli")]
    fn occupied_cgroups(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    #[cfg(feature = "cli")]
    fn lacks_cgroup(&self, _: &str) -> bool {
        false
    }

    #[cfg(feature = "cli")]
    fn task_state(&self, _: &Process, _: u32) -> Option<char> {
        None
    }

    #[cfg(feature = "cli")]
    fn task_status(&self, _: &Process, _: u32) -> Option<TaskStatus> {
        None
    }

    #[cfg(feature = "cli")]
    fn doctor(&self) -> Vec<Finding> {
        vec![Finding::tried("counters", Err(Problem::NeedsLinux))]
    }
}

impl Availability for TimingOnly {
    fn of(&self, _: &Event) -> Result<(), Problem> {
        Err(Problem::NeedsLinux)
    }
}

/// A meter of wall time, whose events are all `unsupported`.
#[derive(Debug)]
struct Stopwatch {
    events: Vec<Arc<Event>>,
    started: Instant,
}

impl Meter for Stopwatch {
    fn start(&mut self) {
        self.started = Instant::now();
    }

    fn wait_for_end(
        &mut self,
        interrupt: BorrowedFd<'_>,
        deadline: Option<Instant>,
    ) -> io::Result<bool> {
        let mut awaited = [PollFd::from_borrowed_fd(interrupt, PollFlags::IN)];
        let left = deadline.map(|it| it.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|it| it.try_into().ok());
        Ok(rustix::io::retry_on_intr(|| poll(&mut awaited, timeout.as_ref()))? > 0)
    }

    fn read(&mut self) -> MeterReading {
        let reading = self.stop();
        self.start();
        reading
    }

    fn stop(&mut self) -> MeterReading {
        let events = self.events.iter().map(|event| CountedEvent {
            event: event.clone(),
            idle_value: UNSUPPORTED,
            problem: Some(Problem::NeedsLinux),
        });
        MeterReading {
            tick: None,
            totals: Totals {
                seconds: self.started.elapsed().as_secs_f64(),
                events: events.collect(),
                counts: vec![UNSUPPORTED; self.events.len()].into(),
                busy_seconds: UNSUPPORTED,
                cpus: thread::available_parallelism().map_or(1, |cpus| cpus.get() as u32),
            },
            cpu_times: CpuTimes {
                user: UNSUPPORTED,
                system: UNSUPPORTED,
                problem: None,
            },
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod thread_counters {
    use std::sync::Arc;

    use crate::{
        machine::Machine, problem::Problem, registry::Event, source::ThreadCounts, value::Absence,
    };

    /// Counters that each thread opens for itself. None can be made here.
    #[derive(Debug)]
    pub(crate) enum ThreadCounters {}

    #[derive(Clone, Copy, Debug)]
    pub(crate) enum ThreadReading {}

    impl ThreadCounters {
        pub fn new(_: &Arc<Machine>, _: &[Arc<Event>]) -> Result<Self, Problem> {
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
}

#[cfg(test)]
#[cfg(feature = "cli")]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_meter_gives_wall_time_and_says_why_it_has_no_counts() {
        let faults = TimingOnly.registry().quantity("page-faults").unwrap();
        let meter = TimingOnly.open_meter(
            &MeterTarget::Whole(super::super::Target::CallingThread),
            &[faults.events()],
        );
        let mut meter = meter.unwrap();
        meter.start();
        thread::sleep(Duration::from_millis(5));
        let totals = meter.stop().totals;
        assert!(totals.seconds >= 0.005);
        assert_eq!(*totals.counts, [UNSUPPORTED]);
        assert_eq!(totals.events[0].problem, Some(Problem::NeedsLinux));
    }

    #[test]
    fn watching_says_that_it_needs_linux() {
        let demand = Demand {
            event_sets: Vec::new(),
            interval: Duration::from_secs(1),
            tasks: true,
            ..Demand::default()
        };
        let error = TimingOnly.open_source(&Target::Cpus(None), &demand).err();
        assert!(error.unwrap().to_string().contains("needs Linux"));
    }
}

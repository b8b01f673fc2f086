//! Totals between a start and a stop, which are one tick without rows for tasks.

use std::{
    fmt, io,
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use super::{
    collect::{CpuCollector, InheritedCollector, InheritedTarget, TickCollector, watched_cpus},
    exits::ExitWatch,
    host::Host,
    open::{CountOn, OpenPlan, PlanOptions},
    perf::DescendantWatch,
    procfs::{NameMatcher, ProcessTree, Procfs, check_pids},
    session::CounterSession,
    wakeups::{self, Wakeups},
};
use crate::source::{
    EventSet, Meter, MeterReading, OpenError, Target, Totals, cross_check, zero_check::ZeroCheck,
};

/// How often to look whether the descendants of the counted processes have ended too.
const DESCENDANTS_POLL_PERIOD: Duration = Duration::from_millis(50);

/// A session whose ticks run from a start to a stop.
pub(super) struct LinuxMeter {
    session: CounterSession,
    /// None if it counts on CPUs.
    tasks: Option<InheritedTarget>,
    zeros: ZeroCheck,
}

impl LinuxMeter {
    pub fn open(host: &Host, target: &Target, event_sets: &[EventSet]) -> Result<Self, OpenError> {
        let mut event_sets = event_sets.to_vec();
        if *target != Target::CallingThread {
            event_sets.push(cross_check::cpu_time_events());
        }
        let tasks = match target {
            Target::Cpus(only) => {
                let cpus = watched_cpus(&host.machine, only.as_ref())?;
                let options = PlanOptions {
                    on: CountOn::Cpus,
                    cpus: Some(&cpus),
                    ..PlanOptions::ON_TASKS
                };
                let plan = OpenPlan::new(host, &event_sets, options);
                let collector = CpuCollector::open(&plan, None);
                return Ok(Self::new(plan, Box::new(collector), target, None));
            }
            Target::CallingThread => InheritedTarget::CallingThread,
            Target::Child(pid) => InheritedTarget::Child(*pid),
            Target::Processes(pids) => {
                check_pids(&Procfs::new(&host.roots), pids)?;
                InheritedTarget::Processes(pids.clone())
            }
            Target::Named(name) => {
                InheritedTarget::Processes(NameMatcher::new(name).find(&Procfs::new(&host.roots)))
            }
        };
        let mut plan = OpenPlan::new(host, &event_sets, PlanOptions::ON_TASKS);
        if let InheritedTarget::Processes(pids) = &tasks {
            plan.withhold_uprobes_of_older_builds(pids);
        }
        let collector = InheritedCollector::open(&plan, tasks.clone());
        Ok(Self::new(plan, Box::new(collector), target, Some(tasks)))
    }

    fn new(
        plan: OpenPlan,
        collector: Box<dyn TickCollector>,
        target: &Target,
        tasks: Option<InheritedTarget>,
    ) -> Self {
        let events = plan.counted_events();
        Self {
            session: CounterSession::new(plan, collector, events, target),
            tasks,
            zeros: ZeroCheck::default(),
        }
    }

    /// The counted processes, unless it counts CPUs or the calling thread.
    fn pids(&self) -> Option<&[u32]> {
        match self.tasks.as_ref()? {
            InheritedTarget::Processes(pids) => Some(pids),
            InheritedTarget::Child(pid) => Some(std::slice::from_ref(pid)),
            InheritedTarget::CallingThread => None,
        }
    }
}

impl Meter for LinuxMeter {
    fn start(&mut self) {
        self.session.start();
    }

    fn wait_for_end(&mut self, interrupt: BorrowedFd<'_>) -> io::Result<()> {
        let Some(pids) = self.pids() else {
            while !wakeups::wait(&Wakeups::default(), Some(interrupt))? {}
            return Ok(());
        };
        let procfs = Procfs::new(&self.session.plan.host.roots);
        let mut exits = ExitWatch::new(pids.iter().copied());
        let mut tree = ProcessTree::of(pids.iter().copied());
        let mut threads = tree.threads(&procfs);
        threads.sort_by_key(|ids| !ids.is_main_thread());
        let mut descendants = DescendantWatch::default();
        descendants.add(threads.iter().map(|ids| ids.tid), false);
        while !exits.is_empty() || descendants.is_alive() || tree.is_alive(&procfs) {
            let mut wakeups = exits.wakeups();
            if exits.is_empty() || descendants.is_empty() {
                wakeups
                    .deadline
                    .get_or_insert(Instant::now() + DESCENDANTS_POLL_PERIOD);
            }
            if wakeups::wait(&wakeups, Some(interrupt))? {
                break;
            }
            exits.poll();
            if exits.is_empty() || descendants.is_empty() {
                // A child is known only if it is seen before its parent ends.
                tree.refresh(&procfs);
            }
        }
        Ok(())
    }

    fn stop(&mut self) -> MeterReading {
        self.session.collector.stop();
        let mut totals = Totals::of_tick(self.session.finish_tick().tick);
        (self.zeros).check_totals(self.session.plan.machine(), &mut totals);
        cross_check::check(totals, self.pids().is_some())
    }
}

impl fmt::Debug for LinuxMeter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        (out.debug_struct("LinuxMeter").field("tasks", &self.tasks)).finish_non_exhaustive()
    }
}

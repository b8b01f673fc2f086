//! Totals between a start and a stop, which are one tick.

use std::{
    collections::BTreeSet,
    fmt,
    fs::File,
    io,
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use super::{
    collect::{CpuCollector, InheritedCollector, InheritedTarget, TickCollector, watched_cpus},
    exits::ExitWatch,
    host::Host,
    open::{CountOn, OpenPlan, PlanOptions},
    perf::DescendantWatch,
    procfs::{NameMatcher, ProcessTree, Procfs, TaskIds, cgroups, check_pids},
    session::CounterSession,
    wakeups::{self, Wakeups},
};
use crate::{
    machine::CpuSet,
    source::{
        EventSet, Meter, MeterReading, MeterTarget, OpenError, Target, Totals, cross_check,
        zero_check::ZeroCheck,
    },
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
    pub fn open(
        host: &Host,
        target: &MeterTarget,
        event_sets: &[EventSet],
    ) -> Result<Self, OpenError> {
        let mut event_sets = event_sets.to_vec();
        if *target != MeterTarget::Whole(Target::CallingThread) {
            event_sets.push(cross_check::cpu_time_events());
        }
        let procfs = || Procfs::new(&host.roots);
        let tasks = match target {
            MeterTarget::Whole(Target::Cpus(only)) => {
                return Self::on_cpus(host, only.as_ref(), None, &event_sets);
            }
            MeterTarget::Cgroup(path, cpus) => {
                let folder = cgroups::open_for_counters(&host.roots, path);
                let folder = folder.ok_or_else(|| OpenError::NoCgroup(path.clone()))?;
                return Self::on_cpus(host, Some(cpus), Some(&folder), &event_sets);
            }
            MeterTarget::Whole(Target::CallingThread) => InheritedTarget::CallingThread,
            MeterTarget::Whole(Target::Child(pid)) => InheritedTarget::Child(*pid),
            MeterTarget::UnreapedChild(pid) => InheritedTarget::UnreapedChild(*pid),
            MeterTarget::Whole(Target::Processes(pids)) => {
                check_pids(&procfs(), pids)?;
                InheritedTarget::Processes(pids.clone())
            }
            MeterTarget::Whole(Target::Named(name)) => {
                InheritedTarget::Processes(NameMatcher::new(name).find(&procfs()))
            }
            MeterTarget::Threads(tids) => InheritedTarget::Threads(find_threads(&procfs(), tids)?),
            MeterTarget::ThreadsOf(pids) => {
                let procfs = procfs();
                check_pids(&procfs, pids.as_deref().unwrap_or_default())?;
                let pids = pids.clone().unwrap_or_else(|| procfs.pids());
                InheritedTarget::Threads(ProcessTree::of(pids).threads(&procfs))
            }
        };
        let mut plan = OpenPlan::new(host, &event_sets, PlanOptions::ON_TASKS);
        if let InheritedTarget::Processes(pids) = &tasks {
            plan.withhold_uprobes_of_older_builds(pids);
        }
        let collector = InheritedCollector::open(&plan, tasks.clone());
        Ok(Self::new(plan, Box::new(collector), None, Some(tasks)))
    }

    fn on_cpus(
        host: &Host,
        only: Option<&CpuSet>,
        cgroup: Option<&File>,
        event_sets: &[EventSet],
    ) -> Result<Self, OpenError> {
        let cpus = watched_cpus(&host.machine, only)?;
        let options = PlanOptions {
            on: CountOn::Cpus,
            cpus: Some(&cpus),
            ..PlanOptions::ON_TASKS
        };
        let plan = OpenPlan::new(host, event_sets, options);
        let collector = match cgroup {
            Some(folder) => CpuCollector::open_in_cgroup(&plan, folder),
            None => CpuCollector::open(&plan, None),
        };
        Ok(Self::new(plan, Box::new(collector), only, None))
    }

    fn new(
        plan: OpenPlan,
        collector: Box<dyn TickCollector>,
        only_cpus: Option<&CpuSet>,
        tasks: Option<InheritedTarget>,
    ) -> Self {
        let events = plan.counted_events();
        Self {
            session: CounterSession::new(plan, collector, events, only_cpus),
            tasks,
            zeros: ZeroCheck::default(),
        }
    }

    /// The counted processes, unless it counts CPUs or threads.
    fn pids(&self) -> Option<&[u32]> {
        match self.tasks.as_ref()? {
            InheritedTarget::Processes(pids) => Some(pids),
            InheritedTarget::Child(pid) | InheritedTarget::UnreapedChild(pid) => {
                Some(std::slice::from_ref(pid))
            }
            InheritedTarget::CallingThread | InheritedTarget::Threads(_) => None,
        }
    }
}

impl Meter for LinuxMeter {
    fn start(&mut self) {
        self.session.start();
    }

    fn wait_for_end(
        &mut self,
        interrupt: BorrowedFd<'_>,
        deadline: Option<Instant>,
    ) -> io::Result<bool> {
        let procfs = Procfs::new(&self.session.plan.host.roots);
        let wait = |mut wakeups: Wakeups<'_>, polls: bool| {
            if polls {
                wakeups.no_later_than(Instant::now() + DESCENDANTS_POLL_PERIOD);
            }
            if let Some(deadline) = deadline {
                wakeups.no_later_than(deadline);
            }
            wakeups::wait(&wakeups, Some(interrupt))
        };
        let is_due = || deadline.is_some_and(|it| it <= Instant::now());
        let Some(pids) = self.pids() else {
            let threads = match &self.tasks {
                Some(InheritedTarget::Threads(threads)) => Some(threads),
                _ => None,
            };
            let is_alive =
                |ids: &TaskIds| procfs.thread_stat(*ids).is_some_and(|it| it.state != 'Z');
            while threads.is_none_or(|it| it.iter().any(is_alive)) {
                if is_due() {
                    return Ok(false);
                } else if wait(Wakeups::default(), threads.is_some())? {
                    break;
                }
            }
            return Ok(true);
        };
        let mut exits = ExitWatch::new(pids.iter().copied());
        let mut tree = ProcessTree::of(pids.iter().copied());
        let mut threads = tree.threads(&procfs);
        threads.sort_by_key(|ids| !ids.is_main_thread());
        let mut descendants = DescendantWatch::default();
        descendants.add(threads.iter().map(|ids| ids.tid), false);
        while !exits.is_empty() || descendants.is_alive() || tree.is_alive(&procfs) {
            if is_due() {
                return Ok(false);
            } else if wait(exits.wakeups(), exits.is_empty() || descendants.is_empty())? {
                break;
            }
            exits.poll();
            if exits.is_empty() || descendants.is_empty() {
                // A child is known only if it is seen before its parent ends.
                tree.refresh(&procfs);
            }
        }
        Ok(true)
    }

    fn read(&mut self) -> MeterReading {
        let tick = self.session.finish_tick().tick;
        let with_rows = (!tick.cpus.is_empty() || !tick.tasks.is_empty()).then(|| tick.clone());
        let mut totals = Totals::of_tick(tick);
        (self.zeros).check_totals(self.session.plan.machine(), &mut totals);
        let of_tasks = !matches!(self.tasks, None | Some(InheritedTarget::CallingThread));
        MeterReading {
            tick: with_rows,
            ..cross_check::check(totals, of_tasks)
        }
    }

    fn stop(&mut self) -> MeterReading {
        self.session.collector.stop();
        self.read()
    }
}

fn find_threads(procfs: &Procfs, tids: &[u32]) -> Result<Vec<TaskIds>, OpenError> {
    check_pids(procfs, &[])?;
    let mut threads = Vec::new();
    for tid in BTreeSet::from_iter(tids.iter().copied()) {
        let pid = procfs.process_of(tid).ok_or(OpenError::NoThread(tid))?;
        threads.push(TaskIds { pid, tid });
    }
    Ok(threads)
}

impl fmt::Debug for LinuxMeter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        (out.debug_struct("LinuxMeter").field("tasks", &self.tasks)).finish_non_exhaustive()
    }
}

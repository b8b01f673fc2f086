//! One total for some tasks and all that they start, from inherited counters alone.
//!
//! This is the cheapest way to count a program. When a CPU switches between two tasks that inherited
//! the same counters, the kernel leaves those running.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use rustix::process::{WaitId, WaitIdOptions, getpid, set_child_subreaper, waitid};

use super::{
    collector::{Collected, TickCollector},
    listed_threads::ListedThread,
};
use crate::{
    problem::{Problem, Uncovered},
    source::{
        TaskCounts, TotalCounts, cross_check,
        linux::{
            accounts::TreeMeter,
            clock,
            open::{Counters, OpenPlan, TaskMode, TaskOpenError, TaskOpener},
            perf::{Attach, CounterDeltas},
            procfs::{
                ProcCounters, ProcField, ProcFields, ProcessTree, Procfs, TaskIds, own_tid, stat,
            },
        },
    },
    value::{Absence, Note, Value},
};

/// The tasks that an [`InheritedCollector`] counts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum InheritedTarget {
    /// Alone: its counters are not inherited.
    CallingThread,
    Processes(Vec<u32>),
    /// A child that waits before its exec.
    Child(u32),
    /// The same, where its accounting is read from `/proc` and not once it has been reaped.
    UnreapedChild(u32),
    /// Each of them gets a row.
    Threads(Vec<TaskIds>),
}

/// The collector of `stat` and `EventCounter`. It counts from a `start` to a `stop`.
pub(crate) struct InheritedCollector {
    target: InheritedTarget,
    /// For each thread that existed at the opening; or why one has none, since a sum without it
    /// would be too small.
    counters: Result<Vec<(TaskIds, Counters)>, Problem>,
    listed: Vec<ListedThread>,
    accounted_at_start: ProcCounters,
    /// For running processes and for a command without counters, from a start to the `collect` after a stop.
    tree: Option<TreeMeter>,
    /// None while it is stopped.
    started: Option<Instant>,
    duration: Duration,
}

impl InheritedCollector {
    pub fn open(plan: &OpenPlan, target: InheritedTarget) -> Self {
        let counters = open_counters(plan, &target);
        if counters.is_err() && matches!(target, InheritedTarget::Child(_)) {
            // An orphan's accounting would otherwise go to init.
            let _ = set_child_subreaper(Some(getpid()));
        }
        let mut listed = Vec::new();
        if let InheritedTarget::Threads(threads) = &target {
            let procfs = Procfs::new(&plan.host.roots);
            listed.extend(
                threads
                    .iter()
                    .filter_map(|ids| ListedThread::find(&procfs, *ids)),
            );
        }
        Self {
            counters,
            listed,
            tree: None,
            target,
            accounted_at_start: ProcCounters::default(),
            started: None,
            duration: Duration::ZERO,
        }
    }

    fn wanted_fields(&self, plan: &OpenPlan) -> ProcFields {
        match self.counters {
            Ok(_) => plan.resolver.proc_fields(),
            Err(_) => plan.resolver.fallback_fields() | ProcFields::RUNTIME,
        }
    }

    fn each_counters(&mut self) -> impl Iterator<Item = &mut Counters> {
        self.counters.iter_mut().flatten().map(|(_, it)| it)
    }

    /// How each listed thread's accounting has risen.
    fn read_listed(&mut self, plan: &OpenPlan) -> Vec<ProcCounters> {
        if self.listed.is_empty() {
            return Vec::new();
        }
        let (procfs, wanted) = (Procfs::new(&plan.host.roots), self.wanted_fields(plan));
        Vec::from_iter(
            self.listed
                .iter_mut()
                .map(|it| it.read_delta(&procfs, wanted)),
        )
    }

    /// The listed threads' rows. `deltas` are in the order of the counters.
    fn rows(
        &self,
        plan: &OpenPlan,
        deltas: &[Result<CounterDeltas, Absence>],
        accounted: &[ProcCounters],
    ) -> Vec<TaskCounts> {
        let counted = self.counters.iter().flatten().map(|(ids, _)| ids);
        let counted = BTreeMap::from_iter(counted.zip(deltas));
        let mut rows = Vec::new();
        for (thread, accounted) in self.listed.iter().zip(accounted) {
            let total = match (&self.counters, counted.get(&thread.ids)) {
                (Err(problem), _) => accounted_total(plan, problem.absence(), accounted),
                (Ok(_), Some(deltas)) => {
                    counted_total(plan, std::slice::from_ref(deltas), *accounted)
                }
                (Ok(_), None) => continue,
            };
            rows.push(TaskCounts {
                owner: thread.owner.clone(),
                cpu: None,
                busy_seconds: total.busy_seconds,
                counts: total.counts,
            });
        }
        rows
    }

    /// The totals so far of what the kernel accounts for the calling thread or the child.
    fn read_accounting(&self, plan: &OpenPlan) -> ProcCounters {
        let wanted = self.wanted_fields(plan);
        match &self.target {
            InheritedTarget::Processes(_)
            | InheritedTarget::UnreapedChild(_)
            | InheritedTarget::Threads(_) => ProcCounters::ZERO,
            _ if wanted.is_empty() => ProcCounters::default(),
            InheritedTarget::CallingThread => calling_thread_accounting(plan, wanted),
            // It is known only once the child has been reaped.
            InheritedTarget::Child(_) if self.counters.is_ok() => {
                ProcCounters::of_rusage(libc::RUSAGE_CHILDREN)
            }
            InheritedTarget::Child(pid) => {
                ProcCounters::of_rusage(libc::RUSAGE_CHILDREN).plus(&orphans_accounting(plan, *pid))
            }
        }
    }
}

impl TickCollector for InheritedCollector {
    fn start(&mut self, plan: &OpenPlan) {
        if self.started.is_some() {
            self.stop();
            self.collect(plan);
        }
        self.accounted_at_start = self.read_accounting(plan);
        let polls = self.counters.is_err();
        self.tree = match &self.target {
            InheritedTarget::Processes(pids) => Some(TreeMeter::start(&plan.host, pids, polls)),
            InheritedTarget::Child(pid) if polls => {
                Some(TreeMeter::start(&plan.host, &[*pid], polls))
            }
            InheritedTarget::UnreapedChild(pid) => {
                Some(TreeMeter::start(&plan.host, &[*pid], polls))
            }
            InheritedTarget::Child(_)
            | InheritedTarget::CallingThread
            | InheritedTarget::Threads(_) => None,
        };
        self.read_listed(plan);
        self.started = Some(Instant::now());
        if !matches!(
            self.target,
            InheritedTarget::Child(_) | InheritedTarget::UnreapedChild(_)
        ) {
            self.each_counters().for_each(Counters::enable);
        }
    }

    fn stop(&mut self) {
        if let Some(started) = self.started.take() {
            self.each_counters().for_each(Counters::disable);
            self.duration = started.elapsed();
        }
    }

    fn collect(&mut self, plan: &OpenPlan) -> Collected {
        let mut collected = Collected::default();
        match &mut self.started {
            Some(started) => *started = Instant::now(),
            None => collected.duration = Some(self.duration),
        }
        let deltas = Vec::from_iter(self.each_counters().map(|it| it.read_delta(plan)));
        let mut totals = self.read_accounting(plan);
        let mut shortfall = None;
        match (self.tree.as_ref().map(TreeMeter::read), &self.target) {
            // A command's rusage lacks only what the kernel has dropped.
            (Some(polled), InheritedTarget::Child(_)) => {
                shortfall = polled.drops_children.then_some(Problem::DroppedChildren)
            }
            (Some(polled), _) => (totals, shortfall) = (polled.total, polled.problem),
            (None, _) => {}
        }
        if self.started.is_none() {
            self.tree = None;
        }
        let mut accounted = totals.since(&std::mem::replace(&mut self.accounted_at_start, totals));
        if matches!(self.target, InheritedTarget::Threads(_)) {
            let of_each = self.read_listed(plan);
            accounted = of_each
                .iter()
                .fold(ProcCounters::ZERO, |sum, it| sum.plus(it));
            collected.tasks = self.rows(plan, &deltas, &of_each);
        }
        match &self.counters {
            Ok(_) => {
                let mut total = counted_total(plan, &deltas, accounted);
                let counted = (plan.resolver).counted_work([(total.busy_seconds, &*total.counts)]);
                if cross_check::counters_fall_short(counted, accounted.work()) {
                    total.busy_seconds = total.busy_seconds.noted(Note::Suspect);
                }
                collected.total = Some(total);
            }
            Err(problem) => {
                collected.total = Some(accounted_total(plan, problem.absence(), &accounted));
                collected.warnings.push(problem.clone());
            }
        }
        if let (Some(problem), Some(total)) = (shortfall, &mut collected.total) {
            plan.resolver.note_accounting_partial(&mut total.counts);
            if self.counters.is_err() {
                total.busy_seconds = total.busy_seconds.noted(Note::Partial);
                collected.warnings.insert(0, problem);
            }
        }
        collected
    }
}

fn open_counters(
    plan: &OpenPlan,
    target: &InheritedTarget,
) -> Result<Vec<(TaskIds, Counters)>, Problem> {
    if let Some(problem) = &plan.blocked {
        return Err(problem.clone());
    }
    match target {
        InheritedTarget::CallingThread => {
            let counters = Counters::open(plan, plan.task_groups(), Attach::CallingThread);
            Ok(vec![(own_ids(), counters.map_err(|error| error.problem)?)])
        }
        InheritedTarget::Child(pid) | InheritedTarget::UnreapedChild(pid) => {
            open_on_threads(plan, &[TaskIds::main_thread(*pid)], true)
        }
        InheritedTarget::Threads(threads) => open_on_threads(plan, threads, false),
        InheritedTarget::Processes(pids) => ProcessTree::of(pids.iter().copied())
            .attach(&Procfs::new(&plan.host.roots), |threads| {
                open_on_threads(plan, threads, false)
            }),
    }
}

/// Opens inherited counters on all of the threads that still live, or on none.
fn open_on_threads(
    plan: &OpenPlan,
    threads: &[TaskIds],
    from_exec: bool,
) -> Result<Vec<(TaskIds, Counters)>, Problem> {
    let each = TaskOpener::descriptors_for(plan.task_groups());
    let mut opener = TaskOpener::reserve(plan, threads.len() * each);
    let mode = TaskMode {
        inherit: true,
        from_exec,
    };
    let mut opened = Vec::new();
    for (index, ids) in threads.iter().enumerate() {
        match opener.open(plan, plan.task_groups(), *ids, mode) {
            Ok(counters) => opened.push((*ids, counters)),
            Err(TaskOpenError::Ended) => {}
            Err(TaskOpenError::Refused(problem)) => return Err(problem),
            Err(TaskOpenError::OutOfDescriptors) => {
                return Err(Problem::OutOfDescriptors(Uncovered::Threads {
                    count: threads.len() - index,
                    of: Some(threads.len()),
                }));
            }
        }
    }
    Ok(opened)
}

fn calling_thread_accounting(plan: &OpenPlan, wanted: ProcFields) -> ProcCounters {
    let mut totals = ProcCounters::of_rusage(libc::RUSAGE_THREAD);
    totals[ProcField::Runtime] = clock::thread_runtime();
    if !wanted.intersects(ProcFields::RUN_WAIT | ProcFields::MIGRATIONS) {
        return totals;
    }
    totals.or(&Procfs::new(&plan.host.roots).thread_counters(own_ids(), wanted, None))
}

fn own_ids() -> TaskIds {
    TaskIds {
        pid: std::process::id(),
        tid: own_tid(),
    }
}

/// The totals of the live orphans that pmtop has got from its command, and of their descendants.
fn orphans_accounting(plan: &OpenPlan, command: u32) -> ProcCounters {
    let procfs = Procfs::new(&plan.host.roots);
    let mut sum = ProcCounters::ZERO;
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if waitid(WaitId::All, options).is_err() {
        return sum;
    }
    let mut tree = ProcessTree::of([std::process::id()]);
    tree.refresh(&procfs);
    for &pid in tree.members() {
        if ![std::process::id(), command].contains(&pid)
            && let Some(stat) = procfs.process_stat(pid)
        {
            let mut totals = stat::counters(&stat);
            totals[ProcField::Runtime] = plan.host.calls.process_runtime(pid);
            let threads = procfs.threads(pid).map(|ids| {
                procfs.thread_counters(ids, ProcFields::SWITCHES | ProcFields::IO, None)
            });
            for mut part in threads {
                // The same file has these, which the other parts lack.
                part[ProcField::Migrations] = None;
                sum = sum.plus(&part.or(&ProcCounters::ZERO));
            }
            for part in [totals, stat::counters_of_children(&stat)] {
                sum = sum.plus(&part.or(&ProcCounters::ZERO));
            }
        }
    }
    sum
}

/// The sum over the threads' counters. `accounted` is for them all.
fn counted_total(
    plan: &OpenPlan,
    threads: &[Result<CounterDeltas, Absence>],
    mut accounted: ProcCounters,
) -> TotalCounts {
    let mut parts = Vec::with_capacity(threads.len());
    for deltas in threads {
        let deltas = deltas.as_ref().map_err(|absence| *absence);
        parts.push(TotalCounts {
            busy_seconds: deltas.map_or_else(Value::Absent, CounterDeltas::seconds),
            counts: plan.resolver.task_counts(deltas, &accounted),
        });
        // The other parts get zeros, so that it is added once.
        accounted = accounted.since(&accounted);
    }
    let parts = parts.iter().map(|part| (part.busy_seconds, &*part.counts));
    TotalCounts::of_tasks(plan.resolver.mappings.len(), parts)
}

/// What the accounting alone can tell, where there are no counters for this reason.
fn accounted_total(plan: &OpenPlan, absence: Absence, accounted: &ProcCounters) -> TotalCounts {
    let mut counts = plan.resolver.task_counts(Err(absence), accounted);
    for count in &mut counts {
        if count.absence() == Some(Absence::NotCounted) {
            *count = Value::Absent(absence);
        }
    }
    TotalCounts {
        busy_seconds: accounted.busy_seconds(),
        counts,
    }
}

//! The threads of a polled process: their accounting, and counters on the user's own.

use std::{mem, sync::Arc};

use rustc_hash::FxHashMap;

use crate::{
    problem::{Problem, Uncovered},
    source::{
        Process,
        linux::{
            open::{Counters, OpenPlan, TaskMode, TaskOpenError, TaskOpener},
            perf::CounterDeltas,
            procfs::{
                ProcCounters, ProcField, ProcFields, TaskIds,
                stat::{self, Stat},
            },
            tasks::{Task, TaskTable},
        },
    },
    value::Absence,
};

/// The reader of polled processes' threads.
pub(super) struct ThreadPoller {
    pub tasks: TaskTable,
    wanted: ProcFields,
    opener: TaskOpener,
    /// The number of threads in this tick for which there were no descriptors left.
    uncovered: usize,
}

/// A process as of the last tick in which it ran. It has nothing until it is first read.
#[derive(Default)]
pub(super) struct PolledProcess {
    pub description: Option<Arc<Process>>,
    pub last_cpu: Option<u32>,
    pub minor_faults: u64,
    /// Its ended children have had a row.
    pub has_children_row: bool,
    pub threads: FxHashMap<u32, PolledThread>,
}

/// A thread as of the last tick in which it ran.
pub(super) struct PolledThread {
    pub task: Task,
    /// Or why it has none.
    counters: Result<Counters, Absence>,
}

/// One thread's tick.
pub(super) struct PolledDeltas {
    pub counted: Result<CounterDeltas, Absence>,
    pub accounted: ProcCounters,
}

impl ThreadPoller {
    pub fn new(plan: &OpenPlan, wanted: ProcFields, with_cgroups: bool) -> Self {
        let mut poller = Self {
            tasks: TaskTable::new(&plan.host.roots, with_cgroups),
            wanted,
            opener: TaskOpener::default(),
            uncovered: 0,
        };
        poller.renew_budget(plan);
        poller
    }

    /// Reserves the descriptors that are free now for new threads.
    pub fn renew_budget(&mut self, plan: &OpenPlan) {
        if needs_counters(plan) {
            self.opener = TaskOpener::reserve(plan, usize::MAX);
        }
    }

    pub fn is_own(&self, plan: &OpenPlan, pid: u32) -> bool {
        self.tasks.procfs().uid(pid) == Some(plan.machine().access.uid)
    }

    pub fn forget(&mut self, threads: FxHashMap<u32, PolledThread>) {
        for thread in threads.into_values() {
            self.tasks.forget(thread.task.key);
        }
    }

    /// Why a process's tasks have no counters' counts, when they have none.
    pub fn uncounted(&self, plan: &OpenPlan, pid: u32) -> Absence {
        if self.is_own(plan, pid) {
            Absence::NotCounted
        } else {
            Absence::PermissionDenied
        }
    }

    /// Brings a process's threads up to date. Returns those that ran, each with its last CPU.
    pub fn read_threads(
        &mut self,
        plan: &OpenPlan,
        stat: &Stat,
        polled: &mut PolledProcess,
    ) -> Vec<(Task, Option<u32>, PolledDeltas)> {
        let pid = stat.pid as u32;
        let process = self.tasks.describe_process(pid, stat);
        polled.description = Some(process.clone());
        polled.last_cpu = last_cpu(stat);
        polled.minor_faults = stat.minflt;
        let uncounted = self.uncounted(plan, pid);
        let mut before = mem::take(&mut polled.threads);
        let all_ids = if stat.num_threads == 1 {
            vec![TaskIds::main_thread(pid)]
        } else {
            self.tasks.procfs().threads(pid).collect()
        };
        let mut ran = Vec::new();
        for ids in all_ids {
            if let Some(known) = before.get(&ids.tid)
                && !self.has_run(&known.task)
            {
                polled.threads.extend(before.remove_entry(&ids.tid));
                continue;
            }
            let Some(stat) = self.tasks.procfs().thread_stat(ids) else {
                continue;
            };
            let known = before.remove(&ids.tid);
            let (thread, deltas) = self.read_thread(plan, &process, &stat, known, uncounted);
            ran.push((thread.task.clone(), last_cpu(&stat), deltas));
            polled.threads.insert(ids.tid, thread);
        }
        self.forget(before);
        ran
    }

    /// False only if the thread's CPU time is known not to have risen.
    fn has_run(&self, task: &Task) -> bool {
        let now = (self.tasks.procfs()).thread_counters(task.ids(), ProcFields::RUNTIME, None);
        let runtime = now[ProcField::Runtime];
        runtime.is_none() || runtime != self.tasks.totals(task.key)[ProcField::Runtime]
    }

    /// `uncounted` is what a new thread shows in place of its counters' counts.
    fn read_thread(
        &mut self,
        plan: &OpenPlan,
        process: &Arc<Process>,
        stat: &Stat,
        known: Option<PolledThread>,
        uncounted: Absence,
    ) -> (PolledThread, PolledDeltas) {
        let task = self.tasks.observe(stat, process);
        let mut counters = match known {
            Some(known) if known.task.key == task.key => known.counters,
            replaced => {
                if let Some(replaced) = replaced {
                    self.tasks.forget(replaced.task.key);
                }
                self.tasks.update_totals(task.key, ProcCounters::ZERO);
                Err(uncounted)
            }
        };
        let mut totals = (self.tasks.procfs()).thread_counters(task.ids(), self.wanted, Some(stat));
        // Kernels without scheduler statistics have only the coarser times.
        if totals[ProcField::Runtime].is_none() {
            totals[ProcField::Runtime] = Some(stat::from_clock_ticks(stat.utime + stat.stime));
        }
        let mut counted = match &mut counters {
            Ok(counters) => counters.read_delta(plan),
            Err(absence) => Err(*absence),
        };
        let accounted = self.tasks.update_totals(task.key, totals);
        if let (Ok(open), Ok(deltas), false) = (&mut counters, &mut counted, stat::is_exiting(stat))
            && open.are_detached(plan, deltas, accounted[ProcField::Runtime])
        {
            counters = Err(Absence::NotCounted);
            counted = Err(Absence::NotCounted);
        }
        let deltas = PolledDeltas { counted, accounted };
        if needs_counters(plan) && matches!(counters, Err(Absence::NotCounted)) {
            counters = self.open_counters(plan, task.ids());
        }
        (PolledThread { task, counters }, deltas)
    }

    /// A thread that is `not-counted` is tried again when it next runs.
    fn open_counters(&mut self, plan: &OpenPlan, ids: TaskIds) -> Result<Counters, Absence> {
        let mode = TaskMode {
            inherit: false,
            from_exec: false,
        };
        match self.opener.open(plan, plan.task_groups(), ids, mode) {
            Ok(mut counters) => {
                counters.enable();
                Ok(counters)
            }
            Err(TaskOpenError::OutOfDescriptors) => {
                self.uncovered += 1;
                Err(Absence::NotCounted)
            }
            Err(error) if error.absence() == Absence::PermissionDenied => Err(error.absence()),
            Err(_) => Err(Absence::NotCounted),
        }
    }

    /// Says how many threads got no descriptors since the last call, if any.
    pub fn take_warning(&mut self) -> Option<Problem> {
        let count = mem::take(&mut self.uncovered);
        (count > 0).then_some(Problem::OutOfDescriptors(Uncovered::Threads {
            count,
            of: None,
        }))
    }
}

fn last_cpu(stat: &Stat) -> Option<u32> {
    stat.processor.map(|cpu| cpu as u32)
}

/// Whether some event is counted on threads, and not taken from `/proc`.
fn needs_counters(plan: &OpenPlan) -> bool {
    (plan.resolver.mappings.iter()).any(|it| !it.parts.is_empty() && !it.event.is_per_package())
}

//! The whole machine without the right to count on CPUs: `/proc` for every task, and counters on
//! the user's own threads for what `/proc` lacks.
//!
//! Each tick asks for every process's CPU time, which is one cheap system call, and reads files only
//! for the processes where that has risen.

use std::{sync::Arc, time::Instant};

use rustc_hash::FxHashMap;

use super::{
    collector::{Collected, TickCollector},
    cpu::CpuDeltas,
};
use crate::{
    machine::CpuSet,
    problem::{Problem, Uncovered},
    source::{
        Demand, Owner, Process, TaskCounts, TotalCounts, UnattributedWork,
        linux::{
            accounts::{CountFrom, ProcessAccounts, ProcessState},
            open::{Counters, OpenPlan, TaskMode, TaskOpenError, TaskOpener},
            perf::CounterDeltas,
            procfs::{
                CpuAccounting, MachineCounters, ProcCounters, ProcField, ProcFields, TaskIds,
                cgroups::CgroupUsage,
                stat::{self, Stat},
            },
            tasks::{SEED_BUDGET, Task, TaskTable},
        },
        reconcile::IndependentTotal,
    },
    value::Absence,
};

/// The CPUs' times move in steps and include interrupts, so they can exceed all tasks' by this many
/// seconds and this share of themselves.
const TOLERANCE_SECONDS: f64 = 0.025;
const TOLERANCE_SHARE: f64 = 0.02;

/// The collector of the process and CPU tables for a user who may not count on CPUs.
pub(super) struct ProcCollector {
    tasks: TaskTable,
    accounts: ProcessAccounts,
    processes: FxHashMap<u32, PolledProcess>,
    accounting: CpuAccounting,
    /// Set if processes have their cgroups.
    cgroup_usage: Option<CgroupUsage>,
    wanted: ProcFields,
    with_tasks: bool,
    with_idle_tasks: bool,
    /// The watched CPUs, unless they are all. A task belongs to the CPU that it ran on last.
    only_cpus: Option<CpuSet>,
    opener: TaskOpener,
    /// The number of threads in this tick for which there were no descriptors left.
    uncovered: usize,
    /// Why CPUs cannot be counted.
    reason: Problem,
}

/// A process as of the last tick in which it ran. It has nothing until it is first read.
#[derive(Default)]
struct PolledProcess {
    description: Option<Arc<Process>>,
    last_cpu: Option<u32>,
    threads: FxHashMap<u32, PolledThread>,
}

/// A thread as of the last tick in which it ran.
struct PolledThread {
    task: Task,
    /// Or why it has none.
    counters: Result<Counters, Absence>,
}

/// One thread's tick.
struct PolledDeltas {
    counted: Result<CounterDeltas, Absence>,
    accounted: ProcCounters,
}

impl ProcCollector {
    pub fn open(plan: &OpenPlan, demand: &Demand, reason: Problem) -> Self {
        let wanted = plan.resolver.proc_fields() | ProcFields::RUNTIME;
        let watches_all = plan.cpus.len() == plan.machine().cpus.len();
        let mut collector = Self {
            tasks: TaskTable::new(&plan.host.roots, demand.cgroups),
            accounts: ProcessAccounts::new(&plan.host),
            processes: FxHashMap::default(),
            cgroup_usage: demand.cgroups.then(|| CgroupUsage::start(&plan.host.roots)),
            accounting: CpuAccounting::start(&plan.host.roots, wanted),
            wanted,
            with_tasks: demand.tasks,
            with_idle_tasks: demand.idle_tasks,
            only_cpus: (!watches_all).then(|| plan.cpus.iter().copied().collect()),
            opener: TaskOpener::default(),
            uncovered: 0,
            reason,
        };
        collector.renew_budget(plan);
        if demand.tasks {
            collector.seed(plan);
        }
        collector
    }

    fn renew_budget(&mut self, plan: &OpenPlan) {
        if needs_counters(plan) {
            self.opener = TaskOpener::reserve(plan, usize::MAX);
        }
    }

    /// Reads existing processes while there is time: the user's own first, and the newest among them.
    fn seed(&mut self, plan: &OpenPlan) {
        let began = Instant::now();
        let mut pids = self.tasks.procfs().pids();
        pids.reverse();
        pids.sort_by_cached_key(|pid| !self.is_own(plan, *pid));
        for pid in pids {
            let mut process = PolledProcess::default();
            if !self.with_idle_tasks && began.elapsed() >= SEED_BUDGET {
                self.accounts.insert_unread(pid);
            } else if let Some(stat) = self.accounts.insert(pid, CountFrom::Now) {
                self.read_threads(plan, &stat, &mut process);
            } else {
                continue;
            }
            self.processes.insert(pid, process);
        }
    }

    fn is_own(&self, plan: &OpenPlan, pid: u32) -> bool {
        self.tasks.procfs().uid(pid) == Some(plan.machine().access.uid)
    }

    fn collect_tasks(&mut self, plan: &OpenPlan, collected: &mut Collected) {
        self.tasks.next_tick();
        let idle_counts = plan.resolver.idle_counts(&plan.layout);
        for (pid, mut process) in std::mem::take(&mut self.processes) {
            match self.accounts.poll(pid) {
                ProcessState::Idle => {
                    self.add_idle(plan, &process, collected.tasks.len(), collected)
                }
                ProcessState::Ran(stat) => self.add_rows(plan, &stat, &mut process, collected),
                ProcessState::Gone { is_complete } => {
                    if let Some(ended) = process.description
                        && !is_complete
                        && self.watches(process.last_cpu)
                    {
                        // Its last counts are in its parent's totals.
                        let row = TaskCounts::unknown(Owner::Process(ended), &idle_counts);
                        collected.tasks.push(row);
                    }
                    self.forget(process.threads);
                    continue;
                }
            }
            self.processes.insert(pid, process);
        }
        for pid in self.tasks.procfs().pids() {
            if !self.processes.contains_key(&pid)
                && let Some(stat) = self.accounts.insert(pid, CountFrom::Birth)
            {
                let mut process = PolledProcess {
                    description: Some(self.tasks.describe_process(pid, &stat)),
                    ..PolledProcess::default()
                };
                self.add_rows(plan, &stat, &mut process, collected);
                self.processes.insert(pid, process);
            }
        }
        self.renew_budget(plan);
    }

    fn forget(&mut self, threads: FxHashMap<u32, PolledThread>) {
        for thread in threads.into_values() {
            self.tasks.forget(thread.task.key);
        }
    }

    /// Adds the rows of a process that has run.
    fn add_rows(
        &mut self,
        plan: &OpenPlan,
        stat: &Stat,
        process: &mut PolledProcess,
        collected: &mut Collected,
    ) {
        let (pid, first_row) = (stat.pid as u32, collected.tasks.len());
        // Threads that were never read have no last totals, so the process has one row at first.
        let was_read = process.description.is_some();
        for (task, cpu, deltas) in self.read_threads(plan, stat, process) {
            if was_read && self.accounts.show(task.ids(), &deltas.accounted) {
                let row = self.row(plan, Owner::Thread(task.thread), cpu, &deltas);
                collected.tasks.extend(row);
            }
        }
        let rest = if was_read {
            self.accounts.take_ended_threads(pid)
        } else {
            Some(self.accounts.take_unshown(pid))
        };
        if let (Some(accounted), Some(description)) = (rest, &process.description) {
            let counted = Err(self.uncounted(plan, pid));
            let owner = Owner::Process(description.clone());
            let row = self.row(
                plan,
                owner,
                process.last_cpu,
                &PolledDeltas { counted, accounted },
            );
            collected.tasks.extend(row);
        }
        self.add_idle(plan, process, first_row, collected);
    }

    /// If they are wanted, adds rows for the threads that have none from `first_row` on.
    fn add_idle(
        &self,
        plan: &OpenPlan,
        process: &PolledProcess,
        first_row: usize,
        collected: &mut Collected,
    ) {
        if self.with_idle_tasks {
            let threads = process.threads.values().map(|it| it.task.thread.clone());
            let idle: Vec<_> = threads
                .filter(|thread| !has_row(&collected.tasks[first_row..], thread.tid))
                .collect();
            collected.add_idle(plan, idle);
        }
    }

    /// Why a process's tasks have no counters' counts, when they have none.
    fn uncounted(&self, plan: &OpenPlan, pid: u32) -> Absence {
        if self.is_own(plan, pid) {
            Absence::NotCounted
        } else {
            Absence::PermissionDenied
        }
    }

    /// Brings a process's threads up to date. Returns those that ran, each with its last CPU.
    fn read_threads(
        &mut self,
        plan: &OpenPlan,
        stat: &Stat,
        polled: &mut PolledProcess,
    ) -> Vec<(Task, Option<u32>, PolledDeltas)> {
        let pid = stat.pid as u32;
        let process = self.tasks.describe_process(pid, stat);
        polled.description = Some(process.clone());
        polled.last_cpu = last_cpu(stat);
        let uncounted = self.uncounted(plan, pid);
        let mut before = std::mem::take(&mut polled.threads);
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

    /// Adds a row for each process whose children did something unseen. `busy_seconds` is the
    /// machine's, which such rows cannot exceed unless they hold a hidden child's earlier life.
    fn add_ended_children(
        &mut self,
        plan: &OpenPlan,
        busy_seconds: f64,
        rows: &mut Vec<TaskCounts>,
    ) {
        let mut by_parent = self.accounts.ended_children().by_parent;
        by_parent.sort_by_key(|(_, unseen)| unseen[ProcField::Runtime]);
        let mut room = busy_seconds * (1.0 + TOLERANCE_SHARE) - seconds(rows.iter());
        let mut in_cgroups = self.unseen_in_cgroups(rows);
        for (pid, accounted) in by_parent {
            let Some(PolledProcess {
                description: Some(parent),
                last_cpu,
                ..
            }) = self.processes.get(&pid)
            else {
                continue;
            };
            let mut parent = parent.clone();
            let busy = accounted.busy_seconds().number().unwrap_or(0.0);
            if !take_time(&mut room, busy) {
                continue;
            }
            if let Some(cgroup) = &parent.cgroup
                && !in_cgroups
                    .get_mut(cgroup)
                    .is_some_and(|room| take_time(room, busy))
            {
                // The children may have moved to other cgroups.
                Arc::make_mut(&mut parent).cgroup = None;
            }
            let counted = Err(self.uncounted(plan, pid));
            let deltas = PolledDeltas { counted, accounted };
            rows.extend(self.row(plan, Owner::EndedChildren(parent), *last_cpu, &deltas));
        }
    }

    /// The busy seconds that cgroups have beyond their rows, where that is known.
    fn unseen_in_cgroups(&mut self, rows: &[TaskCounts]) -> FxHashMap<Arc<str>, f64> {
        let Some(usage) = &mut self.cgroup_usage else {
            return FxHashMap::default();
        };
        let mut unseen = FxHashMap::<Arc<str>, f64>::default();
        for row in rows {
            if let Some(cgroup) = row.owner.cgroup() {
                *unseen.entry(cgroup.clone()).or_default() -= seconds([row]);
            }
        }
        unseen.retain(|cgroup, seconds| {
            let used = usage.read_delta(cgroup);
            *seconds += used.unwrap_or_default().as_secs_f64();
            used.is_some()
        });
        unseen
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

    fn watches(&self, cpu: Option<u32>) -> bool {
        match (&self.only_cpus, cpu) {
            (Some(only), Some(cpu)) => only.contains(cpu),
            _ => true,
        }
    }

    /// None for a task that ran last on a CPU which is not watched.
    fn row(
        &self,
        plan: &OpenPlan,
        owner: Owner,
        cpu: Option<u32>,
        deltas: &PolledDeltas,
    ) -> Option<TaskCounts> {
        if !self.watches(cpu) {
            return None;
        }
        let counted = deltas.counted.as_ref().map_err(|absence| *absence);
        Some(TaskCounts {
            owner,
            cpu,
            busy_seconds: deltas.accounted.busy_seconds(),
            counts: plan.resolver.task_counts(counted, &deltas.accounted),
        })
    }

    /// The machine's total, which has the switches and faults that the kernel does not keep per CPU.
    fn machine_total(&self, plan: &OpenPlan, accounted: &MachineCounters) -> Option<TotalCounts> {
        let cpus = plan.cpus.iter().map(|cpu| accounted.cpu(*cpu));
        let sum = cpus
            .reduce(|sum, cpu| sum.plus(&cpu))?
            .or(&accounted.machine);
        Some(TotalCounts {
            busy_seconds: sum.busy_seconds(),
            counts: plan.resolver.cpu_counts(Err(self.reason.absence()), &sum),
        })
    }

    /// Adds the rows of tasks, and the total that they are held against.
    fn add_tasks(&mut self, plan: &OpenPlan, collected: &mut Collected) {
        let of_cpus = || TotalCounts::of_cpus(plan.resolver.mappings.len(), &collected.cpus);
        let total = collected.total.clone().unwrap_or_else(of_cpus);
        let busy_seconds = total.busy_seconds.number().unwrap_or(f64::INFINITY);
        self.collect_tasks(plan, collected);
        self.add_ended_children(plan, busy_seconds, &mut collected.tasks);
        if let Some(total) = &mut collected.total {
            // The CPUs' times move in steps, and can fall short of the tasks' finer ones.
            let of_tasks = seconds(&collected.tasks);
            total.busy_seconds = total.busy_seconds.map(|busy| busy.max(of_tasks));
        }
        if !plan.machine().access.pid_namespace {
            collected.unattributed = UnattributedWork::OfUnlistedTasks;
        }
        collected.independent = Some(IndependentTotal {
            total,
            tolerance_seconds: TOLERANCE_SECONDS + TOLERANCE_SHARE * busy_seconds,
            rest: Owner::Unattributed,
        });
    }
}

impl TickCollector for ProcCollector {
    fn start(&mut self, _plan: &OpenPlan) {
        self.accounting.read_delta();
    }

    fn collect(&mut self, plan: &OpenPlan) -> Collected {
        let accounted = self.accounting.read_delta();
        let mut collected = Collected::default();
        for cpu in plan.cpus.iter().filter_map(|cpu| plan.machine().cpu(*cpu)) {
            let deltas = CpuDeltas {
                cpu,
                counted: Err(self.reason.absence()),
                accounted: accounted.cpu(cpu.id),
            };
            collected.cpus.push(deltas.row(plan));
        }
        if self.only_cpus.is_none() {
            collected.total = self.machine_total(plan, &accounted);
        }
        if self.with_tasks {
            self.add_tasks(plan, &mut collected);
        }
        if self.uncovered > 0 {
            let count = std::mem::take(&mut self.uncovered);
            let threads = Uncovered::Threads { count, of: None };
            collected.warnings.push(Problem::OutOfDescriptors(threads));
        }
        collected.warnings.push(self.reason.clone());
        collected
    }
}

fn last_cpu(stat: &Stat) -> Option<u32> {
    stat.processor.map(|cpu| cpu as u32)
}

/// The busy time of some rows together.
fn seconds<'a>(rows: impl IntoIterator<Item = &'a TaskCounts>) -> f64 {
    rows.into_iter()
        .filter_map(|row| row.busy_seconds.number())
        .sum()
}

/// Takes so many seconds out of `room`, unless they clearly do not fit.
fn take_time(room: &mut f64, seconds: f64) -> bool {
    let fits = seconds <= *room + TOLERANCE_SECONDS;
    if fits {
        *room -= seconds;
    }
    fits
}

/// Whether some event is counted on threads, and not taken from `/proc`.
fn needs_counters(plan: &OpenPlan) -> bool {
    (plan.resolver.mappings.iter()).any(|it| !it.parts.is_empty() && !it.event.is_per_package())
}

fn has_row(rows: &[TaskCounts], tid: u32) -> bool {
    (rows.iter()).any(|row| matches!(&row.owner, Owner::Thread(thread) if thread.tid == tid))
}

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
        Demand, Owner, Process, TaskCounts, TotalCounts,
        linux::{
            open::{Counters, OpenPlan, TaskMode, TaskOpenError, TaskOpener},
            perf::CounterDeltas,
            procfs::{
                CpuAccounting, MachineCounters, ProcCounters, ProcField, ProcFields, TaskIds,
                stat::{self, Stat},
            },
            tasks::{SEED_BUDGET, Task, TaskTable},
        },
    },
    value::Absence,
};

/// A process's CPU time and its threads' are read at different moments, and move at scheduler ticks.
/// So they may differ by this much.
const RUNTIME_TOLERANCE_NANOSECONDS: u64 = 10_000_000;

/// The collector of the process and CPU tables for a user who may not count on CPUs.
pub(super) struct ProcCollector {
    tasks: TaskTable,
    processes: FxHashMap<u32, PolledProcess>,
    accounting: CpuAccounting,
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

/// A process as of the last tick.
#[derive(Default)]
struct PolledProcess {
    /// The CPU time of all its threads, past and present.
    runtime: u64,
    /// Its own `stat`, which includes ended threads.
    totals: ProcCounters,
    /// None until they have been read. Until then the process has one row.
    threads: Option<FxHashMap<u32, PolledThread>>,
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
            processes: FxHashMap::default(),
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
            if self.with_idle_tasks || began.elapsed() < SEED_BUDGET {
                self.read_process(plan, pid, &mut process, &mut Vec::new());
            }
            self.processes.insert(pid, process);
        }
    }

    fn is_own(&self, plan: &OpenPlan, pid: u32) -> bool {
        self.tasks.procfs().uid(pid) == Some(plan.machine().access.uid)
    }

    fn collect_tasks(&mut self, plan: &OpenPlan, collected: &mut Collected) {
        self.tasks.next_tick();
        let mut before = std::mem::take(&mut self.processes);
        for pid in self.tasks.procfs().pids() {
            let Some(runtime) = plan.host.calls.process_runtime(pid) else {
                continue;
            };
            let mut process = match before.remove(&pid) {
                Some(known) if known.runtime <= runtime => known,
                // Less time than before means that the number has been reused.
                Some(ended) => {
                    self.forget(ended.threads);
                    PolledProcess::newborn()
                }
                None => PolledProcess::newborn(),
            };
            let first_row = collected.tasks.len();
            if runtime != process.runtime {
                self.read_process(plan, pid, &mut process, &mut collected.tasks);
            }
            if self.with_idle_tasks {
                let threads = process.threads.iter().flat_map(FxHashMap::values);
                let idle: Vec<_> = (threads.map(|polled| polled.task.thread.clone()))
                    .filter(|thread| !has_row(&collected.tasks[first_row..], thread.tid))
                    .collect();
                collected.add_idle(plan, idle);
            }
            self.processes.insert(pid, process);
        }
        for ended in before.into_values() {
            self.forget(ended.threads);
        }
        self.renew_budget(plan);
    }

    fn forget(&mut self, threads: Option<FxHashMap<u32, PolledThread>>) {
        for thread in threads.into_iter().flat_map(FxHashMap::into_values) {
            self.tasks.forget(thread.task.key);
        }
    }

    /// Adds the rows of a process that has run. None if it is gone.
    fn read_process(
        &mut self,
        plan: &OpenPlan,
        pid: u32,
        polled: &mut PolledProcess,
        rows: &mut Vec<TaskCounts>,
    ) -> Option<()> {
        let runtime = plan.host.calls.process_runtime(pid)?;
        let stat = self.tasks.procfs().process_stat(pid)?;
        let process = self.tasks.describe_process(pid, &stat);
        let totals = stat::counters(&stat);
        // What its threads do not explain is the work of threads that have ended.
        let mut remainder = totals.since(&polled.totals);
        remainder[ProcField::Runtime] = Some(runtime.saturating_sub(polled.runtime));
        polled.totals = totals;
        polled.runtime = runtime;
        let uncounted = if self.is_own(plan, pid) {
            Absence::NotCounted
        } else {
            Absence::PermissionDenied
        };

        let had_threads = polled.threads.is_some();
        let mut before = polled.threads.take().unwrap_or_default();
        let threads = polled.threads.insert(FxHashMap::default());
        let all_ids = if stat.num_threads == 1 {
            vec![TaskIds::main_thread(pid)]
        } else {
            self.tasks.procfs().threads(pid).collect()
        };
        for ids in all_ids {
            if let Some(known) = before.get(&ids.tid)
                && !self.has_run(&known.task)
            {
                threads.extend(before.remove_entry(&ids.tid));
                continue;
            }
            let Some(stat) = self.tasks.procfs().thread_stat(ids) else {
                continue;
            };
            let known = before.remove(&ids.tid);
            let (thread, deltas) = self.read_thread(plan, &process, &stat, known, uncounted);
            if had_threads {
                remainder = remainder.since(&deltas.accounted);
                let owner = Owner::Thread(thread.task.thread.clone());
                rows.extend(self.row(plan, owner, &stat, &deltas));
            }
            threads.insert(ids.tid, thread);
        }
        self.forget(Some(before));
        if !had_threads || remainder[ProcField::Runtime] > Some(RUNTIME_TOLERANCE_NANOSECONDS) {
            let deltas = PolledDeltas {
                counted: Err(uncounted),
                accounted: remainder,
            };
            rows.extend(self.row(plan, Owner::Process(process), &stat, &deltas));
        }
        Some(())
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
        let deltas = PolledDeltas {
            counted: match &mut counters {
                Ok(counters) => counters.read_delta(plan),
                Err(absence) => Err(*absence),
            },
            accounted: self.tasks.update_totals(task.key, totals),
        };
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

    /// None for a task that ran last on a CPU which is not watched.
    fn row(
        &self,
        plan: &OpenPlan,
        owner: Owner,
        stat: &Stat,
        deltas: &PolledDeltas,
    ) -> Option<TaskCounts> {
        let cpu = stat.processor.map(|cpu| cpu as u32);
        if let (Some(only), Some(cpu)) = (&self.only_cpus, cpu)
            && !only.contains(cpu)
        {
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
    fn machine_total(
        &self,
        plan: &OpenPlan,
        accounted: &MachineCounters,
        tasks: &[TaskCounts],
    ) -> Option<TotalCounts> {
        let cpus = plan.cpus.iter().map(|cpu| accounted.cpu(*cpu));
        let sum = cpus
            .reduce(|sum, cpu| sum.plus(&cpu))?
            .or(&accounted.machine);
        let mut counts = plan.resolver.cpu_counts(Err(self.reason.absence()), &sum);
        if !tasks.is_empty() {
            let of_tasks =
                TotalCounts::of_tasks(counts.len(), tasks.iter().map(TaskCounts::as_part));
            for (count, of_tasks) in counts.iter_mut().zip(of_tasks.counts) {
                // Without `/proc/schedstat`, waiting is known only from the tasks.
                if count.absence() == Some(Absence::Unsupported) {
                    *count = of_tasks;
                }
            }
        }
        // The CPUs' times move in steps, and can fall short of the tasks' finer ones.
        let tasks_busy: f64 = tasks.iter().filter_map(|it| it.busy_seconds.number()).sum();
        Some(TotalCounts {
            busy_seconds: sum.busy_seconds().map(|busy| busy.max(tasks_busy)),
            counts,
        })
    }
}

impl TickCollector for ProcCollector {
    fn start(&mut self, plan: &OpenPlan) {
        for (pid, process) in &mut self.processes {
            process.runtime = plan.host.calls.process_runtime(*pid).unwrap_or(0);
        }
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
        if self.with_tasks {
            self.collect_tasks(plan, &mut collected);
        }
        if self.only_cpus.is_none() {
            collected.total = self.machine_total(plan, &accounted, &collected.tasks);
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

impl PolledProcess {
    /// One that was born in this tick, so that all it has ever done belongs to the tick.
    fn newborn() -> Self {
        Self {
            runtime: 0,
            totals: ProcCounters::ZERO,
            threads: Some(FxHashMap::default()),
        }
    }
}

/// Whether some event is counted on threads, and not taken from `/proc`.
fn needs_counters(plan: &OpenPlan) -> bool {
    (plan.resolver.mappings.iter()).any(|it| !it.parts.is_empty() && !it.event.is_per_package())
}

fn has_row(rows: &[TaskCounts], tid: u32) -> bool {
    (rows.iter()).any(|row| matches!(&row.owner, Owner::Thread(thread) if thread.tid == tid))
}

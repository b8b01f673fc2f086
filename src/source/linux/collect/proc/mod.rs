//! The whole machine without the right to count on CPUs: `/proc` for every task, and counters on
//! the user's own threads for what `/proc` lacks.
//!
//! Each tick asks for every process's CPU time, which is one cheap system call, and reads files only
//! for the processes where that has risen.

mod threads;
mod unshown_time;

use std::{sync::Arc, time::Instant};

use rustc_hash::FxHashMap;

use self::{
    threads::{PolledDeltas, PolledProcess, ThreadPoller},
    unshown_time::{TOLERANCE_SECONDS, TOLERANCE_SHARE, UnshownTime, seconds},
};
use super::{
    collector::{Collected, TickCollector},
    cpu::CpuDeltas,
};
use crate::{
    machine::CpuSet,
    problem::Problem,
    source::{
        Demand, Owner, TaskCounts, TotalCounts, UnattributedOwner,
        linux::{
            accounts::{CountFrom, ProcessAccounts, ProcessState},
            open::OpenPlan,
            procfs::{
                CpuAccounting, MachineCounters, ProcCounters, ProcField, ProcFields,
                cgroups::CgroupUsage,
                limits_of_view,
                stat::{self, Stat},
            },
            tasks::SEED_BUDGET,
        },
        reconcile::IndependentTotal,
    },
};

/// The collector of the process and CPU tables for a user who may not count on CPUs.
pub(super) struct ProcCollector {
    threads: ThreadPoller,
    accounts: ProcessAccounts,
    processes: FxHashMap<u32, PolledProcess>,
    accounting: CpuAccounting,
    unshown: UnshownTime,
    with_tasks: bool,
    with_idle_tasks: bool,
    /// The watched CPUs, unless they are all. A task belongs to the CPU that it ran on last.
    only_cpus: Option<CpuSet>,
    /// Why CPUs cannot be counted.
    reason: Problem,
}

impl ProcCollector {
    pub fn open(plan: &OpenPlan, demand: &Demand, reason: Problem) -> Self {
        let wanted = plan.resolver.proc_fields() | ProcFields::RUNTIME;
        let watches_all = plan.cpus.len() == plan.machine().cpus.len();
        let usage = demand.cgroups.then(|| CgroupUsage::start(&plan.host.roots));
        let limits = limits_of_view(&plan.host.roots, &plan.machine().access, demand.tasks);
        let mut collector = Self {
            threads: ThreadPoller::new(plan, wanted, demand.cgroups),
            accounts: ProcessAccounts::new(&plan.host),
            processes: FxHashMap::default(),
            unshown: UnshownTime::new(usage, limits.contains(&Problem::HiddenProcesses)),
            accounting: CpuAccounting::start(&plan.host.roots, wanted),
            with_tasks: demand.tasks,
            with_idle_tasks: demand.idle_tasks,
            only_cpus: (!watches_all).then(|| plan.cpus.iter().copied().collect()),
            reason,
        };
        if demand.tasks {
            collector.seed(plan);
        }
        collector
    }

    /// Reads existing processes while there is time: the user's own first, and the newest among them.
    fn seed(&mut self, plan: &OpenPlan) {
        let began = Instant::now();
        let mut pids = self.threads.tasks.procfs().pids();
        pids.reverse();
        pids.sort_by_cached_key(|pid| !self.threads.is_own(plan, *pid));
        for pid in pids {
            let mut process = PolledProcess::default();
            if !self.with_idle_tasks && began.elapsed() >= SEED_BUDGET {
                self.accounts.insert_unread(pid);
            } else if let Some(stat) = self.accounts.insert(pid, CountFrom::Now) {
                self.threads.read_threads(plan, &stat, &mut process);
            } else {
                continue;
            }
            self.processes.insert(pid, process);
        }
    }

    fn collect_tasks(&mut self, plan: &OpenPlan, collected: &mut Collected) {
        self.threads.tasks.next_tick();
        let idle_counts = plan.resolver.idle_counts(&plan.layout);
        for (pid, mut process) in std::mem::take(&mut self.processes) {
            match self.accounts.poll(pid) {
                ProcessState::Idle => {
                    self.add_idle(plan, &process, collected.tasks.len(), collected)
                }
                ProcessState::Ran(stat) => self.add_rows(plan, &stat, &mut process, collected),
                ProcessState::Hidden => {
                    let accounted = self.accounts.take_unshown(pid);
                    collected
                        .tasks
                        .extend(self.process_row(plan, &process, accounted));
                }
                ProcessState::Gone { is_complete } => {
                    if let Some(ended) = process.description
                        && !is_complete
                        && self.watches(process.last_cpu)
                    {
                        // Its last counts are in its parent's totals, with its children's.
                        if process.has_children_row {
                            let children = Owner::EndedChildren(ended.clone());
                            (collected.tasks).push(TaskCounts::unknown(children, &idle_counts));
                        }
                        let row = TaskCounts::unknown(Owner::Process(ended), &idle_counts);
                        collected.tasks.push(row);
                    }
                    self.threads.forget(process.threads);
                    continue;
                }
            }
            self.processes.insert(pid, process);
        }
        for pid in self.threads.tasks.procfs().pids() {
            if !self.processes.contains_key(&pid)
                && let Some(stat) = self.accounts.insert(pid, CountFrom::Birth)
            {
                let mut process = PolledProcess {
                    description: Some(self.threads.tasks.describe_process(pid, &stat)),
                    ..PolledProcess::default()
                };
                self.add_rows(plan, &stat, &mut process, collected);
                self.processes.insert(pid, process);
            }
        }
        self.accounts.read_unread(SEED_BUDGET);
        self.threads.renew_budget(plan);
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
        let faults_before = process.minor_faults;
        for (task, cpu, deltas) in self.threads.read_threads(plan, stat, process) {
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
        if let Some(accounted) = rest {
            collected
                .tasks
                .extend(self.process_row(plan, process, accounted));
        }
        // A fork leaves the parent's pages to be copied, and so makes it take faults.
        if stat::ignores_children(stat)
            && stat.minflt != faults_before
            && self.watches(process.last_cpu)
            && let Some(parent) = process.description.clone()
        {
            let idle_counts = plan.resolver.idle_counts(&plan.layout);
            collected.tasks.push(TaskCounts::unknown(
                Owner::EndedChildren(parent),
                &idle_counts,
            ));
        }
        self.add_idle(plan, process, first_row, collected);
    }

    /// The row for what a process did that no thread's row has.
    fn process_row(
        &self,
        plan: &OpenPlan,
        process: &PolledProcess,
        accounted: ProcCounters,
    ) -> Option<TaskCounts> {
        let description = process.description.clone()?;
        let counted = Err(self.threads.uncounted(plan, description.pid));
        let deltas = PolledDeltas { counted, accounted };
        self.row(plan, Owner::Process(description), process.last_cpu, &deltas)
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
        self.unshown.next_tick(busy_seconds, rows);
        for (pid, accounted) in by_parent {
            let Some(PolledProcess {
                description: Some(parent),
                last_cpu,
                has_children_row,
                ..
            }) = self.processes.get_mut(&pid)
            else {
                continue;
            };
            *has_children_row = true;
            let (mut parent, last_cpu) = (parent.clone(), *last_cpu);
            let busy = accounted.busy_seconds().number().unwrap_or(0.0);
            if !self.unshown.take_from_cpus(busy) {
                let idle_counts = plan.resolver.idle_counts(&plan.layout);
                rows.push(TaskCounts::unknown(
                    Owner::EndedChildren(parent),
                    &idle_counts,
                ));
                continue;
            }
            if let Some(cgroup) = &parent.cgroup
                && !self.unshown.take_from_cgroup(cgroup, busy)
            {
                // The children may have moved to other cgroups.
                Arc::make_mut(&mut parent).cgroup = None;
            }
            let counted = Err(self.threads.uncounted(plan, pid));
            let deltas = PolledDeltas { counted, accounted };
            rows.extend(self.row(plan, Owner::EndedChildren(parent), last_cpu, &deltas));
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
            collected.unattributed = UnattributedOwner::UnlistedTasks;
        }
        collected.independent = Some(IndependentTotal {
            total,
            tolerance_seconds: TOLERANCE_SECONDS + TOLERANCE_SHARE * busy_seconds,
            rest: Owner::Unattributed,
        });
    }
}

impl TickCollector for ProcCollector {
    fn start(&mut self, plan: &OpenPlan) {
        // What pmtop has done since it read its own process is not in the machine's total.
        let pid = std::process::id();
        if let Some(mut own) = self.processes.remove(&pid) {
            if let ProcessState::Ran(stat) = self.accounts.poll(pid) {
                self.add_rows(plan, &stat, &mut own, &mut Collected::default());
            }
            self.processes.insert(pid, own);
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
        if self.only_cpus.is_none() {
            collected.total = self.machine_total(plan, &accounted);
        }
        if self.with_tasks {
            self.add_tasks(plan, &mut collected);
        }
        collected.warnings.extend(self.threads.take_warning());
        collected.warnings.push(self.reason.clone());
        collected
    }
}

fn has_row(rows: &[TaskCounts], tid: u32) -> bool {
    (rows.iter()).any(|row| matches!(&row.owner, Owner::Thread(thread) if thread.tid == tid))
}

//! Every task on the machine, or those of some processes, summed in the kernel: at each context
//! switch a program of `linux::bpf::programs` adds the CPU's counters to the task that leaves it.
//!
//! | File | Job |
//! |---|---|
//! | `counters`, `hooks` | What is open and attached for one demand |
//! | `scope` | The watched processes |
//! | `drain`, `sums` | From the maps to each task's sums for the tick |
//! | `accounting`, `modes`, `queued`, `waits` | From those to its times |
//! | `rows` | From all that to rows |

mod accounting;
mod counters;
mod drain;
mod hooks;
mod modes;
mod queued;
mod rows;
mod scope;
mod sums;
#[cfg(test)]
mod tests;
mod waits;
#[cfg(test)]
mod withheld_tests;

use std::time::Duration;

use rustc_hash::FxHashSet;
use rustix::io::Errno;

use self::{
    counters::CpuCounters,
    drain::Drain,
    hooks::Hooks,
    rows::{TaskRows, cpu_row, mark_missed, task_row},
    scope::ProcessScope,
    sums::{CpuSums, TickSpan},
    waits::WaitTotals,
};
use super::{
    collector::{Collected, ReopenReason, Serviced, TickCollector, WatchedProcesses},
    cpu::CpuDeltas,
    dither::Dither,
    root_processes::RootProcesses,
};
use crate::{
    plan::software,
    problem::{BpfObstacle, Problem},
    registry::kernel_version,
    source::{
        Demand, Owner, TaskCounts, TotalCounts, UnattributedOwner,
        linux::{
            bpf::{
                RelocatedObject,
                programs::{
                    SYSCALL_OFFSET,
                    layout::{Config, MAX_COUNTERS},
                    refused,
                },
            },
            open::OpenPlan,
            procfs::{CpuAccounting, ProcCounters, ProcField, ProcFields},
            sysfs::online_cpus,
            tasks::{TaskKey, TaskTable},
            wakeups::Wakeups,
        },
        reconcile::{IndependentTotal, ROUNDING_SECONDS, is_negligible},
    },
    value::{Absence, Note},
};

/// The limits on the entries of a map of tasks. A task takes one for each CPU that it runs on.
const MIN_CAPACITY: usize = 1 << 14;
const MAX_CAPACITY: usize = 1 << 18;
const CAPACITY_PER_CPU: usize = 512;

/// The collector of the process table and of watched processes, where BPF is allowed.
pub(super) struct BpfCollector {
    drain: Drain,
    cpus: Vec<CpuCounters>,
    dither: Dither,
    subject: CountedTasks,
    table: TaskTable,
    with_idle_tasks: bool,
    /// `stop` has ended the last tick.
    is_stopped: bool,
}

/// Whose tasks get rows.
enum CountedTasks {
    /// Everyone's, and the CPUs get rows too.
    All(Box<CpuAccounting>),
    Of(ProcessScope),
}

impl BpfCollector {
    /// Counts the processes that grow from `roots`, or else every task.
    pub fn open(
        object: &RelocatedObject,
        plan: &OpenPlan,
        roots: Option<RootProcesses<'_>>,
        demand: &Demand,
    ) -> Result<Self, BpfObstacle> {
        let cpus = open_counters(plan).map_err(BpfObstacle::Failed)?;
        let counters = cpus.iter().map(|it| it.descriptors().count()).max();
        let counters = counters.unwrap_or(0);
        if counters > MAX_COUNTERS {
            return Err(BpfObstacle::TooManyCounters(MAX_COUNTERS));
        }
        let mut table = TaskTable::for_samples(&plan.host.roots, demand.cgroups);
        let threads = table.procfs().thread_count().unwrap_or(0);
        let capacity = (threads + threads / 2 + CAPACITY_PER_CPU * cpus.len()).next_power_of_two();
        let mut config = Config {
            capacity: capacity.clamp(MIN_CAPACITY, MAX_CAPACITY) as u32,
            ..config(plan, demand, &cpus, counters)
        };

        let (hooks, subject);
        if let Some(roots) = roots {
            ProcessScope::configure(roots, &mut config);
            let mut scope = ProcessScope::open(object, &plan.host, roots).map_err(refused)?;
            let members = Some(&*scope.members);
            hooks = Hooks::attach(object, &config, &cpus, members).map_err(refused)?;
            let present = scope.add_present(&plan.host, roots).map_err(refused)?;
            if demand.idle_tasks {
                table.seed_processes(present);
            }
            subject = CountedTasks::Of(scope);
        } else {
            hooks = Hooks::attach(object, &config, &cpus, None).map_err(refused)?;
            if demand.idle_tasks {
                table.seed_from_proc(ProcFields::empty(), Duration::MAX);
            }
            let fields = plan.resolver.proc_fields();
            subject = CountedTasks::All(CpuAccounting::start(&plan.host.roots, fields).into());
        }
        if let Some(visit_present) = &hooks.visit_present {
            visit_present.visit_tasks().map_err(refused)?;
        }
        let mut collector = Self {
            drain: Drain::new(
                hooks,
                cpus.len(),
                counters,
                WaitTotals::new(demand.skips_long_futex_waits),
            ),
            cpus,
            dither: Dither::new(),
            subject,
            table,
            with_idle_tasks: demand.idle_tasks,
            is_stopped: false,
        };
        if roots.is_none() {
            // Enabling takes a while on many CPUs, and so is kept out of the first tick.
            collector.cpus.iter_mut().for_each(CpuCounters::enable);
        }
        Ok(collector)
    }

    fn end_interval(&mut self) {
        self.drain.end_interval(&mut self.cpus, &mut self.table);
    }

    /// The rows of tasks, with the threads that they are of.
    fn task_rows(
        &mut self,
        plan: &OpenPlan,
        tick: TickSpan,
        has_seen_all: bool,
    ) -> (Vec<TaskCounts>, FxHashSet<TaskKey>) {
        let tasks = self.drain.tasks.take_in_order();
        let mut rows = TaskRows {
            plan,
            cpus: &self.cpus,
            table: &mut self.table,
            queued: &mut self.drain.queued,
            tick,
            waits: self.drain.waits.finish_tick(tick),
            rows: Vec::with_capacity(tasks.len()),
            listed: FxHashSet::default(),
        };
        rows.add_those_that_ran(&tasks);
        if leaves_out_cpus(plan) {
            // The others belong to no CPU, and may have run on one that is not watched.
            rows.waits.clear();
            rows.queued.forget_unseen();
        } else if !has_seen_all {
            rows.queued.forget_unseen();
        }
        rows.add_those_that_waited();
        (rows.rows, rows.listed)
    }

    /// Adds the rows that are no task's, and the total that the tasks' rows are held against.
    fn add_cpu_sums(&mut self, plan: &OpenPlan, sums: &[CpuSums], collected: &mut Collected) {
        let unknown = ProcCounters::default();
        for (cpu, sums) in self.cpus.iter().zip(sums) {
            if sums.unattributed.time > 0 {
                let row = task_row(plan, cpu, Owner::Unattributed, &sums.unattributed, &unknown);
                collected.tasks.push(row);
            }
            let owner = if sums.lost_tasks > 0 {
                UnattributedOwner::AnyTask
            } else if !is_negligible(sums.unattributed.time, sums.all.time) {
                UnattributedOwner::UnlistedTasks
            } else {
                UnattributedOwner::Nobody
            };
            collected.unattributed = collected.unattributed.max(owner);
        }
        let events = plan.resolver.mappings.len();
        let mut total = match &mut self.subject {
            CountedTasks::All(accounting) => {
                let accounted = accounting.read_delta();
                for (cpu, sums) in self.cpus.iter().zip(sums) {
                    let accounted = accounted.cpu(cpu.cpu.id);
                    if cpu.is_stopped {
                        let stopped = CpuDeltas {
                            cpu: cpu.cpu,
                            counted: Err(Absence::NotCounted),
                            accounted,
                        };
                        collected.cpus.push(stopped.row(plan));
                        continue;
                    }
                    collected.cpus.push(cpu_row(plan, cpu, sums, &accounted));
                    let idle = task_row(plan, cpu, Owner::Idle, &sums.others, &ProcCounters::ZERO);
                    collected.tasks.push(idle);
                }
                collected.accounted = Some(accounted);
                let mut total = TotalCounts::of_cpus(events, &collected.cpus);
                // A CPU has a wait only once that is over, so the tasks' sum takes its place.
                plan.resolver.withhold_run_wait(&mut total.counts);
                collected.total = Some(total.clone());
                total
            }
            CountedTasks::Of(_) => {
                let mut parts = Vec::new();
                for (cpu, sums) in self.cpus.iter().zip(sums) {
                    let of_members = sums.all.less(&sums.others);
                    let mut part = task_row(plan, cpu, Owner::Unattributed, &of_members, &unknown);
                    mark_missed(&mut part, sums.missed_time);
                    parts.push(part);
                }
                TotalCounts::of_tasks(events, parts.iter().map(TaskCounts::as_part))
            }
        };
        if matches!(self.subject, CountedTasks::Of(_)) && self.has_new_cpu(plan) {
            total.busy_seconds = total.busy_seconds.noted(Note::Partial);
            collected.unattributed = UnattributedOwner::AnyTask;
        }
        collected.independent = Some(IndependentTotal {
            total,
            tolerance_seconds: ROUNDING_SECONDS,
            rest: Owner::Unattributed,
        });
    }

    /// Whether a CPU has come online, on which watched processes can have run without counters.
    fn has_new_cpu(&self, plan: &OpenPlan) -> bool {
        let online = online_cpus(&plan.host.roots);
        online.iter().any(|id| plan.machine().cpu(id).is_none())
    }

    /// After a full map, any task may have ended or been renamed unseen.
    fn resync(&mut self, listed: &FxHashSet<TaskKey>) {
        self.table.resync_after_loss(|key| listed.contains(&key));
        match &self.subject {
            _ if !self.with_idle_tasks => {}
            CountedTasks::All(_) => (self.table).seed_from_proc(ProcFields::empty(), Duration::MAX),
            CountedTasks::Of(scope) => {
                let members = scope.members.alive(self.table.procfs());
                self.table.seed_processes(&members);
            }
        }
    }
}

impl TickCollector for BpfCollector {
    fn start(&mut self, _plan: &OpenPlan) {
        match &mut self.subject {
            CountedTasks::All(accounting) => drop(accounting.read_delta()),
            CountedTasks::Of(_) => self.cpus.iter_mut().for_each(CpuCounters::enable),
        }
        self.end_interval();
        let (before_start, _) = self.drain.finish_tick();
        self.drain.queued.finish_tick(before_start);
        self.drain.waits.finish_tick(TickSpan {
            length: 0,
            ..before_start
        });
    }

    fn collect(&mut self, plan: &OpenPlan) -> Collected {
        let mut collected = Collected::default();
        if !self.is_stopped {
            if let CountedTasks::Of(scope) = &mut self.subject {
                collected.target_ended = scope.has_ended();
            }
            self.end_interval();
        }
        let (tick, sums) = self.drain.finish_tick();
        collected.duration = Some(Duration::from_nanos(tick.length));
        let lost_tasks: u64 = sums.iter().map(|it| it.lost_tasks).sum();
        let listed;
        (collected.tasks, listed) = self.task_rows(plan, tick, lost_tasks == 0);
        if let CountedTasks::Of(scope) = &mut self.subject {
            scope.warn_if_waiting(&mut collected);
        }
        self.add_cpu_sums(plan, &sums, &mut collected);
        if lost_tasks > 0 {
            collected.warnings.push(Problem::TaskMapFull);
            self.resync(&listed);
        }
        if self.with_idle_tasks {
            collected.add_idle(plan, self.table.idle_threads(|key| listed.contains(&key)));
        }
        let has_lost_waits = sums.iter().any(|it| it.lost_waits > 0);
        if has_lost_waits {
            collected.warnings.push(Problem::WaitMapFull);
        }
        let skips_long = self.drain.waits.skips_long_futex_waits();
        let mut partial = ProcFields::empty();
        partial.set(ProcFields::WAITS, has_lost_waits || leaves_out_cpus(plan));
        if skips_long {
            partial |= ProcField::FutexWait.into();
        }
        for row in collected.tasks.iter_mut().filter(|_| !partial.is_empty()) {
            plan.resolver.note_partial(partial, &mut row.counts);
        }
        self.table.next_tick();
        // A thread that waits needs its name for a row, although it does not run.
        if !self.with_idle_tasks && (skips_long || !self.drain.times_waits()) {
            self.table.evict_idle(true);
        }
        if self.cpus.iter().any(|cpu| cpu.is_stopped) {
            collected.reopen = Some(ReopenReason::CpusChanged);
        } else if self.cpus.iter().any(|cpu| cpu.is_starved) {
            collected.reopen = Some(ReopenReason::Starved);
        }
        collected
    }

    fn wakeups(&self, _interval: Duration) -> Wakeups<'_> {
        let mut wakeups = match &self.subject {
            CountedTasks::All(_) => Wakeups::default(),
            CountedTasks::Of(scope) => scope.exits.wakeups(),
        };
        self.drain.add_to(&mut wakeups);
        self.dither.add_to(&mut wakeups, &self.cpus);
        wakeups
    }

    fn service(&mut self, _interval: Duration) -> Serviced {
        if let CountedTasks::Of(scope) = &mut self.subject
            && scope.exits.poll()
        {
            return Serviced::TargetEnded;
        }
        self.dither.service(&mut self.cpus);
        if self.drain.is_due() {
            self.drain.run(&mut self.cpus, &mut self.table);
        }
        Serviced::Continue
    }

    fn stop(&mut self) {
        self.end_interval();
        self.cpus.iter_mut().for_each(CpuCounters::disable);
        self.is_stopped = true;
    }

    fn watched(&self) -> Option<WatchedProcesses> {
        match &self.subject {
            CountedTasks::All(_) => None,
            CountedTasks::Of(scope) => Some(scope.watched()),
        }
    }
}

fn leaves_out_cpus(plan: &OpenPlan) -> bool {
    plan.cpus.len() < plan.machine().cpus.len()
}

fn open_counters(plan: &OpenPlan) -> Result<Vec<CpuCounters>, Errno> {
    let descriptors_each = plan.layout.counters.len() + plan.layout.groups.len();
    (plan.host.calls).reserve_descriptors(plan.cpus.len() * descriptors_each);
    let cpus = plan.cpus.iter().filter_map(|id| plan.machine().cpu(*id));
    cpus.map(|cpu| CpuCounters::open(plan, cpu)).collect()
}

/// What the programs do for every task.
fn config(plan: &OpenPlan, demand: &Demand, cpus: &[CpuCounters], counters: usize) -> Config {
    let on_every_cpu = |events: &[u64]| {
        let sets = cpus.iter().map(|cpu| cpu.counters_of(plan, events));
        sets.fold(u64::MAX, |common, bits| common & bits)
    };
    let fields = plan.resolver.proc_fields();
    Config {
        minor_counters: on_every_cpu(&[software::FAULTS, software::MINOR_FAULTS]),
        major_counters: on_every_cpu(&[software::FAULTS, software::MAJOR_FAULTS]),
        migration_counters: on_every_cpu(&[software::MIGRATIONS]),
        counters: counters as u32,
        with_cgroups: demand.cgroups.into(),
        with_waits: fields.intersects(ProcFields::WAITS).into(),
        with_io: fields.intersects(ProcFields::IO).into(),
        skips_present_futexes: demand.skips_long_futex_waits.into(),
        has_freezable_state: (kernel_version(&plan.machine().kernel) >= Some((6, 1))).into(),
        syscall_offset: SYSCALL_OFFSET.unwrap_or(0),
        sys_futex: libc::SYS_futex as u32,
        sys_restart: libc::SYS_restart_syscall as u32,
        symbol_format: *b"%ps\0",
        ..Config::default()
    }
}

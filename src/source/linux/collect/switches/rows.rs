//! Turns each CPU's attributed counts into the rows of tasks and CPUs.

use std::{sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use super::attribution::{CpuTick, GroupCounts, OwnerCounts, SWITCHES, SampleOwner, SampledCgroup};
use crate::{
    plan::{CounterId, GroupKind},
    problem::Problem,
    source::{
        CpuCounts, Owner, TaskCounts, Thread, TotalCounts, UnattributedOwner,
        linux::{
            collect::{
                collector::{Collected, ReopenReason},
                cpu::CpuDeltas,
            },
            open::OpenPlan,
            perf::{
                CounterDeltas, STARVATION_TIMEOUT, core_type_of, estimated_for_task, scaled_to_task,
            },
            procfs::{ProcCounters, ProcField},
            tasks::{TaskKey, TaskTable},
        },
        reconcile::{IndependentTotal, MissingCounts, ROUNDING_SECONDS, is_negligible},
    },
    value::{Absence, Note, Value},
};

/// What sampling adds to a switch, as `benches/monitors` measures it.
const SECONDS_PER_SWITCH: f64 = 1e-6;
/// The share of the CPUs above which the cost of sampling gets a warning.
const MAX_SILENT_COST: f64 = 0.02;

/// All that is known of one CPU's tick.
pub(super) struct CpuInput<'a> {
    /// None if its counters have stopped.
    pub tick: Option<CpuTick>,
    /// The counters of each sampled group.
    pub groups: &'a [Vec<CounterId>],
    /// The groups were opened to share the counters with another program.
    pub is_sharing: bool,
    /// Its accounting, and the groups that cannot be sampled.
    pub unsampled: CpuDeltas,
}

/// A task's tick over all CPUs.
#[derive(Default)]
pub(super) struct TaskActivity {
    /// Nanoseconds.
    busy: u64,
    cgroup: Option<SampledCgroup>,
}

/// A task that ran, with what `/proc` adds.
struct DescribedTask {
    thread: Arc<Thread>,
    busy: u64,
    accounted: ProcCounters,
}

/// Whose counts are being turned into values.
#[derive(Clone, Copy, PartialEq)]
enum RowOf {
    OneOwner,
    WholeCpu,
}

pub(super) fn tasks_that_ran(inputs: &[CpuInput<'_>]) -> FxHashMap<TaskKey, TaskActivity> {
    let mut ran: FxHashMap<TaskKey, TaskActivity> = FxHashMap::default();
    let ticks = inputs.iter().flat_map(|input| &input.tick);
    for (owner, counts) in ticks.flat_map(|tick| &tick.owners) {
        if let SampleOwner::Task(key) = owner {
            let activity = ran.entry(*key).or_default();
            activity.busy += time(counts);
            activity.cgroup = counts.cgroup.max(activity.cgroup);
        }
    }
    ran
}

pub(super) fn collect(
    plan: &OpenPlan,
    inputs: &[CpuInput<'_>],
    ran: &FxHashMap<TaskKey, TaskActivity>,
    tasks: &mut TaskTable,
) -> Collected {
    let wanted = plan.resolver.proc_fields();
    let mut described = FxHashMap::with_capacity_and_hasher(ran.len(), Default::default());
    for (&key, &TaskActivity { busy, cgroup }) in ran {
        if let Some(thread) = tasks.describe(key, cgroup.map(|it| it.id)) {
            let accounted = tasks.read_delta(key, wanted, Duration::from_nanos(busy));
            described.insert(
                key,
                DescribedTask {
                    thread,
                    busy,
                    accounted,
                },
            );
        }
    }

    let mut collected = Collected::default();
    let mut switches = 0;
    let mut cpu_seconds = 0.0;
    for input in inputs {
        let Some(tick) = &input.tick else {
            let stopped = CpuDeltas {
                counted: Err(Absence::NotCounted),
                ..input.unsampled
            };
            collected.cpus.push(stopped.row(plan));
            collected.unattributed = UnattributedOwner::AnyTask;
            continue;
        };
        let total = sum(tick.owners.values(), input.groups);
        let unnamed = tick.owners.get(&SampleOwner::Unattributed).map_or(0, time);
        let of_any_task = unnamed.saturating_sub(total.shared_time);
        if tick.has_foreign_tids || !is_negligible(of_any_task, time(&total)) {
            collected.unattributed = UnattributedOwner::AnyTask;
        } else if !is_negligible(unnamed, time(&total)) {
            collected.unattributed = (collected.unattributed).max(UnattributedOwner::UnlistedTasks);
        }
        let rows = CpuRows { plan, input, tick };
        let busy_seconds = rows.add_tasks(&described, time(&total), &mut collected.tasks);
        let deltas = rows.deltas(&total, RowOf::WholeCpu);
        collected.cpus.push(CpuCounts {
            cpu: input.unsampled.cpu,
            busy_seconds,
            counts: (plan.resolver).cpu_counts(Ok(&deltas), &input.unsampled.accounted),
        });
        collected.reopen = (collected.reopen).max(reopen_reason(&total, input.is_sharing));
        switches += total.groups[0].values[SWITCHES];
        cpu_seconds += time(&total) as f64 / 1e9;
    }
    if (inputs.iter().flat_map(|it| &it.tick)).any(|tick| tick.has_foreign_tids) {
        collected.warnings.push(Problem::ForeignSampleIds);
    }
    collected.independent = Some(IndependentTotal {
        total: TotalCounts::of_cpus(plan.resolver.mappings.len(), &collected.cpus),
        tolerance_seconds: ROUNDING_SECONDS,
        rest: Owner::Unattributed,
    });
    (collected.warnings).extend(cost_warning(switches, cpu_seconds));
    collected
}

/// Makes the rows of one CPU.
struct CpuRows<'a> {
    plan: &'a OpenPlan,
    input: &'a CpuInput<'a>,
    tick: &'a CpuTick,
}

impl CpuRows<'_> {
    /// Adds a row for each owner, and returns the CPU's busy seconds out of `interval` nanoseconds.
    fn add_tasks(
        &self,
        described: &FxHashMap<TaskKey, DescribedTask>,
        interval: u64,
        rows: &mut Vec<TaskCounts>,
    ) -> Value {
        // Tasks outside a PID namespace are sampled as if they were the idle task.
        let knows_idle = !self.plan.machine().access.pid_namespace;
        let mut named_time = 0;
        let mut idle = None;
        let mut unnamed = Vec::new();
        for (owner, counts) in &self.tick.owners {
            if time(counts) + counts.shared_time == 0 && counts.groups[0].values.is_empty() {
                continue;
            }
            match owner {
                _ if self.tick.has_foreign_tids => unnamed.push(counts),
                SampleOwner::Task(key) if described.contains_key(key) => {
                    let task = &described[key];
                    // The accounting is not kept per CPU, so it is shared out by busy time.
                    let share = time(counts) as f64 / task.busy.max(1) as f64;
                    let owner = Owner::Thread(task.thread.clone());
                    let busy = seconds(time(counts));
                    let mut row = self.row(owner, counts, busy, &task.accounted.share(share));
                    if counts.shared_time > 0 {
                        let seconds = counts.shared_time as f64 / 1e9;
                        MissingCounts::of_time(seconds, row.counts.len())
                            .mark(&mut row.busy_seconds, &mut row.counts);
                    }
                    rows.push(row);
                    named_time += time(counts);
                }
                SampleOwner::Idle if knows_idle => idle = Some(counts),
                SampleOwner::Task(_) | SampleOwner::Idle | SampleOwner::Unattributed => {
                    unnamed.push(counts);
                }
            }
        }
        if let Some(idle) = idle {
            rows.push(self.row(Owner::Idle, idle, Value::ZERO, &ProcCounters::ZERO));
        }
        if unnamed.is_empty() {
            return seconds(named_time);
        }
        let counts = sum(unnamed, self.input.groups);
        let accounted = &self.input.unsampled.accounted;
        let busy = unnamed_busy(time(&counts), interval, named_time, accounted);
        rows.push(self.row(Owner::Unattributed, &counts, busy, &ProcCounters::default()));
        seconds(named_time).zip(busy, |a, b| a + b)
    }

    fn row(
        &self,
        owner: Owner,
        counts: &OwnerCounts,
        busy_seconds: Value,
        accounted: &ProcCounters,
    ) -> TaskCounts {
        let deltas = self.deltas(counts, RowOf::OneOwner);
        TaskCounts {
            owner,
            cpu: Some(self.input.unsampled.cpu.id),
            busy_seconds,
            counts: self.plan.resolver.task_counts(Ok(&deltas), accounted),
        }
    }

    /// Scales each group's counts to the owner's whole time on the CPU.
    fn deltas(&self, counts: &OwnerCounts, row_of: RowOf) -> CounterDeltas {
        let (plan, cpu) = (self.plan, self.input.unsampled.cpu.id);
        let mut deltas = CounterDeltas {
            core_types: core_type_of(plan.machine(), cpu),
            ..CounterDeltas::empty(&plan.layout)
        };
        let time = time(counts);
        for (index, (members, group)) in self.input.groups.iter().zip(&counts.groups).enumerate() {
            let has_overflowed = self.tick.overflowed >> (index % 64) & 1 == 1;
            for (member, counter) in members.iter().enumerate() {
                if index > 0 && member == SWITCHES {
                    // It only repeats group 0's.
                    continue;
                }
                let count = group.values.get(member).map_or(0.0, |count| *count as f64);
                deltas.values[*counter] = Some(if has_overflowed {
                    Value::Absent(Absence::Overflowed)
                } else if index == 0 && row_of == RowOf::OneOwner {
                    // A task gets only time in which group 0 ran. Unattributed counts stay as found.
                    Value::exact(count)
                } else if index > 0 {
                    estimated_for_task(count, time, group.running)
                } else {
                    scaled_to_task(count, time, group.running)
                });
            }
        }
        let groups = plan.layout.groups_on(plan.machine(), cpu);
        let standalone = groups.filter(|group| group.kind == GroupKind::Standalone);
        for counter in standalone.flat_map(|group| &group.members) {
            deltas.values[*counter] = match (row_of, &self.input.unsampled.counted) {
                (RowOf::OneOwner, _) => Some(Value::Absent(Absence::Unsupported)),
                (RowOf::WholeCpu, Ok(unsampled)) => unsampled.values[*counter],
                (RowOf::WholeCpu, Err(absence)) => Some(Value::Absent(*absence)),
            };
        }
        deltas
    }
}

/// An owner's nanoseconds on the CPU.
fn time(counts: &OwnerCounts) -> u64 {
    counts.groups[0].enabled
}

fn seconds(nanoseconds: u64) -> Value {
    Value::exact(nanoseconds as f64 / 1e9)
}

fn sum<'a>(
    owners: impl IntoIterator<Item = &'a OwnerCounts>,
    groups: &[Vec<CounterId>],
) -> OwnerCounts {
    let zeros = groups.iter().map(|members| GroupCounts {
        values: vec![0; members.len()],
        ..GroupCounts::default()
    });
    let mut total = OwnerCounts {
        groups: zeros.collect(),
        ..OwnerCounts::default()
    };
    for owner in owners {
        total.shared_time += owner.shared_time;
        for (total, group) in total.groups.iter_mut().zip(&owner.groups) {
            total.enabled += group.enabled;
            total.running += group.running;
            for (total, value) in total.values.iter_mut().zip(&group.values) {
                *total = total.saturating_add(*value);
            }
        }
    }
    total
}

/// The busy part of the time that has no known task, which may have been idle. A little is called
/// busy; for more, the kernel's accounting of the CPU decides.
fn unnamed_busy(unnamed: u64, interval: u64, named: u64, accounted: &ProcCounters) -> Value {
    if is_negligible(unnamed, interval) {
        return seconds(unnamed);
    }
    match accounted[ProcField::Runtime] {
        Some(busy) => seconds(busy.saturating_sub(named).min(unnamed)).noted(Note::FromProc),
        None => Value::Absent(Absence::NotCounted),
    }
}

fn reopen_reason(total: &OwnerCounts, is_sharing: bool) -> Option<ReopenReason> {
    if total.groups[1..].iter().any(is_starved) {
        Some(ReopenReason::Starved)
    } else if !is_sharing && total.groups.iter().any(was_multiplexed_by_kernel) {
        Some(ReopenReason::Contended)
    } else {
        None
    }
}

fn is_starved(group: &GroupCounts) -> bool {
    let has_several_events = group.values.len() > 2;
    has_several_events
        && group.running == 0
        && Duration::from_nanos(group.enabled) > STARVATION_TIMEOUT
}

fn was_multiplexed_by_kernel(group: &GroupCounts) -> bool {
    group.running < group.enabled - group.enabled / 100
}

fn cost_warning(switches: u64, cpu_seconds: f64) -> Option<Problem> {
    let cost = switches as f64 * SECONDS_PER_SWITCH / cpu_seconds;
    let percent = (cost * 100.0).round() as u32;
    (cost > MAX_SILENT_COST).then_some(Problem::SamplingCost { percent })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cost_is_mentioned_above_two_percent_of_the_cpus() {
        assert_eq!(cost_warning(39_000, 2.0), None);
        assert_eq!(
            cost_warning(400_000, 2.0),
            Some(Problem::SamplingCost { percent: 20 })
        );
    }

    #[test]
    fn long_unnamed_time_is_not_all_called_busy() {
        let mut accounted = ProcCounters::default();
        accounted[ProcField::Runtime] = Some(400_000_000);
        let busy = unnamed_busy(700_000_000, 1_000_000_000, 300_000_000, &accounted);
        assert_eq!(busy, Value::exact(0.1).noted(Note::FromProc));
    }
}

//! Counting on CPUs without sampling, which costs other programs next to nothing.

use std::{fs::File, os::fd::AsRawFd};

use super::collector::{Collected, ReopenReason, TickCollector};
use crate::{
    machine::{Cpu, CpuSet, Machine},
    plan::GroupKind,
    problem::Problem,
    source::{
        CpuCounts, OpenError,
        linux::{
            clock,
            open::{Counters, OpenPlan},
            perf::{Attach, CounterDeltas},
            procfs::{CpuAccounting, ProcCounters, ProcField},
        },
    },
    value::Absence,
};

/// How far `time_enabled` and the raw monotonic clock may differ, besides 2%.
const CLOCK_TOLERANCE_NANOSECONDS: u64 = 2_000_000;

/// The collector of the CPU table: the plan's groups on each of its CPUs.
#[derive(Debug)]
pub(crate) struct CpuCollector {
    cpus: Vec<(Cpu, Result<Counters, Problem>)>,
    accounting: CpuAccounting,
    /// A cgroup's counters are enabled only while its tasks run, and the CPUs' accounting is not its.
    is_of_cgroup: bool,
    /// When the latest reading was finished, on the raw clock.
    read_at: u64,
    /// Why the counters should be opened anew, once there has been a reason.
    pub reopen: Option<ReopenReason>,
}

/// One CPU's interval, before it is turned into values.
pub(super) struct CpuDeltas {
    pub cpu: Cpu,
    pub counted: Result<CounterDeltas, Absence>,
    pub accounted: ProcCounters,
}

impl CpuCollector {
    /// Opens the groups, disabled: all of them, or `only` those of one kind.
    pub fn open(plan: &OpenPlan, only: Option<GroupKind>) -> Self {
        Self::open_with(plan, only, &Attach::Cpu)
    }

    /// Opens all groups, to count only the tasks of the cgroup with this folder.
    pub fn open_in_cgroup(plan: &OpenPlan, folder: &File) -> Self {
        let folder = folder.as_raw_fd();
        Self {
            is_of_cgroup: true,
            ..Self::open_with(plan, None, &|cpu| Attach::Cgroup { cpu, folder })
        }
    }

    fn open_with(plan: &OpenPlan, only: Option<GroupKind>, attach: &dyn Fn(u32) -> Attach) -> Self {
        let machine = plan.machine();
        (plan.host.calls).reserve_descriptors(plan.cpus.len() * plan.layout.counters.len());
        let mut cpus = Vec::new();
        for cpu in plan.cpus.iter().filter_map(|cpu| machine.cpu(*cpu)) {
            let groups = (plan.layout.groups_on(machine, cpu.id))
                .filter(|group| only.is_none_or(|kind| group.kind == kind));
            let counters = match &plan.blocked {
                Some(problem) => Err(problem.clone()),
                None => Counters::open(plan, groups, attach(cpu.id)).map_err(|it| it.problem),
            };
            cpus.push((cpu, counters));
        }
        Self {
            cpus,
            accounting: CpuAccounting::start(&plan.host.roots, plan.resolver.proc_fields()),
            is_of_cgroup: false,
            read_at: 0,
            reopen: None,
        }
    }

    pub fn enable(&mut self) {
        for counters in self.cpus.iter_mut().flat_map(|(_, counters)| counters) {
            counters.enable();
        }
    }

    /// Reads every CPU's counters and accounting.
    pub(super) fn read_deltas(&mut self, plan: &OpenPlan) -> Vec<CpuDeltas> {
        let elapsed = match self.is_of_cgroup {
            true => 0,
            false => clock::raw().saturating_sub(self.read_at),
        };
        let mut cpus = Vec::with_capacity(self.cpus.len());
        for (cpu, counters) in &mut self.cpus {
            let counted = match counters {
                Ok(counters) => {
                    let counted = read_running(counters, plan, elapsed);
                    self.reopen = self.reopen.max(match &counted {
                        Ok(deltas) => deltas.starved.then_some(ReopenReason::Starved),
                        Err(_) => Some(ReopenReason::CpusChanged),
                    });
                    counted
                }
                Err(problem) => Err(problem.absence()),
            };
            cpus.push(CpuDeltas {
                cpu: *cpu,
                counted,
                accounted: ProcCounters::default(),
            });
        }
        self.read_at = clock::raw();
        let accounted = self.accounting.read_delta();
        for deltas in &mut cpus {
            if !self.is_of_cgroup {
                deltas.accounted = accounted.cpu(deltas.cpu.id);
            } else if let Ok(counted) = &deltas.counted {
                deltas.accounted[ProcField::Runtime] = Some(counted.time);
            }
        }
        cpus
    }
}

impl TickCollector for CpuCollector {
    fn start(&mut self, plan: &OpenPlan) {
        self.enable();
        // They have not run since the last reading, which is no sign that they have stopped.
        self.read_at = u64::MAX;
        self.read_deltas(plan);
    }

    fn collect(&mut self, plan: &OpenPlan) -> Collected {
        let cpus = self.read_deltas(plan);
        let problem = self.cpus.iter().find_map(|(_, it)| it.as_ref().err());
        Collected {
            cpus: cpus.iter().map(|deltas| deltas.row(plan)).collect(),
            reopen: self.reopen,
            warnings: Vec::from_iter(problem.cloned()),
            ..Collected::default()
        }
    }
}

impl CpuDeltas {
    pub fn row(&self, plan: &OpenPlan) -> CpuCounts {
        let counted = self.counted.as_ref().map_err(|absence| *absence);
        CpuCounts {
            cpu: self.cpu,
            busy_seconds: self.accounted.busy_seconds(),
            counts: plan.resolver.cpu_counts(counted, &self.accounted),
        }
    }
}

/// Reads counters that should have been enabled for all of `elapsed` nanoseconds.
fn read_running(
    counters: &mut Counters,
    plan: &OpenPlan,
    elapsed: u64,
) -> Result<CounterDeltas, Absence> {
    let deltas = counters.read_delta(plan)?;
    if counters.descriptors() > 0 && has_stopped(deltas.time, elapsed) {
        return Err(Absence::NotCounted);
    }
    Ok(deltas)
}

/// Whether counters that were enabled for `enabled` nanoseconds out of at least `elapsed` have
/// stopped for good, as they do when their CPU goes offline, however briefly.
pub(super) fn has_stopped(enabled: u64, elapsed: u64) -> bool {
    enabled + elapsed / 50 + CLOCK_TOLERANCE_NANOSECONDS < elapsed
}

/// The CPUs of `only`, which must be online, or else all that are not isolated.
pub(crate) fn watched_cpus(
    machine: &Machine,
    only: Option<&CpuSet>,
) -> Result<Vec<u32>, OpenError> {
    let Some(only) = only else {
        return Ok(machine.housekeeping_cpus().collect());
    };
    let online: CpuSet = machine.cpus.iter().map(|cpu| cpu.id).collect();
    let missing: CpuSet = only.iter().filter(|cpu| !online.contains(*cpu)).collect();
    if only.is_empty() {
        Err(OpenError::NoCpus { online })
    } else if !missing.is_empty() {
        Err(OpenError::OfflineCpus { missing, online })
    } else {
        Ok(only.iter().collect())
    }
}

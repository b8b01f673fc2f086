//! Plain counting on CPUs, which costs other programs next to nothing.

use super::{
    Roots,
    accounting::Accounts,
    clock,
    counters::{Counters, Observed},
    cpu_accounts::{CpuAccounting, MachineAccounts},
    descriptors,
    group::Attach,
    setup::Setup,
};
use crate::{
    machine::{Cpu, CpuSet, Machine},
    plan::GroupPlan,
    problem::Problem,
    source::{CpuSample, OpenError},
    value::Absence,
};

/// The online CPUs of `only`, or else all that are not isolated.
pub(super) fn watched_cpus(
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

/// Whether counters that were enabled for `enabled` nanoseconds out of at least `elapsed` have
/// stopped for good, as they do when their CPU goes offline, however briefly.
pub(super) fn has_stopped(enabled: u64, elapsed: u64) -> bool {
    const CLOCKS_DIFFER_BY: u64 = 2_000_000;
    enabled + elapsed / 50 + CLOCKS_DIFFER_BY < elapsed
}

#[derive(Debug)]
struct Watched {
    cpu: Cpu,
    counters: Result<Counters, Problem>,
}

#[derive(Debug)]
pub(super) struct CpuWatch {
    cpus: Vec<Watched>,
    accounting: CpuAccounting,
    /// When the latest reading had been finished.
    read_at: u64,
    /// Some CPU's counters have stopped and need opening anew.
    pub broken: bool,
    pub starved: bool,
}

/// One CPU's interval, before it is turned into values.
pub(super) type CpuObservation = (Cpu, Result<Observed, Absence>);

impl CpuWatch {
    pub fn counting(setup: &Setup, roots: &Roots, cpus: &[u32]) -> Self {
        Self::open(setup, roots, cpus, |_| true)
    }

    /// Opens only the chosen groups, disabled.
    pub fn open(
        setup: &Setup,
        roots: &Roots,
        cpus: &[u32],
        chosen: impl Fn(&GroupPlan) -> bool,
    ) -> Self {
        descriptors::make_room(cpus.len() * setup.plan.counters.len());
        let watch = |cpu: Cpu| {
            let groups = setup
                .plan
                .groups_on(&setup.machine, cpu.id)
                .filter(|group| chosen(group));
            let counters = match &setup.blocked {
                Some(problem) => Err(problem.clone()),
                None => Counters::open(setup, groups, Attach::Cpu(cpu.id))
                    .map_err(|refused| refused.problem),
            };
            Watched { cpu, counters }
        };
        Self {
            cpus: cpus
                .iter()
                .filter_map(|cpu| setup.machine.cpu(*cpu))
                .map(watch)
                .collect(),
            accounting: CpuAccounting::start(roots, setup.stand_ins(false)),
            read_at: 0,
            broken: false,
            starved: false,
        }
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.cpus
            .iter()
            .find_map(|watched| watched.counters.as_ref().err())
    }

    pub fn enable(&mut self) {
        self.cpus
            .iter_mut()
            .flat_map(|watched| &mut watched.counters)
            .for_each(Counters::enable);
    }

    /// Begins an interval.
    pub fn restart(&mut self, setup: &Setup) {
        self.enable();
        self.read_at = u64::MAX;
        self.observe(setup);
    }

    pub fn observe(&mut self, setup: &Setup) -> (Vec<CpuObservation>, MachineAccounts) {
        let elapsed = clock::raw().saturating_sub(self.read_at);
        let mut observations = Vec::with_capacity(self.cpus.len());
        for Watched { cpu, counters } in &mut self.cpus {
            let observed = match counters {
                Err(problem) => Err(problem.absence()),
                Ok(counters) => {
                    let taken = counters.take(setup);
                    let observed = taken.filter(|observed| {
                        counters.descriptors() == 0 || !has_stopped(observed.time, elapsed)
                    });
                    self.broken |= observed.is_none();
                    self.starved |= observed.as_ref().is_some_and(|observed| observed.starved);
                    observed.ok_or(Absence::NotCounted)
                }
            };
            observations.push((*cpu, observed));
        }
        self.read_at = clock::raw();
        (observations, self.accounting.take())
    }

    pub fn take_counts(&mut self, setup: &Setup) -> Vec<CpuSample> {
        let (observations, accounts) = self.observe(setup);
        let sample = |(cpu, observed): &CpuObservation| {
            cpu_sample(
                setup,
                *cpu,
                observed.as_ref().map_err(|absence| *absence),
                &accounts.cpu(cpu.id),
            )
        };
        observations.iter().map(sample).collect()
    }
}

pub(super) fn cpu_sample(
    setup: &Setup,
    cpu: Cpu,
    observed: Result<&Observed, Absence>,
    accounts: &Accounts,
) -> CpuSample {
    CpuSample {
        cpu,
        busy_seconds: accounts.busy_seconds(),
        counts: setup.cpu_counts(observed, accounts),
    }
}

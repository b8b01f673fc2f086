//! The description of one machine.

use std::{collections::BTreeSet, path::PathBuf};

use super::{
    cpu_id::CpuId,
    cpu_set::CpuSet,
    pmu::{Pmu, PmuKind},
};

/// A machine's CPUs and PMUs, and this process's privileges on it. It may be the running machine,
/// a recorded one, or one made up for `--cpuid`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Machine {
    pub hostname: String,
    /// The kernel's release and build, as `uname -rv` prints them.
    pub kernel: String,
    pub cpu_id: Option<CpuId>,
    pub cpu_model: Option<String>,
    /// The online CPUs, in rising order.
    pub cpus: Vec<Cpu>,
    /// Isolated and `nohz_full` CPUs, which are left alone unless the user names them.
    pub isolated: CpuSet,
    pub cache_line_bytes: Option<u32>,
    /// The rate of an x86 CPU's time-stamp counter.
    pub tsc_hertz: Option<f64>,
    /// Whether any core runs more than one CPU.
    pub smt: bool,
    /// The hypervisor's name, or `unknown` under one that gives none.
    pub hypervisor: Option<String>,
    pub pmus: Vec<Pmu>,
    pub energy_zones: Vec<EnergyZone>,
    /// Whether the NMI watchdog is on. It occupies a counter on every core.
    pub nmi_watchdog: bool,
    pub access: Access,
}

/// A CPU and its place in the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cpu {
    pub id: u32,
    /// The number of its core, which is unique only within its socket.
    pub core: u32,
    pub socket: u32,
    pub node: u32,
}

/// A RAPL domain under `/sys/class/powercap`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EnergyZone {
    /// The name that the `power` PMU has for it: `energy-pkg`, `energy-cores`, `energy-ram`...
    pub event: String,
    pub socket: u32,
    /// The file of microjoules.
    pub counter: PathBuf,
    /// The highest value of that file, after which it starts from 0.
    pub wraps_at: u64,
}

/// What decides whether this process may count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub uid: u32,
    /// `perf_event_paranoid`; none in a kernel without perf events.
    pub paranoid: Option<i32>,
    pub cap_perfmon: bool,
    pub cap_sys_admin: bool,
    pub cap_bpf: bool,
    /// The kernel is older than `CAP_PERFMON`, which came with Linux 5.8.
    pub predates_cap_perfmon: bool,
    /// The process is in a user namespace, whose capabilities mean nothing to perf events.
    pub user_namespace: bool,
    pub pid_namespace: bool,
    pub seccomp: bool,
}

impl Machine {
    pub fn pmu(&self, name: &str) -> Option<&Pmu> {
        self.pmus.iter().find(|pmu| pmu.name == name)
    }

    /// The PMUs of the cores: one on most machines, several on hybrid ones, none in many virtual
    /// ones.
    pub fn core_pmus(&self) -> impl Iterator<Item = &Pmu> {
        self.pmus.iter().filter(|pmu| pmu.kind == PmuKind::Core)
    }

    /// Whether it has several types of core, each with a PMU of its own.
    pub fn is_hybrid(&self) -> bool {
        self.core_pmus().count() > 1
    }

    /// Whether it was made up from a CPU id, for `--cpuid`.
    pub fn is_synthetic(&self) -> bool {
        self.cpus.is_empty() && self.cpu_id.is_some()
    }

    /// The online CPUs that are not isolated.
    pub fn housekeeping_cpus(&self) -> impl Iterator<Item = u32> {
        let online = self.cpus.iter().map(|cpu| cpu.id);
        online.filter(|cpu| !self.isolated.contains(*cpu))
    }

    /// Whether a package PMU is read once on each core, and counts for that core alone.
    pub fn counts_per_core(&self, pmu: &Pmu) -> bool {
        let (PmuKind::Package, Some(readers)) = (pmu.kind, &pmu.cpus) else {
            return false;
        };
        let cores: BTreeSet<(u32, u32)> =
            self.cpus.iter().map(|cpu| (cpu.socket, cpu.core)).collect();
        let sockets: BTreeSet<u32> = cores.iter().map(|(socket, _)| *socket).collect();
        // With one core to a socket only the name tells, as in `cstate_core`.
        readers.len() == cores.len() && (cores.len() > sockets.len() || pmu.name.ends_with("_core"))
    }

    /// The online CPU with this number.
    pub fn cpu(&self, id: u32) -> Option<Cpu> {
        let index = self.cpus.binary_search_by_key(&id, |cpu| cpu.id).ok()?;
        Some(self.cpus[index])
    }
}

//! A performance monitoring unit as sysfs describes it.

use std::collections::BTreeMap;

use super::{cpu_id::CpuId, cpu_set::CpuSet};

/// One folder of `/sys/bus/event_source/devices`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pmu {
    pub name: String,
    /// The value for `perf_event_attr.type`.
    pub type_id: u32,
    pub kind: PmuKind,
    /// A core PMU's CPUs where cores differ, or the CPUs that read a package PMU: its `cpumask`.
    pub cpus: Option<CpuSet>,
    /// The model of this PMU's cores, where it differs between PMUs (Arm big.LITTLE).
    pub cpu_id: Option<CpuId>,
    /// The `format` folder: `event` → `config:0-7,32-35`.
    pub formats: BTreeMap<String, String>,
    /// The `events` folder.
    pub aliases: BTreeMap<String, Alias>,
    /// The `caps` folder: `slots` → `0x00000005`.
    pub caps: BTreeMap<String, String>,
    /// How many general counters a core PMU has, where a trial could tell.
    pub general_counters: Option<u32>,
}

/// What a PMU counts for, and whether its events compete for hardware counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PmuKind {
    /// Counts per task or per CPU and needs no hardware counter. Tracepoints and `msr` are such
    /// too.
    Software,
    /// Counts per task or per CPU, on the few counters of a core.
    Core,
    /// Counts for a package, die or core, never for a task: uncore, C-states and energy.
    Package,
}

/// A named event in a PMU's `events` folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Alias {
    /// Its encoding, such as `event=0x3c,umask=0x00`.
    pub terms: String,
    pub scale: Option<f64>,
    pub unit: Option<String>,
    /// `.per-pkg`: every CPU of a package reads the same count, so only one of them may be summed.
    pub per_package: bool,
    /// `.snapshot`: it is a gauge, of which no difference is taken.
    pub snapshot: bool,
}

impl Pmu {
    /// A PMU with no formats or aliases, on every CPU.
    pub fn bare(name: &str, type_id: u32, kind: PmuKind) -> Self {
        Self {
            name: name.to_owned(),
            type_id,
            kind,
            cpus: None,
            cpu_id: None,
            formats: BTreeMap::new(),
            aliases: BTreeMap::new(),
            caps: BTreeMap::new(),
            general_counters: None,
        }
    }

    /// Whether it counts on, or is read on, this CPU.
    pub fn covers(&self, cpu: u32) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu))
    }
}

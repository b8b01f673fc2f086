//! The recorded machine. A replay resolves names against it, so any key may be missing.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::machine::{Access, Alias, Cpu, CpuId, CpuSet, EnergyZone, Machine, Pmu, PmuKind};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StoredMachine {
    hostname: String,
    kernel: String,
    cpu_id: Option<String>,
    cpu_model: Option<String>,
    cpus: Vec<StoredCpuPlace>,
    isolated: StoredCpuList,
    cache_line_bytes: Option<u32>,
    tsc_hertz: Option<f64>,
    smt: bool,
    hypervisor: Option<String>,
    pmus: Vec<StoredPmu>,
    energy_zones: Vec<StoredEnergyZone>,
    nmi_watchdog: bool,
    access: StoredAccess,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredCpuPlace {
    id: u32,
    core: u32,
    socket: u32,
    node: u32,
}

/// Text such as `0,2-5`.
#[derive(Debug, Default)]
struct StoredCpuList(CpuSet);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredPmu {
    name: String,
    type_id: u32,
    kind: StoredPmuKind,
    cpus: Option<StoredCpuList>,
    cpu_id: Option<String>,
    formats: BTreeMap<String, String>,
    aliases: BTreeMap<String, StoredAlias>,
    caps: BTreeMap<String, String>,
    general_counters: Option<u32>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum StoredPmuKind {
    Free,
    Core,
    Package,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredAlias {
    terms: String,
    scale: Option<f64>,
    unit: Option<String>,
    per_package: bool,
    snapshot: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredEnergyZone {
    event: String,
    socket: u32,
    counter: PathBuf,
    wraps_at: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredAccess {
    uid: u32,
    paranoid: Option<i32>,
    cap_perfmon: bool,
    cap_sys_admin: bool,
    user_namespace: bool,
    pid_namespace: bool,
    seccomp: bool,
}

impl Serialize for StoredCpuList {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for StoredCpuList {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let list = String::deserialize(input)?;
        list.parse().map(Self).map_err(de::Error::custom)
    }
}

/// The id of an architecture that this release does not know counts as none.
fn known_cpu_id(id: Option<String>) -> Option<CpuId> {
    id?.parse().ok()
}

impl From<&Machine> for StoredMachine {
    fn from(machine: &Machine) -> Self {
        Self {
            hostname: machine.hostname.clone(),
            kernel: machine.kernel.clone(),
            cpu_id: machine.cpu_id.as_ref().map(CpuId::to_string),
            cpu_model: machine.cpu_model.clone(),
            cpus: machine.cpus.iter().map(Into::into).collect(),
            isolated: StoredCpuList(machine.isolated.clone()),
            cache_line_bytes: machine.cache_line_bytes,
            tsc_hertz: machine.tsc_hertz,
            smt: machine.smt,
            hypervisor: machine.hypervisor.clone(),
            pmus: machine.pmus.iter().map(Into::into).collect(),
            energy_zones: machine.energy_zones.iter().map(Into::into).collect(),
            nmi_watchdog: machine.nmi_watchdog,
            access: machine.access.into(),
        }
    }
}

impl From<StoredMachine> for Machine {
    fn from(stored: StoredMachine) -> Self {
        Self {
            hostname: stored.hostname,
            kernel: stored.kernel,
            cpu_id: known_cpu_id(stored.cpu_id),
            cpu_model: stored.cpu_model,
            cpus: stored.cpus.into_iter().map(Into::into).collect(),
            isolated: stored.isolated.0,
            cache_line_bytes: stored.cache_line_bytes,
            tsc_hertz: stored.tsc_hertz,
            smt: stored.smt,
            hypervisor: stored.hypervisor,
            pmus: stored.pmus.into_iter().map(Into::into).collect(),
            energy_zones: stored.energy_zones.into_iter().map(Into::into).collect(),
            nmi_watchdog: stored.nmi_watchdog,
            access: stored.access.into(),
        }
    }
}

impl From<&Cpu> for StoredCpuPlace {
    fn from(cpu: &Cpu) -> Self {
        Self {
            id: cpu.id,
            core: cpu.core,
            socket: cpu.socket,
            node: cpu.node,
        }
    }
}

impl From<StoredCpuPlace> for Cpu {
    fn from(stored: StoredCpuPlace) -> Self {
        Self {
            id: stored.id,
            core: stored.core,
            socket: stored.socket,
            node: stored.node,
        }
    }
}

impl From<&Pmu> for StoredPmu {
    fn from(pmu: &Pmu) -> Self {
        let aliases = pmu.aliases.iter();
        Self {
            name: pmu.name.clone(),
            type_id: pmu.type_id,
            kind: pmu.kind.into(),
            cpus: pmu.cpus.clone().map(StoredCpuList),
            cpu_id: pmu.cpu_id.as_ref().map(CpuId::to_string),
            formats: pmu.formats.clone(),
            aliases: aliases
                .map(|(name, alias)| (name.clone(), alias.into()))
                .collect(),
            caps: pmu.caps.clone(),
            general_counters: pmu.general_counters,
        }
    }
}

impl From<StoredPmu> for Pmu {
    fn from(stored: StoredPmu) -> Self {
        let aliases = stored.aliases.into_iter();
        Self {
            name: stored.name,
            type_id: stored.type_id,
            kind: stored.kind.into(),
            cpus: stored.cpus.map(|list| list.0),
            cpu_id: known_cpu_id(stored.cpu_id),
            formats: stored.formats,
            aliases: aliases.map(|(name, alias)| (name, alias.into())).collect(),
            caps: stored.caps,
            general_counters: stored.general_counters,
        }
    }
}

impl From<PmuKind> for StoredPmuKind {
    fn from(kind: PmuKind) -> Self {
        match kind {
            PmuKind::Software => Self::Free,
            PmuKind::Core => Self::Core,
            PmuKind::Package => Self::Package,
        }
    }
}

impl From<StoredPmuKind> for PmuKind {
    fn from(stored: StoredPmuKind) -> Self {
        match stored {
            StoredPmuKind::Free | StoredPmuKind::Unknown => Self::Software,
            StoredPmuKind::Core => Self::Core,
            StoredPmuKind::Package => Self::Package,
        }
    }
}

impl From<&Alias> for StoredAlias {
    fn from(alias: &Alias) -> Self {
        Self {
            terms: alias.terms.clone(),
            scale: alias.scale,
            unit: alias.unit.clone(),
            per_package: alias.per_package,
            snapshot: alias.snapshot,
        }
    }
}

impl From<StoredAlias> for Alias {
    fn from(stored: StoredAlias) -> Self {
        Self {
            terms: stored.terms,
            scale: stored.scale,
            unit: stored.unit,
            per_package: stored.per_package,
            snapshot: stored.snapshot,
        }
    }
}

impl From<&EnergyZone> for StoredEnergyZone {
    fn from(zone: &EnergyZone) -> Self {
        Self {
            event: zone.event.clone(),
            socket: zone.socket,
            counter: zone.counter.clone(),
            wraps_at: zone.wraps_at,
        }
    }
}

impl From<StoredEnergyZone> for EnergyZone {
    fn from(stored: StoredEnergyZone) -> Self {
        Self {
            event: stored.event,
            socket: stored.socket,
            counter: stored.counter,
            wraps_at: stored.wraps_at,
        }
    }
}

impl From<Access> for StoredAccess {
    fn from(access: Access) -> Self {
        Self {
            uid: access.uid,
            paranoid: access.paranoid,
            cap_perfmon: access.cap_perfmon,
            cap_sys_admin: access.cap_sys_admin,
            user_namespace: access.user_namespace,
            pid_namespace: access.pid_namespace,
            seccomp: access.seccomp,
        }
    }
}

impl From<StoredAccess> for Access {
    fn from(stored: StoredAccess) -> Self {
        Self {
            uid: stored.uid,
            paranoid: stored.paranoid,
            cap_perfmon: stored.cap_perfmon,
            cap_sys_admin: stored.cap_sys_admin,
            // A replay loads nothing.
            cap_bpf: false,
            user_namespace: stored.user_namespace,
            pid_namespace: stored.pid_namespace,
            seccomp: stored.seccomp,
            ..Self::default()
        }
    }
}

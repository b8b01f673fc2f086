//! Plain data about a machine: its topology, PMUs and privileges. `source` reads it from the
//! system.

mod cpu_id;
mod cpu_set;
mod description;
mod pmu;

pub(crate) use self::{
    cpu_id::CpuId,
    cpu_set::CpuSet,
    description::{Access, Cpu, EnergyZone, Machine},
    pmu::{Alias, Pmu, PmuKind},
};

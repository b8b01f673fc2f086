//! How to get a PMU that is absent.

use super::{
    family::{self, Family},
    kernel::{self, Version},
};
use crate::{
    machine::{CpuId, Machine},
    problem::DriverRemedy,
};

/// The beginning of PMUs' names, and the kernel module that makes them.
const MODULES: [(&str, &str); 4] = [
    ("amd_", "amd-uncore"),
    ("uncore_", "intel-uncore"),
    ("cstate_", "intel-cstate"),
    ("power", "rapl"),
];

/// Before this version the module `rapl` was `intel-rapl-perf`.
const RAPL_RENAMED: Version = (5, 8);

/// What would give this machine the PMU, which is named without its instance's number. None if
/// nothing is known to.
pub(super) fn for_absent_pmu(machine: &Machine, pmu: &str) -> Option<DriverRemedy> {
    let (prefix, usual_module) = MODULES
        .into_iter()
        .find(|(prefix, _)| pmu.starts_with(prefix))?;
    // A machine that is known only by its CPU id has no kernel to change.
    let running = kernel::version(&machine.kernel)?;
    let id = machine.cpu_id.as_ref()?;
    // On a hybrid CPU the P-cores' file describes what the cores share.
    let family = family::of(id, "cpu_core")?;
    let uses_powercap = family
        .with_ancestors()
        .any(|file| !file.header.powercap.is_empty());
    let module = match pmu {
        "power" if uses_powercap => "intel_rapl_msr",
        _ if !may_have(family, id, pmu) => return None,
        "power" if running < RAPL_RENAMED => "intel-rapl-perf",
        _ => usual_module,
    };
    if machine.hypervisor.is_some() {
        return Some(DriverRemedy::BareMetal);
    }
    if let Some((major, minor)) = family.since(pmu).filter(|needed| running < *needed) {
        return Some(DriverRemedy::LinuxVersion(major, minor));
    }
    if kernel::has_generic_driver(machine) {
        return Some(DriverRemedy::NewerKernel);
    }
    // The IOMMU's PMU has a driver of its own.
    let is_loaded = machine
        .pmus
        .iter()
        .any(|other| other.name.starts_with(prefix) && !other.name.starts_with("amd_iommu"));
    if is_loaded {
        return None;
    }
    Some(DriverRemedy::Modprobe {
        module,
        on_host: machine.access.pid_namespace,
    })
}

/// Whether the CPU's files describe the PMU, or the CPU is an Intel one that has no file to say.
fn may_have(family: &'static Family, id: &CpuId, pmu: &str) -> bool {
    let is_unlisted_intel = id.is_intel() && family.header.extends.is_none();
    let mut described = family.with_ancestors().flat_map(Family::pmus);
    described.any(|(name, _)| name == pmu) || is_unlisted_intel && !pmu.starts_with("amd_")
}

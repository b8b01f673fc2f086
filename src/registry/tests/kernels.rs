//! What depends on the kernel: its generic events, its modules, and whether it knows the CPU.

use super::*;
use crate::machine::Machine;

/// From the `hw_cache_event_ids` tables of `arch/x86/events` in Linux 6.12, and the changes that
/// `intel_pmu_init` makes to them.
#[test]
fn cache_events_are_listed_only_where_linux_maps_them() {
    let names = [
        "iTLB-loads",
        "L1-dcache-load-misses",
        "node-stores",
        "LLC-loads",
    ];
    for (id, mapped) in [
        ("GenuineIntel-6-5E-3", [true, true, true, true]),
        (SKYLAKE_SERVER, [true, true, true, true]),
        ("GenuineIntel-6-7E-5", [false, true, true, true]),
        ("GenuineIntel-6-8C-1", [false, true, true, true]),
        ("GenuineIntel-6-6A-6", [false, true, true, true]),
        (GRANITE_RAPIDS, [false, true, false, true]),
        (LUNAR_LAKE, [false, true, false, true]),
        (SIERRA_FOREST, [false, false, false, true]),
        (ZEN_6, [true, true, false, false]),
    ] {
        let (registry, cpu) = (for_cpu(id), described(id));
        let has = |name| registry.quantity(name).unwrap().availability(&cpu).is_ok();
        assert_eq!(names.map(has), mapped, "{id}");
        assert_eq!(has("iTLB-miss-ratio"), mapped[0], "{id}");
    }
}

/// The CPU on a kernel that has made none of the PMUs whose names begin so.
fn without(id: &str, kernel: &str, absent: &str) -> Machine {
    let mut machine = described(id).machine;
    machine.kernel = kernel.to_owned();
    machine.pmus.retain(|pmu| !pmu.name.starts_with(absent));
    machine.energy_zones.clear();
    machine
}

fn remedy(machine: Machine, name: &str) -> String {
    let quantity = NameRegistry::new(Arc::new(machine)).quantity(name).unwrap();
    let problem = quantity.availability(&Anything).unwrap_err();
    problem.remedy().unwrap_or_default()
}

#[test]
fn an_absent_pmu_has_a_remedy_only_if_one_can_work() {
    const MEMORY: &str = "memory-bandwidth";
    const C6: &str = "cstate_core/c6-residency/";
    const ZEN_3: &str = "AuthenticAMD-25-1-1";
    for (id, kernel, absent, name, expected) in [
        (ZEN_4, "6.12.0", "amd_", MEMORY, "modprobe amd-uncore"),
        (ZEN_3, "6.1.0", "amd_", MEMORY, "modprobe amd-uncore"),
        (ZEN_4, "6.1.0", "amd_", MEMORY, "Linux 6.7 or later"),
        (ZEN_4, "6.1.0", "power", "watts-pkg", "modprobe rapl"),
        (
            SKYLAKE_SERVER,
            "6.1.0",
            "uncore",
            MEMORY,
            "modprobe intel-uncore",
        ),
        (
            SKYLAKE_SERVER,
            "6.1.0",
            "uncore",
            "imc_0/event=4/",
            "modprobe intel-uncore",
        ),
        (
            SKYLAKE_SERVER,
            "6.1.0",
            "cstate",
            C6,
            "modprobe intel-cstate",
        ),
        (
            SKYLAKE_SERVER,
            "5.4.0",
            "power",
            "watts-pkg",
            "modprobe intel-rapl-perf",
        ),
        (
            "GenuineIntel-6-4F-1",
            "6.1.0",
            "power",
            "watts-pkg",
            "modprobe rapl",
        ),
        (
            GRANITE_RAPIDS,
            "6.12.0",
            "power",
            "watts-pkg",
            "modprobe intel_rapl_msr",
        ),
        (
            GRANITE_RAPIDS,
            "6.5.0",
            "uncore",
            MEMORY,
            "Linux 6.8 or later",
        ),
        // The module is loaded, as its other PMUs show.
        (ZEN_4, "6.12.0", "amd_umc", MEMORY, ""),
        // These CPUs have no such unit.
        (ZEN_3, "6.12.0", "amd_", "amd_umc/event=0xa/", ""),
        (ZEN_4, "6.12.0", "cstate", C6, ""),
        (NEOVERSE_V1, "6.12.0", "power", "watts-pkg", ""),
    ] {
        let found = remedy(without(id, kernel, absent), name);
        let is_right = found.ends_with(expected) && found.is_empty() == expected.is_empty();
        assert!(is_right, "{name} on {id} with {kernel}: {found}");
    }
    let guest = Machine {
        hypervisor: Some("KVM".to_owned()),
        ..without(ZEN_4, "6.12.0", "amd_")
    };
    assert!(remedy(guest, MEMORY).ends_with("use a metal instance"));
}

/// What Linux 6.1 makes of an Intel CPU that is newer than it: one PMU, driven as any model's.
fn on_an_older_kernel(id: &str) -> Machine {
    let mut machine = without(id, "6.1.0", "uncore");
    machine.pmus.truncate(1);
    machine.pmus[0].name = "cpu".to_owned();
    let caps = &mut machine.pmus[0].caps;
    caps.insert("pmu_name".to_owned(), "generic_arch_v5+".to_owned());
    machine
}

#[test]
fn a_kernel_that_does_not_know_the_cpu_gets_only_what_is_safe_on_it() {
    let server = NameRegistry::new(Arc::new(on_an_older_kernel(GRANITE_RAPIDS)));
    assert_eq!(encoding(&server, "topdown.slots_p").config, 0x1a4);
    assert!(lack(&server, "l1-mpki").contains("a kernel that knows this CPU"));

    let mut hybrid = NameRegistry::new(Arc::new(on_an_older_kernel(METEOR_LAKE)));
    let table = r#"[{"EventName": "BIG.ONLY", "EventCode": "0x5", "Unit": "cpu_core"}]"#;
    let folder = tables::tree(&[("events.json", table)]);
    hybrid.add_tables(folder.path(), true);
    assert_eq!(encoding(&hybrid, "llc_misses").config, 0x412e);
    assert!(lack(&hybrid, "retiring").contains("no known event"));
    assert!(lack(&hybrid, "big.only").contains("no cpu_core PMU"));
}

//! Built-in top-down against the vendors' formulas, in the folder that `PMTOP_VENDOR_DATA` names.

use super::{
    vendor_data::{add_linux_tables, with_linux_tables},
    *,
};
use crate::machine::Machine;

const OURS: [&str; 4] = [
    "retiring",
    "bad-speculation",
    "frontend-bound",
    "backend-bound",
];
const INTEL: [&str; 4] = [
    "tma_retiring",
    "tma_bad_speculation",
    "tma_frontend_bound",
    "tma_backend_bound",
];
const PLAIN: [&str; 4] = [
    "retiring",
    "bad_speculation",
    "frontend_bound",
    "backend_bound",
];
const AMPERE: [&str; 4] = [
    "retired_fraction",
    "slots_lost_misspeculation_fraction",
    "frontend_bound",
    "backend_bound",
];

/// A count for each event code, different for each seed.
fn random_count(code: u64, seed: u64) -> f64 {
    let mixed = (code + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ seed;
    (mixed.wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 44) as f64 + 1.0
}

/// Intel's manual makes each field of the top-down register equal to an architectural event.
fn intel_count(code: u64, seed: u64) -> f64 {
    let of = |code| random_count(code, seed);
    match code {
        0x8000 => of(0x02c2),
        0x8200 => of(0x019c),
        0x8300 => of(0x02a4),
        0x8400 => of(0x01c2),
        0x8500 => of(0x08a4),
        0x8700 => of(0x10a4),
        // Golden Cove has six slots in a cycle, and Lion Cove an event for them.
        0x8600 | 0x049c => 6.0 * of(0x0600_019c),
        // Slots, on the fixed counter and on a general one.
        0x0400 | 0x01a4 => of(0x02c2) + of(0x019c) + of(0x02a4) + of(0x8100),
        _ => of(code),
    }
}

fn on_random_counts(registry: &NameRegistry, name: &str, seed: u64) -> Value {
    let id = registry.machine().cpu_id.as_ref().unwrap().to_string();
    let quantity = registry
        .quantity(name)
        .unwrap_or_else(|why| panic!("{id}: {why}"));
    let count = |index: usize| {
        let encoding = &quantity.inputs[index].event.encodings()[0];
        let is_cycles = encoding.type_id == Encoding::TYPE_HARDWARE;
        Value::exact(match (&id[..1], is_cycles) {
            ("G", true) => intel_count(0x3c, seed),
            ("G", false) => intel_count(encoding.config, seed),
            ("A", true) => random_count(0x76, seed),
            (_, true) => random_count(0x11, seed),
            (_, false) => random_count(encoding.config, seed),
        })
    };
    quantity.evaluate(&count, &context())
}

#[test]
fn built_in_top_down_equals_the_vendors_formulas_on_random_counts() {
    let Some(data) = vendor_data() else { return };
    // The CPU, the PMU, the vendor's names, and what the vendor gives for all slots.
    for (id, pmu, theirs, whole) in [
        (SKYLAKE_SERVER, "cpu", INTEL, 1.0),
        ("GenuineIntel-6-6A-6", "cpu", INTEL, 1.0),
        ("GenuineIntel-6-8F-8", "cpu", INTEL, 1.0),
        (GRANITE_RAPIDS, "cpu", INTEL, 1.0),
        (SIERRA_FOREST, "cpu", INTEL, 1.0),
        (ALDER_LAKE, "cpu_core", INTEL, 1.0),
        (ALDER_LAKE, "cpu_atom", INTEL, 1.0),
        (METEOR_LAKE, "cpu_core", INTEL, 1.0),
        (METEOR_LAKE, "cpu_atom", INTEL, 1.0),
        (LUNAR_LAKE, "cpu_core", INTEL, 1.0),
        (LUNAR_LAKE, "cpu_atom", INTEL, 1.0),
        (ARROW_LAKE_H, "cpu_core", INTEL, 1.0),
        (ARROW_LAKE_H, "cpu_atom", INTEL, 1.0),
        (ZEN_4, "cpu", PLAIN, 1.0),
        ("AuthenticAMD-26-2-1", "cpu", PLAIN, 1.0),
        (ZEN_6, "cpu", PLAIN, 1.0),
        ("0x410fd490", "cpu", PLAIN, 100.0),
        ("0x410fd493", "cpu", PLAIN, 100.0),
        ("0x410fd4f0", "cpu", PLAIN, 100.0),
        (NEOVERSE_V1, "cpu", PLAIN, 100.0),
        (NEOVERSE_V3AE, "cpu", PLAIN, 100.0),
        (NEOVERSE_N3, "cpu", PLAIN, 100.0),
        (AMPERE_ONE, "cpu", AMPERE, 100.0),
    ] {
        let mut registry = NameRegistry::new(Arc::new(Machine {
            smt: false,
            ..described(id).machine
        }));
        add_linux_tables(&mut registry, &data);
        for (ours, theirs) in OURS.into_iter().zip(theirs) {
            for seed in 0..10 {
                let of = |name: &str| on_random_counts(&registry, &format!("{pmu}/{name}/"), seed);
                let expected = of(&format!("vendor.{theirs}")).number().unwrap() / whole;
                assert_close(of(ours), expected, &format!("{ours} on {pmu} of {id}"));
            }
        }
    }
}

#[test]
fn built_in_deeper_levels_equal_the_vendors_formulas_on_random_counts() {
    let Some(data) = vendor_data() else { return };
    let named = |ours: &str, theirs: &str| -> Vec<(String, String)> {
        let theirs = theirs.split(' ').map(|it| format!("'vendor.{it}'"));
        ours.split(' ').map(String::from).zip(theirs).collect()
    };
    let level_2 = "light-operations heavy-operations branch-mispredicts machine-clears \
        fetch-latency fetch-bandwidth memory-bound core-bound";
    let all = format!("{level_2} l1-bound l2-bound l3-bound dram-bound store-bound");
    let large = named(
        &all,
        &format!("tma_{}", all.replace(' ', " tma_").replace('-', "_")),
    );
    let small = named(
        "branch-mispredicts machine-clears fetch-latency fetch-bandwidth core-bound resource-bound",
        "tma_branch_mispredicts tma_machine_clears tma_ifetch_latency tma_ifetch_bandwidth \
        tma_core_bound tma_resource_bound",
    );
    let zen_5 = "retiring_from_fastpath retiring_from_microcode bad_speculation_from_mispredicts \
        bad_speculation_from_pipeline_restarts frontend_bound_by_latency \
        frontend_bound_by_bandwidth backend_bound_by_memory backend_bound_by_cpu";
    let zen_4 = named(level_2, &zen_5.replace("_from", "").replace("_by", ""));
    let zen_5 = named(level_2, zen_5);
    let pairs = |pairs: &[(&str, &str)]| {
        Vec::from_iter(pairs.iter().map(|(a, b)| (a.to_string(), b.to_string())))
    };
    let neoverse = pairs(&[
        (
            "memory-bound",
            "vendor.backend_bound * vendor.backend_mem_bound / 1e4",
        ),
        (
            "core-bound",
            "vendor.backend_bound * vendor.backend_core_bound / 1e4",
        ),
    ]);
    let ampere = pairs(&[
        ("memory-bound", "vendor.backend_memory"),
        ("core-bound", "vendor.backend_core"),
        ("branch-mispredicts", "vendor.branch_mispredict / 100"),
        ("machine-clears", "vendor.other_miss_pred / 100"),
    ]);
    for (id, pmu, names) in [
        (SKYLAKE_SERVER, "cpu", &large),
        ("GenuineIntel-6-6A-6", "cpu", &large),
        ("GenuineIntel-6-8F-8", "cpu", &large),
        (GRANITE_RAPIDS, "cpu", &large),
        (ALDER_LAKE, "cpu_core", &large),
        (METEOR_LAKE, "cpu_core", &large),
        (LUNAR_LAKE, "cpu_core", &large),
        (ARROW_LAKE_H, "cpu_core", &large),
        (SIERRA_FOREST, "cpu", &small),
        (ALDER_LAKE, "cpu_atom", &small),
        (METEOR_LAKE, "cpu_atom", &small),
        (LUNAR_LAKE, "cpu_atom", &small),
        (ARROW_LAKE_H, "cpu_atom", &small),
        (ZEN_4, "cpu", &zen_4),
        ("AuthenticAMD-26-2-1", "cpu", &zen_5),
        (ZEN_6, "cpu", &zen_5),
        (NEOVERSE_V3AE, "cpu", &neoverse),
        (NEOVERSE_N3, "cpu", &neoverse),
        (AMPERE_ONE, "cpu", &ampere),
    ] {
        let mut registry = NameRegistry::new(Arc::new(Machine {
            smt: false,
            ..described(id).machine
        }));
        add_linux_tables(&mut registry, &data);
        for (ours, theirs) in names {
            registry.define("theirs", theirs).unwrap();
            for seed in 0..20 {
                let of = |name: &str| on_random_counts(&registry, &format!("{pmu}/{name}/"), seed);
                let expected = of("theirs").number().unwrap();
                // pmtop gives no negative remainder, where Intel's formulas for Skylake do.
                if expected >= 0.0 || id != SKYLAKE_SERVER {
                    assert_close(of(ours), expected, &format!("{ours} on {pmu} of {id}"));
                }
            }
        }
    }
}

/// Neither has metrics in the vendors' tables, but each has a twin that has.
#[test]
fn cores_without_vendors_formulas_have_those_of_their_twins() {
    for ((id, pmu), (twin, twins_pmu)) in [
        ((ARROW_LAKE_H, "cpu_lowpower"), (METEOR_LAKE, "cpu_atom")),
        (("0x6d0fd490", "cpu"), ("0x410fd490", "cpu")),
    ] {
        for name in OURS {
            assert_eq!(
                on_random_counts(&for_cpu(id), &format!("{pmu}/{name}/"), 1),
                on_random_counts(&for_cpu(twin), &format!("{twins_pmu}/{name}/"), 1)
            );
        }
    }
}

#[test]
fn a_core_that_does_not_report_its_width_has_no_shares_of_it() {
    let mut machine = described(AMPERE_ONE).machine;
    machine.pmus[0]
        .caps
        .insert("slots".into(), "0x00000000".into());
    let registry = NameRegistry::new(Arc::new(machine));
    assert!(lack(&registry, "retiring").contains("issue-slots"));
}

#[cfg(feature = "cli")]
#[test]
fn intels_whole_trees_load_with_every_threshold() {
    let Some(data) = vendor_data() else { return };
    // The nodes below level 1 that the tables have, counted in their files.
    for (id, in_linux, perfmon, in_perfmon) in [
        ("GenuineIntel-6-8F-8", 111, "intel-perfmon", 110),
        (GRANITE_RAPIDS, 116, "newer-cpus/intel-perfmon", 115),
    ] {
        let mut of_perfmon = for_cpu(id);
        of_perfmon.add_tables(&data.join(perfmon), true);
        for (registry, expected) in [
            (with_linux_tables(&data, id), in_linux),
            (of_perfmon, in_perfmon),
        ] {
            let tree = registry.node_tree(&Anything);
            let names = Vec::from_iter(tree.nodes.iter().map(|it| &it.name));
            let metrics = Vec::from_iter(
                registry
                    .vendor()
                    .metrics
                    .iter()
                    .filter(|it| it.node.is_some()),
            );
            assert_eq!(metrics.len(), expected, "{id}");
            let below_level_1 = (0..names.len()).filter(|at| {
                matches!(tree.nodes[*at].measure, NodeMeasure::Quantity(_))
                    && tree.nodes[*at].parent.is_some()
            });
            assert_eq!(
                below_level_1.clone().count(),
                expected,
                "{id}: {:?}",
                Vec::from_iter(
                    metrics
                        .iter()
                        .filter(|it| !names.contains(&&it.name))
                        .map(|it| (
                            &it.name,
                            registry
                                .quantity(&it.name)
                                .map(|it| it.availability(&Anything))
                        ))
                )
            );
            for node in below_level_1.map(|at| &tree.nodes[at]) {
                let inputs = node.condition.iter().flat_map(|it| &it.inputs);
                assert!(
                    node.can_be_finding() && !inputs.clone().any(Option::is_none),
                    "{}",
                    node.name
                );
            }
        }
    }
}

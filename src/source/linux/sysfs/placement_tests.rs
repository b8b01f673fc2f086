//! The right events on the right CPUs, for machines that are described by `/sys` trees.

use std::sync::Arc;

use crate::{
    machine::CpuSet,
    plan::{GroupPlan, NoTrial, Plan},
    registry::{Encoding, NameRegistry},
    source::linux::testing::machines::{self, Tree},
};

/// Each group's `type:config` pairs, with the CPUs that open it.
fn placed(tree: &Tree, columns: &[&str]) -> Vec<String> {
    let machine = Arc::new(tree.machine());
    let registry = NameRegistry::new(machine.clone());
    let event_set = |name: &&str| -> Vec<Encoding> {
        let events = registry.quantity(name).unwrap().events();
        events
            .iter()
            .flat_map(|event| event.encodings().to_vec())
            .collect()
    };
    let plan = Plan::new(
        &machine,
        &columns.iter().map(event_set).collect::<Vec<_>>(),
        0,
        &NoTrial,
    );
    let describe = |group: &GroupPlan| {
        let opens = |cpu: &u32| {
            let packages = plan
                .package_groups(&machine)
                .filter(|(_, reader)| reader.id == *cpu);
            plan.groups_on(&machine, *cpu)
                .chain(packages.map(|(group, _)| group))
                .any(|opened| opened == group)
        };
        let cpus: CpuSet = machine
            .cpus
            .iter()
            .map(|cpu| cpu.id)
            .filter(opens)
            .collect();
        let pair = |encoding: &Encoding| format!("{}:{:x}", encoding.type_id, encoding.config);
        let pairs: Vec<String> = plan
            .encodings(&group.members)
            .into_iter()
            .map(pair)
            .collect();
        format!("{} on {cpus}", pairs.join(" "))
    };
    plan.groups.iter().map(describe).collect()
}

#[test]
fn a_two_socket_intel_server() {
    let columns = [
        "instructions",
        "cycles",
        "topdown-retiring",
        "watts-pkg",
        "uncore_imc/cas_count_read/",
    ];
    let expected = [
        "4:400 4:8000 on 0-7",
        "0:1 0:0 on 0-7",
        "20:2 on 0,4",
        "30:f04 on 0,4",
        "31:f04 on 0,4",
    ];
    assert_eq!(placed(&machines::intel_server(), &columns), expected);
}

#[test]
fn a_hybrid_laptop() {
    let expected = [
        "0:a00000001 on 8-19",
        "4:400 on 0-7",
        "0:400000001 on 0-7",
        "20:1 on 0",
    ];
    let mut found = placed(
        &machines::hybrid_laptop(),
        &["instructions", "slots", "watts-cores"],
    );
    found.sort_by_key(|group| expected.iter().position(|known| known == group));
    assert_eq!(found, expected);
}

#[test]
fn an_amd_server() {
    let columns = [
        "cpu/event=0x28f,umask=3/",
        "amd_l3/event=4,umask=0xff/",
        "watts-pkg",
    ];
    assert_eq!(
        placed(&machines::amd_server(), &columns),
        ["4:20000038f on 0-7", "12:ff04 on 0,4", "20:2 on 0"]
    );
}

#[test]
fn amds_package_energy_is_read_once_where_each_die_offers_it() {
    let amd = machines::amd_server();
    amd.write("sys/bus/event_source/devices/power/cpumask", "0,4");
    assert_eq!(placed(&amd, &["watts-pkg"]), ["20:2 on 0"]);

    let intel = machines::intel_server();
    intel.write("sys/bus/event_source/devices/power/cpumask", "0,2,4,6");
    assert_eq!(placed(&intel, &["watts-pkg"]), ["20:2 on 0,2,4,6"]);
}

#[test]
fn a_per_pkg_event_is_read_once_in_each_package() {
    let tree = machines::intel_server();
    let events = [
        ("format/event", "config:0-7"),
        ("events/shared", "event=1"),
        ("events/shared.per-pkg", "1"),
        ("events/own", "event=2"),
    ];
    tree.pmu("unmasked", 40, &[&events]);
    tree.pmu("masked", 41, &[&events, &[("cpumask", "0,2,4,6")]]);
    assert_eq!(
        placed(
            &tree,
            &[
                "unmasked/own/",
                "unmasked/shared/",
                "masked/own/",
                "masked/shared/"
            ]
        ),
        [
            "40:2 on 0-7",
            "40:1 on 0,4",
            "41:2 on 0,2,4,6",
            "41:1 on 0,4"
        ]
    );
}

#[test]
fn an_arm_server_and_a_big_little_board() {
    assert_eq!(
        placed(&machines::arm_server(), &["l1d_cache_refill", "cycles"]),
        ["8:3 0:0 on 0-3"]
    );
    assert_eq!(
        placed(&machines::arm_big_little(), &["inst_retired"]),
        ["8:8 on 0-3", "9:8 on 4-5"]
    );
}

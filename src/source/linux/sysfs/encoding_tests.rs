//! Names resolved on machines that are described by sysfs trees: the right events on the right CPUs.

use std::sync::Arc;

use crate::{
    registry::{Counting, Event, EventUnit, NameRegistry},
    source::linux::testing::machines::{self, Tree},
};

struct Names(NameRegistry);

impl Names {
    fn new(tree: &Tree) -> Self {
        Self(NameRegistry::new(Arc::new(tree.machine())))
    }

    fn events(&self, name: &str) -> Vec<Arc<Event>> {
        self.0.quantity(name).unwrap().events()
    }

    /// Each encoding of each input, as `type:config on CPUs`.
    fn opens(&self, name: &str) -> Vec<String> {
        let events = self.events(name);
        let encodings = events.iter().flat_map(|event| event.encodings());
        encodings
            .map(|encoding| {
                let cpus = self.0.machine().pmu(&encoding.pmu).unwrap().cpus.as_ref();
                let cpus = cpus.map_or("all".to_owned(), ToString::to_string);
                format!("{}:{:#x} on {cpus}", encoding.type_id, encoding.config)
            })
            .collect()
    }

    fn lack(&self, name: &str) -> String {
        self.events(name)
            .iter()
            .find_map(|event| event.missing_reason())
            .unwrap()
            .cause()
            .clone()
    }
}

#[test]
fn a_two_socket_intel_server() {
    let server = Names::new(&machines::intel_server());
    assert_eq!(server.opens("ipc"), ["0:0x1 on all", "0:0x0 on all"]);
    assert_eq!(
        server.opens("CYCLE_ACTIVITY_STALLS_TOTAL"),
        ["4:0x40004a3 on all"]
    );
    assert_eq!(server.opens("topdown-retiring"), ["4:0x8000 on all"]);
    assert_eq!(
        server.events("l1d.replacement")[0].encodings()[0].counters,
        Some(0b1111)
    );

    // Both controllers, on one CPU of each socket, and not the free-running PMU beside them.
    let controllers = ["30:0xf04 on 0,4", "31:0xf04 on 0,4"];
    for name in [
        "memory-read-bandwidth",
        "uncore_imc/cas_count_read/",
        "cas_count_read",
        "imc/event=4,umask=15/",
    ] {
        assert_eq!(server.opens(name), controllers, "{name}");
    }
    assert_eq!(
        server.opens("uncore_imc_1/cas_count_read/"),
        controllers[1..]
    );
    let reads = &server.events("cas_count_read")[0];
    assert_eq!(reads.unit, EventUnit::Other("MiB".to_owned()));
    assert_eq!(reads.encodings()[0].scale * 1_048_576.0, 64.0);

    assert_eq!(server.opens("watts-ram"), ["20:0x3 on 0,4"]);
    let energy = &server.events("power/energy-pkg/")[0];
    assert_eq!(
        (&energy.unit, energy.encodings()[0].scale),
        (&EventUnit::Joules, 2f64.powi(-32))
    );
    assert!(energy.is_per_package() && server.lack("watts-cores").contains("energy-cores"));
}

#[test]
fn a_hybrid_laptop() {
    let laptop = Names::new(&machines::hybrid_laptop());
    assert_eq!(
        laptop.opens("instructions"),
        ["0:0xa00000001 on 8-19", "0:0x400000001 on 0-7"]
    );
    assert_eq!(
        laptop.opens("cpu_atom/instructions/"),
        ["0:0xa00000001 on 8-19"]
    );
    assert_eq!(laptop.opens("r00c0"), ["10:0xc0 on 8-19", "4:0xc0 on 0-7"]);
    // One name, and a different code on each core type.
    assert_eq!(
        laptop.opens("br_inst_retired.cond"),
        ["10:0x7ec4 on 8-19", "4:0x11c4 on 0-7"]
    );
    assert_eq!(
        laptop.opens("retiring-slots"),
        ["10:0xc2 on 8-19", "4:0x2c2 on 0-7"]
    );
    assert_eq!(laptop.opens("slots"), ["4:0x400 on 0-7"]);
    assert!(
        laptop
            .lack("cpu_atom/l1d.replacement/")
            .contains("cpu_core")
    );

    let names_its_pmu = |name| {
        matches!(
            laptop.events(name)[0].counting,
            Counting::Perf {
                names_its_pmu: true,
                ..
            }
        )
    };
    assert!(names_its_pmu("cpu_core/l1d.replacement/") && !names_its_pmu("l1d.replacement"));
}

#[test]
fn a_hybrid_laptop_with_its_small_cores_off() {
    let tree = Tree::x86("GenuineIntel", 6, 0x9a, 8, 1);
    tree.pmu(
        "cpu",
        4,
        &[&[
            ("format/event", "config:0-7"),
            ("format/umask", "config:8-15"),
        ]],
    );
    assert_eq!(
        Names::new(&tree).opens("br_inst_retired.cond"),
        ["4:0x11c4 on all"]
    );
}

#[test]
fn an_amd_server() {
    let server = Names::new(&machines::amd_server());
    assert_eq!(
        server.opens("frontend-bound"),
        ["4:0x1000001a0 on all", "0:0x0 on all"]
    );
    assert_eq!(server.opens("PAPI_BR_MSP"), ["4:0xc3 on all"]);
    assert_eq!(
        server.opens("amd_l3/event=4,umask=0xff/"),
        ["12:0xff04 on 0,4"]
    );
    assert_eq!(server.opens("watts-pkg"), ["20:0x2 on 0"]);
    assert!(server.lack("memory-bandwidth").contains("no amd_umc PMU"));
    assert!(server.lack("llc_misses").contains("Intel"));
}

#[test]
fn an_arm_server() {
    let server = Names::new(&machines::arm_server());
    for name in [
        "INST_RETIRED",
        "armv8_pmuv3_0/inst_retired/",
        "armv8_pmuv3/event=8/",
        "r8",
    ] {
        assert_eq!(server.opens(name), ["8:0x8 on 0-3"], "{name}");
    }
    assert_eq!(
        server.opens("PAPI_LST_INS"),
        ["8:0x70 on 0-3", "8:0x71 on 0-3"]
    );
    // A common event that sysfs does not list would count a silent zero.
    assert!(server.lack("PAPI_L2_DCM").contains("does not implement"));
}

#[test]
fn an_arm_big_little_board() {
    let board = Names::new(&machines::arm_big_little());
    assert_eq!(board.opens("PAPI_L1_DCM"), ["8:0x3 on 0-3", "9:0x3 on 4-5"]);
    assert_eq!(
        board.opens("cycles"),
        ["0:0x800000000 on 0-3", "0:0x900000000 on 4-5"]
    );
    assert_eq!(
        board.opens("armv8_cortex_a76/cpu_cycles/"),
        ["9:0x11 on 4-5"]
    );
}

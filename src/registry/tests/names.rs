//! Every form that an event's name can take.

use super::*;
use crate::machine::{Alias, EnergyZone, Machine, Pmu, PmuKind};

#[test]
fn generic_names_have_the_numbers_of_the_kernels_header() {
    for (name, type_id, config) in [
        ("cpu-cycles", 0, 0),
        ("branch-instructions", 0, 4),
        ("ref-cycles", 0, 9),
        ("task-clock", 1, 1),
        ("cs", 1, 3),
        ("major-faults", 1, 6),
        ("L1-dcache-load-misses", 3, 0x1_0000),
        ("l1-icache-loads", 3, 1),
        ("LLC-store-misses", 3, 0x1_0102),
        ("dTLB-loads", 3, 3),
        ("node-prefetches", 3, 0x206),
    ] {
        let found = encoding(&bare(), name);
        assert_eq!((found.type_id, found.config), (type_id, config), "{name}");
    }
}

#[test]
fn terms_go_where_the_formats_say() {
    let intel = for_cpu(SKYLAKE_SERVER);
    assert_eq!(
        encoding(&intel, "cpu/event=0xc0,umask=0,cmask=1,inv/").config,
        0x0180_00c0
    );
    assert_eq!(
        encoding(&intel, "cpu/ event = 60 , name=mine/").config,
        0x3c
    );
    assert_eq!(
        encoding(&intel, "cpu/config=0x1234,umask=0x56/").config,
        0x5634
    );
    assert_eq!(
        encoding(&intel, "cpu/l1d.replacement,umask=2/").config,
        0x251
    );
    assert_eq!(encoding(&intel, "l1d.replacement/edge/").config, 0x4_0151);
    let offcore = encoding(&intel, "cpu/event=0xb7,umask=1,offcore_rsp=0x3fbc000001/");
    assert_eq!((offcore.config, offcore.config1), (0x1b7, 0x3f_bc00_0001));
    // The example in perf-list(1), whose event number is split over two ranges.
    assert_eq!(
        encoding(&for_cpu(ZEN_4), "cpu/event=0x28f,umask=0x03/").config,
        0x2_0000_038f
    );
}

#[test]
fn bad_terms_are_explained() {
    let intel = for_cpu(SKYLAKE_SERVER);
    for (name, words) in [
        ("cpu/event=0x100/", "goes up to 0xff"),
        ("cpu/event=c0/", "0x and hexadecimal"),
        ("cpu/event=-1/", "no value for `event`"),
        ("cpu/evnt=1/", "no term `evnt`; it has any, cmask"),
        ("cpu/event=1", "both slashes"),
        ("cpu//", "between the slashes"),
        ("cpu/event=1/z", "`z` is not a modifier"),
        ("cycles:zz", "`zz` is not a modifier"),
        ("msr/tcs/", "did you mean msr/tsc/"),
        ("mrs/tsc/", "no PMU or event named `mrs`"),
    ] {
        assert!(
            refusal(&intel, name).contains(words),
            "{}",
            refusal(&intel, name)
        );
    }
}

#[test]
fn an_event_select_value_keeps_its_privilege_bits() {
    let intel = for_cpu(SKYLAKE_SERVER);
    for (name, mode) in [
        ("r00c0", Mode::Both),
        ("r004300c0", Mode::Both),
        ("r005300c0", Mode::Both),
        ("r004100c0", Mode::User),
        ("r004200c0", Mode::Kernel),
        ("r004300c0:k", Mode::Kernel),
        ("cpu/r0xc0/u", Mode::User),
    ] {
        let found = encoding(&intel, name);
        assert_eq!(
            (found.type_id, found.config, found.mode),
            (4, 0xc0, mode),
            "{name}"
        );
    }
    assert!(refusal(&intel, "r004100c0:k").contains("contradict"));
    assert_eq!(
        encoding(&for_cpu("0x410fd0c0"), "r410008").config,
        0x41_0008
    );
}

#[test]
fn modifiers_make_another_event() {
    let registry = for_cpu(SKYLAKE_SERVER);
    let quantity = registry.formula(None, "faults:u + 'page-faults:k' + faults:uk + 'msr/tsc/u'");
    let expected = ["page-faults:u", "page-faults:k", "page-faults", "msr/tsc/u"];
    assert_eq!(keys(&quantity.unwrap()), expected);
    assert!(lack(&registry, "task-clock:u").contains("use user-time"));
}

#[test]
fn breakpoints_follow_perfs_syntax() {
    for (name, access, length) in [
        ("mem:0x601040:w", 2, 4),
        ("mem:0x601040/8:rw:u", 3, 8),
        ("mem:0x601041", 3, 1),
        ("mem:0x601040/2:r", 1, 2),
    ] {
        let found = encoding(&bare(), name);
        assert_eq!(found.probe, Some(Probe::Breakpoint { access }), "{name}");
        assert_eq!(
            (found.type_id, found.config1 & !1, found.config2),
            (5, 0x60_1040, length)
        );
    }
    for name in [
        "mem:",
        "mem:zz",
        "mem:0x1000/3",
        "mem:0x1001/4:w",
        "mem:0x1000:q",
    ] {
        assert!(bare().quantity(name).is_err(), "{name}");
    }
}

#[test]
fn lists_split_outside_slashes_only() {
    assert_eq!(
        groups("a, cpu/event=1,umask=2/u,mem:0x10/8:w,uprobe:./x:f,'b',,").concat(),
        [
            "a",
            "cpu/event=1,umask=2/u",
            "mem:0x10/8:w",
            "uprobe:./x:f",
            "b"
        ]
    );
}

fn with_aliases(pmus: &[(&str, &str, &str)]) -> NameRegistry {
    let pmu = |&(name, alias, terms): &(&str, &str, &str)| Pmu {
        formats: [("event", "config:0-7"), ("core", "config1:0-3")]
            .map(|(term, bits)| (term.to_owned(), bits.to_owned()))
            .into(),
        aliases: [(
            alias.to_owned(),
            Alias {
                terms: terms.to_owned(),
                ..Alias::default()
            },
        )]
        .into(),
        ..Pmu::bare(name, 20, PmuKind::Package)
    };
    NameRegistry::new(Arc::new(Machine {
        pmus: pmus.iter().map(pmu).collect(),
        ..Machine::default()
    }))
}

#[test]
fn an_alias_of_two_pmus_needs_the_pmu() {
    let registry = with_aliases(&[("one_0", "ticks", "event=1"), ("two", "ticks", "event=2")]);
    assert!(refusal(&registry, "ticks").contains("write one/ticks/ or two/ticks/"));
    assert_eq!(encoding(&registry, "two/ticks/").config, 2);
}

#[test]
fn an_alias_can_leave_a_term_to_the_user() {
    let registry = with_aliases(&[("box", "reads", "event=3,core=?")]);
    assert!(refusal(&registry, "reads").contains("add core=N"));
    assert_eq!(encoding(&registry, "box/reads,core=2/").config1, 2);
}

#[test]
fn energy_comes_from_the_pmu_then_powercap_then_nowhere() {
    let zone = |event: &str| EnergyZone {
        event: event.to_owned(),
        socket: 0,
        counter: PathBuf::new(),
        wraps_at: 1,
    };
    let mut machine = Machine::clone(with_aliases(&[("power", "energy-pkg", "event=2")]).machine());
    machine.energy_zones = vec![zone("energy-pkg"), zone("energy-ram")];
    let registry = NameRegistry::new(Arc::new(machine));
    assert_eq!(encoding(&registry, "power/energy-pkg/").config, 2);
    let ram = registry.quantity("power/energy-ram/").unwrap();
    assert_eq!(
        ram.event().unwrap().counting,
        Counting::Powercap("energy-ram".to_owned())
    );
    assert_eq!(ram.unit, Unit::Joules);
    assert!(lack(&registry, "watts-cores").starts_with("needs energy-cores"));
}

#[test]
fn a_known_name_that_is_lacking_here_resolves_with_the_reason() {
    let zen = for_cpu(ZEN_4);
    assert!(lack(&zen, "mem_load_retired.l1_miss").contains("an event of Intel"));
    assert!(lack(&zen, "uncore_imc/cas_count_read/").contains("no uncore_imc PMU"));
    assert!(lack(&zen, "topdown-retiring").contains("no topdown-retiring event"));
    assert!(lack(&zen, "issued-ipc").starts_with("needs PAPI_TOT_IIS"));
    assert!(lack(&bare(), "cpu/event=0xc0/").contains("no hardware counters"));
}

#[test]
fn a_recorded_event_is_not_taken_for_one_core_types_share() {
    let mut registry = for_cpu(ALDER_LAKE);
    let cycles = registry.quantity("cycles").unwrap().events().remove(0);
    registry.add_event("cycles", cycles);
    assert!(keys(&registry.quantity("issue-slots").unwrap()).contains(&"cpu_atom/cycles/"));
}

#[test]
fn a_recorded_event_keeps_its_modifier_in_its_heading() {
    let mut registry = for_cpu(ALDER_LAKE);
    let event = registry
        .quantity("instructions:k")
        .unwrap()
        .events()
        .remove(0);
    registry.add_event("instructions:k", event);
    assert_eq!(
        registry.quantity("instructions:k").unwrap().label,
        "instructions:k"
    );
}

fn groups(list: &str) -> Vec<Vec<String>> {
    let names = |group: Vec<ListedName>| group.into_iter().map(|it| it.name).collect();
    split_groups(list).unwrap().into_iter().map(names).collect()
}

#[test]
fn a_group_gives_its_modifiers_to_each_member() {
    assert_eq!(
        groups("a,{b, cpu/event=1,inv/,c:p,uprobe:./x:f}:u,{d}"),
        [
            vec!["a"],
            vec!["b:u", "cpu/event=1,inv/u", "c:pu", "uprobe:./x:f:u"],
            vec!["d"]
        ]
    );
    for list in ["{a,b", "a,b}", "{a,{b}}", "{a}b"] {
        assert!(split_groups(list).is_err(), "{list}");
    }
}

/// The values are those of `perf stat -vv`.
#[test]
fn cache_events_have_perfs_other_spellings() {
    for (name, config) in [
        ("L1-dcache-misses", 0x1_0000),
        ("LLC-misses", 0x1_0002),
        ("dTLB-misses", 0x1_0003),
        ("l1d-loads", 0),
        ("l1i-miss", 0x1_0001),
        ("bpu-misses", 0x1_0005),
        ("LLC-refs", 2),
        ("d-tlb-write-miss", 0x1_0103),
    ] {
        let found = encoding(&bare(), name);
        assert_eq!((found.type_id, found.config), (3, config), "{name}");
    }
    assert_eq!(encoding(&bare(), "branch-misses").type_id, 0);
    for definition in &built_in().definitions {
        assert!(
            generic::find(&definition.name).is_none(),
            "{}",
            definition.name
        );
    }
}

#[test]
fn modifiers_and_terms_for_sampling_change_nothing() {
    let intel = for_cpu(SKYLAKE_SERVER);
    for name in [
        "cycles:p",
        "cycles:ppp",
        "cycles:D",
        "cycles:GH",
        "cycles/period=1000/",
    ] {
        assert_eq!(encoding(&intel, name), encoding(&intel, "cycles"), "{name}");
    }
    assert_eq!(encoding(&intel, "cycles:upp"), encoding(&intel, "cycles:u"));
    assert_eq!(encoding(&intel, "r00c0:G").side, Some(VirtualSide::Guest));
    let host = intel.quantity("ipc:uH").unwrap();
    assert_eq!(keys(&host), ["instructions:Hu", "cycles:Hu"]);
}

#[test]
fn other_tools_spellings_are_the_same_event() {
    for (cpu, theirs, ours) in [
        (SKYLAKE_SERVER, "L1D:REPLACEMENT", "l1d.replacement"),
        (
            SKYLAKE_SERVER,
            "skx::l1d:replacement:u",
            "l1d.replacement:u",
        ),
        (SKYLAKE_SERVER, "L1D:REPLACEMENT:u:k", "l1d.replacement"),
        (SKYLAKE_SERVER, "L1D:REPLACEMENT:k=1", "l1d.replacement:k"),
        (
            SKYLAKE_SERVER,
            "L1D:REPLACEMENT:c=2:i",
            "cpu/l1d.replacement,cmask=2,inv/",
        ),
        (SKYLAKE_SERVER, "ix86arch::LLC_MISSES", "llc_misses"),
        (
            SKYLAKE_SERVER,
            "perf::PERF_COUNT_SW_PAGE_FAULTS_MIN",
            "minor-faults",
        ),
        (SKYLAKE_SERVER, "perf::TASK-CLOCK", "task-clock"),
        (
            SKYLAKE_SERVER,
            "INSTR_RETIRED_ANY:FIXC0",
            "inst_retired.any",
        ),
        (
            SKYLAKE_SERVER,
            "CPU_CLK_UNHALTED_REF",
            "cpu_clk_unhalted.ref_tsc",
        ),
        (ZEN_4, "RETIRED_INSTRUCTIONS", "ex_ret_instr"),
        (
            ZEN_4,
            "LS_DISPATCH:LD_DISPATCH:STORE_DISPATCH",
            "cpu/event=0x29,umask=3/",
        ),
    ] {
        let registry = for_cpu(cpu);
        let [theirs, ours] = [theirs, ours].map(|name| encoding(&registry, name));
        assert_eq!((theirs.config, theirs.mode), (ours.config, ours.mode));
    }
    let one_channel = "skx_unc_imc0::UNC_M_CAS_COUNT:RD";
    assert!(for_cpu(SKYLAKE_SERVER).quantity(one_channel).is_err());
}

//! Apple's PMU, against the numbers and counter masks of Apple's own database.

use darwin_kperf_events::{Cpu, Event as Kperf, EventInfo};

use super::*;
use crate::machine::Machine;

const BUILT_IN: [Kperf; 21] = [
    Kperf::AtomicOrExclusiveFail,
    Kperf::AtomicOrExclusiveSucc,
    Kperf::BranchMispredNonspec,
    Kperf::CoreActiveCycle,
    Kperf::InstAll,
    Kperf::InstBranch,
    Kperf::InstIntLd,
    Kperf::InstIntSt,
    Kperf::InstLdst,
    Kperf::InstSimdLd,
    Kperf::InstSimdSt,
    Kperf::L1DCacheMissLdNonspec,
    Kperf::L1DCacheMissStNonspec,
    Kperf::L1DTlbAccess,
    Kperf::L1DTlbMiss,
    Kperf::L1ICacheMissDemand,
    Kperf::L1ITlbMissDemand,
    Kperf::L2TlbMissData,
    Kperf::L2TlbMissInstruction,
    Kperf::LdstX64Uop,
    Kperf::ScheduleEmpty,
];

#[test]
fn every_event_has_apples_number_and_counters() {
    for (cpu, id) in [(Cpu::M1, APPLE_M1), (Cpu::M2, "0x611f0320")] {
        let registry = for_cpu(id);
        assert_eq!(registry.family().events.iter().count(), 2 * BUILT_IN.len());
        let mask = |event: Kperf| {
            let mask = event.on(cpu).unwrap().counters_mask();
            u64::from(mask.unwrap_or(cpu.config_counters()))
        };
        for event in BUILT_IN {
            let theirs = event.on(cpu).unwrap();
            // Apple lists the fixed counters as events of their own.
            let fixed = match event {
                Kperf::CoreActiveCycle => mask(Kperf::FixedCycles),
                Kperf::InstAll => mask(Kperf::FixedInstructions),
                _ => 0,
            };
            for pmu in registry.machine().core_pmus() {
                let ours = encoding(&registry, &format!("{}/{}/", pmu.name, theirs.name()));
                let counters = ours.counters.unwrap_or(cpu.config_counters().into());
                assert_eq!(
                    (ours.config, counters),
                    (theirs.number().unwrap().into(), mask(event) | fixed),
                    "{event:?} on {}",
                    pmu.name
                );
            }
        }
    }
}

/// The part numbers of Linux's `cputype.h`: each core type of the plain chip, the Pro and the Max.
#[test]
fn every_m1_and_m2_has_its_two_pmus() {
    for (parts, pmus) in [
        (
            [0x22, 0x23, 0x24, 0x25, 0x28, 0x29],
            ["apple_icestorm_pmu", "apple_firestorm_pmu"],
        ),
        (
            [0x32, 0x33, 0x34, 0x35, 0x38, 0x39],
            ["apple_blizzard_pmu", "apple_avalanche_pmu"],
        ),
    ] {
        for part in parts {
            let machine = described(&format!("{:#x}", 0x612f_0000 | part << 4)).machine;
            let found: Vec<_> = machine.core_pmus().map(|pmu| &pmu.name).collect();
            assert_eq!(found, pmus, "{part:#x}");
        }
    }
}

#[test]
fn the_contention_view_counts_on_both_core_types() {
    let registry = for_cpu(APPLE_M1);
    // What each event number counts on one core type; the other counts three times as much.
    let counts = [
        (0x02, 4000.0),
        (0x8c, 2000.0),
        (0xbf, 20.0),
        (0xc0, 8.0),
        (0xb3, 9.0),
        (0xb4, 1.0),
        (0xb1, 6.0),
        (0x51, 1000.0),
    ];
    let count = |encoding: &Encoding| {
        let (_, count) = counts.iter().find(|it| it.0 == encoding.config).unwrap();
        count
            * if encoding.pmu.contains("fire") {
                3.0
            } else {
                1.0
            }
    };
    let view = registry.view("contention", &described(APPLE_M1)).unwrap();
    for (name, expected) in [
        ("l1-load-mpki", 10.0),
        ("l1-store-mpki", 4.0),
        ("atomics-pki", 5.0),
        ("atomic-failure-ratio", 0.1),
        ("split-accesses-pki", 3.0),
        ("no-issue-ratio", 0.25),
    ] {
        let column = view.iter().find(|column| column.name == name).unwrap();
        let input = |index: usize| {
            Value::exact(
                column.inputs[index]
                    .event
                    .encodings()
                    .iter()
                    .map(count)
                    .sum(),
            )
        };
        assert_close(column.evaluate(&input, &context()), expected, name);
    }
}

fn with_pmus_named(names: [&str; 2]) -> NameRegistry {
    let mut machine: Machine = described(APPLE_M1).machine;
    for (pmu, name) in machine.pmus.iter_mut().zip(names) {
        pmu.name = name.to_owned();
    }
    NameRegistry::new(Arc::new(machine))
}

#[test]
fn arms_codes_and_apples_stay_on_their_own_pmus() {
    assert!(lack(&for_cpu(APPLE_M1), "l1d_cache_refill").contains("not known for this CPU"));
    let later = with_pmus_named(["apple_sawtooth_pmu", "apple_everest_pmu"]);
    assert_eq!(later.family().events.iter().count(), 0);
    let emulated = with_pmus_named(["armv8_pmuv3_0", "armv8_pmuv3_1"]);
    assert!(lack(&emulated, "schedule_empty").contains("not known for this CPU"));
}

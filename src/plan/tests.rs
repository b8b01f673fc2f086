use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::machine::{Alias, Pmu};

fn machine(cpu_id: &str, general: u32) -> Machine {
    let pmu = Pmu {
        general_counters: Some(general),
        ..Pmu::bare("cpu", 4, PmuKind::Core)
    };
    Machine {
        cpu_id: cpu_id.parse().ok(),
        pmus: vec![pmu],
        ..Machine::default()
    }
}

fn skylake() -> Machine {
    machine("GenuineIntel-6-55-4", 4)
}

fn raw(config: u64) -> Encoding {
    Encoding::new("cpu", PmuKind::Core, Encoding::TYPE_RAW, config)
}

fn only_on(config: u64, counters: u64) -> Encoding {
    Encoding {
        counters: Some(counters),
        ..raw(config)
    }
}

fn bundles(configs: &[&[u64]]) -> Vec<Vec<Encoding>> {
    configs
        .iter()
        .map(|bundle| bundle.iter().copied().map(raw).collect())
        .collect()
}

/// Each group's event codes, in no particular order.
fn groups(plan: &Plan) -> Vec<Vec<u64>> {
    let sorted = |group: &GroupPlan| {
        let mut configs: Vec<u64> = plan
            .encodings(&group.members)
            .iter()
            .map(|encoding| encoding.config)
            .collect();
        configs.sort_unstable();
        configs
    };
    let mut groups: Vec<Vec<u64>> = plan.groups.iter().map(sorted).collect();
    groups.sort();
    groups
}

#[test]
fn fixed_counters_hold_seven_events_on_four_general_ones() {
    let plan = Plan::new(
        &skylake(),
        &bundles(&[&[1, 2], &[3, 4], &[0xc0, 0x3c], &[0x300], &[0xc0]]),
        0,
    );
    assert_eq!(groups(&plan), [[1, 2, 3, 4, 0x3c, 0xc0, 0x300]]);
    assert_eq!(
        plan.counter_use(&skylake(), 0),
        Some(CounterUse {
            used: 7,
            available: 7
        })
    );
}

#[test]
fn the_watchdog_keeps_a_counter() {
    let wanted = bundles(&[&[1, 2], &[3, 4], &[5, 6]]);
    let mut zen = machine("AuthenticAMD-25-11", 6);
    assert_eq!(Plan::new(&zen, &wanted, 0).groups.len(), 1);
    zen.nmi_watchdog = true;
    assert_eq!(
        groups(&Plan::new(&zen, &wanted, 0)),
        [vec![1, 2, 3, 4], vec![5, 6]]
    );

    let intel = Machine {
        nmi_watchdog: true,
        ..skylake()
    };
    assert_eq!(
        Plan::new(&intel, &bundles(&[&[1, 2, 3, 4, 0xc0]]), 0)
            .groups
            .len(),
        1
    );
    assert_eq!(
        Plan::new(&intel, &bundles(&[&[1, 2, 3, 4, 0x3c]]), 0)
            .groups
            .len(),
        2
    );
}

#[test]
fn ratios_stay_together_and_share_their_events() {
    let plan = Plan::new(
        &skylake(),
        &bundles(&[&[1], &[2], &[3], &[4, 5], &[6, 7], &[1, 7]]),
        0,
    );
    assert_eq!(groups(&plan), [vec![1, 2, 6, 7], vec![3, 4, 5]]);
}

#[test]
fn an_earlier_event_moves_over_for_a_more_constrained_one() {
    let wanted = [vec![
        raw(1),
        only_on(2, 0b0011),
        only_on(3, 0b0110),
        only_on(4, 0b0001),
    ]];
    assert_eq!(Plan::new(&skylake(), &wanted, 0).groups.len(), 1);
    let rivals = [vec![only_on(1, 0b0100)], vec![only_on(2, 0b0100)]];
    let plan = Plan::new(&skylake(), &rivals, 0);
    assert_eq!(groups(&plan), [[1], [2]]);
    assert_eq!(
        plan.counter_use(&skylake(), 0),
        Some(CounterUse {
            used: 2,
            available: 1
        })
    );
}

#[test]
fn slots_leads_the_topdown_group_even_if_nobody_asked_for_it() {
    let mut ice_lake = machine("GenuineIntel-6-6A-6", 8);
    ice_lake.pmus[0]
        .aliases
        .insert("slots".to_owned(), Alias::default());
    for wanted in [
        &[0x8000, 0x8300, 0x100d][..],
        &[0x8000, 0x400, 0x8300, 0x100d],
    ] {
        let plan = Plan::new(&ice_lake, &bundles(&[wanted]), 0);
        assert_eq!(groups(&plan), [vec![0x400, 0x8000, 0x8300], vec![0x100d]]);
        assert_eq!(
            (plan.groups[0].role, plan.leader(&plan.groups[0]).config),
            (Role::Apart, 0x400)
        );
        assert!(!plan.fits_twice(&ice_lake, 0));
    }
}

#[test]
fn counters_fit_twice_only_if_all_copies_have_a_place() {
    let fits =
        |configs: &[u64]| Plan::new(&skylake(), &bundles(&[configs]), 0).fits_twice(&skylake(), 0);
    assert!(fits(&[0xc0, 0x3c, 1]));
    assert!(!fits(&[0xc0, 0x3c, 1, 2]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_event_is_in_one_group_that_fits(
        wanted in prop::collection::vec(prop::collection::vec(1..16u64, 0..7), 0..8),
        taken in 0..3u32,
    ) {
        // An event's code doubles as the mask of its counters.
        let encoded: Vec<Vec<Encoding>> = wanted.iter().map(|bundle| bundle.iter().map(|code| only_on(*code, *code)).collect()).collect();
        let groups = groups(&Plan::new(&machine("GenuineIntel-6-55-4", 4 + taken), &encoded, taken));
        let (mut placed, mut distinct) = (groups.concat(), wanted.concat());
        placed.sort_unstable();
        distinct.sort_unstable();
        distinct.dedup();
        prop_assert_eq!(placed, distinct);
        // Hall's theorem: no set of counters is the only choice of more events than it has counters.
        for (group, counters) in groups.iter().flat_map(|group| (0..16u64).map(move |counters| (group, counters))) {
            let confined = group.iter().filter(|mask| *mask & !counters == 0).count();
            prop_assert!(confined <= counters.count_ones() as usize);
        }
    }
}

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

fn predicted(machine: &Machine, event_sets: &[Vec<Encoding>], taken: u32) -> Plan {
    Plan::new(machine, event_sets, taken, &NoTrial)
}

/// A kernel that accepts any group of up to this many events.
struct Accepts(usize);

impl GroupTrial for Accepts {
    fn accepts(&self, events: &[&Encoding]) -> Option<bool> {
        Some(events.len() <= self.0)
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

fn event_sets(configs: &[&[u64]]) -> Vec<Vec<Encoding>> {
    configs
        .iter()
        .map(|event_set| event_set.iter().copied().map(raw).collect())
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
    let plan = predicted(
        &skylake(),
        &event_sets(&[&[1, 2], &[3, 4], &[0xc0, 0x3c], &[0x300], &[0xc0]]),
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
    let wanted = event_sets(&[&[1, 2], &[4, 5], &[6, 7]]);
    let mut zen = machine("AuthenticAMD-25-11", 6);
    assert_eq!(predicted(&zen, &wanted, 0).groups.len(), 1);
    zen.nmi_watchdog = true;
    assert_eq!(
        groups(&predicted(&zen, &wanted, 0)),
        [vec![1, 2, 4, 5], vec![6, 7]]
    );

    let intel = Machine {
        nmi_watchdog: true,
        ..skylake()
    };
    assert_eq!(
        predicted(&intel, &event_sets(&[&[1, 2, 3, 4, 0xc0]]), 0)
            .groups
            .len(),
        1
    );
    assert_eq!(
        predicted(&intel, &event_sets(&[&[1, 2, 3, 4, 0x3c]]), 0)
            .groups
            .len(),
        2
    );
}

#[test]
fn ratios_stay_together_and_share_their_events() {
    let plan = predicted(
        &skylake(),
        &event_sets(&[&[1], &[2], &[3], &[4, 5], &[6, 7], &[1, 7]]),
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
    assert_eq!(predicted(&skylake(), &wanted, 0).groups.len(), 1);
    let rivals = [vec![only_on(1, 0b0100)], vec![only_on(2, 0b0100)]];
    let plan = predicted(&skylake(), &rivals, 0);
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
        let plan = predicted(&ice_lake, &event_sets(&[wanted]), 0);
        assert_eq!(groups(&plan), [vec![0x400, 0x8000, 0x8300], vec![0x100d]]);
        assert_eq!(
            (plan.groups[0].kind, plan.leader(&plan.groups[0]).config),
            (GroupKind::Standalone, 0x400)
        );
        assert!(!plan.fits_twice(&ice_lake, 0, &NoTrial));
    }
}

#[test]
fn counters_fit_twice_only_if_all_copies_have_a_place() {
    let fits = |configs: &[u64]| {
        predicted(&skylake(), &event_sets(&[configs]), 0).fits_twice(&skylake(), 0, &NoTrial)
    };
    assert!(fits(&[0xc0, 0x3c, 1]));
    assert!(!fits(&[0xc0, 0x3c, 1, 2]));
}

#[test]
fn the_kernel_overrules_the_prediction_both_ways() {
    let wanted = event_sets(&[&[1, 2], &[3, 4], &[5, 6]]);
    let groups_if = |size: usize| groups(&Plan::new(&skylake(), &wanted, 0, &Accepts(size)));
    assert_eq!(groups_if(2), [[1, 2], [3, 4], [5, 6]]);
    assert_eq!(groups_if(6), [[1, 2, 3, 4, 5, 6]]);
    assert!(
        predicted(&skylake(), &event_sets(&[&[1, 2, 3]]), 0).fits_twice(&skylake(), 0, &Accepts(6))
    );
}

#[test]
fn counters_that_others_hold_are_not_the_kernels_to_promise() {
    let plan = Plan::new(&skylake(), &event_sets(&[&[1, 2], &[3, 4]]), 2, &Accepts(4));
    assert_eq!(groups(&plan), [[1, 2], [3, 4]]);
}

#[test]
fn amds_flops_event_takes_a_pair_of_counters() {
    let zen = machine("AuthenticAMD-25-11", 6);
    let plan = predicted(&zen, &event_sets(&[&[0x1f03, 1, 2, 4, 5]]), 0);
    let (used, available) = (6, 6);
    assert_eq!(
        plan.counter_use(&zen, 0),
        Some(CounterUse { used, available })
    );
    let one_more = event_sets(&[&[0x1f03, 1, 2, 4, 5, 6]]);
    assert_eq!(predicted(&zen, &one_more, 0).groups.len(), 2);
}

#[test]
fn apple_has_eight_general_counters_and_masks_that_include_the_fixed_ones() {
    let m1 = machine("0x610f0230", 2);
    let groups_for = |events: Vec<Encoding>| predicted(&m1, &[events], 0).groups.len();
    let fixed = [only_on(0x02, 1), only_on(0x8c, 1 << 1 | 1 << 7)];
    assert_eq!(groups_for((0x10..0x18).map(raw).chain(fixed).collect()), 1);
    let on_5_to_7 = |config: u64| only_on(config, 0b1110_0000);
    assert_eq!(groups_for((0xbf..0xc2).map(on_5_to_7).collect()), 1);
    assert_eq!(groups_for((0xbf..0xc3).map(on_5_to_7).collect()), 2);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_event_is_in_one_group_that_fits(
        wanted in prop::collection::vec(prop::collection::vec(1..16u64, 0..7), 0..8),
        taken in 0..3u32,
    ) {
        // An event's code doubles as the mask of its counters.
        let encoded: Vec<Vec<Encoding>> = wanted.iter().map(|event_set| event_set.iter().map(|code| only_on(*code, *code)).collect()).collect();
        let groups = groups(&predicted(&machine("GenuineIntel-6-55-4", 4 + taken), &encoded, taken));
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

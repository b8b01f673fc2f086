//! Plans on a fake kernel.

use super::{CountOn, OpenPlan, PlanOptions};
use crate::{
    plan::GroupKind,
    problem::{Privilege, Problem},
    registry::{Encoding, Mode},
    source::linux::{
        procfs::ProcField,
        testing::fake_kernel::{FakeKernel, Rules},
    },
    value::{Absence, Note, Value},
};

const FOUR_EVENTS: [&str; 4] = ["cycles", "instructions", "branches", "branch-misses"];

fn plan(rules: Rules, names: &[&str], on: CountOn) -> OpenPlan {
    let kernel = FakeKernel::new(rules);
    let options = PlanOptions {
        on,
        ..PlanOptions::ON_TASKS
    };
    OpenPlan::new(&kernel.host, &kernel.columns(names), options)
}

fn at_level(paranoid: i32) -> Rules {
    Rules {
        paranoid,
        ..Rules::default()
    }
}

fn hardware_group_sizes(plan: &OpenPlan) -> Vec<usize> {
    let groups = plan.layout.groups.iter();
    let hardware = groups.filter(|group| group.kind == GroupKind::Multiplexed);
    hardware.map(|group| group.members.len()).collect()
}

#[test]
fn a_trial_finds_the_number_of_general_counters() {
    let machine = FakeKernel::new(Rules::default()).host.machine;
    assert_eq!(machine.pmu("cpu").unwrap().general_counters, Some(4));
}

#[test]
fn events_that_fit_share_one_group() {
    let plan = plan(Rules::default(), &FOUR_EVENTS, CountOn::Tasks);
    assert_eq!(hardware_group_sizes(&plan), [4]);
    assert!(!plan.contended);
}

#[test]
fn groups_shrink_to_the_counters_that_others_leave() {
    let rules = Rules {
        pinned_by_others: 2,
        paranoid: 0,
        ..Rules::default()
    };
    for on in [CountOn::Tasks, CountOn::Cpus] {
        let plan = plan(rules.clone(), &FOUR_EVENTS, on);
        assert_eq!(hardware_group_sizes(&plan), [2, 2]);
        assert_eq!((plan.taken, plan.contended), (2, true));
    }
}

#[test]
fn two_events_fit_twice_and_three_do_not() {
    assert!(plan(Rules::default(), &FOUR_EVENTS[..2], CountOn::Tasks).fits_twice());
    assert!(!plan(Rules::default(), &FOUR_EVENTS[..3], CountOn::Tasks).fits_twice());
}

#[test]
fn an_event_that_the_pmu_lacks_leaves_the_others_counted() {
    let rules = Rules {
        lacks: Some(Encoding::INSTRUCTIONS),
        ..Rules::default()
    };
    let events = plan(rules, &["instructions", "cycles"], CountOn::Tasks).counted_events();
    assert_eq!(events[0].idle_value, Value::Absent(Absence::Unsupported));
    assert!(matches!(
        events[0].problem,
        Some(Problem::RefusedByPmu { .. })
    ));
    assert_eq!(
        (events[1].idle_value, &events[1].problem),
        (Value::ZERO, &None)
    );
}

#[test]
fn without_kernel_mode_a_count_is_noted_user_only() {
    let plan = plan(at_level(2), &["instructions"], CountOn::Tasks);
    assert!(plan.layout.counters.iter().all(|it| it.mode == Mode::User));
    assert!(plan.counted_events()[0].idle_value.has(Note::UserOnly));
    assert!(!plan.counts_kernel_mode);
}

#[test]
fn without_kernel_mode_switches_come_from_proc() {
    let plan = plan(at_level(2), &["context-switches"], CountOn::Tasks);
    assert_eq!(plan.resolver.mappings[0].parts, []);
    assert_eq!(plan.resolver.proc_fields(), ProcField::Switches.into());
}

#[test]
fn without_the_right_to_count_on_cpus_the_plan_names_that_privilege() {
    let blocked = plan(at_level(1), &["instructions"], CountOn::Cpus).blocked;
    assert!(matches!(
        blocked,
        Some(Problem::Denied {
            wanted: Privilege::WholeCpus,
            ..
        })
    ));
}

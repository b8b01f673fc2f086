use super::*;
use crate::source::linux::perf::Reading;

const A: SampleOwner = SampleOwner::Task(TaskKey::numbered(1));
const B: SampleOwner = SampleOwner::Task(TaskKey::numbered(2));

/// A group of the switch count and one event, as `[enabled, running, switches, event]`.
type Words = [u64; 4];

fn on_cpu(owner: SampleOwner, time: u64) -> OnCpu {
    OnCpu {
        owner,
        time,
        cgroup: None,
    }
}

fn switch(cpu: &mut Attribution, group: usize, time: u64, owner: SampleOwner, totals: Words) {
    let totals = GroupTotals {
        enabled: totals[0],
        running: totals[1],
        values: &totals[2..],
    };
    cpu.switch(group, totals, on_cpu(owner, time));
}

fn read(cpu: &mut Attribution, group: usize, time: u64, totals: Words) {
    let mut reading = Reading {
        enabled: totals[0],
        running: totals[1],
        ..Reading::default()
    };
    reading.values[..2].copy_from_slice(&totals[2..]);
    cpu.add_read(BoundaryRead {
        group,
        reading,
        between: (time - 1, time + 1),
        ends_tick: group == 0,
    });
}

/// Each owner's running time and events in a group.
fn attributed(tick: &CpuTick, group: usize) -> Vec<(SampleOwner, u64, u64)> {
    let of_owner = |(owner, counts): (&SampleOwner, &OwnerCounts)| {
        let of_owner = &counts.groups[group];
        Some((*owner, of_owner.running, *of_owner.values.get(1)?))
    };
    let mut attributed: Vec<_> = tick.owners.iter().filter_map(of_owner).collect();
    attributed.sort_unstable();
    attributed
}

#[test]
fn the_task_that_leaves_next_owns_the_end_of_the_tick() {
    let mut cpu = Attribution::new([2]);
    read(&mut cpu, 0, 100, [100, 100, 2, 75]);
    switch(&mut cpu, 0, 30, A, [30, 30, 1, 5]);
    switch(&mut cpu, 0, 80, SampleOwner::Idle, [80, 80, 2, 5]);
    switch(&mut cpu, 0, 110, B, [110, 110, 3, 79]);
    assert!(!cpu.awaits_sample());
    assert_eq!(
        attributed(&cpu.finish_tick().unwrap(), 0),
        [(SampleOwner::Idle, 50, 0), (A, 30, 5), (B, 20, 70)]
    );

    read(&mut cpu, 0, 200, [200, 200, 3, 80]);
    cpu.current_task(on_cpu(A, 205));
    assert_eq!(
        attributed(&cpu.finish_tick().unwrap(), 0),
        [(A, 90, 1), (B, 10, 4)]
    );
}

#[test]
fn a_task_that_never_leaves_is_sampled_once() {
    let mut cpu = Attribution::new([2]);
    read(&mut cpu, 0, 100, [100, 100, 0, 7]);
    cpu.settle_if_undisturbed();
    assert!(cpu.awaits_sample());
    cpu.current_task(on_cpu(A, 105));
    assert_eq!(attributed(&cpu.finish_tick().unwrap(), 0), [(A, 100, 7)]);

    read(&mut cpu, 0, 200, [200, 200, 0, 15]);
    cpu.settle_if_undisturbed();
    assert_eq!(attributed(&cpu.finish_tick().unwrap(), 0), [(A, 100, 8)]);
}

#[test]
fn doubtful_changes_go_to_nobody() {
    let mut cpu = Attribution::new([2]);
    // The leader rose by two.
    switch(&mut cpu, 0, 10, A, [10, 10, 2, 1]);
    // Another program had the counters for a while.
    switch(&mut cpu, 0, 30, A, [30, 20, 3, 3]);
    cpu.lose_records();
    switch(&mut cpu, 0, 40, A, [40, 30, 4, 7]);
    switch(&mut cpu, 0, 50, B, [50, 40, 5, 15]);
    // No sample ever follows this.
    read(&mut cpu, 0, 60, [60, 50, 5, 31]);
    assert_eq!(
        attributed(&cpu.finish_tick().unwrap(), 0),
        [(SampleOwner::Unattributed, 40, 23), (B, 10, 8)]
    );
}

#[test]
fn the_task_after_a_withheld_sample_shares_its_time() {
    let mut cpu = Attribution::new([2]);
    switch(&mut cpu, 0, 10, A, [10, 10, 2, 1]);
    cpu.lose_records();
    switch(&mut cpu, 0, 40, B, [40, 40, 9, 7]);
    switch(&mut cpu, 0, 50, B, [50, 50, 10, 7]);
    read(&mut cpu, 0, 60, [60, 60, 10, 7]);
    let tick = cpu.finish_tick().unwrap();
    assert_eq!([A, B].map(|task| tick.owners[&task].shared_time), [10, 0]);
}

#[test]
fn a_time_slice_that_ends_is_the_running_tasks() {
    let mut cpu = Attribution::new([2, 2]);
    switch(&mut cpu, 1, 10, A, [10, 10, 1, 100]);
    switch(&mut cpu, 0, 10, A, [10, 10, 1, 0]);
    read(&mut cpu, 1, 50, [50, 50, 1, 500]);
    switch(&mut cpu, 0, 90, B, [90, 90, 2, 0]);
    read(&mut cpu, 0, 100, [100, 100, 2, 0]);
    cpu.current_task(on_cpu(SampleOwner::Idle, 105));
    assert_eq!(
        attributed(&cpu.finish_tick().unwrap(), 1),
        [(A, 10, 100), (B, 40, 400)]
    );
}

#[test]
fn a_group_that_lost_its_counters_is_trusted_only_if_one_task_ran() {
    let mut cpu = Attribution::new([2, 2]);
    switch(&mut cpu, 0, 40, A, [40, 40, 1, 0]);
    switch(&mut cpu, 1, 40, A, [40, 20, 1, 200]);
    switch(&mut cpu, 0, 60, B, [60, 60, 2, 0]);
    switch(&mut cpu, 1, 90, A, [90, 50, 2, 500]);
    switch(&mut cpu, 0, 90, A, [90, 90, 3, 0]);
    read(&mut cpu, 0, 100, [100, 100, 3, 0]);
    assert_eq!(
        attributed(&cpu.finish_tick().unwrap(), 1),
        [(SampleOwner::Unattributed, 30, 300), (A, 20, 200)]
    );
}

#[test]
fn a_counter_that_goes_backwards_spoils_its_group() {
    let mut cpu = Attribution::new([2]);
    switch(&mut cpu, 0, 10, A, [10, 10, 1, 9]);
    read(&mut cpu, 0, 20, [20, 20, 1, 8]);
    assert_eq!(cpu.finish_tick().unwrap().overflowed, 1);
}

#[test]
fn two_idle_samples_in_a_row_betray_another_namespaces_numbers() {
    let has_foreign_tids = |second: Words| {
        let mut cpu = Attribution::new([2]);
        switch(&mut cpu, 0, 10, SampleOwner::Idle, [10, 10, 1, 0]);
        switch(&mut cpu, 0, 20, SampleOwner::Idle, second);
        read(&mut cpu, 0, 30, second);
        cpu.finish_tick().unwrap().has_foreign_tids
    };
    assert!(has_foreign_tids([20, 20, 2, 0]));
    // A sample is missing, or the group was off its counters.
    assert!(!has_foreign_tids([20, 20, 3, 0]));
    assert!(!has_foreign_tids([20, 15, 2, 0]));
}

#[test]
fn a_withheld_sample_before_a_read_is_no_sign_of_another_namespace() {
    let mut cpu = Attribution::new([2]);
    switch(&mut cpu, 0, 10, SampleOwner::Idle, [10, 10, 1, 0]);
    read(&mut cpu, 0, 20, [20, 20, 2, 0]);
    switch(&mut cpu, 0, 30, SampleOwner::Idle, [30, 30, 3, 0]);
    assert!(!cpu.finish_tick().unwrap().has_foreign_tids);
    read(&mut cpu, 0, 40, [40, 40, 3, 0]);
    assert!(!cpu.finish_tick().unwrap().has_foreign_tids);
}

#[test]
fn a_switch_whose_time_is_late_spoils_no_counts() {
    let mut cpu = Attribution::new([2, 2]);
    read(&mut cpu, 1, 50, [50, 50, 1, 500]);
    switch(&mut cpu, 0, 52, A, [49, 49, 1, 0]);
    switch(&mut cpu, 1, 52, A, [49, 49, 1, 490]);
    read(&mut cpu, 0, 100, [100, 100, 1, 0]);
    let tick = cpu.finish_tick().unwrap();
    assert_eq!(
        (tick.overflowed, attributed(&tick, 1)),
        (0, vec![(A, 50, 500)])
    );
}

#[test]
fn checkpoints_leave_only_the_change_around_a_missed_switch_unattributed() {
    let mut cpu = Attribution::new([2, 2]);
    let checkpoint =
        |cpu: &mut Attribution, owner: SampleOwner, [enabled, running, switches, count]: Words| {
            let values = &[switches, count];
            cpu.checkpoint(
                1,
                GroupTotals {
                    enabled,
                    running,
                    values,
                },
                on_cpu(owner, enabled),
            );
        };
    checkpoint(&mut cpu, A, [18, 18, 0, 180]);
    // The group is off its counters from 20 to 50.
    switch(&mut cpu, 0, 40, A, [40, 40, 1, 0]);
    checkpoint(&mut cpu, B, [53, 23, 0, 215]);
    switch(&mut cpu, 1, 80, B, [80, 50, 1, 350]);
    switch(&mut cpu, 0, 80, B, [80, 80, 2, 0]);
    read(&mut cpu, 0, 100, [100, 100, 2, 0]);
    assert_eq!(
        attributed(&cpu.finish_tick().unwrap(), 1),
        [
            (SampleOwner::Unattributed, 5, 35),
            (A, 18, 180),
            (B, 27, 135)
        ]
    );
}

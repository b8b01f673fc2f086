//! The arithmetic between the maps and the rows, on entries that are written out by hand.

use bytemuck::Zeroable;

use super::{
    accounting, modes,
    queued::QueuedTasks,
    sums::{SummedTask, SummedTasks, TickSpan},
    waits::WaitTotals,
};
use crate::source::linux::{
    bpf::programs::layout::{Accounting, RawQueued, RawWaits, SumsKey, TaskSums, WaitsKey},
    procfs::{ProcCounters, ProcField, TaskIds},
};

/// A task's totals after so many switches, of which every second one was voluntary.
fn after(switches: u64, run_wait: u64) -> Accounting {
    Accounting {
        user_time: 30 * switches,
        system_time: 10 * switches,
        run_wait,
        voluntary: switches / 2,
        involuntary: switches - switches / 2,
        ..Accounting::default()
    }
}

fn entry(time: u64, left_at: u64, first: Accounting, last: Accounting) -> TaskSums {
    let mut entry = TaskSums {
        first,
        last,
        left_at,
        ..TaskSums::zeroed()
    };
    entry.sums.time = time;
    entry.sums.values[0] = 2 * time;
    entry
}

/// The one task that has these entries, each on a CPU.
fn summed(entries: &[(u16, TaskSums)]) -> SummedTask {
    let mut tasks = SummedTasks::default();
    for &(cpu, entry) in entries {
        let key = SumsKey {
            cpu,
            ..SumsKey::zeroed()
        };
        tasks.add(&key, &entry, 1);
    }
    tasks.take_in_order().remove(0).1
}

fn tick(end: u64) -> TickSpan {
    TickSpan { end, length: 1000 }
}

#[test]
fn a_task_that_went_back_to_a_cpu_has_its_whole_accounting_in_any_order() {
    let there_and_back = (0, entry(300, 900, after(10, 50), after(20, 90)));
    let between = (1, entry(100, 500, after(14, 60), after(16, 70)));
    for entries in [[there_and_back, between], [between, there_and_back]] {
        let task = summed(&entries);
        let system_time = modes::system_times(&[&task])[0];
        let change = accounting::change(&task, system_time, &ProcCounters::default());
        assert_eq!(change[ProcField::RunWait], Some(40));
        assert_eq!(change[ProcField::VoluntarySwitches], Some(5));
        assert_eq!(change[ProcField::UserTime], Some(300));
        assert_eq!(change[ProcField::SystemTime], Some(100));
    }
}

#[test]
fn entries_of_one_cpu_from_two_flushes_are_added() {
    let task = summed(&[
        (3, entry(100, 100, after(2, 0), after(2, 0))),
        (3, entry(50, 150, after(2, 0), after(3, 0))),
    ]);
    let [(3, sums)] = &task.on_cpus[..] else {
        panic!("{task:?}");
    };
    assert_eq!((sums.time, sums.value(0)), (150, 300));
}

#[test]
fn a_wait_that_was_accounted_before_the_task_came_to_its_cpu_is_not_lost() {
    let earlier = summed(&[(0, entry(10, 10, after(2, 0), after(4, 100)))]);
    let moved = summed(&[(1, entry(10, 90, after(4, 160), after(5, 170)))]);
    let change = accounting::change(&moved, 0, &accounting::totals(&earlier));
    assert_eq!(change[ProcField::RunWait], Some(70));
}

#[test]
fn a_wait_for_a_cpu_belongs_to_the_ticks_in_which_it_passes() {
    let ids = TaskIds::main_thread(1);
    let mut queued = QueuedTasks::default();
    let mut preempted = summed(&[(0, entry(700, 700, after(0, 0), after(1, 0)))]);
    preempted.is_queued = true;
    assert_eq!(queued.wait_of(ids, &preempted, 0, tick(1000)), 300);
    assert_eq!(queued.finish_tick(tick(1000)), []);
    assert_eq!(queued.finish_tick(tick(2000)), [(ids, 1000)]);
    // It gets a CPU at 2200, and the kernel then accounts all of the wait.
    let running = summed(&[(0, entry(100, 2300, after(1, 0), after(2, 1500)))]);
    assert_eq!(queued.wait_of(ids, &running, 1500, tick(3000)), 200);
    assert_eq!(queued.finish_tick(tick(3000)), []);
}

#[test]
fn a_wait_in_state_d_belongs_to_the_ticks_in_which_it_passes() {
    let mut totals = WaitTotals::default();
    let mut in_tick = |io: i64, now: u64| {
        let raw = RawWaits {
            io,
            ..RawWaits::zeroed()
        };
        totals.update(&WaitsKey::zeroed(), &raw, now);
        let mut accounted = ProcCounters::ZERO;
        for waits in totals
            .finish_tick(TickSpan {
                end: 0,
                length: 1000,
            })
            .values()
        {
            waits.add_to(&mut accounted);
        }
        accounted[ProcField::IoWait]
    };
    // It blocks at 600, and wakes at 2250.
    assert_eq!(in_tick(-600, 1000), Some(400));
    assert_eq!(in_tick(-600, 2000), Some(1000));
    assert_eq!(in_tick(1650, 3000), Some(250));
    assert_eq!(in_tick(1650, 4000), Some(0));
}

#[test]
fn the_wait_of_a_woken_task_belongs_to_the_ticks_in_which_it_passes() {
    let ids = TaskIds::main_thread(1);
    let mut queued = QueuedTasks::default();
    // It is woken at 600, and gets a CPU at 2200.
    for (seen_at, wait) in [(1000, 400), (2000, 1000)] {
        let since = 600;
        queued.found.insert(ids, RawQueued { since, seen_at });
        assert_eq!(queued.finish_tick(tick(seen_at)), [(ids, wait)]);
    }
    let running = summed(&[(0, entry(100, 2300, after(1, 1600), after(2, 1600)))]);
    assert_eq!(queued.wait_of(ids, &running, 1600, tick(3000)), 200);
    assert_eq!(queued.finish_tick(tick(3000)), []);
}

#[test]
fn tasks_that_no_scheduler_tick_has_found_get_the_modes_of_their_relatives() {
    let task = |pid: u32, time: u64, user_time: u64, system_time: u64| {
        let last = Accounting {
            user_time,
            system_time,
            ..Accounting::default()
        };
        let mut entry = entry(time, 0, Accounting::default(), last);
        entry.identity.pid = pid;
        summed(&[(0, entry)])
    };
    // A jiffy is 40, so it finds one in four of the tasks that are in the kernel for 10.
    for pids in [[1, 1, 1, 1], [2, 3, 4, 5]] {
        let spinner = task(1, 400, 400, 0);
        let found = task(pids[0], 10, 0, 40);
        let [first, second, third] = [1, 2, 3].map(|index| task(pids[index], 10, 0, 0));
        assert_eq!(
            modes::system_times(&[&spinner, &found, &first, &second, &third]),
            [0, 10, 10, 10, 10]
        );
    }
}

#[test]
fn a_futex_wait_is_skipped_once_it_has_outlasted_a_tick_and_only_if_that_is_asked_for() {
    // It blocks at 600, and never wakes.
    let raw = RawWaits {
        futex: -600,
        ..RawWaits::zeroed()
    };
    for skips in [false, true] {
        let mut totals = WaitTotals::new(skips);
        assert!(totals.update(&WaitsKey::zeroed(), &raw, 800));
        assert!(totals.update(&WaitsKey::zeroed(), &raw, 1000));
        assert_eq!(totals.finish_tick(tick(1000)).len(), 1);
        assert_eq!(totals.update(&WaitsKey::zeroed(), &raw, 2000), !skips);
        assert_eq!(totals.finish_tick(tick(2000)).is_empty(), skips);
    }
}

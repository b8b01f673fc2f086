//! CPUs that come and go, and tasks that move between them.

use serde_json::Value;

use crate::support::{TABLE_COLLECTORS, assert_within, guest_only, json_lines, notes, rows, sum};

const SWITCH: &str = "/sys/devices/system/cpu/cpu1/online";

/// Five ticks, with CPU 1 offline from the second for `gap` seconds, and a loop on it in the fourth.
fn across_hotplug(by: &str, gap: f64) -> Vec<Value> {
    json_lines(&format!(
        "(sleep 1.3; echo 0 > {SWITCH}; sleep {gap}; echo 1 > {SWITCH}) &
         (sleep 4.5; exec taskset 2 load spin 100000000) &
         pmtop -b --format json -n 5 --by {by} -e instructions:u; wait"
    ))
}

fn assert_loop_has_its_row(gap: f64) {
    for collector in TABLE_COLLECTORS {
        let ticks = across_hotplug(&format!("process --collector {collector}"), gap);
        assert_within(
            sum(&rows(&ticks, "name", "load"), "instructions:u"),
            2e8,
            2.0,
        );
    }
}

#[test]
fn a_cpu_that_returns_within_a_tick_counts_again() {
    guest_only!();
    let ticks = across_hotplug("cpu", 0.1);
    assert_eq!(
        notes(&rows(&ticks[1..2], "cpu", 1)[0], "instructions:u"),
        ["not-counted"]
    );
    assert_within(
        sum(&rows(&ticks[4..], "cpu", 1), "instructions:u"),
        2e8,
        2.0,
    );
    assert_loop_has_its_row(0.1);
}

#[test]
fn an_offline_cpu_has_no_row_until_it_returns() {
    guest_only!();
    let ticks = across_hotplug("cpu", 2.0);
    assert_eq!(rows(&ticks[2..3], "cpu", 1), [Value::Null; 0]);
    assert_within(
        sum(&rows(&ticks[4..], "cpu", 1), "instructions:u"),
        2e8,
        2.0,
    );
    assert_loop_has_its_row(2.0);
}

#[test]
fn a_task_that_moves_is_counted_once() {
    guest_only!();
    let ticks = json_lines(
        "(sleep 0.3; exec taskset 1 load spin 150000000) & spinner=$!
         (sleep 0.45; taskset -p 2 $spinner > /dev/null) &
         pmtop -b --format json -n 1 -e instructions:u,task-clock; wait",
    );
    let spinner = rows(&ticks, "name", "load");
    assert_within(sum(&spinner, "instructions:u"), 3e8, 3.0);
    assert_within(sum(&spinner, "task-clock"), 3e8, 3.0);
}

#[test]
fn a_woken_task_waits_for_its_cpu_in_every_tick_until_it_gets_it() {
    guest_only!();
    // The kernel lets ordinary tasks run again after 0.95 s.
    let ticks = json_lines(
        "taskset 1 pmtop --format json -n 8 -d 0.1 -e run-wait &
         taskset 2 sleep 0.4 &
         taskset -p 1 $$ > /dev/null; usleep 200000; taskset 2 waits never & hog=$!
         usleep 800000; kill $hog; wait",
    );
    let mut starved = 0.0;
    for tick in ticks.chunks(1) {
        let mut sleeper = rows(tick, "name", "sleep");
        sleeper.retain(|row| row["busy_seconds"] == 0.0);
        let wait = sum(&sleeper, "run-wait");
        assert!(tick[0]["total"]["counts"]["run-wait"].as_f64() >= Some(wait));
        starved += wait;
    }
    assert!(starved > 0.3e9, "{ticks:?}");
}

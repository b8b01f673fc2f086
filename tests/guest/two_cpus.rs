//! CPUs that come and go, and tasks that move between them.

use serde_json::Value;

use crate::support::{assert_within, guest_only, json_lines, notes, rows, sum};

const SWITCH: &str = "/sys/devices/system/cpu/cpu1/online";

/// Five ticks, with CPU 1 offline from the second for `gap` seconds, and a loop on it in the fourth.
fn across_hotplug(by: &str, gap: f64) -> Vec<Value> {
    json_lines(&format!(
        "(sleep 1.3; echo 0 > {SWITCH}; sleep {gap}; echo 1 > {SWITCH}) &
         (sleep 4.3; exec taskset 2 load spin 100000000) &
         pmtop -b --format json -n 5 --by {by} -e instructions:u; wait"
    ))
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
    assert_within(
        sum(
            &rows(&across_hotplug("process", 0.1), "name", "load"),
            "instructions:u",
        ),
        2e8,
        2.0,
    );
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
    assert_within(
        sum(
            &rows(&across_hotplug("process", 2.0), "name", "load"),
            "instructions:u",
        ),
        2e8,
        2.0,
    );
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

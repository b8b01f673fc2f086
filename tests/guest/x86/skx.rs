//! Skylake, with two sockets of two cores of two threads.

use serde_json::Value;

use crate::support::{
    as_user, assert_within, guest_only, json_lines, notes, rows, set_paranoid, stat, value,
};

const C6: &str = "cstate_core/c6-residency/";

fn tick(flags: &str) -> Vec<Value> {
    json_lines(&format!("pmtop --format json -n 1 {flags}"))
}

#[test]
fn counting_both_threads_of_a_core_is_said_to_need_a_lower_paranoid_level() {
    guest_only!();
    for level in [2, 1] {
        set_paranoid(level);
        let script = "pmtop stat --format json -o - -e cpu/event=0x3c,any=1/ -- true";
        let warnings = json_lines(&as_user(script))[0]["warnings"].to_string();
        assert!(
            warnings.contains("perf_event_paranoid=0") && !warnings.contains("SELinux"),
            "{warnings}"
        );
    }
}

#[test]
fn a_c_state_is_counted_for_each_core() {
    guest_only!();
    // A quarter of the time-stamp counter's ticks.
    for (by, count, cores) in [("core", 4, 1.0), ("socket", 2, 2.0)] {
        let tick = tick(&format!("--by {by} -e {C6}"));
        assert_eq!(rows(&tick, "kind", by).len(), count);
        for row in rows(&tick, "kind", by) {
            assert_within(value(&row, C6), cores * 2.5e8, 1.0);
        }
        assert_within(value(&tick[0]["total"], C6), 1e9, 1.0);
    }
    let by_cpu = tick(&format!("--by cpu -e {C6}"));
    assert_eq!(notes(&rows(&by_cpu, "cpu", 0)[0], C6), ["unsupported"]);
    let one_core = tick(&format!("-C 2,3 --by core -e {C6}"));
    assert_within(value(&one_core[0]["rows"][0], C6), 2.5e8, 1.0);
}

#[test]
fn a_recording_keeps_each_cores_c_state() {
    guest_only!();
    let ticks = json_lines(&format!(
        "pmtop record -f -o /tmp/r -n 1 -e {C6}; pmtop replay /tmp/r --format json --by core -e {C6}"
    ));
    assert_within(value(&ticks[0]["rows"][3], C6), 2.5e8, 1.0);
}

#[test]
fn each_socket_has_its_own_power() {
    guest_only!();
    let tick = tick("--by socket -e watts-pkg,watts-ram");
    for (socket, watts) in [(0, 100.0), (1, 200.0)] {
        let row = &rows(&tick, "socket", socket)[0];
        assert_within(value(row, "watts-pkg"), watts, 1.0);
        assert_within(value(row, "watts-ram"), watts / 5.0, 1.0);
    }
    assert_within(
        value(&stat("-a -e watts-pkg -- sleep 1"), "watts-pkg"),
        300.0,
        1.0,
    );
}

#[test]
fn a_thread_that_is_alone_on_its_core_has_all_its_slots() {
    guest_only!();
    // These events are multiplexed, so the run has to be long beside the program's start.
    let report = stat("-e retiring,backend-bound -- load spin 400000000");
    assert_within(value(&report, "retiring"), 0.15, 2.0);
    assert_within(value(&report, "backend-bound"), 0.55, 2.0);
}

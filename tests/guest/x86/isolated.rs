//! Sapphire Rapids with two sockets of two CPUs, of which the second socket's are isolated.

use std::fs;

use super::set_watchdog;
use crate::support::{assert_within, guest_only, json_lines, notes, rows, sh, stat, value};

/// The function call interrupts that each CPU has served.
fn interrupts() -> Vec<u64> {
    let table = fs::read_to_string("/proc/interrupts").unwrap();
    let line = table
        .lines()
        .find_map(|line| line.trim().strip_prefix("CAL:"))
        .unwrap();
    line.split_whitespace()
        .map_while(|count| count.parse().ok())
        .collect()
}

/// Those that a script sends to `cpu`, beyond the ones with which any counting begins and ends: the
/// kernel patches its code on all CPUs for the first and last event of a kind.
fn interrupts_of(cpu: usize, script: &str) -> u64 {
    let holder = "perf stat -o /dev/null -e cs,faults,migrations,major-faults,minor-faults,cycles,task-clock,cpu-clock,cgroup-switches";
    sh(&format!(
        "taskset 1 {holder} sleep 999 > /dev/null 2>&1 & echo $! > /tmp/holder; sleep 2"
    ));
    let before = interrupts()[cpu];
    sh(script);
    let after = interrupts()[cpu];
    sh("kill $(cat /tmp/holder) $(pidof sleep)");
    after - before
}

#[test]
fn isolated_cpus_are_never_interrupted() {
    guest_only!();
    set_watchdog(false);
    let script = "pmtop list; pmtop doctor
        for flags in '' '--by cpu' '-- sleep 1'; do
            pmtop -b -n 2 -d 0.3 -e mflops,l2-mpki,dTLB-mpki,vector-share,slots,watts-pkg,cstate_core/c6-residency/ $flags || exit
        done";
    let found = [2, 3].map(|cpu| interrupts_of(cpu, script));
    set_watchdog(true);
    assert_eq!(found, [0, 0]);
}

#[test]
fn only_the_cpus_that_are_named_are_interrupted() {
    guest_only!();
    let script = "taskset 2 pmtop -b -n 2 -d 0.3 -C 1 -e mflops,l2-mpki,vector-share,watts-pkg";
    assert_eq!(interrupts_of(2, script), 0);
    let named = "pmtop -b -n 2 -d 0.3 -C 2 -e ipc";
    assert!(interrupts_of(2, named) > 0);
}

#[test]
fn power_that_is_read_on_an_isolated_cpu_is_missing_and_says_why() {
    guest_only!();
    let ticks = json_lines("pmtop --format json -n 1 -e watts-pkg");
    let total = &ticks[0]["total"];
    assert_eq!(notes(total, "watts-pkg"), ["machine-wide", "partial"]);
    let said = sh("pmtop -b -n 1 -d 0.1 -e watts-pkg 2>&1");
    assert!(said.contains("CPU 2") && said.contains("-C"), "{said}");

    let named = json_lines("pmtop --format json -n 1 -C 0-3 --by socket -e watts-pkg");
    assert_within(
        value(&rows(&named, "socket", 1)[0], "watts-pkg"),
        200.0,
        1.0,
    );
    let of_first_socket = value(&rows(&named, "socket", 0)[0], "watts-pkg");
    assert_within(value(total, "watts-pkg"), of_first_socket, 1.0);
}

#[test]
fn stat_of_all_cpus_includes_the_isolated_ones() {
    guest_only!();
    let report = stat("-a -e instructions:u,cpu-clock -- taskset 8 load spin 50000000");
    assert_within(value(&report, "instructions:u"), 1e8, 3.0);
    assert_within(
        value(&report, "cpu-clock"),
        4e9 * report["seconds"].as_f64().unwrap(),
        3.0,
    );
}

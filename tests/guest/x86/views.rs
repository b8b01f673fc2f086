//! Every built-in view, on every model, against the values that its rates imply.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    implied::{self, Core},
    set_watchdog,
};
use crate::{
    model,
    support::{assert_within, guest_only, json_lines, notes, rows, value},
};

const VIEWS: [&str; 10] = [
    "overview",
    "cache",
    "tlb",
    "branch",
    "topdown",
    "flops",
    "memory",
    "contention",
    "power",
    "kernel",
];

/// The most that a loop alone on its CPU has of each column that needs no PMU.
const SOFTWARE: [(&str, f64); 9] = [
    ("page-faults", 0.0),
    ("minor-faults", 0.0),
    ("major-faults", 0.0),
    ("cpu-migrations", 10.0),
    ("context-switches", 100.0),
    ("kernel-share", 0.05),
    ("run-wait-percent", 5.0),
    ("steal-percent", 0.0),
    ("throttled-percent", 0.0),
];

fn lookup(values: &[(&str, f64)], column: &str) -> Option<f64> {
    let (_, value) = values.iter().find(|(name, _)| *name == column)?;
    Some(*value)
}

#[track_caller]
fn assert_implied(row: &Value, column: &str, expected: f64) {
    let notes = notes(row, column);
    let is_fair = |note: &&str| ["estimated", "machine-wide", "from-proc"].contains(note);
    assert!(notes.iter().all(is_fair), "{column} in {row}");
    let found = value(row, column);
    // The group that BPF pauses comes and goes more often, and loses more to the kernel's work.
    let is_fair_estimate = notes.contains(&"estimated") && (found / expected - 1.0).abs() < 0.045;
    let is_right = implied::is_close(column, found, expected) || is_fair_estimate;
    assert!(is_right, "{column} should be {expected} in {row}");
}

/// `way` holds flags that may use `$spinner`; the loop's row has `key` with the value `wanted`.
fn check_views(cpu: u32, way: &str, key: &str, wanted: Value) {
    let (of_core, of_package) = (implied::of_core(Core::of(cpu)), implied::of_package());
    // The guest's CPUs share one clock, so pmtop's own start takes time from whichever group counts
    // then. With `-p` that is up to 9 ms, which a longer tick has to dilute.
    let delay = if way.starts_with("-p") { 0.6 } else { 0.3 };
    let ticks = json_lines(&format!(
        "taskset {} load spin 99000000000 & spinner=$!; sleep 0.05
         for view in {}; do taskset {} pmtop --format json -n 1 -d {delay} --view $view {way}; done; kill $spinner",
        1 << cpu,
        VIEWS.join(" "),
        2 >> cpu,
    ));
    assert_eq!(ticks.len(), VIEWS.len());
    let mut seen = BTreeSet::new();
    for tick in ticks.chunks(1) {
        let row = &rows(tick, key, wanted.clone())[0];
        for column in row["values"].as_object().unwrap().keys() {
            if let Some(expected) = lookup(&of_core, column) {
                assert_implied(row, column, expected);
            } else if let Some(expected) = lookup(&of_package, column) {
                assert_implied(&tick[0]["total"], column, expected);
                assert_eq!(notes(row, column), ["unsupported"], "{column} in {row}");
            } else if column == "cpu-percent" {
                assert_within(value(row, column), 100.0, 3.0);
            } else if let Some(found) = row["values"][column].as_f64() {
                assert!(
                    Some(found) <= lookup(&SOFTWARE, column),
                    "{column} in {row}"
                );
            } else {
                assert_eq!(notes(row, column), ["unsupported"], "{column} in {row}");
            }
            seen.insert(column.clone());
        }
        let warnings = tick[0]["warnings"].to_string();
        assert!(!warnings.contains("another program"), "{warnings}");
    }
    for (column, _) in of_core.iter().chain(&of_package) {
        assert!(seen.contains(*column), "no view has {column}");
    }
}

/// On each core type, with the watchdog on and off.
fn in_each_setting(check: impl Fn(u32)) {
    super::slow_down_multiplexing();
    for watchdog in [true, false] {
        set_watchdog(watchdog);
        check(0);
        if model::name() == "adl" {
            check(1);
        }
    }
    set_watchdog(true);
}

#[test]
fn by_process() {
    guest_only!();
    in_each_setting(|cpu| check_views(cpu, "--collector bpf", "name", "load".into()));
    in_each_setting(|cpu| check_views(cpu, "--collector switches", "name", "load".into()));
}

#[test]
fn by_cpu() {
    guest_only!();
    in_each_setting(|cpu| check_views(cpu, "--by cpu", "cpu", cpu.into()));
}

#[test]
fn of_one_process() {
    guest_only!();
    for collector in ["bpf", "threads"] {
        let way = format!("-p $spinner --collector {collector}");
        in_each_setting(|cpu| check_views(cpu, &way, "name", "load".into()));
    }
}

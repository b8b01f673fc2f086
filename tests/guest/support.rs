//! Shell commands in the guest, whose PATH has pmtop, perf, the workloads and the examples.

use std::{
    fs,
    process::{Command, Output},
};

use serde_json::Value;

/// Starts every test: skips it outside the guest, and resets what an earlier one may have changed.
macro_rules! guest_only {
    () => {
        if !crate::support::enter() {
            return;
        }
    };
}
pub(crate) use guest_only;

pub fn enter() -> bool {
    let inside = crate::skip::is_in_guest();
    if inside {
        set_paranoid(3);
    } else {
        crate::skip::skip_always_allowed("tests/guest/run");
    }
    inside
}

pub fn set_paranoid(level: i32) {
    fs::write("/proc/sys/kernel/perf_event_paranoid", level.to_string()).unwrap();
}

pub fn try_sh(script: &str) -> Output {
    Command::new("sh").args(["-c", script]).output().unwrap()
}

/// The standard output of a script that must succeed.
#[track_caller]
pub fn sh(script: &str) -> String {
    let output = try_sh(script);
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The script, to be run by the unprivileged account.
pub fn as_user(script: &str) -> String {
    format!(
        "su user -c 'PATH=/usr/local/bin:$PATH; {}'",
        script.replace('\'', "'\\''")
    )
}

/// The JSON object on each line of a script's output.
#[track_caller]
pub fn json_lines(script: &str) -> Vec<Value> {
    sh(script)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}")))
        .collect()
}

/// The collectors of the process table that read counters.
pub const TABLE_COLLECTORS: [&str; 2] = ["bpf", "switches"];

pub const STAT: &str = "pmtop stat --format json -o -";

#[track_caller]
pub fn stat(arguments: &str) -> Value {
    json_lines(&format!("{STAT} {arguments}")).remove(0)
}

/// Of a row, a region or the report of `stat`.
#[track_caller]
pub fn value(figures: &Value, name: &str) -> f64 {
    let value = figures["values"][name].as_f64();
    value.unwrap_or_else(|| panic!("no {name} in {figures}"))
}

/// The rows of all ticks in which `key` has this value.
pub fn rows(ticks: &[Value], key: &str, value: impl Into<Value>) -> Vec<Value> {
    let value = value.into();
    let all = ticks
        .iter()
        .flat_map(|tick| tick["rows"].as_array().unwrap());
    all.filter(|row| row[key] == value).cloned().collect()
}

#[track_caller]
pub fn sum(rows: &[Value], event: &str) -> f64 {
    rows.iter()
        .map(|row| {
            row["counts"][event]
                .as_f64()
                .unwrap_or_else(|| panic!("no {event} in {row}"))
        })
        .sum()
}

pub fn notes<'a>(row: &'a Value, column: &str) -> Vec<&'a str> {
    row["notes"][column]
        .as_array()
        .into_iter()
        .flatten()
        .map(|note| note.as_str().unwrap())
        .collect()
}

#[track_caller]
pub fn assert_within(found: f64, expected: f64, percent: f64) {
    let error = (found - expected).abs();
    assert!(
        error <= expected.abs() * percent / 100.0,
        "{found} is not within {percent}% of {expected}"
    );
}

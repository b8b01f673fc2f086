//! `stat`, regions, a recording and `serve`, against the values that the guest's rates imply.

use serde_json::Value;

use super::implied::{self, Core};
use crate::{
    model,
    support::{guest_only, json_lines, rows, sh, stat, value},
};

/// The columns of all views that are no rates of time, in two sets with the flags that ask for them.
///
/// The second set is multiplexed. Top-down shares are differences of counts, which would magnify the
/// error of counts from different groups, so they are asked for as their view does: together.
fn ratios() -> Vec<(Vec<(&'static str, f64)>, String)> {
    super::slow_down_multiplexing();
    let (top_down, others): (Vec<_>, Vec<_>) = implied::of_core(Core::of(0))
        .into_iter()
        .filter(|(name, _)| !["instructions", "branches"].contains(name))
        .partition(|(name, _)| implied::TOP_DOWN.contains(name));
    let mut sets = Vec::new();
    for columns in [top_down, others] {
        let names: Vec<&str> = columns.iter().map(|(name, _)| *name).collect();
        let flag = format!("-e {}", names.join(","));
        sets.push((columns, flag));
    }
    sets
}

#[track_caller]
fn assert_all(columns: &[(&str, f64)], found: impl Fn(&str) -> f64) {
    for (column, expected) in columns {
        let found = found(column);
        assert!(
            implied::is_close(column, found, *expected),
            "{column} is {found} and not {expected}"
        );
    }
}

/// The rounds of a loop that runs for so many seconds.
fn rounds(seconds: f64) -> u64 {
    (seconds * model::instructions_per_second() / 2.0) as u64
}

#[test]
fn stat_has_every_views_values() {
    guest_only!();
    for (columns, flag) in ratios() {
        let report = stat(&format!("{flag} -- load spin {}", rounds(2.0)));
        assert_all(&columns, |column| value(&report, column));
    }

    let of_package = implied::of_package();
    let names: Vec<&str> = of_package.iter().map(|(name, _)| *name).collect();
    let report = stat(&format!("-a -e {} -- sleep 1", names.join(",")));
    assert_all(&of_package, |column| value(&report, column));
}

#[test]
fn a_region_has_every_views_values() {
    guest_only!();
    let mut columns: Vec<_> = ratios().into_iter().flat_map(|(set, _)| set).collect();
    columns.extend(implied::of_package());
    // A region holds only so many counters.
    for columns in columns.chunks(6) {
        let names: Vec<&str> = columns.iter().map(|(name, _)| *name).collect();
        let flags = format!(
            "--region -e {} -- marked spin {}",
            names.join(","),
            rounds(0.2)
        );
        let report = stat(&flags);
        assert_all(columns, |column| value(&report["regions"][0], column));
    }
}

#[test]
fn a_recording_has_every_views_values() {
    guest_only!();
    for (columns, flag) in ratios() {
        let ticks = json_lines(&format!(
        "load spin 99000000000 & pmtop record -f -o /tmp/r -n 1 -d 1.5 {flag},watts-pkg; kill $!
         pmtop replay /tmp/r --format json {flag},watts-pkg"
    ));
        let row: &Value = &rows(&ticks, "name", "load")[0];
        assert_all(&columns, |column| value(row, column));
        assert_all(&[("watts-pkg", 100.0)], |column| {
            value(&ticks[0]["total"], column)
        });
    }
}

#[test]
fn serve_has_every_views_values() {
    guest_only!();
    for (columns, flag) in ratios() {
        check_page(&columns, &flag);
    }
}

fn check_page(columns: &[(&str, f64)], flag: &str) {
    // The first tick's page: making one takes the guest's only clock from some group of the next tick.
    let page = sh(&format!(
        "taskset 1 load spin 99000000000 & spinner=$!
         taskset 2 pmtop serve -d 2 {flag},watts-pkg > /dev/null 2>&1 & sleep 3
         wget -q -O - http://127.0.0.1:9537/metrics; kill $! $spinner; wait"
    ));
    let series = |name: &str, label: &str| -> f64 {
        let start = format!("pmtop_{}{{{label}", name.to_lowercase().replace('-', "_"));
        let line = page.lines().find(|line| line.starts_with(&start));
        let line = line.unwrap_or_else(|| panic!("no {start} in {page}"));
        line.rsplit(' ').next().unwrap().parse().unwrap()
    };
    let on_cpu = |name: &str| series(name, "cpu=\"0\"");
    assert_all(columns, |column| {
        if implied::TOP_DOWN.contains(&column) || column.ends_with("-share") {
            on_cpu(&format!("{column}-ratio"))
        } else {
            on_cpu(column)
        }
    });
    assert_all(&[("pkg_watts", 100.0)], |name| series(name, "socket=\"0\""));
}

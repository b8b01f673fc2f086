//! Known counts on real counters. The guest retires one instruction a nanosecond,
//! and `load spin N` retires 2N.

use serde_json::Value;

use crate::{
    model,
    support::{TABLE_COLLECTORS, assert_within, guest_only, json_lines, notes, rows, sh, sum},
};

/// Ticks of pmtop with these flags, beside a loop that began before it.
fn beside_a_spinner(flags: &str) -> Vec<Value> {
    json_lines(&format!(
        "load spin 99000000000 & spinner=$!; pmtop -b --format json -n 2 -d 0.4 {flags}; kill $spinner"
    ))
}

fn spinner_rows(flags: &str) -> Vec<Vec<Value>> {
    let ways = [
        ("--by process", "name", "load"),
        ("--collector switches", "name", "load"),
        ("--by cpu", "kind", "cpu"),
        ("-p $spinner --collector threads", "name", "load"),
        ("-p $spinner", "name", "load"),
    ];
    let rows = ways
        .map(|(way, key, value)| rows(&beside_a_spinner(&format!("{way} {flags}")), key, value));
    assert!(rows.iter().all(|rows| rows.len() == 2), "{rows:?}");
    rows.into()
}

#[test]
fn a_loop_is_charged_its_instructions_as_perf_counts_them() {
    guest_only!();
    let ticks = json_lines(
        "(sleep 0.3; exec load spin 500000000) & pmtop -b --format json -n 4 -d 0.5 -e instructions:u,ipc; wait",
    );
    let spinner = rows(&ticks, "name", "load");
    assert_within(sum(&spinner, "instructions:u"), 1e9, 1.0);
    assert_within(
        spinner[1]["values"]["ipc"].as_f64().unwrap(),
        model::ipc(),
        1.0,
    );

    let perf = sh("perf stat -x, -e instructions:u load spin 500000000 2>&1");
    assert_within(
        sum(&spinner, "instructions:u"),
        perf.split(',').next().unwrap().parse().unwrap(),
        1.0,
    );
}

#[test]
fn loops_that_share_a_cpu_each_get_their_own_count() {
    guest_only!();
    let ticks = json_lines(
        "for n in 20 50 100; do cp $(which load) /tmp/spin$n; (sleep 0.3; exec /tmp/spin$n spin ${n}000000) & done
         pmtop -b --format json -n 2 -d 0.5 -e instructions:u; wait",
    );
    for (name, expected) in [("spin20", 4e7), ("spin50", 1e8), ("spin100", 2e8)] {
        assert_within(
            sum(&rows(&ticks, "name", name), "instructions:u"),
            expected,
            1.0,
        );
    }
    for tick in ticks.chunks(1) {
        let total = tick[0]["total"]["counts"]["instructions:u"]
            .as_f64()
            .unwrap();
        assert_eq!(
            sum(tick[0]["rows"].as_array().unwrap(), "instructions:u"),
            total
        );
    }
}

#[test]
fn the_default_columns_are_exact_everywhere() {
    guest_only!();
    for row in spinner_rows("").concat() {
        assert_eq!(notes(&row, "instructions-per-cycle"), [""; 0], "{row}");
        assert_within(
            row["values"]["instructions-per-cycle"].as_f64().unwrap(),
            model::ipc(),
            1.0,
        );
    }
}

#[test]
fn more_events_than_counters_are_estimated_within_three_percent() {
    guest_only!();
    let events = model::too_many_events();
    for row in spinner_rows(&format!("-e {}", model::list(&events))).concat() {
        for (event, rate) in &events {
            assert_within(row["values"][event].as_f64().unwrap(), 1e9 * rate, 3.0);
            assert_eq!(notes(&row, event), ["estimated"], "{row}");
            assert_within(row["coverage"][event].as_f64().unwrap(), 0.5, 25.0);
        }
    }
}

#[test]
fn strict_withholds_estimates_but_not_software_events() {
    guest_only!();
    let events = model::too_many_events();
    for row in spinner_rows(&format!("--strict -e page-faults,{}", model::list(&events))).concat() {
        assert!(row["values"]["page-faults"].is_number(), "{row}");
        for (event, _) in &events {
            assert_eq!(
                (&row["values"][event], notes(&row, event)),
                (&Value::Null, vec!["multiplexed"]),
                "{row}"
            );
        }
    }
}

#[test]
fn a_command_is_exact_on_counters_too_few_to_hold_it_twice() {
    guest_only!();
    let events = model::list(&model::events(model::counters().0 - 1));
    let ticks = json_lines(&format!(
        "pmtop -b --format json -d 0.2 --collector threads -e {events} -- sh -c 'load spin 250000000 & load spin 250000000; wait'"
    ));
    let totals: Vec<Value> = ticks.iter().map(|tick| tick["total"].clone()).collect();
    assert_within(sum(&totals, "instructions:u"), 1e9, 1.0);
    assert!(
        totals
            .iter()
            .all(|total| notes(total, "instructions:u").is_empty()),
        "{totals:?}"
    );
    let settled = rows(&ticks[2..3], "name", "load");
    assert_eq!(settled.len(), 2);
    assert!(
        settled
            .iter()
            .all(|row| notes(row, "instructions:u").is_empty()),
        "{settled:?}"
    );
}

#[test]
fn a_competing_perf_sends_no_count_to_the_wrong_process() {
    guest_only!();
    // The sleeper shares the CPU with the spinner, but retires next to nothing in user mode.
    let ticks = json_lines(&format!(
        "cp $(which load) /tmp/sleeper; /tmp/sleeper faults-per-s 100 99 & sleeper=$!
         load spin 99000000000 & spinner=$!
         (sleep 0.3; exec perf stat -a -o /dev/null -e '{{{}}}' sleep 1.5) & perf=$!
         pmtop -b --format json -n 5 -d 0.4 --collector switches -e instructions:u,cycles,cpu-percent; kill $sleeper $spinner; wait $perf",
        model::list(&model::largest_group())
    ));
    for row in rows(&ticks, "name", "sleeper") {
        assert!(
            row["values"]["instructions:u"]
                .as_f64()
                .is_none_or(|rate| rate < 1e6),
            "{row}"
        );
    }
    let spinner = rows(&ticks, "name", "load");
    assert!(
        spinner.iter().all(|row| row["values"]["instructions:u"]
            .as_f64()
            .is_none_or(|rate| rate < 1.03e9)),
        "{spinner:?}"
    );
    assert!(sum(&rows(&ticks, "kind", "unattributed"), "instructions:u") > 1e6);
    // Having noticed, pmtop keeps its software events clear of the contest.
    let later = &rows(&ticks[3..4], "name", "load")[0];
    assert_within(later["values"]["cpu-percent"].as_f64().unwrap(), 100.0, 3.0);
    assert_eq!(notes(later, "instructions:u"), ["estimated"]);
    assert_within(
        later["values"]["instructions:u"].as_f64().unwrap(),
        1e9,
        5.0,
    );
}

#[test]
fn a_group_is_split_when_pinned_events_hold_counters() {
    guest_only!();
    let (pinned, events) = (model::pinned_events(3), model::list(&model::events(5)));
    let ticks = json_lines(&format!(
        "perf stat -a -o /dev/null -e {pinned} sleep 2 & perf=$!; sleep 0.5
         load spin 99000000000 & spinner=$!
         pmtop -b --format json -n 2 -d 0.4 -e {events}; kill $spinner; wait $perf",
    ));
    for row in rows(&ticks, "name", "load") {
        assert_eq!(notes(&row, "instructions:u"), ["estimated"], "{row}");
        assert_within(row["values"]["instructions:u"].as_f64().unwrap(), 1e9, 3.0);
    }
}

#[test]
fn a_throttled_cgroup_shows_its_time() {
    guest_only!();
    let ticks = json_lines(
        "cd /sys/fs/cgroup; echo +cpu > cgroup.subtree_control; mkdir limited; echo '20000 100000' > limited/cpu.max
         load spin 99000000000 & spinner=$!; echo $spinner > limited/cgroup.procs
         pmtop -b --format json -n 2 --by cgroup -e throttled-time,instructions:u; kill $spinner",
    );
    let limited = rows(&ticks[1..], "cgroup", "/limited");
    assert_within(sum(&limited, "throttled-time"), 8e8, 15.0);
    assert_within(sum(&limited, "instructions:u"), 2e8, 15.0);
}

#[test]
fn short_lived_processes_count_in_the_cgroup_that_they_moved_to() {
    guest_only!();
    for collector in TABLE_COLLECTORS {
        let ticks = json_lines(&format!(
            "cd /sys/fs/cgroup; mkdir -p jobs/one
         (sleep 0.3; echo 0 > jobs/one/cgroup.procs; exec load forks 20 1000) &
         pmtop -b --format json -n 1 --collector {collector} --by cgroup -e faults; wait",
        ));
        assert_within(
            sum(&rows(&ticks, "cgroup", "/jobs/one"), "faults"),
            20_000.0,
            5.0,
        );
    }
}

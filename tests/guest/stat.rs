//! `stat`, regions and the library on real counters, and uprobes, which are named in tracefs.

use std::{path::Path, process::Command};

use crate::{
    beside_perf, model,
    support::{
        STAT, as_user, assert_within, guest_only, json_lines, notes, set_paranoid, sh, stat, sum,
        try_sh, value,
    },
};

const LOOKUPS: &str = "uprobe:marked:lookup";

fn too_many() -> String {
    model::list(&model::too_many_events())
}

/// The number that follows `label` in an example's output.
#[track_caller]
fn after(label: &str, text: &str) -> f64 {
    let (_, rest) = text.split_once(label).unwrap_or_else(|| panic!("{text}"));
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn stat_agrees_with_perf_and_with_the_loop() {
    guest_only!();
    let report = stat("-e instructions:u,instructions,cycles -- load spin 100000000");
    assert_within(value(&report, "instructions:u"), 2e8, 0.1);
    for event in ["instructions", "cycles"] {
        let perfs =
            beside_perf::perf_count(event, Command::new("load").args(["spin", "100000000"]))
                .unwrap();
        assert_within(value(&report, event), perfs, 1.0);
    }
}

#[test]
fn the_check_that_hosts_with_a_pmu_run_passes() {
    guest_only!();
    beside_perf::assert_counts_agree(&|| Command::new("pmtop"), Path::new("load"));
}

#[test]
fn stats_default_set_is_exact() {
    guest_only!();
    let report = stat("-- load spin 100000000");
    assert_within(value(&report, "instructions-per-cycle"), model::ipc(), 1.0);
    assert_within(value(&report, "gigahertz"), 1.0 / model::ipc(), 1.0);
    assert_eq!(report["notes"], serde_json::json!({}));
}

#[test]
fn an_estimate_is_marked_withheld_by_strict_and_passes_no_condition() {
    guest_only!();
    let too_many = too_many();
    let estimated = stat(&format!("-e {too_many} -- load spin 300000000"));
    assert_within(value(&estimated, "instructions:u"), 6e8, 3.0);
    assert_eq!(notes(&estimated, "instructions:u"), ["estimated"]);
    assert!(estimated["coverage"]["instructions:u"].as_f64().unwrap() < 0.9);

    let strict = stat(&format!(
        "--strict -e {too_many},faults -- load spin 100000000"
    ));
    assert_eq!(notes(&strict, "instructions:u"), ["multiplexed"]);
    assert!(value(&strict, "faults") > 0.0);

    let guarded =
        format!("{STAT} -e {too_many} --fail-if 'instructions < 0' -- load spin 100000000");
    assert_eq!(try_sh(&guarded).status.code(), Some(124));
}

#[test]
fn three_percent_more_instructions_fail_a_condition_and_one_percent_passes() {
    guest_only!();
    sh("pmtop stat --format json -o /tmp/base.json -- load spin 100000000");
    let status = |rounds: u64| {
        let condition = "--fail-if 'instructions > 1.02 * baseline(instructions)'";
        let script =
            format!("pmtop stat --baseline /tmp/base.json {condition} -- load spin {rounds}");
        try_sh(&script).status.code()
    };
    assert_eq!(
        (status(101_000_000), status(103_000_000)),
        (Some(0), Some(124))
    );
}

#[test]
fn a_comparison_finds_one_percent_more_instructions() {
    guest_only!();
    let commands = "'load spin 20000000' 'load spin 20200000' 'load spin 20000000'";
    let script = format!("pmtop compare --format json -r 3 -e instructions:u {commands}");
    let report = &json_lines(&script)[0];
    let [more, same] = [1, 2].map(|at| &report["commands"][at]["changes"]["instructions:u"]);
    assert_within(more["change"].as_f64().unwrap(), 0.01, 2.0);
    assert_eq!(
        [&more["verdict"], &same["verdict"]],
        ["worse", "no-difference"]
    );
}

#[test]
fn a_region_has_its_own_instructions_also_when_events_are_multiplexed() {
    guest_only!();
    let exact = stat("--region -e instructions:u,ipc -- marked spin 10000000");
    assert_within(value(&exact["regions"][0], "instructions:u"), 2e7, 0.01);
    assert_within(value(&exact["regions"][0], "ipc"), model::ipc(), 1.0);

    let too_many = too_many();
    let estimated = stat(&format!("--region -e {too_many} -- marked spin 200000000"));
    assert_within(value(&estimated["regions"][0], "instructions:u"), 4e8, 3.0);
    assert_eq!(
        notes(&estimated["regions"][0], "instructions:u"),
        ["estimated"]
    );
}

#[test]
fn with_no_perf_events_at_all_times_and_faults_remain() {
    guest_only!();
    for flags in [
        "-- load faults 20000",
        "--region -- marked threads",
        "--region -- regions",
    ] {
        let script = as_user(&format!(
            "{STAT} -e page-faults,task-clock,instructions {flags}"
        ));
        let report = &json_lines(&script)[0];
        assert_within(value(report, "page-faults"), 20_000.0, 1.0);
        assert_eq!(notes(report, "page-faults"), ["from-proc"]);
        assert_eq!(notes(report, "instructions"), ["permission-denied"]);
        assert!(value(report, "task-clock") > 0.0 && report["system_seconds"].as_f64() > Some(0.0));
    }
}

#[test]
fn the_library_and_the_collector_count_the_loop() {
    guest_only!();
    let counted = sh("event_counter");
    assert_within(after("instructions:u", &counted), 2e8, 1.0);
    assert_within(after("instructions-per-cycle", &counted), model::ipc(), 1.0);

    let collected = sh("collector");
    let samples: Vec<_> = collected
        .lines()
        .filter(|line| line.starts_with("compute"))
        .collect();
    assert!(
        samples.len() >= 4 && collected.ends_with("4 dropped\n"),
        "{collected}"
    );
    for sample in samples {
        assert_within(after("instructions=", sample), 1e7, 1.0);
        assert_within(after("ipc=", sample), model::ipc(), 1.0);
    }
}

#[test]
fn the_collector_says_when_it_is_denied_or_crowded_out() {
    guest_only!();
    let denied = sh(&as_user("collector"));
    assert_eq!(
        denied.matches(" permission-denied wall=").count(),
        8,
        "{denied}"
    );
    set_paranoid(2);
    assert_eq!(sh(&as_user("collector")).matches(" valid ").count(), 8);

    let pinned = model::pinned_events(0);
    let crowded = sh(&format!("perf stat -a -o /dev/null -e {pinned} collector"));
    assert_eq!(
        crowded.matches(" multiplexed wall=").count(),
        8,
        "{crowded}"
    );
    assert!(!crowded.contains("ipc=") && !crowded.contains("instructions="));
}

#[test]
fn a_functions_calls_are_counted_in_threads_and_children_and_no_probe_is_left() {
    guest_only!();
    let report = stat(&format!(
        "-e {LOOKUPS} -m \"each=faults/'{LOOKUPS}'\" -- marked calls 1000"
    ));
    assert_eq!(value(&report, LOOKUPS), 2000.0);
    assert_within(value(&report, "each"), 10.0, 1.0);

    let tree = "sh -c 'sleep 0.3; marked calls 10 && marked calls 20 && marked churn 5'";
    assert_eq!(
        value(&stat(&format!("-r 2 -e {LOOKUPS} -- {tree}")), LOOKUPS),
        65.0
    );
    let attached = json_lines(&format!("{tree} & {STAT} -e {LOOKUPS} -p $!"));
    assert_eq!(value(&attached[0], LOOKUPS), 65.0);
    let ticks = json_lines(&format!("pmtop --format json -e {LOOKUPS} -- {tree}"));
    let totals: Vec<_> = ticks.iter().map(|tick| tick["total"].clone()).collect();
    assert_eq!(sum(&totals, LOOKUPS), 65.0);
    assert_eq!(sh("cat /sys/kernel/tracing/uprobe_events"), "");
}

#[test]
fn a_functions_calls_are_still_counted_after_a_child_has_ended() {
    guest_only!();
    let nested = "sh -c 'marked relay 20; true'";
    assert_eq!(
        value(&stat(&format!("-e {LOOKUPS} -- {nested}")), LOOKUPS),
        60.0
    );
    let ticks = json_lines(&format!("pmtop --format json -e {LOOKUPS} -- {nested}"));
    let totals: Vec<_> = ticks.iter().map(|tick| tick["total"].clone()).collect();
    assert_eq!(sum(&totals, LOOKUPS), 60.0);
}

#[test]
fn a_killed_pmtops_probe_is_removed_by_the_next_and_other_probes_stay() {
    guest_only!();
    let list = "/sys/kernel/tracing/uprobe_events";
    sh(&format!("echo p:other/probe $(which load):0x400 >> {list}"));
    try_sh(&format!(
        "pmtop stat -e {LOOKUPS} -- sh -c 'kill -KILL $PPID'"
    ));
    assert!(sh(&format!("cat {list}")).contains("pmtop_"));
    stat(&format!("-e {LOOKUPS} -- true"));
    let left = sh(&format!("cat {list}; echo -:other/probe >> {list}"));
    assert!(
        left.starts_with("p:other/probe") && left.lines().count() == 1,
        "{left}"
    );
}

#[test]
fn a_program_that_is_rebuilt_under_its_probe_runs_and_is_not_counted_as_zero() {
    guest_only!();
    let rebuild =
        "sh -c 'sleep 0.1; rm /tmp/built; cp $(which marked) /tmp/built; /tmp/built calls 5'";
    for flags in ["", "-r 2", "--region"] {
        sh("cp $(which marked) /tmp/built");
        let report = stat(&format!(
            "{flags} -e uprobe:/tmp/built:lookup,faults -- {rebuild}"
        ));
        assert_eq!(notes(&report, "uprobe:/tmp/built:lookup"), ["not-counted"]);
        assert!(
            report["warnings"]
                .to_string()
                .contains("the program changed")
        );
        assert!(value(&report, "faults") >= 50.0);
    }
}

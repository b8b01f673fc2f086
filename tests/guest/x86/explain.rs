//! `pmtop explain` on the loops that Sapphire Rapids counts at different rates.

use serde_json::Value;

use crate::support::{as_user, guest_only, json_lines, set_paranoid, sh, value};

fn explained(command: &str) -> Value {
    json_lines(command).remove(0)
}

fn names(explanation: &Value) -> Vec<&str> {
    let findings = explanation["findings"].as_array().unwrap().iter();
    findings.map(|it| it["name"].as_str().unwrap()).collect()
}

const EXPLAIN: &str = "pmtop explain --format json -d 1.2 -- profiles";

#[test]
fn each_loop_has_its_own_verdict() {
    guest_only!();
    set_paranoid(2);
    let branchy = explained(&as_user(&format!("{EXPLAIN} branchy 999999")));
    let first = &branchy["findings"][0];
    assert_eq!(first["name"], "branch-mispredicts", "{branchy}");
    assert_eq!(first["functions"][0]["function"], "branchy", "{branchy}");
    assert_eq!(first["located_by"], "branch-misses");
    assert!(
        (first["share"].as_f64().unwrap() - 0.48).abs() < 0.01,
        "{branchy}"
    );

    let efficient = explained(&format!("{EXPLAIN} efficient 999999"));
    assert_eq!(names(&efficient), ["light-operations"], "{efficient}");
}

#[test]
fn a_memory_bound_loop_has_perfs_level_2_from_groups_that_take_turns() {
    guest_only!();
    let stalled = explained(&format!("{EXPLAIN} stalled 999999"));
    assert_eq!(names(&stalled)[0], "memory-bound", "{stalled}");
    // pmtop's own earlier counters are no other program's.
    let warnings = stalled["warnings"].to_string();
    assert!(!warnings.contains("another program"), "{warnings}");
    let row = &stalled["rows"][0];
    // These shares come from other counters than pmtop's, and the register gives them in 255ths.
    let fields = [
        "retiring",
        "bad-spec",
        "fe-bound",
        "be-bound",
        "heavy-ops",
        "fetch-lat",
        "mem-bound",
    ];
    let group = fields.map(|it| format!("topdown-{it}")).join(",");
    let report = sh(&format!(
        "perf stat -x, -e '{{slots,{group}}}' profiles stalled 100 2>&1"
    ));
    let count = |name: &str| -> f64 {
        let line = report.lines().find(|it| it.contains(&format!(",{name},")));
        line.unwrap().split(',').next().unwrap().parse().unwrap()
    };
    let share = |name: &str| count(&format!("topdown-{name}")) / count("slots");
    for (node, expected) in [
        ("retiring", share("retiring")),
        ("bad-speculation", share("bad-spec")),
        ("fetch-latency", share("fetch-lat")),
        ("fetch-bandwidth", share("fe-bound") - share("fetch-lat")),
        ("memory-bound", share("mem-bound")),
        ("core-bound", share("be-bound") - share("mem-bound")),
    ] {
        assert!(
            (value(row, node) - expected).abs() < 0.01,
            "{node} is not {expected} in {row}"
        );
        // Groups that shared the counters would have half the time, and a change of turn takes less.
        assert!(row["coverage"][node].as_f64().unwrap_or(1.0) > 0.6, "{row}");
    }
    assert!(value(row, "dram-bound") < 0.05, "{row}");
}

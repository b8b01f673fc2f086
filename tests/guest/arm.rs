//! Presets and Arm's own names on real counters. The guest is a Neoverse N1 that counts only
//! instructions and cycles, one of each a nanosecond, and `load spin N` retires 2N.

use serde_json::Value;

use crate::support::{
    as_user, assert_within, guest_only, json_lines, notes, rows, set_paranoid, sh,
};

#[test]
fn presets_and_arms_names_give_the_known_values() {
    guest_only!();
    let events = "PAPI_TOT_INS,inst_retired,INST_RETIRED:u,graduated-ipc,mips,PAPI_L1_DCM";
    sh(&format!(
        "pmtop stat --format json -o /tmp/presets -e {events} -- load spin 500000000"
    ));
    let report: Value = serde_json::from_str(&sh("cat /tmp/presets")).unwrap();
    for (name, expected) in [
        ("PAPI_TOT_INS", 1e9),
        ("inst_retired", 1e9),
        ("INST_RETIRED:u", 1e9),
        ("graduated-ipc", 1.0),
        ("mips", 1000.0),
    ] {
        assert_within(report["values"][name].as_f64().unwrap(), expected, 1.0);
    }
    // The counter would open, and read 0.
    assert_eq!(report["notes"]["PAPI_L1_DCM"][0], "unsupported");
}

#[test]
fn a_preset_is_a_rate_in_the_process_table() {
    guest_only!();
    let ticks = json_lines(
        "load spin 99000000000 & pmtop -b --format json -n 2 -d 0.5 -e PAPI_TOT_INS,mips-cpu; kill $!",
    );
    let values = &rows(&ticks, "name", "load")[1]["values"];
    assert_within(values["PAPI_TOT_INS"].as_f64().unwrap(), 1e9, 3.0);
    assert_within(values["mips-cpu"].as_f64().unwrap(), 1000.0, 1.0);
}

#[test]
fn list_says_what_each_paranoid_level_allows() {
    guest_only!();
    let entry = |name: &str| {
        let script = as_user(&format!("pmtop list --all --format json {name}"));
        json_lines(&script)[0][0].clone()
    };
    let denied = entry("inst_retired");
    assert_eq!(
        (&denied["available"], &denied["config"]),
        (&false.into(), &"0x8".into())
    );
    assert!(
        denied["reason"]
            .as_str()
            .unwrap()
            .contains("perf_event_paranoid"),
        "{denied}"
    );
    assert_eq!(entry("run-wait")["available"], true);
    set_paranoid(2);
    assert_eq!(entry("inst_retired")["available"], true);
    assert_eq!(entry("cache-misses")["available"], false);
}

#[test]
fn an_event_that_the_cpu_lacks_is_not_zero() {
    guest_only!();
    let ticks = json_lines(
        "load spin 99000000000 & pmtop --format json -n 1 -d 0.4 -e r3,r4004,cache-misses,instructions; kill $!",
    );
    let row = &rows(&ticks, "name", "load")[0];
    for event in ["r3", "r4004", "cache-misses"] {
        assert_eq!(notes(row, event), ["unsupported"], "{row}");
    }
    assert!(row["values"]["instructions"].is_number());
}

//! An ordinary user gets the most that each paranoid level allows, and the remedy for the rest.

use serde_json::Value;

use crate::support::{
    as_user, assert_within, guest_only, json_lines, notes, rows, set_paranoid, sh, try_sh,
};

/// The user's own spinner and root's sleeper in the last tick of the machine, and what pmtop said.
fn machine_at(level: i32) -> (Value, Value, String) {
    set_paranoid(level);
    let watch = as_user(
        "load spin 99000000000 & spinner=$!; pmtop -b --format json -n 2 -d 0.3 -e cpu-percent,instructions,cs,faults; kill $spinner",
    );
    let output = try_sh(&format!(
        "cp $(which load) /tmp/roots; /tmp/roots faults-per-s 1000 99 & roots=$!; {watch}; kill $roots"
    ));
    let stdout = String::from_utf8(output.stdout).unwrap();
    let last: [Value; 1] = [serde_json::from_str(stdout.lines().last().unwrap()).unwrap()];
    let [own, roots] = ["load", "roots"].map(|name| rows(&last, "name", name).remove(0));
    assert_within(own["values"]["cpu-percent"].as_f64().unwrap(), 100.0, 5.0);
    assert_within(roots["values"]["faults"].as_f64().unwrap(), 1000.0, 10.0);
    assert_within(roots["values"]["cs"].as_f64().unwrap(), 100.0, 10.0);
    (own, roots, String::from_utf8(output.stderr).unwrap())
}

#[test]
fn level_3_leaves_proc() {
    guest_only!();
    let (own, roots, said) = machine_at(3);
    assert_eq!(notes(&own, "instructions"), ["permission-denied"]);
    assert_eq!(notes(&roots, "faults"), ["from-proc"]);
    assert!(
        said.contains("perf_event_paranoid is 3") && said.contains("perf_event_paranoid=2"),
        "{said}"
    );
    assert!(!said.contains("setcap"), "{said}");
}

#[test]
fn level_2_counts_own_tasks_in_user_mode() {
    guest_only!();
    let (own, roots, said) = machine_at(2);
    assert_eq!(notes(&own, "instructions"), ["user-only"]);
    assert_within(own["values"]["instructions"].as_f64().unwrap(), 1e9, 5.0);
    assert_eq!(notes(&roots, "instructions"), ["permission-denied"]);
    assert!(
        said.contains("perf_event_paranoid=1") && said.contains("perf_event_paranoid=0"),
        "{said}"
    );
}

#[test]
fn level_1_adds_kernel_mode() {
    guest_only!();
    let (own, roots, said) = machine_at(1);
    assert_eq!(
        (notes(&own, "instructions"), notes(&roots, "instructions")),
        (vec![], vec!["permission-denied"])
    );
    assert!(
        said.contains("perf_event_paranoid=0") && !said.contains("perf_event_paranoid=1"),
        "{said}"
    );
}

#[test]
fn level_0_counts_everything() {
    guest_only!();
    let (own, roots, said) = machine_at(0);
    assert_eq!(
        (
            notes(&own, "instructions"),
            notes(&roots, "instructions"),
            notes(&roots, "faults")
        ),
        (vec![], vec![], vec![])
    );
    assert_eq!(said, "");
}

#[test]
fn a_user_watches_an_own_process_and_gets_proc_for_roots() {
    guest_only!();
    set_paranoid(2);
    let flags = "-b --format json -n 1 -d 0.5 -e instructions,cs,gigahertz";
    let own = json_lines(&as_user(&format!(
        "load faults-per-s 100 99 & pmtop -p $! {flags}; kill $!"
    )));
    let own = &rows(&own, "name", "load")[0];
    assert_eq!(
        (notes(own, "instructions"), notes(own, "cs")),
        (vec!["user-only"], vec!["from-proc"])
    );
    assert_within(own["values"]["cs"].as_f64().unwrap(), 100.0, 10.0);
    assert_eq!(own["values"]["gigahertz"], Value::Null);

    let watch = as_user(&format!("pmtop -p $(cat /tmp/pid) {flags}"));
    let roots = json_lines(&format!(
        "load faults-per-s 100 99 & echo $! > /tmp/pid; {watch}; kill $!"
    ));
    let roots = &rows(&roots, "name", "load")[0];
    assert_eq!(notes(roots, "instructions"), ["permission-denied"]);
    assert_within(roots["values"]["cs"].as_f64().unwrap(), 100.0, 10.0);
}

#[test]
fn list_and_stat_go_by_trial_at_every_level() {
    guest_only!();
    for level in [4, 3, 2] {
        set_paranoid(level);
        let list: Value =
            serde_json::from_str(&sh(&as_user("pmtop list --all --format json instructions")))
                .unwrap();
        let entry = list
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["name"] == "instructions")
            .unwrap();
        assert_eq!(entry["available"], level == 2, "{entry}");
        let found = format!("perf_event_paranoid is {level}");
        assert!(
            level == 2 || entry["reason"].as_str().unwrap().contains(&found),
            "{entry}"
        );
        let report = sh(&as_user("pmtop stat -e instructions -- true 2>&1"));
        assert!(report.contains(&found), "{report}");
    }
}

#[test]
fn the_doctor_finds_the_counters_and_what_a_user_lacks() {
    guest_only!();
    let finding = |script: &str, name: &str| {
        let findings = json_lines(script).remove(0)["findings"].take();
        findings
            .as_array()
            .unwrap()
            .iter()
            .find(|finding| finding["name"] == name)
            .unwrap()
            .clone()
    };
    let (general, fixed) = crate::model::counters();
    let doctor = "pmtop doctor --format json";
    assert!(
        finding(doctor, "counters")["detail"]
            .as_str()
            .unwrap()
            .contains(&format!("{general} general and {fixed} fixed"))
    );
    assert_eq!(finding(doctor, "hardware-events")["status"], "ok");
    assert_eq!(finding(doctor, "all-tasks")["status"], "ok");
    let lack = finding(&as_user(doctor), "hardware-events");
    assert!(
        lack["remedy"]
            .as_str()
            .unwrap()
            .contains("perf_event_paranoid=2"),
        "{lack}"
    );
}

#[test]
fn a_program_that_gains_privileges_is_not_shown_as_idle() {
    guest_only!();
    set_paranoid(1);
    sh("cp $(which load) /tmp/setuid; chmod 4755 /tmp/setuid");
    let flags = "--format json -e instructions,cpu-percent";
    let ticks = json_lines(&as_user(&format!(
        "pmtop -b -d 0.1 {flags} -- /tmp/setuid spin 250000000"
    )));
    let row = &rows(&ticks[2..3], "name", "setuid")[0];
    assert_eq!(notes(row, "instructions"), ["permission-denied"]);
    assert_within(row["values"]["cpu-percent"].as_f64().unwrap(), 100.0, 25.0);

    let report = json_lines(&as_user(&format!(
        "pmtop stat -o - {flags} -- /tmp/setuid spin 250000000"
    )));
    assert_eq!(notes(&report[0], "instructions"), ["suspect"]);
}

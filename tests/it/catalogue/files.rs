//! Metrics files and vendors' tables.

use std::fs;

use tempfile::TempDir;

use super::*;

/// A configuration folder whose metrics file, as Windows saves it, has a good and a bad entry.
fn home_with_a_bad_entry() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("pmtop")).unwrap();
    let text = "\u{feff}[metrics]\r\ngood = '6 * 7'\r\nbad = '1 + nonsense'\r\n";
    fs::write(home.path().join("pmtop/metrics.toml"), text).unwrap();
    home
}

fn check_good_at(home: &TempDir, flags: &[&str]) -> Ran {
    let mut command = pmtop();
    command
        .env("XDG_CONFIG_HOME", home.path())
        .current_dir(home);
    finish(command.args(["check", "good"]).args(flags))
}

#[test]
fn a_bad_entry_in_the_users_own_file_is_a_warning() {
    let ran = check_good_at(&home_with_a_bad_entry(), &[]);
    assert_eq!((ran.status, ran.out.as_str()), (0, "42\n"));
    assert!(
        ran.err.contains("metrics.toml:3:12: in bad:"),
        "{}",
        ran.err
    );
}

#[test]
fn a_bad_entry_in_a_named_file_is_fatal() {
    let home = home_with_a_bad_entry();
    let file = home.path().join("pmtop/metrics.toml");
    let ran = finish(pmtop().args(["check", "good", "--metrics-file"]).arg(file));
    assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains("metrics.toml:3:12"));
}

#[test]
fn a_later_definition_hides_an_earlier_one() {
    let home = home_with_a_bad_entry();
    fs::write(home.path().join("other.toml"), "[metrics]\ngood = '1'").unwrap();
    assert_eq!(
        check_good_at(&home, &["--metrics-file", "other.toml"]).out,
        "1\n"
    );
    let flags = ["-m", "good=2", "--metrics-file", "other.toml"];
    assert_eq!(check_good_at(&home, &flags).out, "2\n");
}

#[test]
fn a_metrics_file_that_cannot_be_read_is_named() {
    for path in ["/dev/zero", "/no/such/file", "/"] {
        let ran = run(&["check", "1", "--metrics-file", path]);
        assert!(ran.status == 2 && ran.err.contains(path), "{}", ran.err);
    }
}

#[test]
fn a_vendors_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let table = r#"[{"EventName": "ODD.ONE", "EventCode": "0x5", "BriefDescription": "=1+1 \u001b[2J,\""}]"#;
    fs::write(folder.path().join("odd.json"), table).unwrap();
    let path = folder.path().to_str().unwrap();
    let ran = run(&[
        "list",
        "odd_one",
        "--cpuid",
        SKYLAKE,
        "--event-dir",
        path,
        "--format",
        "csv",
    ]);
    let row = ran.out.lines().nth(1).unwrap();
    assert!(
        row.starts_with(r#"odd.one,event,"'=1+1 \x1b[2J,""",true,,cpu,0x5,"#),
        "{row}"
    );
}

#[test]
fn a_broken_table_is_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cut.json"), "[{").unwrap();
    let ran = finish(pmtop().args(["list", "--event-dir"]).arg(folder.path()));
    assert!(
        ran.status == 0 && ran.err.contains("cut.json: not valid JSON"),
        "{}",
        ran.err
    );
}

#[test]
fn a_missing_folder_of_tables_is_fatal() {
    assert_eq!(run(&["list", "--event-dir", "/no/such/folder"]).status, 2);
}

#[test]
fn a_mean_latency_makes_an_estimate_that_blames_no_multiplexing() {
    require!(support::can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    let table = r#"[{"EventName": "SLOW", "EventCode": "0x1", "RetirementLatencyMean": 7.5},
        {"MetricName": "cost", "MetricExpr": "0 * faults + 2 * SLOW:R"}]"#;
    fs::write(folder.path().join("table.json"), table).unwrap();
    let path = folder.path().to_str().unwrap();
    let ran = run(&["stat", "--event-dir", path, "-e", "cost", "--", "true"]);
    let said = ran.out + &ran.err;
    assert!(said.contains("15") && said.contains("estimated"), "{said}");
    assert!(
        !said.contains("estimated from") && !said.contains("multiplex"),
        "{said}"
    );
}

//! `pmtop import`, from scripts that answer as perf does.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::*;

fn script(folder: &Path, body: &str) -> PathBuf {
    let path = folder.join("perf");
    // Written by another process: a descriptor open here could make the script busy in a fork.
    let written = Command::new("sh")
        .args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#])
        .arg(&path)
        .arg(body)
        .status();
    assert!(written.unwrap().success());
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// By these, `import` takes a listing for that of whichever AMD CPU runs the test.
const NEW_ON_ZEN: [&str; 3] = [
    "ls_misal_loads.ma64",
    "de_src_op_disp.all",
    "ex_ret_brn_cond",
];

#[test]
fn imported_tables_survive_later_imports_that_fail() {
    let home = tempfile::tempdir().unwrap();
    let import = |body: &str| {
        let perf = script(home.path(), body);
        finish(
            pmtop()
                .env("XDG_CONFIG_HOME", home.path())
                .args(["import", "--perf"])
                .arg(perf),
        )
    };
    let events = NEW_ON_ZEN.map(|name| {
        json!({"EventName": name, "Topic": "cache", "EventType": "", "Encoding": "cpu/event=0x1/"})
    });
    let others = [
        json!({"EventName": "cs", "EventType": "Software event"}),
        json!({"MetricName": "answer", "MetricExpr": "6 * 7 if 1 else made.up"}),
    ];
    let listing = json!([&events[..], &others].concat());
    let ran = import(&format!("echo '{listing}'"));
    require!(!ran.err.contains("no id"), "a CPU with an id");
    assert!(
        ran.out.starts_with("Imported 3 events and 1 metrics"),
        "{}",
        ran.err
    );

    for (body, words) in [
        (
            "echo '  Error: unknown switch `j' >&2; exit 129",
            "`list --details` failed",
        ),
        (
            "echo 'perf not found for kernel' >&2; exit 2",
            "it said: perf not found for kernel",
        ),
        ("echo '[{\"EventName\": '", "not valid JSON"),
        ("echo '[{}]'", "perf"),
        ("exec cat /dev/zero", "more than 32 MiB"),
    ] {
        let ran = import(body);
        assert!(ran.status == 1 && ran.err.contains(words), "{}", ran.err);
    }
    assert!(
        run(&["import", "--perf", "/no/such/perf"])
            .err
            .contains("not installed")
    );
    let ran = finish(
        pmtop()
            .env("XDG_CONFIG_HOME", home.path())
            .args(["check", "answer"]),
    );
    assert_eq!(ran.out, "42\n");
}

#[test]
fn import_reads_the_text_of_a_perf_that_has_no_json() {
    let home = tempfile::tempdir().unwrap();
    let at_home = || {
        let mut command = pmtop();
        command.env("XDG_CONFIG_HOME", home.path());
        command
    };
    let import = |details: &str| {
        let refusal = "echo '  Error: unknown switch `j' >&2; exit 129";
        let body = format!(r#"if [ "$2" = --details ]; then {details}; else {refusal}; fi"#);
        let perf = script(home.path(), &body);
        finish(at_home().args(["import", "--perf"]).arg(perf))
    };
    let events =
        NEW_ON_ZEN.map(|name| format!("  {name}\n       [Any]\n        cpu/event=0x1/ \n"));
    let metrics = "Metric Groups:\n\nSums:\n  answer\n       [A constant]\n       [6 * 7]";
    let listing = format!("cache:\n{}\n{metrics}", events.concat());
    let ran = import(&format!("echo '{listing}'"));
    require!(!ran.err.contains("no id"), "a CPU with an id");
    assert!(
        ran.out.starts_with("Imported 3 events and 1 metrics") && ran.err.contains("units"),
        "{}",
        ran.err
    );
    let crashed = import(&format!("echo '{}'; kill $$", listing.replace('7', "8")));
    assert!(crashed.status == 1 && crashed.err.contains("failed"));
    assert_eq!(finish(at_home().args(["check", "answer"])).out, "42\n");
}

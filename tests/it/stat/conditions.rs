//! `--baseline` and `--fail-if`.

use super::*;
use crate::support::{load, require};

const SLOWER: &str = "--baseline base --fail-if page-faults>1.02*baseline(page-faults)";

/// A folder with a report called `base`.
fn with_baseline(flags: &str, work: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut command = stat(&format!("-o base {flags}"), load(), work);
    command.current_dir(&folder).status().unwrap();
    folder
}

#[track_caller]
fn assert_fails(command: &mut Command, words: &str) {
    let failures = report(command, 124)["failures"].to_string();
    assert!(failures.contains(words), "{failures}");
}

#[test]
fn a_regression_fails_and_a_like_run_passes() {
    let folder = with_baseline("", "faults 10000");
    let run = |flags: &str, work| {
        let mut command = stat(&format!("{SLOWER} {flags}"), load(), work);
        command.current_dir(&folder);
        command
    };
    // The condition's own events are counted whatever -e says.
    let passed = report(&mut run("-e task-clock", "faults 10100"), 0);
    assert!(value(&passed, "page-faults") > 10_100.0);
    assert!(passed["warnings"].to_string().contains("faults 10000`"));
    assert_fails(&mut run("", "faults 10500"), "; page-faults is 10,5");

    // The baseline may be replaced by the run that is compared with it.
    let output = run("-o base", "faults 10500").output().unwrap();
    assert_eq!(output.status.code(), Some(124));
    assert!(error_output(&output).starts_with("pmtop: failed: page-faults>1.02"));
    report(&mut run("", "faults 10500"), 0);
}

#[test]
fn a_condition_that_cannot_be_computed_fails() {
    assert_fails(
        &mut stat("--fail-if steal-time<0", "true", ""),
        "steal-time is unsupported",
    );
    assert_fails(
        &mut stat("--fail-if 1/(seconds*0)<0", "true", ""),
        "divides by zero",
    );
    assert_fails(
        &mut stat("--region --fail-if faults<0", "true", ""),
        "faults is not-counted",
    );
    report(
        &mut stat(
            "--fail-if seconds>1000 --fail-if busy_seconds<0",
            "true",
            "",
        ),
        0,
    );
}

#[test]
fn a_baseline_of_something_else_fails() {
    for (flags, work, words) in [
        (
            "-e task-clock",
            "faults 10",
            "the baseline has no page-faults",
        ),
        (
            "--region",
            "faults 10",
            "the baseline counted marked regions",
        ),
        ("", "wrong", "ended with status 2"),
        (
            "-e task-clock -m page-faults=1e9",
            "faults 10",
            "another formula",
        ),
    ] {
        let folder = with_baseline(flags, work);
        assert_fails(
            stat(SLOWER, load(), "faults 10").current_dir(&folder),
            words,
        );
    }
}

#[test]
fn user_only_counts_never_pass_against_full_ones() {
    require!(
        is_root() && Ordinary::counts_user_mode_only(),
        "root and perf_event_paranoid 2"
    );
    let user = Ordinary::new();
    let program = user.install(load());
    stat("-o base", &program, "faults 10000")
        .current_dir(&user.0)
        .status()
        .unwrap();
    fs::set_permissions(user.0.path().join("base"), Permissions::from_mode(0o644)).unwrap();
    let mut command = user.as_user(&stat(SLOWER, &program, "faults 10"));
    assert_fails(&mut command, "user-only here, but exact in the baseline");
}

#[test]
fn a_baseline_stays_whole_when_its_successor_cannot_be_written() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#""$0" stat --format json -o base true; cp base kept; trap '' XFSZ; ulimit -f 0
        ! "$0" stat --format json --baseline base -o base true && cmp base kept && ls -A"#;
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", script])
        .arg(crate::support::pmtop().get_program());
    let output = shell.current_dir(folder.path()).output().unwrap();
    assert_eq!(output.stdout, b"base\nkept\n", "{output:?}");
}

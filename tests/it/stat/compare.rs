//! `pmtop compare`, and the verdicts of `stat --baseline`.

use super::*;
use crate::support::{assert_within, can_count_own_tasks, can_probe, compile_to, load, require};

/// `load` in each command stands for the workload.
fn compare(flags: &str, commands: &[&str]) -> Command {
    let mut command = typed(&format!("compare {flags}"));
    let load = format!("{} ", load().display());
    command.args(commands.iter().map(|it| it.replace("load ", &load)));
    command
}

#[track_caller]
fn compared(flags: &str, commands: &[&str]) -> Vec<Json> {
    let output = compare(&format!("--format json {flags}"), commands).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Json = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["schema"], 1);
    report["commands"].as_array().unwrap().clone()
}

#[test]
fn five_percent_more_faults_are_worse_and_the_same_number_is_no_difference() {
    let commands = [
        "load faults 20000",
        "load faults 21000",
        "load faults 20000",
        "load faults 19000",
    ];
    let commands = compared("-r 5 -e page-faults -m twice=2*faults", &commands);
    assert_eq!(commands[0]["runs"], 5);
    assert!(commands[0].get("changes").is_none());
    assert!(commands[0]["stddev"]["seconds"].as_f64() > Some(0.0));
    let verdict = |at: usize, name: &str| commands[at]["changes"][name]["verdict"].clone();
    assert_eq!(
        [1, 2, 3].map(|at| verdict(at, "page-faults")),
        ["worse", "no-difference", "better"]
    );
    assert_eq!(verdict(1, "twice"), "changed");
    let [low, change, high] = ["low", "change", "high"]
        .map(|key| commands[1]["changes"]["page-faults"][key].as_f64().unwrap());
    assert_within(change, 0.05, 2.0);
    assert!(0.045 < low && low < change && change < high && high < 0.055);
}

#[test]
fn a_single_run_gets_a_change_and_no_verdict() {
    let commands = compared(
        "-r 1 -e page-faults",
        &["load faults 20000", "load faults 30000"],
    );
    let change = &commands[1]["changes"]["page-faults"];
    assert_within(change["change"].as_f64().unwrap(), 0.5, 2.0);
    assert!(change["verdict"].is_null() && change["low"].is_null());
}

#[test]
fn runs_are_interleaved_after_the_warm_up_and_no_shell_reads_the_words() {
    let folder = tempfile::tempdir().unwrap();
    let commands = ["a", "'$b c'"].map(|it| format!(r#"sh -c 'echo "$0" >> order' {it}"#));
    let mut command = compare(
        "-r 3 --warmup 1 --format json",
        &[&commands[0], &commands[1]],
    );
    let output = command.current_dir(&folder).output().unwrap();
    let report: Json = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["commands"][1]["runs"], 3);
    let order = fs::read_to_string(folder.path().join("order")).unwrap();
    assert_eq!(order, "a\n$b c\n$b c\na\n".repeat(2));
}

#[test]
fn a_run_that_fails_stops_the_comparison_with_its_own_words() {
    let folder = tempfile::tempdir().unwrap();
    let output = compare("", &["true", "mkdir once"])
        .current_dir(&folder)
        .output();
    let output = output.unwrap();
    let said = error_output(&output);
    assert!(
        said.contains("`mkdir once` ended with status 1 in run 2"),
        "{said}"
    );
    assert!(said.contains("mkdir:") && output.stdout.is_empty());
    assert_eq!(output.status.code(), Some(1));

    for (command, why) in [
        ("ls | wc", "no shell is run"),
        ("ls 'a", "quote"),
        ("A=1 ls", "env"),
        ("no-such-program", "not found"),
    ] {
        let output = compare("", &["true", command]).output().unwrap();
        assert!(error_output(&output).contains(why), "{output:?}");
        assert!(!output.status.success());
    }
}

#[test]
fn a_condition_holds_later_commands_against_the_first() {
    let status = |later: &str| {
        let flags = "-r 2 --fail-if faults>1.1*baseline(faults)";
        let output = compare(flags, &["load faults 20000", later]).output();
        output.unwrap().status.code()
    };
    assert_eq!(status("load faults 21000"), Some(0));
    assert_eq!(status("load faults 23000"), Some(124));
}

#[test]
fn markdown_keeps_a_commands_words_as_text() {
    let commands = ["true", "true '<b>*a*|b'"];
    let output = compare("-r 2 -e faults --format markdown", &commands).output();
    let text = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(text.contains(r"\<b\>\*a\*\|b"), "{text}");
    let table = Vec::from_iter(text.lines().filter(|it| it.starts_with('|')));
    assert_eq!(table.len(), 6, "{text}");
    assert!(table.iter().all(|it| it.matches('|').count() == 7));
}

#[test]
fn a_formula_over_a_probe_is_compared_between_builds_at_different_paths() {
    require!(can_probe(), "root and uprobes");
    let folder = tempfile::tempdir().unwrap();
    let [old, new] = [("old", ""), ("new", "-O0")].map(|(name, flags)| {
        let path = folder.path().join(name);
        compile_to("marked", flags, &path);
        path.display().to_string()
    });
    let flags = format!("-r 2 -m calls-made='uprobe:{old}:lookup'");
    let commands = compared(
        &flags,
        &[&format!("{old} calls 100"), &format!("{new} calls 150")],
    );
    assert_eq!(
        [0, 1].map(|at| value(&commands[at], "calls-made")),
        [200.0, 300.0]
    );
}

#[test]
fn a_stat_baseline_is_judged_by_the_same_rule() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    let line = |runs: u32, faults: u32| {
        let flags = format!("-r {runs} -e page-faults");
        let mut first = stat(&format!("{flags} -o base.json"), load(), "faults 20000");
        assert!(first.current_dir(&folder).status().unwrap().success());
        let mut later = typed(&format!("stat {flags} --baseline base.json"));
        later.arg(load()).args(["faults", &faults.to_string()]);
        let table = error_output(&later.current_dir(&folder).output().unwrap());
        table
            .lines()
            .find(|it| it.contains("page-faults"))
            .unwrap()
            .to_owned()
    };
    assert!(line(5, 21_000).contains("worse"));
    assert!(line(5, 20_000).contains("no-difference"));
    let single = line(1, 21_000);
    assert!(
        single.contains("+4.9") || single.contains("+5.0"),
        "{single}"
    );
    assert!(!single.contains("worse"), "{single}");
}

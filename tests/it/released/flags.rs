//! Every subcommand and flag, each with a value that the release took.

use super::{stdout_of, typed};

const TARGET: &str = "-p 1|--pid 1,2|--follow name|-C 0|--cpu 0,2-5";
const COLUMNS: &str = "-e cs|--events cs,faults|-m a=1|--metric a=1|--view kernel";
const NAMES: &str = "--metrics-file a --metrics-file b|--event-dir a --event-dir b";
const KINDS_OF_CPU_ROW: &str = "--by cpu|--by core|--by socket|--by node|--by cgroup";
const KINDS_OF_TASK_ROW: &str = "--by process|--by thread|--by name";
const ROWS: &str = "--cgroup /a|--depth 2|--strict";
const ORDER: &str = "--sort pid|--sort cs:asc|--filter text|--min-cpu 0.5|--min-cpu 1%|--idle";
const PACE: &str = "-d 0.5|-d 10ms|--delay 2s|--delay 1m|--delay 24h|-n 1|--count 2";
const FORMATS: &str = "--format table|--format csv|--format json";
const SCREEN: &str = "-b|--batch|--theme light|--no-color|--ascii";
const CPUID: &str = "--cpuid GenuineIntel-6-55-4|--cpuid 0x410fd0c0";

/// Whether the words parse. `--help` ends the run, but only after what precedes it was accepted.
fn parses(words: &str) -> bool {
    let output = typed(words).arg("--help").output().unwrap();
    output.status.success()
}

/// Each list holds uses of flags, separated by `|`.
#[track_caller]
fn assert_takes(subcommand: &str, lists: &[&str]) {
    for flags in lists.iter().flat_map(|list| list.split('|')) {
        assert!(
            parses(&format!("{subcommand} {flags}")),
            "pmtop {subcommand} {flags}"
        );
    }
    stdout_of(typed(subcommand).arg("-h"));
}

#[test]
fn help_does_not_hide_a_wrong_flag_or_value() {
    for words in [
        "--nonsense",
        "--by nonsense",
        "--delay",
        "stat --nonsense",
        "stat --format nonsense",
        "list --nonsense",
    ] {
        assert!(!parses(words), "{words}");
    }
}

#[test]
fn the_monitor_takes_its_flags() {
    assert_takes("", &[TARGET, COLUMNS, NAMES, ROWS, ORDER, PACE]);
    assert_takes("", &[KINDS_OF_CPU_ROW, KINDS_OF_TASK_ROW, FORMATS, SCREEN]);
}

#[test]
fn stat_takes_its_flags() {
    let scopes = "-a|-s|--all-cpus|-C 0|--cpu 0,2-5|-p 1|--pid 1,2|--region";
    let report = "-r 2|--repeat 100000|--strict|-o file|--output -|--no-color";
    let conditions = "--baseline file|--fail-if cs>1 --fail-if faults>1";
    assert_takes(
        "stat",
        &[COLUMNS, NAMES, FORMATS, scopes, report, conditions],
    );
}

#[test]
fn list_takes_its_flags() {
    let own = "cache miss|-a|--all|-v|--verbose|--no-color";
    assert_takes("list", &[NAMES, FORMATS, CPUID, own]);
}

#[test]
fn check_takes_its_flags() {
    let own = "-m a=1|--metric a=1 --metric b=2";
    assert_takes("check 1", &[NAMES, FORMATS, CPUID, own]);
}

#[test]
fn import_takes_its_flags() {
    assert_takes("import", &["--perf program"]);
}

#[test]
fn doctor_takes_its_flags() {
    assert_takes("doctor", &[FORMATS, "--no-color"]);
}

#[test]
fn record_takes_its_flags() {
    let own = "-o -|--output file|-f|--force|--idle";
    assert_takes("record", &[TARGET, COLUMNS, NAMES, PACE, own]);
    assert_takes("record", &[KINDS_OF_CPU_ROW, KINDS_OF_TASK_ROW]);
}

#[test]
fn replay_takes_its_flags() {
    assert_takes("replay file", &[COLUMNS, NAMES, ROWS, ORDER, PACE, FORMATS]);
    assert_takes("replay -", &[KINDS_OF_CPU_ROW, KINDS_OF_TASK_ROW, SCREEN]);
}

#[test]
fn serve_takes_its_flags() {
    let own = "--listen 9537|--listen 127.0.0.1:9537|-C 0|--cpu 0,2-5|--max-cgroups 5";
    assert_takes(
        "serve",
        &[COLUMNS, NAMES, KINDS_OF_CPU_ROW, ROWS, PACE, own],
    );
}

#[test]
fn the_version_manual_and_completions_print() {
    for words in [
        "-V",
        "--version",
        "help",
        "help stat",
        "man",
        "completions bash",
        "completions elvish",
        "completions fish",
        "completions powershell",
        "completions zsh",
    ] {
        assert!(stdout_of(&mut typed(words)).contains("pmtop"), "{words}");
    }
}

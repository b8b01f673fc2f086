//! The exit statuses that the manual promises.

use super::{error_output, in_fixtures};

/// The commands that launch what follows them.
const LAUNCHERS: [&str; 3] = ["-b -d 0.05 --", "record -o - -d 0.05 --", "stat --"];

#[track_caller]
fn assert_status(words: &str, more: &[&str], status: i32) {
    let output = in_fixtures(words).args(more).output().unwrap();
    assert_eq!(
        output.status.code(),
        Some(status),
        "pmtop {words} {more:?}: {}",
        error_output(&output)
    );
}

#[test]
fn success_is_0() {
    for words in [
        "-n 1 -d 10ms",
        "stat true",
        "list",
        "check -1",
        "doctor",
        "record -o - -n 1 -d 10ms",
        "replay command.pmtop",
        "serve --listen 0 -n 1 -d 10ms",
    ] {
        assert_status(words, &[], 0);
    }
}

#[test]
fn a_failure_at_run_time_is_1() {
    for words in [
        "-n 1 -p 2147483647",
        "record -o /no/such/file -n 1",
        "replay no-such-file",
        "replay metrics.toml",
        "import --perf /no/such/perf",
    ] {
        assert_status(words, &[], 1);
    }
}

#[test]
fn a_wrong_flag_formula_or_file_is_2() {
    for words in [
        "--nonsense",
        "nonsense",
        "-p 0",
        "-C 65535",
        "-d 9ms",
        "-e nonsense",
        "-m a=1+",
        "--view nonsense",
        "--metrics-file theme.toml",
        "stat --nonsense true",
        "stat -e nonsense true",
        "stat --fail-if 1+ true",
        "stat --baseline theme.toml true",
        "list --cpuid nonsense",
        "check 1+",
        "record",
        "replay command.pmtop -e nonsense",
        "serve --by process",
    ] {
        assert_status(words, &[], 2);
    }
}

#[test]
fn a_commands_status_is_passed_on() {
    for words in LAUNCHERS {
        assert_status(words, &["sh", "-c", "exit 43"], 43);
    }
}

#[test]
fn a_command_that_dies_of_signal_n_gives_128_plus_n() {
    for words in LAUNCHERS {
        assert_status(words, &["sh", "-c", "kill -KILL $$"], 137);
    }
}

#[test]
fn a_condition_that_holds_is_124() {
    assert_status("stat --fail-if seconds>0 true", &[], 124);
}

#[test]
fn pmtops_own_failure_beside_a_command_is_125() {
    assert_status("record -o /no/such/file -- true", &[], 125);
    assert_status("stat -o /dev/full true", &[], 125);
}

#[test]
fn a_command_that_is_not_executable_is_126() {
    for words in LAUNCHERS {
        assert_status(words, &["./metrics.toml"], 126);
    }
}

#[test]
fn a_command_that_is_not_found_is_127() {
    for words in LAUNCHERS {
        assert_status(words, &["no-such-program"], 127);
    }
}

//! The command runs as it would alone, and its status is passed on.

use std::{
    io::{BufRead, BufReader, Read, Write},
    os::unix::ffi::OsStrExt,
    process::Stdio,
};

use rustix::{
    process::{Pid, Signal, kill_process},
    pty,
};

use super::*;
use crate::support::{pmtop, require};

fn shell(flags: &str, script: &str) -> Command {
    let mut command = stat(flags, "sh", "-c");
    command.arg(script);
    command
}

#[track_caller]
fn assert_refused(command: &mut Command, status: i32, words: &str) {
    let output = command.output().unwrap();
    assert_eq!(
        output.status.code(),
        Some(status),
        "{}",
        error_output(&output)
    );
    assert!(
        error_output(&output).contains(words),
        "{}",
        error_output(&output)
    );
    assert!(output.stdout.is_empty(), "the command ran");
}

#[test]
fn the_status_is_the_commands_own() {
    assert_eq!(report(&mut shell("", "exit 43"), 43)["exit_status"], 43);
    assert_eq!(
        report(&mut shell("", "kill -KILL $$"), 137)["exit_status"],
        137
    );
    assert_eq!(
        report(&mut shell("-r 2 --fail-if 1", "exit 3"), 3)["runs"],
        2
    );
}

#[test]
fn what_cannot_work_is_refused_before_the_command_runs() {
    for (words, status, message) in [
        (
            "-- no-such-program",
            127,
            "no-such-program: command not found",
        ),
        ("-- /", 126, "cannot be run"),
        ("-o /no/such/folder -- echo", 125, "/no/such/folder"),
        ("-p 4194304 -- echo", 125, "no process 4194304"),
        ("-p 4194304", 1, "no process 4194304"),
        ("", 2, "nothing to count"),
        ("-e page-fualts -- echo", 2, "did you mean page-faults"),
        ("-m x=1+ -- echo", 2, "still needed"),
        ("-r 0 -- echo", 2, "--repeat"),
        ("--region -a -- echo", 2, "cannot be used with"),
        ("--no-such-flag echo", 2, "--no-such-flag"),
        ("--fail-if baseline(cs) -- echo", 2, "give --baseline FILE"),
        ("--baseline /dev/zero -- echo", 2, "16 MiB"),
        (
            "--baseline /dev/null -- echo",
            2,
            "not a report of pmtop stat",
        ),
    ] {
        assert_refused(&mut typed(&format!("stat {words}")), status, message);
    }
}

#[test]
fn a_script_without_its_interpreter_is_not_called_missing() {
    let script = r#"printf '#!/bin/sh\r\n' > run && chmod +x run && exec "$0" stat -- ./run"#;
    let (folder, mut shell) = (tempfile::tempdir().unwrap(), Command::new("sh"));
    shell.args(["-c", script, env!("CARGO_BIN_EXE_pmtop")]);
    assert_refused(shell.current_dir(&folder), 127, "its interpreter");
}

#[test]
fn a_closed_folder_in_the_path_does_not_make_a_missing_command_126() {
    let (user, closed) = (Ordinary::new(), tempfile::tempdir().unwrap());
    fs::set_permissions(&closed, Permissions::from_mode(0o600)).unwrap();
    let mut command = user.as_user(&stat("", "no-such-program", ""));
    assert_refused(command.env("PATH", closed.path()), 127, "not found");
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    assert_refused(&mut stat("-o /dev/full", "true", ""), 125, "No space left");
}

#[test]
fn an_old_report_is_replaced_only_after_a_run() {
    let folder = tempfile::tempdir().unwrap();
    let old = folder.path().join("old");
    fs::write(&old, "kept".repeat(1000)).unwrap();
    assert_refused(
        stat("-o old", "no-such-program", "").current_dir(&folder),
        127,
        "not found",
    );
    assert_eq!(fs::read(&old).unwrap().len(), 4000);
    assert!(
        stat("-o old", "true", "")
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    let new: Json = serde_json::from_slice(&fs::read(&old).unwrap()).unwrap();
    assert_eq!(new["command"][0], "true");
}

#[test]
fn the_command_sees_the_surroundings_that_pmtop_was_given() {
    let surroundings = r#"ulimit -Sn 200; exec 7</dev/null 0<&-; exec env --ignore-signal=CHLD,INT,HUP --block-signal=USR1 "$@""#;
    let looks: [&[&[u8]]; 5] = [
        &[
            b"grep",
            b"-E",
            b"^(Sig[BI]|Cap|Umask|NoNew|Cpus_allowed)",
            b"/proc/self/status",
        ],
        &[b"cat", b"/proc/self/limits"],
        &[b"ls", b"/proc/self/fd"],
        &[b"env"],
        &[b"printf", b"[%s]", b"", b"a b", b"\xff", b"--", b"-e"],
    ];
    let knows_signals = Command::new("env")
        .args(["--block-signal=USR1", "true"])
        .status();
    require!(knows_signals.is_ok_and(|it| it.success()), "GNU env");
    for look in looks {
        let seen = |through: &[&str]| {
            let mut command = Command::new("sh");
            command.args(["-c", surroundings, "sh"]).args(through);
            let output = command
                .args(look.iter().map(|word| std::ffi::OsStr::from_bytes(word)))
                .output();
            let output = output.unwrap();
            assert!(output.status.success(), "{}", error_output(&output));
            output.stdout.escape_ascii().to_string()
        };
        let alone = seen(&[]);
        let pmtop = env!("CARGO_BIN_EXE_pmtop");
        assert_eq!(seen(&[pmtop, "stat", "-o", "/dev/null", "--"]), alone);
        assert_eq!(seen(&[pmtop, "stat", "-a", "-r2", "--"]), alone.repeat(2));
    }
}

#[test]
fn the_command_gets_no_capability_and_its_whole_environment() {
    let user = Ordinary::new();
    require!(
        is_root() && user.grant_perfmon(),
        "root and file capabilities"
    );
    let script = "grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status; echo $LD_LIBRARY_PATH $TMPDIR";
    let expected =
        "CapPrm:\t0000000000000000\nCapEff:\t0000000000000000\nCapAmb:\t0000000000000000\n/a /b\n";
    let seen = |command: &mut Command| {
        let output = command
            .env("LD_LIBRARY_PATH", "/a")
            .env("TMPDIR", "/b")
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(seen(&mut user.as_user(&shell("", script))), expected);

    require!(has_program("setpriv"), "setpriv");
    let user = Ordinary::new();
    let mut ambient = Command::new("setpriv");
    ambient.args([
        "--reuid=65534",
        "--inh-caps=+perfmon",
        "--ambient-caps=+perfmon",
    ]);
    assert_eq!(
        seen(ambient.arg(user.pmtop()).args(shell("", script).get_args())),
        expected
    );
}

#[test]
fn a_forwarded_signal_ends_the_runs_with_a_report() {
    // Under nohup pmtop would inherit an ignored SIGHUP. A caught one is reset by exec.
    signal_hook::flag::register(libc::SIGHUP, Default::default()).unwrap();
    for (signal, status) in [(Signal::TERM, 143), (Signal::HUP, 129)] {
        let mut command = shell("-r 5", "echo ready; exec sleep 60");
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut String::new())
            .unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        let report: Json = serde_json::from_slice(&output.stderr).unwrap();
        assert_eq!(
            (&report["runs"], &report["exit_status"]),
            (&1.into(), &status.into())
        );
    }
}

#[test]
fn an_interruption_ends_counting_without_a_command() {
    let mut command = typed(&format!("stat -p {}", std::process::id()));
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    wait_until_counting(child.id());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && error_output(&output).contains("wall time"));
}

#[test]
fn on_a_terminal_there_is_a_progress_bar_and_ctrl_c_prints_the_report() {
    require!(has_program("setsid"), "setsid");
    let flags = pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY | pty::OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags).unwrap();
    pty::unlockpt(&master).unwrap();
    let terminal = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
    let mut child = Command::new("setsid")
        .args(["--ctty", "--wait", "env", "--default-signal=INT"])
        .arg(pmtop().get_program())
        .args([
            "stat",
            "-r",
            "3",
            "--",
            "sh",
            "-c",
            "echo ready; exec sleep 60",
        ])
        .env("TERM", "xterm")
        .env_remove("NO_COLOR")
        .stdin(terminal())
        .stdout(terminal())
        .stderr(terminal())
        .spawn()
        .unwrap();
    let mut master = BufReader::new(fs::File::from(master));
    let mut shown = String::new();
    master.read_line(&mut shown).unwrap();
    assert!(
        shown.contains("run 1 of 3") && shown.contains("ready"),
        "{shown:?}"
    );
    master.get_mut().write_all(b"\x03").unwrap();
    // It ends with an error, when the terminal's last user has gone.
    let mut rest = Vec::new();
    let _ = master.read_to_end(&mut rest);
    let shown = String::from_utf8(rest).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(
        shown.contains("wall time") && shown.contains("\x1b[1m"),
        "{shown:?}"
    );
}

#[test]
fn a_cpu_or_pid_that_cannot_exist_is_a_wrong_flag() {
    for words in ["stat -C 65535", "stat -C 65535 -- true", "stat -p 0"] {
        let output = crate::support::ticks::typed(words).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{words}");
    }
}

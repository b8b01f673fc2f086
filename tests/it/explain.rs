//! `pmtop explain` and `w`, on programs that are each in one kind of trouble.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use crate::support::{
    Running, can_use_bpf, compile, is_root, load,
    ordinary::Ordinary,
    pmtop,
    pty::Pty,
    require,
    ticks::{Json, error_output, ticks, typed},
};

fn trouble() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| compile("trouble"))
}

fn start(words: &str) -> Running {
    Running(
        Command::new(trouble())
            .args(words.split(' '))
            .spawn()
            .unwrap(),
    )
}

fn explain(words: &str) -> Command {
    typed(&format!("explain --format json -d 1.2 {words}"))
}

fn explained(command: &mut Command) -> Json {
    let [report] = ticks(command).try_into().unwrap();
    assert_eq!(report["schema"], 1);
    report
}

/// The findings of time, but for the waits for a CPU that other tests cause.
fn own_findings(report: &Json) -> Vec<&Json> {
    let own = [
        "throttled",
        "io-wait",
        "futex-wait",
        "page-faults",
        "system-calls",
        "context-switches",
    ];
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|it| own.iter().any(|name| it["name"] == *name))
        .collect()
}

#[track_caller]
fn first<'a>(report: &'a Json, name: &str) -> &'a Json {
    let found = own_findings(report).first().copied();
    found
        .filter(|it| it["name"] == name)
        .unwrap_or_else(|| panic!("no {name} first in {report}"))
}

#[test]
fn a_fault_heavy_program_has_its_faults_and_their_function() {
    require!(can_use_bpf(), "BPF");
    let report = explained(
        explain("--")
            .arg(load())
            .args(["faults-per-s", "1000000", "60"]),
    );
    let finding = first(&report, "page-faults");
    assert_eq!(finding["functions"][0]["function"], "fault", "{finding}");
    assert!(finding["evidence"]["page-faults"].as_f64().unwrap() > 10_000.0);
    assert!(finding["pid"].is_u64() && finding["advice"].as_str().unwrap().len() > 20);
}

#[test]
fn threads_on_one_mutex_wait_for_it_and_a_pool_of_idle_workers_does_not() {
    require!(can_use_bpf(), "BPF");
    let (locked, idle) = (start("mutex 8"), start("pool 8"));
    let report = explained(&mut explain(&format!("-p {}", locked.pid())));
    assert_eq!(
        first(&report, "futex-wait")["functions"][0]["function"],
        "take_turns"
    );
    let report = explained(&mut explain(&format!("-p {}", idle.pid())));
    assert!(own_findings(&report).is_empty(), "{report}");
}

#[test]
fn a_synchronous_writer_waits_for_storage_and_so_it_does_in_a_replay_and_on_screen() {
    require!(can_use_bpf(), "BPF");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let writer = start(&format!("writer {}/log", folder.path().display()));
    let has_io_wait = |report: &Json| {
        own_findings(report)
            .iter()
            .any(|it| it["name"] == "io-wait" && it["pid"] == writer.pid())
    };
    let report = explained(&mut explain(&format!("-p {}", writer.pid())));
    assert!(has_io_wait(&report), "{report}");

    let file = folder.path().join("r");
    let recorded = typed("record --view waits -d 0.5 -n 2 -o")
        .arg(&file)
        .output()
        .unwrap();
    assert!(recorded.status.success());
    let report = explained(typed("explain --format json --replay").arg(&file));
    assert!(has_io_wait(&report), "{report}");

    let pid = writer.pid().to_string();
    let mut screen = Pty::spawn(
        pmtop().args(["-d", "0.3", "--by", "process", "-p", &pid]),
        80,
        24,
    );
    screen
        .see("trouble")
        .press("w")
        .see(&format!("why: trouble {pid}"));
    screen.see("I/O").see("←").press("q");
    assert!(screen.exit().success() && screen.is_restored());
}

#[test]
fn system_calls_are_named() {
    require!(can_use_bpf(), "BPF");
    let report = explained(&mut explain("-- dd if=/dev/zero of=/dev/null bs=1M"));
    let summary = first(&report, "system-calls")["summary"].as_str().unwrap();
    assert!(summary.contains("most often in read"), "{summary}");
}

#[test]
fn a_spinner_under_a_quota_is_throttled_by_that_limit() {
    let limits = [
        ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us"),
        ("/sys/fs/cgroup", "cpu.max"),
    ];
    let name = format!("pmtop-explain-{}", std::process::id());
    let limited = limits
        .into_iter()
        .filter(|_| is_root())
        .find_map(|(parent, file)| {
            let cgroup = Path::new(parent).join(&name);
            fs::metadata(Path::new(parent).join("cgroup.procs"))
                .and_then(|_| fs::create_dir(&cgroup))
                .ok()?;
            match fs::write(cgroup.join(file), "10000") {
                Ok(()) => Some(cgroup),
                Err(_) => fs::remove_dir(&cgroup).ok().and(None),
            }
        });
    require!(limited.is_some(), "a cgroup with a CPU limit");
    let (cgroup, spinner) = (limited.unwrap(), start("spinner"));
    fs::write(cgroup.join("cgroup.procs"), spinner.pid().to_string()).unwrap();
    let output = explain(&format!("--cgroup /{name}")).output().unwrap();
    drop(spinner);
    fs::remove_dir(cgroup).unwrap();
    let report: Json = serde_json::from_slice(&output.stdout).unwrap();
    let summary = first(&report, "throttled")["summary"].as_str().unwrap();
    assert!(
        summary.ends_with(&format!("{name}'s limit of 0.1 CPU.")),
        "{summary}"
    );
}

#[test]
fn an_ordinary_users_spinner_has_its_neighbour_and_its_hot_function() {
    require!(Ordinary::counts_user_mode_only(), "paranoid level 2");
    let user = Ordinary::new();
    let program = user.install(trouble());
    let rival = Running(
        Command::new("taskset")
            .arg("1")
            .arg(&program)
            .arg("spinner")
            .spawn()
            .unwrap(),
    );
    let report = explained(&mut user.as_user(explain("-- taskset 1").arg(&program).arg("spinner")));
    let finding = &report["findings"][0];
    assert_eq!(finding["name"], "run-queue", "{report}");
    let summary = finding["summary"].as_str().unwrap();
    assert!(
        summary.contains(&format!("trouble {}", rival.pid())) || summary.contains("to trouble"),
        "{summary}"
    );
    assert!(own_findings(&report).is_empty(), "{report}");
    assert_eq!(report["functions"][0]["function"], "main", "{report}");
}

#[test]
fn a_commands_status_is_passed_on_and_wrong_flags_are_refused() {
    let output = typed("explain -- sh -c").arg("exit 3").output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stdout).contains("watched"));
    for (words, message) in [
        ("-d 0", "the shortest time is 10ms"),
        ("-p 1 --replay r", "cannot be used with"),
    ] {
        let output = typed(&format!("explain {words}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(
            error_output(&output).contains(message),
            "{}",
            error_output(&output)
        );
    }
}

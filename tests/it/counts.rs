//! Counts that could go missing or double, beyond the table in `tests/lives/`.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use crate::support::{
    Running, can_count_cpus, can_count_own_tasks, compile, load, require,
    ticks::{Json, Stream, counted, rows, ticks, typed},
};

fn has_note(row: &Json, column: &str, note: &str) -> bool {
    (row["notes"][column].as_array()).is_some_and(|notes| notes.contains(&note.into()))
}

fn shell(script: &str) -> Running {
    Running(
        Command::new("sh")
            .args(["-c", script])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap(),
    )
}

#[test]
fn watching_a_shell_ends_with_it_although_many_children_died_unseen() {
    let mut shell = shell(
        "read go; for a in 1 2 3 4 5 6 7 8; do (for b in $(seq 100); do /bin/true; done) & done; wait",
    );
    let words = format!("--format json -n 3000 -d 0.01 -e faults -p {}", shell.pid());
    let mut stream = Stream::start(&mut typed(&words));
    stream.next();
    drop(shell.0.stdin.take());
    assert!(stream.count() < 2999);
}

#[test]
fn the_total_wait_of_a_machine_that_keeps_forking_has_a_number() {
    let _shell = shell("while :; do /bin/true; done");
    for tick in ticks(&mut typed("--format json -n 5 -d 0.1 -e run-wait")) {
        assert!(
            tick["total"]["counts"]["run-wait"].is_number(),
            "{}",
            tick["total"]
        );
    }
}

#[test]
fn a_process_whose_threads_are_in_the_short_lived_row_is_partial_under_a_filter() {
    require!(can_count_own_tasks(), "counters");
    let mut pmtop =
        typed("--format json -d 0.5 -e faults --collector threads --by process --filter lives --");
    let ticks = ticks(pmtop.arg(compile("lives")).arg("threads"));
    let [row] = rows(&ticks[1]) else {
        panic!("{}", ticks[1]);
    };
    assert!(has_note(row, "faults", "partial"), "{row}");
    assert!(!has_note(&ticks[1]["total"], "faults", "partial"));
}

#[test]
fn a_followed_server_whose_children_keep_its_name_is_whole_at_a_short_tick() {
    let folder = tempfile::tempdir().unwrap();
    let server = folder.path().join("forking-server");
    std::os::unix::fs::symlink(compile("lives"), &server).unwrap();
    let mut stream = Stream::start(&mut typed(
        "--format json -d 0.01 -e faults --follow forking-server",
    ));
    stream.next();
    let reader = std::thread::spawn(move || {
        let mut ticks = Vec::new();
        let mut has_run = false;
        for tick in &mut stream {
            let is_waiting = tick["warnings"].to_string().contains("waiting for");
            has_run |= !is_waiting;
            ticks.push(tick);
            if has_run && is_waiting {
                break;
            }
        }
        ticks
    });
    // Each child lives for 30 ms, takes 400 faults, and some 30 in starting.
    let mut command = Command::new(server);
    command
        .arg(format!(":{}", "f(wwsww)s".repeat(50)))
        .stdin(Stdio::null());
    let mut server = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    BufReader::new(server.0.stdout.take().unwrap())
        .lines()
        .count();
    let faults = counted(&reader.join().unwrap(), "faults", |_| true);
    assert!((20_000.0..24_000.0).contains(&faults), "{faults}");
}

#[test]
fn without_privilege_a_builds_children_have_a_row_under_their_parent() {
    let mut life = Command::new(compile("lives"));
    let mut life = Running(
        life.arg("execs")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let mut stream = Stream::start(&mut without_counters(
        "--format json --idle -d 0.5 -e faults",
    ));
    stream.next();
    drop(life.0.stdin.take());
    let ticks: Vec<Json> = stream.take(2).collect();
    let row = rows(&ticks[1])
        .iter()
        .find(|row| row["ppid"] == life.pid())
        .unwrap();
    assert_eq!(
        (&row["kind"], &row["name"]),
        (&"short-lived".into(), &"lives".into())
    );
    assert!(row["values"]["faults"].as_f64().unwrap() > 1000.0, "{row}");
}

#[test]
fn the_kernel_share_of_threads_that_barely_run_is_marked() {
    require!(can_count_cpus(), "root");
    let load = Running::load(&["faults-per-s", "2000", "60"]);
    let words = format!(
        "--format json -n 3 -d 0.1 -e user-time,cpu-percent --filter {}",
        load.pid()
    );
    let tick = ticks(&mut typed(&words)).remove(2);
    let row = rows(&tick)
        .iter()
        .find(|row| row["pid"] == load.pid())
        .unwrap();
    assert!(has_note(row, "user-time", "estimated"), "{row}");
    assert!(row["notes"]["cpu-percent"].is_null(), "{row}");
}

/// pmtop with perf refused.
fn without_counters(words: &str) -> Command {
    let mut pmtop = Command::new(compile("refuse"));
    pmtop
        .arg("13")
        .arg(typed("").get_program())
        .args(words.split(' '));
    pmtop
}

fn stat_without_counters(flags: &str, script: &str) -> (Json, Option<i32>) {
    let mut stat = without_counters(&format!("stat --format json -o - -e faults {flags} sh -c"));
    let output = stat.arg(script).arg(load()).output().unwrap();
    (
        serde_json::from_slice(&output.stdout).unwrap(),
        output.status.code(),
    )
}

#[test]
fn children_whose_accounting_is_dropped_make_a_total_partial_and_fail_a_condition() {
    let script = r#"exec env --ignore-signal=CHLD "$0" forks 200 1000"#;
    let (report, status) = stat_without_counters("--fail-if faults>1e9 --", script);
    assert!(has_note(&report, "faults", "partial"), "{report}");
    assert!(report["warnings"].to_string().contains("SIGCHLD"));
    assert_eq!(status, Some(124));
}

#[test]
fn children_that_were_never_waited_for_are_whole_and_not_suspect() {
    let script = r#"for n in $(seq 30); do "$0" faults 1000 & done; exec sleep 2"#;
    let (report, _) = stat_without_counters("--", script);
    assert_eq!(report["notes"]["faults"], serde_json::json!(["from-proc"]));
    assert!(report["values"]["faults"].as_f64() > Some(30_000.0));
}

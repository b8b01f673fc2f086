//! Batch mode on real counters, beside workloads whose counts are known.

use std::{
    fs::File,
    process::{Command, Stdio},
};

use rustix::process::Signal;

use crate::support::{ticks::*, *};

fn seconds(ticks: &[Json]) -> f64 {
    ticks
        .iter()
        .map(|tick| tick["seconds"].as_f64().unwrap())
        .sum()
}

fn reads_20_000_faults_a_second(flags: impl Fn(u32) -> String) {
    let load = Running::load(&["faults-per-s", "20000", "60"]);
    let words = format!("--format json -n 6 -e page-faults {}", flags(load.pid()));
    let ticks = &ticks(&mut typed(&words))[1..];
    let is_load = |row: &Json| row["pid"] == load.pid();
    assert_within(
        counted(ticks, "page-faults", is_load) / seconds(ticks),
        20_000.0,
        3.0,
    );
    let row = rows(&ticks[0]).iter().find(|row| is_load(row)).unwrap();
    let rate = row["counts"]["page-faults"].as_u64().unwrap() as f64 / seconds(&ticks[..1]);
    assert_within(row["values"]["page-faults"].as_f64().unwrap(), rate, 1e-6);
    assert_eq!(row["name"], "load");
}

#[test]
fn the_process_table_reads_a_known_rate() {
    require!(can_count_cpus(), "CPU-wide counters");
    reads_20_000_faults_a_second(|_| String::new());
}

#[test]
fn a_watched_process_reads_a_known_rate() {
    reads_20_000_faults_a_second(|pid| format!("-p {pid}"));
}

#[test]
fn every_grouping_of_a_recording_adds_up_to_its_cpus() {
    require!(can_count_cpus(), "CPU-wide counters");
    let _load = Running::load(&["faults-per-s", "20000", "60"]);
    let folder = tempfile::tempdir().unwrap();
    ticks(typed("record -o r -n 4 -d 0.2 -e faults,cs").current_dir(&folder));
    let by = |by| ticks(typed(&format!("replay r --format json --by {by}")).current_dir(&folder));
    let cpus = by("cpu");
    assert!(counted(&cpus, "faults", |_| true) > 1000.0);
    for kind in [
        "process", "thread", "name", "cgroup", "core", "socket", "node",
    ] {
        for (tick, cpus) in by(kind).chunks(1).zip(cpus.chunks(1)) {
            for event in ["faults", "cs"] {
                let sum = counted(tick, event, |_| true);
                assert_eq!(sum, counted(cpus, event, |_| true), "{event} by {kind}");
                assert_eq!(tick[0]["total"]["counts"][event], sum);
            }
        }
    }
}

#[test]
fn short_lived_children_are_all_seen() {
    require!(can_count_cpus(), "CPU-wide counters");
    let folder = tempfile::tempdir().unwrap();
    let mut stream = Stream::start(&mut typed("--format json -d 0.2 -e faults --filter forker"));
    stream.next().unwrap();
    load_named(&folder, "forker")
        .args(["forks", "200", "1000"])
        .status()
        .unwrap();
    let ticks = stream.until_now();
    let faults = counted(&ticks, "faults", |row| row["name"] == "forker");
    assert!((200_000.0..220_000.0).contains(&faults), "{faults}");
    let pids = ticks.iter().flat_map(rows).map(|row| row["pid"].as_u64());
    assert_eq!(pids.collect::<std::collections::HashSet<_>>().len(), 201);
}

#[test]
fn a_launched_commands_children_are_all_counted() {
    require!(can_count_own_tasks(), "perf events");
    let mut command = typed("--format json -d 0.2 -e faults --");
    let ticks = ticks(command.arg(load()).args(["forks", "200", "1000"]));
    let total: f64 = ticks
        .iter()
        .map(|it| it["total"]["counts"]["faults"].as_f64().unwrap())
        .sum();
    assert!((200_000.0..220_000.0).contains(&total), "{total}");
    assert_within(counted(&ticks, "faults", |_| true), total, 1.0);
}

#[test]
fn a_spinner_has_its_cpu_time_from_the_first_tick() {
    let spinner = Running::load(&["spin", "900000000000"]);
    let schedstat = format!("/proc/{}/schedstat", spinner.pid());
    let on_cpu = || -> Option<f64> {
        let text = std::fs::read_to_string(&schedstat).ok()?;
        Some(text.split(' ').next()?.parse::<f64>().ok()? / 1e9)
    };
    require!(on_cpu().is_some(), "/proc/PID/schedstat");
    let before = on_cpu().unwrap();
    let tick = &ticks(&mut typed("--format json -n 1 -d 2 -e cpu-percent"))[0];
    let at_most = on_cpu().unwrap() - before;
    let row = rows(tick)
        .iter()
        .find(|row| row["pid"] == spinner.pid())
        .unwrap();
    let busy =
        row["values"]["cpu-percent"].as_f64().unwrap() / 100.0 * tick["seconds"].as_f64().unwrap();
    assert!(
        busy > 0.6 * at_most && busy < 1.2 * at_most + 0.05,
        "{busy} of {at_most}"
    );
}

#[test]
fn a_sleepers_zeros_are_told_from_its_absent_values() {
    let sleeper = Running(Command::new("sleep").arg("60").spawn().unwrap());
    let words = format!(
        "--format json -n 3 -d 0.2 -p {} -e faults -m r=faults/faults",
        sleeper.pid()
    );
    let tick = &ticks(&mut typed(&words))[2];
    assert_eq!(
        (&tick["schema"], &tick["by"]),
        (&1.into(), &"thread".into())
    );
    let row = &rows(tick)[0];
    assert_eq!(
        (&row["kind"], &row["tid"]),
        (&"thread".into(), &sleeper.pid().into())
    );
    for row in [row, &tick["total"]] {
        assert_eq!(row["values"], serde_json::json!({"faults": 0.0, "r": null}));
        assert_eq!(row["notes"]["r"], serde_json::json!(["undefined"]));
    }
}

#[test]
fn sort_and_filter_apply_to_rows_only() {
    let folder = tempfile::tempdir().unwrap();
    let start = |name, rate| {
        Running(
            load_named(&folder, name)
                .args(["faults-per-s", rate, "60"])
                .spawn()
                .unwrap(),
        )
    };
    let (slow, fast) = (start("slow", "1000"), start("fast", "30000"));
    let last = |flags: &str| {
        let words = format!(
            "--format json -n 2 -d 0.5 -e cs,faults -p {},{} {flags}",
            slow.pid(),
            fast.pid()
        );
        let tick = ticks(&mut typed(&words)).remove(1);
        let names = rows(&tick).iter().filter_map(|row| row["name"].as_str());
        (
            names.collect::<Vec<_>>().join(" "),
            tick["total"]["values"]["faults"].as_f64().unwrap(),
        )
    };
    assert_eq!(last("--sort page-faults").0, "fast slow");
    assert_eq!(last("--sort faults:asc").0, "slow fast");
    let (names, total) = last("--filter SLO");
    assert!(names == "slow" && total > 10_000.0, "{names} {total}");
}

#[test]
fn hostile_names_stay_text_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let names = ["\x1b[2J\u{9b}\n", "a,\"b", "=1+1"];
    let loads = names.map(|name| {
        Running(
            load_named(&folder, name)
                .args(["faults-per-s", "100", "60"])
                .spawn()
                .unwrap(),
        )
    });
    let pids = loads
        .each_ref()
        .map(|load| load.pid().to_string())
        .join(",");
    let printed = |format| {
        let output = typed(&format!(
            "-n 2 -d 0.1 -p {pids} -e faults --format {format}"
        ))
        .output()
        .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(
            !text.contains(|c: char| c.is_control() && !"\r\n".contains(c)),
            "{text:?}"
        );
        text
    };
    let escaped = "\\x1b[2J\\x9b\\x0a";
    assert!(printed("table").contains(escaped));

    let tick: Json = serde_json::from_str(printed("json").lines().next().unwrap()).unwrap();
    assert!(
        names
            .iter()
            .all(|name| rows(&tick).iter().any(|row| row["name"] == *name))
    );

    let text = printed("csv");
    assert!(text.starts_with("time,kind,pid,tid,started,name,user,faults,notes\r\n"));
    let records: Vec<_> = csv::Reader::from_reader(text.as_bytes())
        .records()
        .map(Result::unwrap)
        .collect();
    for name in [escaped, "a,\"b", "'=1+1"] {
        assert_eq!(
            records.iter().filter(|record| &record[5] == name).count(),
            2,
            "{text}"
        );
    }
}

#[test]
fn wrong_flags_and_targets_are_named() {
    for (words, status, named) in [
        ("-d 1ms", 2, "10ms"),
        ("-d soon", 2, "250ms"),
        ("-n 0", 2, "--count"),
        ("--by sock", 2, "socket"),
        ("-p postgres", 2, "--follow"),
        ("-p 2147483647", 1, "2147483647"),
        ("-p 1 --by cpu", 2, "whole machine"),
        ("-p 1 -- true", 2, "cannot be used with"),
        ("-C 3-1", 2, "0,2-5"),
        ("-C 65000", 2, "65000"),
        ("--min-cpu nan", 2, "percentage"),
        ("--sort fualts", 2, "faults"),
        ("--theme drak", 2, "dark"),
        ("-e page-fualts", 2, "page-faults"),
        ("-m x=cs+", 2, "^"),
        ("--cgroup a/../b", 2, ".."),
        ("--metrics-file /no/such", 2, "/no/such"),
        ("-- no-such-program", 127, "not found"),
        ("sleep 1", 2, "goes after --"),
        ("replya", 2, "replay"),
        ("-- /", 126, "cannot be run"),
    ] {
        let output = typed(words).output().unwrap();
        let said = error_output(&output);
        assert!(
            output.status.code() == Some(status) && said.contains(named),
            "{words}: {output:?}"
        );
        assert!(output.stdout.is_empty(), "{words}");
    }
}

#[test]
fn a_command_ends_pmtop_with_its_status_beside_valid_data() {
    for (script, status) in [
        ("exit 43", 43),
        ("kill -9 $$", 137),
        ("sleep 20 >&- 2>&- & exit 7", 7),
    ] {
        let script = format!("echo greeting; {script}");
        let output = typed("--format json -d 0.1 -- sh -c")
            .arg(script)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert!(error_output(&output).contains("greeting"));
        assert!((1..100).contains(&parse(&output).len()));
    }
}

#[test]
fn a_command_gets_pmtops_signals() {
    let mut stream = Stream::start(&mut typed("--format json -d 0.05 -- sleep 60"));
    stream.next().unwrap();
    signal(&stream.pmtop, Signal::TERM);
    stream.by_ref().count();
    assert_eq!(stream.pmtop.0.wait().unwrap().code(), Some(143));
}

#[test]
fn a_command_is_ended_after_the_last_tick() {
    let ticks = ticks(&mut typed("--format json -d 0.05 -n 2 -- sleep 60"));
    let sleeper = format!("/proc/{}", rows(&ticks[1])[0]["pid"]);
    assert!(ticks.len() == 2 && !std::path::Path::new(&sleeper).exists());
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    for words in in_each_format() {
        let (_, closed) = std::io::pipe().unwrap();
        let output = typed(&words).stdout(closed).output().unwrap();
        assert!(
            output.status.success() && !error_output(&output).contains("pipe"),
            "{output:?}"
        );
    }
}

#[test]
fn a_full_disk_is_an_error() {
    for words in in_each_format() {
        let output = typed(&words).stdout(full_disk()).output().unwrap();
        assert!(
            error_output(&output).contains("No space left"),
            "{output:?}"
        );
        assert_eq!(output.status.code(), Some(1));
    }
    let output = typed("-- true").stdout(full_disk()).output().unwrap();
    assert_eq!(output.status.code(), Some(125));
}

fn full_disk() -> Stdio {
    File::create("/dev/full").unwrap().into()
}

fn in_each_format() -> [String; 3] {
    let pid = std::process::id();
    ["table", "csv", "json"]
        .map(|format| format!("-d 10ms -e cpu-percent -p {pid} --format {format}"))
}

#[test]
fn a_column_cannot_double_a_heading_of_the_csv() {
    let output = typed("--format csv -n 1 -m pid=1").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        error_output(&output).contains("heading pid"),
        "{}",
        error_output(&output)
    );
}

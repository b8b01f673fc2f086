//! The BPF collector: how it is chosen, what it alone can show, and its limits.

use std::{
    collections::BTreeSet,
    fs,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::Signal;

use crate::support::{
    Running, assert_within, can_count_cpus, can_use_bpf, compile, load, require,
    ticks::{Json, Stream, counted, error_output, rows, signal, ticks, typed},
    workers::Workers,
};

const BPF: &str = "root, and a kernel with BTF";

fn waiting(mode: &str) -> Running {
    Running(Command::new(compile("waits")).arg(mode).spawn().unwrap())
}

/// A column of the row of a process's main thread.
#[track_caller]
fn value_of(tick: &Json, process: &Running, column: &str) -> f64 {
    let row = rows(tick).iter().find(|row| row["tid"] == process.pid());
    let value = row.and_then(|row| row["values"][column].as_f64());
    value.unwrap_or_else(|| panic!("no {column} of {} in {tick}", process.pid()))
}

#[test]
fn each_tick_names_its_collector() {
    require!(can_use_bpf(), BPF);
    let own = format!("-p {}", std::process::id());
    for (flags, expected) in [
        ("", "bpf"),
        (&own, "bpf"),
        ("-C 0", "switches"),
        ("-C 0 --collector bpf", "bpf"),
        ("--collector switches", "switches"),
        ("--collector proc", "proc"),
        (&format!("{own} --collector threads"), "threads"),
    ] {
        let ticks = ticks(&mut typed(&format!("--format json -n 1 -d 50ms {flags}")));
        assert_eq!(ticks[0]["collector"], expected, "{flags}");
    }
}

#[test]
fn a_collector_that_does_not_suit_the_target_is_refused_with_the_remedy() {
    for (flags, remedy) in [
        ("--collector threads", "add -p"),
        ("--collector switches -- true", "use bpf or threads"),
    ] {
        let output = typed(&format!("-b -n 1 {flags}")).output().unwrap();
        assert!(!output.status.success());
        assert!(error_output(&output).contains(remedy), "{output:?}");
    }
}

#[test]
fn without_the_capability_auto_falls_back_and_asking_for_bpf_fails() {
    require!(can_use_bpf() && can_count_cpus(), BPF);
    let without_bpf = |words: &str| {
        let mut command = Command::new("setpriv");
        command.args(["--bounding-set", "-bpf,-sys_admin", "--inh-caps", "-all"]);
        command.arg(env!("CARGO_BIN_EXE_pmtop"));
        command.args(words.split(' ')).stdin(Stdio::null());
        command
    };
    let flags = "--format json -n 1 -d 50ms --view waits";
    let tick = &ticks(&mut without_bpf(flags))[0];
    assert_eq!(tick["collector"], "switches");
    assert_eq!(tick["total"]["values"]["futex-wait-percent"], Json::Null);
    for words in [flags, "doctor"] {
        let output = without_bpf(words).output().unwrap();
        let said = error_output(&output) + &String::from_utf8_lossy(&output.stdout);
        assert!(said.contains("cap_bpf"), "{said}");
    }
    let output = without_bpf("-b -n 1 --collector bpf").output().unwrap();
    assert!(!output.status.success());
    assert!(error_output(&output).contains("cap_bpf"), "{output:?}");
}

#[test]
fn waits_on_a_futex_and_in_state_d_are_told_from_sleep() {
    require!(can_use_bpf(), BPF);
    let mixed = waiting("mixed");
    for target in ["--by thread", &format!("-p {}", mixed.pid())] {
        let words = format!("--format json -n 2 -d 1 --view waits {target}");
        let tick = &ticks(&mut typed(&words))[1];
        assert_within(value_of(tick, &mixed, "futex-wait-percent"), 30.0, 10.0);
        assert_within(value_of(tick, &mixed, "io-wait-percent"), 20.0, 15.0);
        assert_within(value_of(tick, &mixed, "voluntary-switches"), 30.0, 15.0);
    }
}

#[test]
fn without_a_hook_on_wakeups_a_wait_still_ends_when_its_task_is_woken() {
    require!(can_use_bpf(), BPF);
    let late = waiting("late");
    sleep(Duration::from_millis(100));
    let words = format!("explain --format json -d 2 -p {}", late.pid());
    let values = &ticks(&mut typed(&words))[0]["rows"][0]["values"];
    for wait in ["futex-wait", "run-queue"] {
        assert_within(values[wait].as_f64().unwrap(), 0.3, 20.0);
    }
}

#[test]
fn a_task_that_was_blocked_before_pmtop_started_has_a_row_in_every_tick() {
    require!(can_use_bpf(), BPF);
    let (stuck, locked) = (waiting("stuck"), waiting("locked"));
    sleep(Duration::from_millis(200));
    for tick in ticks(&mut typed(
        "--format json -n 3 -d 0.2 --view waits --by thread",
    )) {
        assert_within(value_of(&tick, &stuck, "io-wait-percent"), 100.0, 0.1);
        assert_eq!(value_of(&tick, &stuck, "futex-wait-percent"), 0.0);
        assert_within(value_of(&tick, &locked, "futex-wait-percent"), 100.0, 0.1);
    }
}

#[test]
fn waits_are_partial_while_a_cpu_is_left_out() {
    let cpus = std::thread::available_parallelism().unwrap().get();
    require!(can_use_bpf(), BPF);
    require!(cpus > 1, "two CPUs");
    let words = "--format json -n 1 -d 0.1 -e io-wait --collector bpf -C 0";
    let tick = &ticks(&mut typed(words))[0];
    assert_eq!(tick["total"]["notes"]["io-wait"][0], "partial", "{tick}");
}

#[test]
fn every_child_of_a_command_has_a_row_with_its_times() {
    require!(can_use_bpf(), BPF);
    let mut pmtop =
        typed("--format json -d 60 --by process -e faults,user-time,system-time,run-wait --");
    let ticks = ticks(pmtop.arg(load()).args(["forks", "50", "1000"]));
    assert_eq!(rows(&ticks[0]).len(), 51);
    for row in rows(&ticks[0]) {
        let count = |event: &str| row["counts"][event].as_f64().unwrap();
        assert_eq!(row["name"], "load");
        let busy = row["busy_seconds"].as_f64().unwrap() * 1e9;
        assert_within(count("user-time") + count("system-time"), busy, 0.1);
        assert!(count("run-wait") >= 0.0);
    }
    assert_within(counted(&ticks, "faults", |_| true), 50_000.0, 5.0);
}

#[test]
fn a_stopped_pmtop_loses_no_switch() {
    require!(can_use_bpf(), BPF);
    let mut workers = Workers::start(1);
    let mut stream = Stream::start(&mut typed("--format json -d 0.1 -e cs"));
    stream.next();
    signal(&stream.pmtop, Signal::STOP);
    workers.order("rally 50000");
    signal(&stream.pmtop, Signal::CONT);
    let of_workers = counted(&stream.until_now(), "cs", |row| row["pid"] == workers.pid());
    assert_within(of_workers, 100_000.0, 3.0);
}

#[test]
fn more_busy_switchers_than_a_cpus_cache_holds_keep_their_own_counts() {
    require!(can_use_bpf(), BPF);
    let events = "faults,cs,voluntary-switches,involuntary-switches";
    let mut pmtop = typed(&format!("--format json -d 0.2 --by thread -e {events} --"));
    let ticks = ticks(pmtop.arg(load()).args(["turns", "40", "3000"]));
    let all_rows = ticks.iter().flat_map(rows);
    let started = all_rows.filter(|row| row["tid"] != row["pid"]);
    let mut faults = Vec::new();
    for tid in BTreeSet::from_iter(started.filter_map(|row| row["tid"].as_u64())) {
        let count = |event| counted(&ticks, event, |row| row["tid"] == tid);
        let accounted = count("voluntary-switches") + count("involuntary-switches");
        assert_within(count("cs"), accounted, 0.5);
        faults.push(count("faults"));
    }
    assert_eq!(faults.len(), 40);
    faults.sort_by(f64::total_cmp);
    for (index, count) in faults.into_iter().enumerate() {
        assert_within(count, (1 + index / 10) as f64 * 3000.0, 0.5);
    }
}

#[test]
fn no_counter_is_open_for_what_the_hook_counts_itself() {
    require!(can_use_bpf(), BPF);
    let mut stream = Stream::start(&mut typed("--format json -d 0.1 -e task-clock,cs"));
    stream.next();
    let files = fs::read_dir(format!("/proc/{}/fd", stream.pmtop.pid())).unwrap();
    let targets = files.filter_map(|file| fs::read_link(file.unwrap().path()).ok());
    let targets = Vec::from_iter(targets.map(|it| it.display().to_string()));
    assert!(targets.iter().any(|it| it.contains("bpf")), "{targets:?}");
    assert!(!targets.iter().any(|it| it.contains("perf_event")));
}

#[test]
fn a_sudden_burst_of_more_threads_than_the_map_holds_is_all_attributed() {
    require!(can_use_bpf(), BPF);
    let mut workers = Workers::start(0);
    let words = format!(
        "--format json -d 1.5 -e faults --by process -p {}",
        workers.pid()
    );
    let mut stream = Stream::start(&mut typed(&words));
    stream.next();
    workers.order("brief 20000 1");
    let ticks = stream.until_now();
    for tick in &ticks {
        assert!(!tick["warnings"].to_string().contains("BPF map"), "{tick}");
    }
    let faults = counted(&ticks, "faults", |row| row["pid"] == workers.pid());
    assert_within(faults, 20_000.0, 3.0);
}

#[test]
fn tasks_beyond_a_full_map_go_to_a_row_and_the_others_are_partial() {
    require!(can_use_bpf(), BPF);
    let cpus = std::thread::available_parallelism().unwrap().get();
    require!(cpus <= 16, "a machine whose map is small", always_allowed);
    let mut workers = Workers::start(0);
    let words = format!(
        "--format json -d 0.1 -e faults --by process -p {}",
        workers.pid()
    );
    let mut stream = Stream::start(typed(&words).stderr(Stdio::null()));
    stream.next();
    signal(&stream.pmtop, Signal::STOP);
    workers.order("brief 20000 10");
    signal(&stream.pmtop, Signal::CONT);
    let ticks = stream.until_now();
    assert_within(counted(&ticks, "faults", |_| true), 200_000.0, 3.0);
    let is_unattributed = |row: &Json| row["kind"] == "unattributed";
    assert!(counted(&ticks, "faults", is_unattributed) > 30_000.0);
    let full = ticks.iter().find(|it| rows(it).iter().any(is_unattributed));
    let full = full.unwrap();
    assert!(full["warnings"].to_string().contains("BPF map"), "{full}");
    let named = rows(full).iter().find(|row| !is_unattributed(row)).unwrap();
    assert_eq!(named["notes"]["faults"][0], "partial");
}

/// The ids of the programs or maps that a process holds.
fn held(process: &Running, kind: &str) -> Vec<u32> {
    let mut ids = Vec::new();
    for file in fs::read_dir(format!("/proc/{}/fdinfo", process.pid())).unwrap() {
        let info = fs::read_to_string(file.unwrap().path()).unwrap_or_default();
        let prefix = format!("{kind}_id:\t");
        let values = info.lines().filter_map(|line| line.strip_prefix(&prefix));
        ids.extend(values.map(|id| id.parse::<u32>().unwrap()));
    }
    ids
}

#[test]
fn nothing_stays_loaded_after_kill_9() {
    require!(can_use_bpf(), BPF);
    let bpftool = which::which("bpftool");
    require!(bpftool.is_ok(), "bpftool");
    let is_loaded = |(kind, id): &(&str, u32)| {
        let mut show = Command::new(bpftool.as_ref().unwrap());
        show.args([kind, "show", "id", &id.to_string()]);
        show.output().unwrap().status.success()
    };
    let mut stream = Stream::start(&mut typed(
        "--format json -d 0.1 --view waits --by cgroup --follow no-such-name",
    ));
    stream.next();
    let mut objects = Vec::new();
    for kind in ["prog", "map"] {
        objects.extend(held(&stream.pmtop, kind).into_iter().map(|id| (kind, id)));
    }
    assert!(objects.len() > 10 && objects.iter().all(is_loaded));
    drop(stream);
    // The kernel frees them after a grace period.
    let began = Instant::now();
    while objects.iter().any(is_loaded) {
        assert!(began.elapsed() < Duration::from_secs(60), "{objects:?}");
        sleep(Duration::from_millis(100));
    }
}

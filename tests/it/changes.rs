//! Tasks and CPUs that change while they are watched. Hotplug is in the guest suite.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    process::{Command, Stdio},
};

use rustix::process::Signal;

use crate::support::{
    Running, assert_within, can_count_cpus, can_count_own_tasks, load, load_named,
    namespace::{can_unshare, unshared},
    require,
    ticks::{Json, Stream, counted, rows, signal, ticks, typed},
    workers::Workers,
};

fn watch(flags: &str) -> Stream {
    let mut stream = Stream::start(&mut typed(&format!("--format json -d 0.1 {flags}")));
    stream.next();
    stream
}

fn descriptors(process: &Running) -> usize {
    // A reading of /proc is open now and then.
    (0..5)
        .map(|_| {
            fs::read_dir(format!("/proc/{}/fd", process.pid()))
                .unwrap()
                .count()
        })
        .min()
        .unwrap()
}

#[test]
fn an_old_worker_a_later_one_and_brief_ones_are_each_counted_once() {
    require!(can_count_own_tasks(), "perf events");
    let mut workers = Workers::start(1);
    let mut stream = watch(&format!(
        "-e faults --collector threads -p {}",
        workers.pid()
    ));
    workers.order("start");
    stream.until_now();
    workers.order("work 5000");
    let ticks = stream.until_now();
    let busy: BTreeSet<u64> = ticks
        .iter()
        .flat_map(rows)
        .filter_map(|row| row["tid"].as_u64())
        .filter(|tid| *tid != u64::from(workers.pid()))
        .collect();
    assert_eq!(busy.len(), 2);
    for tid in busy {
        assert_within(
            counted(&ticks, "faults", |row| row["tid"] == tid),
            5000.0,
            1.0,
        );
    }
    assert_within(counted(&ticks, "faults", |_| true), 10_000.0, 1.0);

    workers.order("brief 50 400");
    let ticks = stream.until_now();
    assert_within(counted(&ticks, "faults", |_| true), 20_000.0, 1.0);
    assert!(counted(&ticks, "faults", |row| row["kind"] == "short-lived") > 10_000.0);
}

#[test]
fn threads_that_come_and_go_cause_no_error_leak_or_miscount() {
    require!(can_count_own_tasks(), "perf events");
    let mut workers = Workers::start(2);
    workers.order("churn");
    workers.order("churn");
    let mut stream = watch(&format!("-e faults -p {}", workers.pid()));
    let at_first = descriptors(&stream.pmtop);
    let mut ticks = Vec::new();
    for _ in 0..10 {
        workers.order("work 2000");
        ticks.extend(stream.until_now());
    }
    assert_within(counted(&ticks, "faults", |_| true), 40_000.0, 1.0);
    assert!(descriptors(&stream.pmtop) <= at_first + 8);
}

#[test]
fn the_process_table_needs_no_descriptor_for_a_task() {
    require!(can_count_cpus(), "the right to count on CPUs");
    let mut stream = watch("");
    let at_first = descriptors(&stream.pmtop);
    let mut workers = Workers::start(200);
    workers.order("work 1");
    stream.until_now();
    assert_eq!(descriptors(&stream.pmtop), at_first);
}

#[test]
fn lost_samples_go_to_no_process_and_the_rows_still_add_up() {
    require!(can_count_cpus(), "the right to count on CPUs");
    let mut workers = Workers::start(1);
    let mut stream = watch("-e cs,faults --collector switches");
    signal(&stream.pmtop, Signal::STOP);
    workers.order("rally 50000");
    workers.order("work 5000");
    signal(&stream.pmtop, Signal::CONT);
    let mut ticks = stream.until_now();
    ticks.extend(stream.until_now());
    let total: f64 = ticks
        .iter()
        .map(|tick| tick["total"]["counts"]["cs"].as_f64().unwrap())
        .sum();
    assert_eq!(counted(&ticks, "cs", |_| true), total);
    assert!(counted(&ticks, "cs", |row| row["kind"] == "unattributed") > 50_000.0);
    assert!(counted(&ticks, "faults", |row| row["kind"] == "idle") < 100.0);

    workers.order("work 5000");
    let of_workers = |row: &Json| row["pid"] == workers.pid() && row["name"] == "workers";
    assert!(counted(&stream.until_now(), "faults", of_workers) > 2500.0);
}

#[test]
fn a_reused_pid_is_a_new_row() {
    require!(can_count_cpus() && can_unshare(), "root");
    let script = "(sleep 0.3; for faults in 2000 6000; do echo 499 > /proc/sys/kernel/ns_last_pid; $LOAD faults $faults; done) &
        $PMTOP --format json -n 1 -d 2 -e faults --sort faults:asc; wait";
    let tick = ticks(&mut unshared("-pf --mount-proc", script)).remove(0);
    let both: Vec<&Json> = rows(&tick).iter().filter(|row| row["pid"] == 500).collect();
    assert_eq!(both.len(), 2, "{tick}");
    assert!(
        both[0]["counts"]["faults"].as_f64() < Some(2500.0)
            && both[1]["counts"]["faults"].as_f64() > Some(2500.0),
        "{tick}"
    );
}

#[test]
fn a_followed_name_is_found_again_after_a_restart() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let name = format!("restart{}", std::process::id());
    let mut program = load_named(&folder, &name);
    program.args(["faults-per-s", "5000", "60"]);
    let mut stream = watch(&format!("-e faults --follow {name}"));
    for _ in 0..2 {
        let load = Running(program.spawn().unwrap());
        let has_row = |tick: &Json| {
            counted(std::slice::from_ref(tick), "faults", |row| {
                row["pid"] == load.pid()
            }) > 0.0
        };
        assert!(stream.by_ref().take(100).any(|tick| has_row(&tick)));
    }
}

/// The faults in the tick in which a followed shell starts, and in the next, in which it reads a line.
fn followed_faults(name: &str, collector: &str, script: &str) -> [Json; 2] {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let name = format!("{name}{}", std::process::id());
    let shell = folder.path().join(&name);
    std::os::unix::fs::symlink("/bin/sh", &shell).unwrap();
    let mut shell = Command::new(shell);
    shell.args(["-c", script]).arg(load()).stdin(Stdio::piped());
    let words = format!("--format json -d 1.5 -e faults --collector {collector} --follow {name}");
    let mut stream = Stream::start(&mut typed(&words));
    stream.next();
    let mut shell = Running(shell.spawn().unwrap());
    let first = stream.next().unwrap()["total"].take();
    writeln!(shell.0.stdin.as_ref().unwrap()).unwrap();
    let second = stream.next().unwrap()["total"].take();
    drop(shell.0.stdin.take());
    [first, second]
}

fn assert_faults(total: &Json, faults: f64) {
    let counted = total["counts"]["faults"].as_f64();
    assert_within(counted.unwrap_or_else(|| panic!("{total}")), faults, 5.0);
}

#[test]
fn the_tick_in_which_a_followed_process_is_found_has_its_ended_children() {
    require!(can_count_own_tasks(), "perf events");
    let script = r#""$0" faults 20000; read _; read _"#;
    let [first, _] = followed_faults("found", "threads", script);
    assert_eq!(first["notes"]["faults"][0], "from-proc", "{first}");
    assert_faults(&first, 20_000.0);
    let [first, _] = followed_faults("found", "auto", script);
    assert_faults(&first, 20_000.0);
}

#[test]
fn a_followed_process_that_becomes_a_daemon_is_counted_once() {
    require!(can_count_own_tasks(), "perf events");
    let script = r#"read _; exec 3<&0; ("$0" faults 20000; read _ <&3) &"#;
    for collector in ["threads", "auto"] {
        let [_, second] = followed_faults("daemon", collector, script);
        assert_faults(&second, 20_000.0);
    }
}

#[test]
fn rows_are_the_online_cpus_wherever_pmtop_may_run() {
    require!(can_count_cpus() && can_unshare(), "root");
    require!(
        std::path::Path::new("/sys/devices/system/cpu/cpu1").exists(),
        "two CPUs"
    );
    let cpus = |setup: &str, flags: &str| -> Vec<u64> {
        let script = format!(
            "cd /sys/devices/system/cpu; blank $PWD; cd $PWD; {setup}; taskset -c 0 $PMTOP --format json -n 1 -d 50ms --by cpu {flags}"
        );
        rows(&ticks(&mut unshared("-m", &script))[0])
            .iter()
            .map(|row| row["cpu"].as_u64().unwrap())
            .collect()
    };
    assert_eq!(cpus("put ./online 1", ""), [1]);
    assert_eq!(cpus("put ./online 0-1", ""), [0, 1]);
    assert_eq!(cpus("put ./online 0-1; put ./isolated 1", ""), [0]);
    assert_eq!(cpus("put ./online 0-1; put ./isolated 1", "-C 1"), [1]);
}

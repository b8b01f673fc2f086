//! What pmtop shows and says when it is denied something. The paranoid levels are in the guest suite.

use std::process::Command;

use crate::support::{
    Running, assert_within, can_count_cpus, can_count_own_tasks, compile,
    namespace::{can_unshare, unshared},
    pmtop, require,
    ticks::{Json, Stream, counted, error_output, parse, rows, ticks, typed},
    workers::Workers,
};

fn under(wrapper: &mut Command, words: &str) -> std::process::Output {
    let output = wrapper
        .arg(pmtop().get_program())
        .args(words.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", error_output(&output));
    output
}

#[test]
fn under_a_seccomp_filter_rows_come_from_proc_with_the_reason() {
    let refuse = compile("refuse");
    let load = Running::load(&["faults-per-s", "2000", "60"]);
    for errno in [libc::EPERM, libc::ENOSYS] {
        let run = |words: &str| under(Command::new(&refuse).arg(errno.to_string()), words);
        let output = run("--format json -n 2 -d 0.5 -e faults,cpu-percent");
        let doctor = String::from_utf8(run("doctor").stdout).unwrap();
        for said in [error_output(&output), doctor] {
            assert!(
                said.contains("container or sandbox") && !said.contains("perf_event_paranoid"),
                "{said}"
            );
        }
        let tick = parse(&output).remove(1);
        let row = rows(&tick)
            .iter()
            .find(|row| row["pid"] == load.pid())
            .unwrap();
        assert_within(row["values"]["faults"].as_f64().unwrap(), 2000.0, 25.0);
        assert_eq!(row["notes"]["faults"][0], "from-proc");
    }
}

/// Watches 200 threads under `ulimit FLAGS -n 64`, checks the total, and returns the warnings.
fn warnings_under_descriptor_limit(flags: &str) -> String {
    let mut workers = Workers::start(199);
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("ulimit {flags} -n 64; exec \"$0\" \"$@\"")])
        .arg(pmtop().get_program());
    let flags = "--format json -d 0.2 -e faults --collector threads";
    shell.args(format!("{flags} -p {}", workers.pid()).split(' '));
    let mut stream = Stream::start(shell.stderr(std::process::Stdio::piped()));
    stream.next();
    workers.order("work 100");
    assert_within(
        counted(&stream.until_now(), "faults", |_| true),
        19_900.0,
        2.0,
    );

    stream.pmtop.0.kill().unwrap();
    let said = std::io::read_to_string(stream.pmtop.0.stderr.take().unwrap()).unwrap();
    assert!(!said.contains("denied"), "{said}");
    said
}

#[test]
fn a_soft_descriptor_limit_is_raised() {
    require!(can_count_own_tasks(), "perf events");
    let said = warnings_under_descriptor_limit("-S");
    assert!(!said.contains("of 200 threads uncovered"), "{said}");
}

#[test]
fn a_hard_descriptor_limit_is_reported() {
    require!(can_count_own_tasks(), "perf events");
    let said = warnings_under_descriptor_limit("");
    assert!(said.contains("of 200 threads uncovered"), "{said}");
}

#[test]
fn without_a_pmu_the_default_columns_have_numbers_and_one_line_says_why() {
    require!(can_count_cpus(), "the right to count on CPUs");
    let doctor = ticks(&mut typed("doctor --format json")).remove(0);
    let counters = doctor["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["name"] == "counters")
        .unwrap();
    require!(
        counters["status"] == "missing",
        "a machine with no PMU",
        always_allowed
    );
    let _load = Running::load(&["spin", "900000000000"]);
    let output = typed("--format json -n 1 -d 0.3").output().unwrap();
    let total = parse(&output)[0]["total"]["values"].take();
    assert!(
        total.as_object().unwrap().len() >= 7
            && total.as_object().unwrap().values().all(Json::is_number),
        "{total}"
    );
    let said = error_output(&output);
    assert_eq!(
        said.lines()
            .filter(|line| line.contains(counters["detail"].as_str().unwrap()))
            .count(),
        1,
        "{said}"
    );
}

#[test]
fn an_event_that_is_refused_leaves_the_others_running() {
    require!(can_count_cpus(), "the right to count on CPUs");
    require!(
        std::path::Path::new("/sys/bus/event_source/devices/msr").exists(),
        "x86's msr PMU",
        always_allowed
    );
    let load = Running::load(&["faults-per-s", "2000", "60"]);
    for way in [String::new(), format!("-p {}", load.pid())] {
        let output = typed(&format!(
            "--format json -n 1 -d 0.3 -e msr/tsc/,msr/tsc/u,page-faults {way}"
        ))
        .output()
        .unwrap();
        let ticks = parse(&output);
        let of_load = |row: &Json| row["pid"] == load.pid();
        assert!(
            counted(&ticks, "msr/tsc/", of_load) > 1e4
                && counted(&ticks, "page-faults", of_load) > 100.0
        );
        assert_eq!(ticks[0]["total"]["notes"]["msr/tsc/u"][0], "unsupported");
        assert!(
            error_output(&output).contains("cannot tell user from kernel mode"),
            "{}",
            error_output(&output)
        );
    }
}

#[test]
fn in_a_pid_namespace_outside_tasks_are_not_called_idle() {
    require!(can_count_cpus() && can_unshare(), "root");
    let _outside = Running::load(&["faults-per-s", "20000", "60"]);
    // Without its own /proc, the numbers there are those of other tasks.
    for flags in ["-pf --mount-proc", "-pf"] {
        // The first tick shows that counting has begun.
        let script = "$PMTOP --format json -n 5 -d 0.5 -e faults | { read -r first; $LOAD faults 3000; cat; }";
        let output = unshared(flags, script).output().unwrap();
        assert!(
            error_output(&output).contains("outside this PID namespace"),
            "{}",
            error_output(&output)
        );
        let ticks = parse(&output);
        assert!(
            rows(&ticks[0])
                .iter()
                .all(|row| row["kind"] != "idle" && row["name"] != "kthreadd"),
            "{}",
            ticks[0]
        );
        assert!(counted(&ticks, "faults", |row| row["kind"] == "unattributed") > 10_000.0);
        assert_within(
            counted(&ticks, "faults", |row| row["name"] == "load"),
            3000.0,
            10.0,
        );
    }
}

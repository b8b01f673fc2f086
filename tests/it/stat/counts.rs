//! What is counted, and how it is reported.

use std::{io::Write, process::Stdio};

use super::*;
use crate::support::{
    Running, assert_within, can_count_cpus, can_count_kernel_mode, can_count_own_tasks, can_probe,
    compile, load, require,
};

#[test]
fn faults_agree_with_perf_stat_over_threads_and_children() {
    require!(can_count_own_tasks() && has_program("perf"), "perf");
    for work in ["faults 20000", "threads 4 5000", "forks 10 2000"] {
        let mut perf = Command::new("perf");
        perf.args(["stat", "-x,", "-e", "page-faults", "--"])
            .arg(load());
        let perf = error_output(&perf.args(work.split(' ')).output().unwrap());
        let line = perf
            .lines()
            .find(|line| line.contains("page-faults"))
            .unwrap();
        let perfs: f64 = line.split(',').next().unwrap().parse().unwrap();
        let ours = value(
            &report(&mut stat("-e page-faults", load(), work), 0),
            "page-faults",
        );
        assert!(ours >= 20_000.0);
        assert_within(ours, perfs, 1.0);
    }
}

#[test]
fn json_has_totals_metrics_times_and_a_reason_for_each_gap() {
    let flags = "-e faults,steal-time -m half=faults/2 -m never=faults/0";
    let report = report(&mut stat(flags, load(), "faults 10000"), 0);
    assert_eq!(report["schema"], 1);
    assert_eq!(report["command"][2], "10000");
    assert_eq!(report["exit_status"], 0);
    assert_within(
        report["values"]["faults"].as_u64().unwrap() as f64,
        10_100.0,
        1.0,
    );
    assert_eq!(value(&report, "half"), value(&report, "faults") / 2.0);
    assert_eq!(report["values"]["never"], Json::Null);
    assert_eq!(notes(&report, "never"), ["undefined"]);
    assert_eq!(notes(&report, "steal-time"), ["unsupported"]);
    let seconds = |key: &str| report[key].as_f64().unwrap();
    let busy = seconds("user_seconds") + seconds("system_seconds");
    assert!(0.0 < busy && busy < seconds("seconds") + 0.01, "{report}");
}

#[test]
fn the_table_goes_to_standard_error_with_separators_and_descriptions() {
    let output = typed("stat --")
        .arg(load())
        .args(["faults", "12000"])
        .output()
        .unwrap();
    let table = error_output(&output);
    let line = table
        .lines()
        .find(|line| line.contains("page-faults"))
        .unwrap();
    assert!(
        line.trim_start().starts_with("12,") && line.contains("Page faults"),
        "{table}"
    );
    assert!(
        ["wall time", "user time", "system time"]
            .iter()
            .all(|it| table.contains(it))
    );
    assert!(output.stdout.is_empty() && !table.contains('\x1b'));
}

#[test]
fn repeats_give_the_mean_and_the_deviation() {
    let folder = tempfile::tempdir().unwrap();
    // 10,000, 20,000 and 30,000 faults, beside the shell's own.
    let script =
        r#"echo >> runs; n=0; while read _; do n=$((n+1)); done < runs; exec "$0" faults ${n}0000"#;
    let mut command = stat("-r 3 -e page-faults", "sh", "-c");
    let report = report(command.arg(script).arg(load()).current_dir(&folder), 0);
    assert_eq!(report["runs"], 3);
    assert_within(value(&report, "page-faults"), 20_200.0, 1.0);
    assert_within(
        report["stddev"]["page-faults"].as_f64().unwrap(),
        10_000.0,
        1.0,
    );
}

#[test]
fn a_process_is_counted_with_its_children_until_it_ends() {
    require!(can_count_own_tasks(), "perf events");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", r#"read _; "$0" threads 4 5000"#])
        .arg(load());
    let mut shell = Running(shell.stdin(Stdio::piped()).spawn().unwrap());
    let mut pmtop = typed(&format!(
        "stat --format json -o - -e page-faults -p {}",
        shell.pid()
    ));
    let pmtop = pmtop.stdout(Stdio::piped()).spawn().unwrap();
    wait_until_counting(pmtop.id());
    shell.0.stdin.take().unwrap().write_all(b"\n").unwrap();

    let output = pmtop.wait_with_output().unwrap();
    let report: Json = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success());
    assert_eq!(report["exit_status"], Json::Null);
    assert_within(value(&report, "page-faults"), 20_100.0, 1.0);
}

#[test]
fn accounts_that_lack_an_orphan_are_suspect() {
    require!(can_count_own_tasks(), "perf events");
    let run = |script: &str, status| {
        let mut command = stat("-e task-clock --fail-if user-time>1e12", "sh", "-c");
        report(command.arg(script).arg(load()), status)
    };
    let orphaned = run(r#"("$0" spin 2000000000 &) | cat"#, 124);
    assert_eq!(notes(&orphaned, "user-time"), ["suspect"]);
    assert!(notes(&orphaned, "task-clock").is_empty());
    assert!(orphaned["warnings"].to_string().contains("not waited for"));
    let waited = run(r#""$0" spin 2000000000 | cat"#, 0);
    assert!(notes(&waited, "user-time").is_empty());
}

#[test]
fn the_whole_machine_includes_the_command_and_every_cpus_clock() {
    require!(can_count_cpus(), "counting whole CPUs");
    for flag in ["-a", "-s"] {
        let flags = format!("{flag} -e page-faults,cpu-clock -m n=cpus");
        let report = report(&mut stat(&flags, load(), "faults-per-s 20000 1"), 0);
        assert!(value(&report, "page-faults") >= 20_000.0);
        let all_clocks = report["seconds"].as_f64().unwrap() * value(&report, "n") * 1e9;
        assert_within(value(&report, "cpu-clock"), all_clocks, 10.0);
    }
}

#[test]
fn an_ordinary_users_context_switches_are_not_zero() {
    require!(Ordinary::counts_user_mode_only(), "perf_event_paranoid 2");
    let user = Ordinary::new();
    let sleeper = user.install(&compile("marked"));
    for flags in ["", "--region"] {
        let command = stat(
            &format!("{flags} -e context-switches"),
            &sleeper,
            "sleeps 100",
        );
        let report = report(&mut user.as_user(&command), 0);
        assert!(
            (100.0..150.0).contains(&value(&report, "context-switches")),
            "{report}"
        );
        assert_eq!(notes(&report, "context-switches"), ["from-proc"]);
    }
}

#[test]
fn an_event_that_its_pmu_refuses_leaves_the_rest_running() {
    let has_tsc = Path::new("/sys/bus/event_source/devices/msr/events/tsc").exists();
    require!(has_tsc, "x86's msr PMU", always_allowed);
    require!(is_root() && can_count_kernel_mode(), "root");
    let user = Ordinary::new();
    let mut command = stat(
        "-e msr/tsc/,page-faults,msr/tsc/u",
        user.install(load()),
        "faults 10000",
    );
    let as_root = report(&mut command, 0);
    assert!(value(&as_root, "msr/tsc/") > 1e6);
    assert_eq!(notes(&as_root, "msr/tsc/u"), ["unsupported"]);
    assert!(as_root["warnings"].to_string().contains("drop the u or k"));
    assert_within(value(&as_root, "page-faults"), 10_100.0, 1.0);

    require!(Ordinary::counts_user_mode_only(), "perf_event_paranoid 2");
    let as_user = report(&mut user.as_user(&command), 0);
    assert_eq!(notes(&as_user, "msr/tsc/"), ["permission-denied"]);
    assert_eq!(notes(&as_user, "page-faults"), ["user-only"]);
    assert_within(value(&as_user, "page-faults"), 10_100.0, 1.0);
}

#[test]
fn a_functions_calls_are_counted_in_a_region_and_after_children_have_ended() {
    require!(can_probe(), "root and uprobes");
    let user = Ordinary::new();
    let program = user.install(&compile("marked"));
    let calls = format!("uprobe:{}:lookup", program.display());
    let flags = format!("-e {calls} -m per-call=page-faults/'{calls}'");
    let marked = report(
        &mut stat(&format!("--region {flags}"), &program, "calls 1000"),
        0,
    );
    assert_eq!(value(&marked, &calls), 1000.0);
    assert_within(value(&marked, "per-call"), 10.0, 1.0);

    // On one CPU, parent and child switch straight to each other.
    let pinned = format!(
        "-c {} {} relay 20",
        rustix::thread::sched_getcpu(),
        program.display()
    );
    let relayed = report(&mut stat(&flags, Path::new("taskset"), &pinned), 0);
    assert_eq!(value(&relayed, &calls), 60.0);
}

#[test]
fn a_process_that_runs_an_older_build_does_not_have_zero_calls() {
    require!(can_probe(), "root and uprobes");
    let user = Ordinary::new();
    let program = user.install(load());
    let mut old = Command::new(&program);
    let old = Running(old.args(["faults-per-s", "100", "60"]).spawn().unwrap());
    fs::remove_file(&program).unwrap();
    let calls = format!("uprobe:{}:main", user.install(load()).display());
    let flags = format!("-e {calls},cs -p {}", old.pid());
    let report = report(&mut stat(&flags, "true", ""), 0);
    assert_eq!(notes(&report, &calls), ["not-counted"]);
    assert!(notes(&report, "cs").is_empty());
    assert!(report["warnings"].to_string().contains("older build"));
}

/// A `power` PMU that the software clock serves, scaled to 25 W, in a mount namespace of its own.
#[test]
fn power_is_noted_as_the_whole_machines() {
    if std::env::var_os("PMTOP_TEST_POWER").is_some() {
        let registry = pmtop::Registry::new();
        let mut counter = pmtop::EventCounter::new(&registry);
        counter.add("watts-pkg").unwrap().start().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(500));
        let result = counter.stop().unwrap();
        assert_within(result.get("watts-pkg").unwrap(), 25.0, 10.0);
        return assert_eq!(result.notes("watts-pkg"), [pmtop::Note::MachineWide]);
    }
    let can_mount = Command::new("unshare").args(["-m", "true"]).status();
    require!(
        can_count_cpus() && can_mount.is_ok_and(|it| it.success()),
        "root"
    );
    let devices = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("power/type", "1"),
        ("power/cpumask", "0"),
        ("power/format/event", "config:0-7"),
        ("power/events/energy-pkg", "event=0x00"),
        ("power/events/energy-pkg.scale", "2.5e-8"),
        ("power/events/energy-pkg.unit", "Joules"),
    ] {
        let path = devices.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let with_power = |inner: &Command| {
        let mount = r#"mount --bind "$0" /sys/bus/event_source/devices && exec "$@""#;
        let mut command = Command::new("unshare");
        command.args(["-m", "sh", "-c", mount]).arg(devices.path());
        command.arg(inner.get_program()).args(inner.get_args());
        command
    };
    for flags in ["", "--region", "-a"] {
        let stat = stat(
            &format!("{flags} -e watts-pkg"),
            compile("marked"),
            "sleeps 500",
        );
        let report = report(&mut with_power(&stat), 0);
        assert_within(value(&report, "watts-pkg"), 25.0, 10.0);
        assert_eq!(notes(&report, "watts-pkg"), ["machine-wide"]);
    }

    let mut this_test = Command::new(std::env::current_exe().unwrap());
    this_test.args(["--exact", std::thread::current().name().unwrap()]);
    let in_library = with_power(&this_test)
        .env("PMTOP_TEST_POWER", "1")
        .output()
        .unwrap();
    assert!(in_library.status.success(), "{in_library:?}");
}

#[test]
fn counts_that_a_setuid_program_cut_short_are_suspect() {
    let user = Ordinary::new();
    let mount = rustix::fs::statvfs(user.0.path()).unwrap().f_flag;
    let honours_setuid = !mount.contains(rustix::fs::StatVfsMountFlags::NOSUID);
    require!(
        is_root() && can_count_own_tasks() && honours_setuid,
        "root and setuid programs"
    );
    let program = user.install(load());
    let mut command = stat(
        "-e page-faults",
        "env",
        &format!("{} faults 200000", program.display()),
    );
    assert_eq!(notes(&report(&mut command, 0), "page-faults"), [""; 0]);

    std::os::unix::fs::chown(&program, Some(Ordinary::NOBODY), None).unwrap();
    fs::set_permissions(&program, Permissions::from_mode(0o4700)).unwrap();
    let report = report(&mut command, 0);
    let is_whole = value(&report, "page-faults") >= 200_000.0;
    if is_whole {
        assert_eq!(notes(&report, "page-faults"), [""; 0], "{report}");
    }
    require!(
        !is_whole,
        "a kernel that stops counting at a setuid exec",
        always_allowed
    );
    assert_eq!(notes(&report, "page-faults"), ["suspect"], "{report}");

    // The setuid program does only two fifths of the work.
    let script = r#""$0" faults 150000; "$1" faults 100000"#;
    let mut command = stat("-e page-faults", "sh", "-c");
    command.arg(script).arg(load()).arg(&program);
    assert_eq!(
        notes(&super::report(&mut command, 0), "page-faults"),
        ["suspect"]
    );
    let words = "--format json -d 60 -e faults --collector threads -- sh -c";
    let mut live = crate::support::ticks::typed(words);
    let ticks = crate::support::ticks::ticks(live.arg(script).arg(load()).arg(&program));
    assert_eq!(ticks[0]["total"]["notes"]["faults"][0], "partial");
}

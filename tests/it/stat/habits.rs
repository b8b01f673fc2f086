//! What users of perf and other tools type.

#[path = "../../common/perf_flags.rs"]
mod perf_flags;

use super::*;
use crate::support::{
    Running, assert_within, can_count_cpus, can_count_kernel_mode, can_count_own_tasks,
    cgroup::Cgroup,
    load, require,
    ticks::{rows, ticks},
};

fn assert_interchangeable(scripts: &[&str], variables: &[(&str, &str)]) {
    let work = format!("{} faults 30000", load().display());
    let variables = [variables, &[("WORK", &work)]].concat();
    for script in scripts {
        let pmtop = env!("CARGO_BIN_EXE_pmtop");
        perf_flags::assert_interchangeable(pmtop, script, "page-faults", &variables);
    }
}

/// With a PMU, each release of perf has other default events.
fn is_perf_without_a_pmu() -> bool {
    let output = Command::new("perf").args(["stat", "-x,", "true"]).output();
    output.is_ok_and(|it| error_output(&it).contains("<not supported>,,branches,"))
}

#[test]
fn perfs_flags_give_perfs_lines_for_a_command_and_a_task() {
    require!(can_count_kernel_mode() && has_program("perf"), "perf");
    let mut scripts = [&perf_flags::OF_A_COMMAND[..], &perf_flags::OF_A_TASK].concat();
    if !is_perf_without_a_pmu() {
        scripts.retain(|script| script.contains("$EVENT"));
    }
    assert_interchangeable(&scripts, &[]);
}

#[test]
fn a_cgroup_is_counted_without_the_tasks_outside_it() {
    let cgroup = Cgroup::beneath_own(&format!("pmtop-stat-{}", std::process::id()));
    require!(can_count_cpus() && cgroup.is_some(), "root and cgroups");
    let cgroup = cgroup.unwrap();
    let script = r#""$0" faults 30000; echo $$ > "$1"/cgroup.procs; "$0" faults 20000"#;
    let mut command = stat(&format!("-e page-faults -G {}", cgroup.path), "sh", "-c");
    let output = command.arg(script).args([load(), &cgroup.folder]).output();
    let said = error_output(&output.unwrap());
    require!(
        !said.contains("perf_event"),
        "the perf_event controller in cgroup v2",
        always_allowed
    );
    let report: Json = serde_json::from_str(said.lines().last().unwrap()).unwrap();
    assert_within(value(&report, "page-faults"), 20_050.0, 1.0);
}

#[test]
fn a_group_a_given_name_and_a_sampling_term_are_counted() {
    require!(can_count_own_tasks(), "perf events");
    let events = "task-clock,{page-faults,minor-faults}:u,software/config=2,name=mine/,faults/period=9/,faults:pp";
    let flags = format!("-e {events} -m half=mine/2");
    let report = report(&mut stat(&flags, load(), "faults 20000"), 0);
    for key in [
        "page-faults:u",
        "minor-faults:u",
        "software/config=2,name=mine/",
        "faults/period=9/",
        "faults:pp",
    ] {
        assert_within(value(&report, key), 20_050.0, 1.0);
    }
    assert_within(value(&report, "half"), 10_025.0, 1.0);
    let table = typed(&format!("stat {flags} true")).output().unwrap();
    assert!(error_output(&table).contains(" mine "), "{table:?}");
}

#[test]
fn a_pattern_counts_each_tracepoint_up_to_a_limit() {
    let tracepoints = Path::new("/sys/kernel/tracing/events/syscalls");
    require!(
        can_count_cpus() && tracepoints.exists(),
        "tracepoints of system calls",
        always_allowed
    );
    let flags = "-e syscalls:sys_enter_getp*";
    let report = report(&mut stat(flags, "sh", "-c true"), 0);
    let entries = fs::read_dir(tracepoints).unwrap();
    let names = entries.map(|it| it.unwrap().file_name().into_string().unwrap());
    let matches = names.filter(|it| it.starts_with("sys_enter_getp")).count();
    assert_eq!(report["values"].as_object().unwrap().len(), matches);
    assert_eq!(value(&report, "syscalls:sys_enter_getppid"), 1.0);
    let refused = error_output(&stat("-e *:*", "true", "").output().unwrap());
    assert!(refused.contains("512"), "{refused}");
}

#[test]
fn another_flag_of_perfs_names_pmtops_way() {
    for (flag, way) in [
        ("--topdown", "--view topdown"),
        ("-j", "--format json"),
        ("--all-user", ":u"),
        ("--log-fd=3", "-o -"),
    ] {
        let output = typed(&format!("stat {flag} true")).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(error_output(&output).contains(way), "{output:?}");
    }
}

#[test]
fn stray_pids_and_recordings_are_taken_for_what_they_are() {
    let sleepers = [(); 2].map(|()| Running::load(&["faults-per-s", "1000", "60"]));
    let [one, two] = sleepers.each_ref().map(Running::pid);
    for (words, expected) in [
        (format!("{one}"), vec![one]),
        (format!("{one} {two}"), vec![one, two]),
        (format!("-p {one} {two}"), vec![one, two]),
    ] {
        let flags = "--format json -n 1 -d 0.2 --by process --idle";
        let ticks = ticks(&mut typed(&format!("{flags} {words}")));
        let pids = rows(&ticks[0]).iter().filter_map(|it| it["pid"].as_u64());
        let mut pids = Vec::from_iter(pids.map(|it| it as u32));
        pids.sort_unstable_by_key(|pid| *pid != one);
        assert_eq!(pids, expected, "{words}");
    }
    let mut both = typed(&format!("stat --timeout 100 -p {one} {two}"));
    let table = error_output(&both.output().unwrap());
    assert!(table.contains("processes") && table.contains(&two.to_string()));

    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.pmtop");
    assert_eq!(ticks(typed("--format json").arg(fixture)).len(), 3);
}

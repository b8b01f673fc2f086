//! perf's flags on real counters, and on a machine that does nothing else.

use crate::{
    perf_flags::{self, OF_A_CGROUP, OF_A_COMMAND, OF_A_TASK, OF_CPUS},
    support::{assert_within, guest_only, sh},
};

const WORK: &str = "load spin 50000000";

fn assert_interchangeable(scripts: &[&str]) {
    let variables = [
        ("WORK", WORK),
        ("CGROUP", "job"),
        ("PROCS", "/sys/fs/cgroup/job/cgroup.procs"),
    ];
    // perf's default events differ between CPUs.
    for script in scripts.iter().filter(|it| it.contains("$EVENT")) {
        perf_flags::assert_interchangeable("pmtop", script, "instructions:u", &variables);
    }
}

#[test]
fn a_command_and_a_task_get_perfs_lines() {
    guest_only!();
    assert_interchangeable(&[&OF_A_COMMAND[..], &OF_A_TASK].concat());
}

#[test]
fn cpus_and_a_cgroup_get_perfs_lines() {
    guest_only!();
    sh("mkdir -p /sys/fs/cgroup/job");
    assert_interchangeable(&[&OF_CPUS[..], &OF_A_CGROUP].concat());
}

#[test]
fn a_metric_has_perfs_value_in_perfs_field() {
    guest_only!();
    let field = |script: &str, label: &str| -> f64 {
        let report = sh(&format!("{script} -x, {WORK} 2>&1"));
        let line = report.lines().find(|it| it.ends_with(label));
        let line = line.unwrap_or_else(|| panic!("{report}"));
        line.rsplit(',').nth(1).unwrap().parse().unwrap()
    };
    let perfs = field("perf stat -e cycles,instructions", "insn per cycle");
    assert_within(field("pmtop stat", "insn per cycle"), perfs, 1.0);
    assert_within(field("pmtop stat -M IPC", "IPC"), perfs, 1.0);
}

//! Cgroups as hosts and container runtimes lay them out.

use std::time::Duration;

use super::*;
use crate::source::{Throttling, linux::testing::machines::Tree};

fn shown(lines: &str) -> String {
    Membership::parse(lines).unwrap().shown.to_string()
}

/// A machine with one hierarchy, whose cgroup `top` is mounted at `sys/PLACE`.
fn mounted(top: &str, place: &str, kind_and_options: &str) -> Tree {
    let tree = Tree::empty();
    let at = tree.roots().sys.join(place.replace(' ', r"\040"));
    let line = format!("9 1 0:9 {top} {} rw - {kind_and_options}", at.display());
    tree.write("proc/self/mountinfo", &line);
    tree.write(&format!("sys/{place}/cgroup.procs"), "");
    tree
}

fn throttled(cgroup: &str, milliseconds: Option<u64>) -> Throttling {
    Throttling {
        cgroup: cgroup.into(),
        time: milliseconds.map(Duration::from_millis),
        limit: None,
    }
}

#[test]
fn a_task_is_named_by_the_hierarchy_that_tells_most() {
    for (lines, path) in [
        ("0::/a:b.service (deleted)", "/a:b.service"),
        ("4:memory:/other\n0::/", "/"),
        ("1:cpu,cpuacct:/docker/1f\n0::/", "/docker/1f"),
        (
            "1:cpu:/docker/1f\n0::/system.slice/containerd.service",
            "/docker/1f",
        ),
        (
            "1:cpu:/system.slice\n0::/system.slice/a.service",
            "/system.slice/a.service",
        ),
        (
            "2:name=systemd:/system.slice/a.service\n1:cpu:/",
            "/system.slice/a.service",
        ),
    ] {
        assert_eq!(shown(lines), path);
    }
}

#[test]
fn a_mount_point_may_have_a_space() {
    let tree = mounted("/", "my groups", "cgroup none rw,name=systemd");
    tree.write("sys/my groups/web/cgroup.procs", "");
    assert!(!is_missing(&tree.roots(), "/web"));
    assert!(is_missing(&tree.roots(), "/wbe"));
}

#[test]
fn a_limit_above_the_task_is_found_in_the_first_tick() {
    let tree = mounted("/", "fs/cgroup", "cgroup2 none rw");
    tree.write(
        "sys/fs/cgroup/pod/app/cpu.stat",
        "nr_periods 0\nthrottled_usec 0",
    );
    tree.write(
        "sys/fs/cgroup/pod/cpu.stat",
        "nr_periods 5\nthrottled_usec 1000",
    );
    let mut throttles = Throttles::start(&tree.roots(), true);
    tree.write(
        "sys/fs/cgroup/pod/cpu.stat",
        "nr_periods 15\nthrottled_usec 801000",
    );
    tree.write(
        "sys/fs/cgroup/new/cpu.stat",
        "nr_periods 1\nthrottled_usec 7000",
    );
    let expected = [throttled("/new", Some(7)), throttled("/pod", Some(800))];
    assert_eq!(throttles.read_delta(["/pod/app", "/new"]), expected);
}

#[test]
fn throttling_is_never_put_in_a_later_tick_than_its_own() {
    for sees_all_tasks in [true, false] {
        let tree = mounted("/", "fs/cgroup", "cgroup2 none rw");
        let mut throttles = Throttles::start(&tree.roots(), sees_all_tasks);
        let mut tick = |total_milliseconds: u32, active: &str| {
            let stat = format!("nr_periods 1\nthrottled_usec {total_milliseconds}000");
            tree.write("sys/fs/cgroup/pod/cpu.stat", &stat);
            throttles.read_delta([active])
        };
        assert_eq!(tick(800, "/pod"), [throttled("/pod", Some(800))]);
        // Its task leaves late in this tick, and comes back late in the fourth.
        assert_eq!(tick(1500, "/"), [throttled("/pod", Some(700))]);
        assert_eq!(tick(1500, "/"), []);
        let expected = sees_all_tasks.then_some(30);
        assert_eq!(tick(1530, "/pod"), [throttled("/pod", expected)]);
        assert_eq!(tick(2330, "/pod"), [throttled("/pod", Some(800))]);
    }
}

#[test]
fn a_container_reads_its_own_part_of_a_hierarchy_and_knows_nothing_of_the_rest() {
    let tree = mounted("/docker/1f", "fs/cgroup/cpu", "cgroup none rw,cpu,cpuacct");
    let mut throttles = Throttles::start(&tree.roots(), true);
    tree.write(
        "sys/fs/cgroup/cpu/cpu.stat",
        "nr_periods 1\nthrottled_time 3000000",
    );
    let expected = [
        throttled("/docker/2e", None),
        throttled("/docker/1f", Some(3)),
    ];
    assert_eq!(throttles.read_delta(["/docker/1f", "/docker/2e"]), expected);
    assert!(!is_missing(&tree.roots(), "/docker/1f") && !is_missing(&tree.roots(), "/docker/2e"));
}

#[test]
fn a_path_outside_a_namespace_does_not_lead_out_of_the_mount() {
    let tree = mounted("/", "fs/cgroup", "cgroup2 none rw");
    tree.write("sys/fs/other/cpu.stat", "nr_periods 1\nthrottled_usec 7000");
    let changes = Throttles::start(&tree.roots(), true).read_delta(["/../other"]);
    assert_eq!(changes, [throttled("/../other", None)]);
}

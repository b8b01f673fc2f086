//! Which cgroup a task is in, and how long cgroups were throttled.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    os::unix::fs::DirEntryExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::{
    Roots,
    roots::{field, text},
};
use crate::source::Throttling;

/// A task's cgroup, from its `/proc/PID/cgroup`: that of version 2, unless the machine leaves
/// tasks in its root and organises them under version 1.
pub(super) fn path_in(memberships: &str) -> Option<&str> {
    let under = |controller: &str| {
        memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers
                .split(',')
                .any(|name| name == controller)
                .then_some(path)
        })
    };
    let paths = ["", "cpu", "name=systemd"].map(under);
    paths
        .iter()
        .flatten()
        .find(|path| **path != "/")
        .or(paths.iter().flatten().next())
        .copied()
}

fn mount_point(roots: &Roots, is_wanted: impl Fn(&str, &str) -> bool) -> Option<PathBuf> {
    let mounts = text(roots.proc.join("self/mounts"))?;
    mounts
        .lines()
        .find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, point, kind, options, ..] if is_wanted(kind, options) => Some(point.into()),
            _ => None,
        })
}

fn version_1_mount(roots: &Roots, controller: &str) -> Option<PathBuf> {
    mount_point(roots, |kind, options| {
        kind == "cgroup" && options.split(',').any(|option| option == controller)
    })
}

fn version_2_mount(roots: &Roots) -> Option<PathBuf> {
    mount_point(roots, |kind, _| kind == "cgroup2")
}

/// Whether the hierarchies that name tasks are mounted, and none of them has this cgroup.
pub(super) fn is_missing(roots: &Roots, cgroup: &str) -> bool {
    let mut mounts = Vec::from_iter(version_2_mount(roots));
    for controller in ["perf_event", "cpu", "name=systemd"] {
        mounts.extend(version_1_mount(roots, controller));
    }
    !mounts.is_empty()
        && (mounts.iter()).all(|mount| matches!(below(mount, cgroup).try_exists(), Ok(false)))
}

/// Turns the cgroup ids in samples into paths, for tasks that ended before `/proc` was read.
#[derive(Debug)]
pub(super) struct CgroupIds {
    mount: PathBuf,
    paths: HashMap<u64, Arc<str>>,
    walked_this_tick: bool,
}

impl CgroupIds {
    /// The root's id, which some kernels give for every task, and which so proves nothing.
    pub const ROOT: u64 = 1;

    pub fn new(roots: &Roots) -> Option<Self> {
        let mount = version_1_mount(roots, "perf_event").or_else(|| version_2_mount(roots))?;
        Some(Self {
            mount,
            paths: HashMap::new(),
            walked_this_tick: false,
        })
    }

    pub fn start_tick(&mut self) {
        self.walked_this_tick = false;
    }

    pub fn path(&mut self, id: u64) -> Option<Arc<str>> {
        if !self.paths.contains_key(&id) && !std::mem::replace(&mut self.walked_this_tick, true) {
            self.paths.clear();
            let mut pending = vec![String::new()];
            while let Some(parent) = pending.pop() {
                let entries = fs::read_dir(below(&self.mount, &parent))
                    .into_iter()
                    .flatten()
                    .flatten();
                for entry in
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                {
                    let path = format!("{parent}/{}", entry.file_name().to_string_lossy());
                    self.paths.insert(entry.ino(), path.as_str().into());
                    pending.push(path);
                }
            }
        }
        self.paths.get(&id).cloned()
    }
}

fn below(mount: &Path, cgroup: &str) -> PathBuf {
    mount.join(cgroup.trim_start_matches('/'))
}

#[derive(Debug)]
pub(super) struct Throttles {
    mount: Option<PathBuf>,
    last: HashMap<Arc<str>, Duration>,
}

impl Throttles {
    pub fn new(roots: &Roots) -> Self {
        Self {
            mount: version_1_mount(roots, "cpu").or_else(|| version_2_mount(roots)),
            last: HashMap::new(),
        }
    }

    /// For these cgroups and those above them, where they have ever been under a limit. A cgroup's
    /// first tick only sets its baseline.
    pub fn take<'a>(&mut self, active: impl IntoIterator<Item = &'a str>) -> Vec<Throttling> {
        let Some(mount) = &self.mount else {
            return Vec::new();
        };
        let lineage = |path: &'a str| Path::new(path).ancestors().filter_map(Path::to_str);
        let cgroups: BTreeSet<&str> = active.into_iter().flat_map(lineage).collect();
        let total = |cgroup: &str| {
            let stat = text(below(mount, cgroup).join("cpu.stat"))?;
            let number = |key: &str| field(&stat, key)?.parse::<u64>().ok();
            let time = number("throttled_usec")
                .map(Duration::from_micros)
                .or(number("throttled_time").map(Duration::from_nanos))?;
            (number("nr_periods")? > 0).then(|| (Arc::from(cgroup), time))
        };
        let now: HashMap<Arc<str>, Duration> = cgroups.into_iter().filter_map(total).collect();
        let change = |(cgroup, total): (&Arc<str>, &Duration)| {
            Some(Throttling {
                cgroup: cgroup.clone(),
                time: total.checked_sub(*self.last.get(cgroup)?)?,
            })
        };
        let changes = now.iter().filter_map(change).collect();
        self.last = now;
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::linux::fixtures::Tree;

    #[test]
    fn version_2_is_preferred_unless_it_is_unused() {
        assert_eq!(
            path_in("1:cpu,cpuacct:/old\n0::/system.slice/a:b.service\n"),
            Some("/system.slice/a:b.service")
        );
        assert_eq!(
            path_in("1:cpu,cpuacct:/docker/1f\n0::/\n"),
            Some("/docker/1f")
        );
        assert_eq!(path_in("4:memory:/other\n0::/\n"), Some("/"));
    }

    #[test]
    fn a_limit_above_the_task_is_found() {
        let tree = Tree::empty();
        let mount = tree.roots().sys.join("fs/cgroup");
        tree.write(
            "proc/self/mounts",
            &format!("cgroup2 {} cgroup2 rw 0 0", mount.display()),
        );
        tree.write(
            "sys/fs/cgroup/pod/app/cpu.stat",
            "nr_periods 0\nthrottled_usec 0",
        );
        tree.write(
            "sys/fs/cgroup/pod/cpu.stat",
            "nr_periods 5\nthrottled_usec 1000",
        );
        let mut throttles = Throttles::new(&tree.roots());
        assert_eq!(throttles.take(["/pod/app"]), []);
        tree.write(
            "sys/fs/cgroup/pod/cpu.stat",
            "nr_periods 15\nthrottled_usec 801000",
        );
        let throttled = Throttling {
            cgroup: "/pod".into(),
            time: Duration::from_millis(800),
        };
        assert_eq!(throttles.take(["/pod/app"]), [throttled]);
    }
}

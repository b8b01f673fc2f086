//! Which cgroup a task is in, and how long cgroups were throttled.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    os::unix::fs::DirEntryExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use procfs::{FromRead, MountEntry};

use crate::source::{
    Throttling,
    linux::roots::{Roots, field, text},
};

/// The hierarchies that can name a task, best first: version 2, which has no controller in
/// `/proc/PID/cgroup`, and two of version 1.
const NAMING_HIERARCHIES: [&str; 3] = ["", "cpu", "name=systemd"];

/// A task's cgroup, from its `/proc/PID/cgroup`: that of version 2, unless the machine leaves
/// tasks in its root and organises them under version 1.
pub(super) fn path_in(memberships: &str) -> Option<&str> {
    let paths = NAMING_HIERARCHIES.map(|controller| path_under(memberships, controller));
    let mut paths = paths.into_iter().flatten();
    paths.clone().find(|path| *path != "/").or(paths.next())
}

fn path_under<'a>(memberships: &'a str, controller: &str) -> Option<&'a str> {
    for line in memberships.lines() {
        if let Some((_id, rest)) = line.split_once(':')
            && let Some((controllers, path)) = rest.split_once(':')
            && controllers.split(',').any(|name| name == controller)
        {
            return Some(path);
        }
    }
    None
}

/// The mount table, for finding cgroup hierarchies.
struct Mounts(Vec<MountEntry>);

impl Mounts {
    fn read(roots: &Roots) -> Self {
        let table = text(roots.proc.join("self/mounts")).unwrap_or_default();
        Self(Vec::from_read(table.as_bytes()).unwrap_or_default())
    }

    fn version_2(&self) -> Option<PathBuf> {
        let mount = self.0.iter().find(|mount| mount.fs_vfstype == "cgroup2");
        mount.map(mount_point)
    }

    /// The version 1 hierarchy with this mount option, such as `cpu` or `name=systemd`.
    fn version_1(&self, option: &str) -> Option<PathBuf> {
        let (key, value) = match option.split_once('=') {
            Some((key, value)) => (key, Some(value.to_owned())),
            None => (option, None),
        };
        let mut mounts = self.0.iter().filter(|mount| mount.fs_vfstype == "cgroup");
        (mounts.find(|mount| mount.fs_mntops.get(key) == Some(&value))).map(mount_point)
    }

    /// The hierarchy to which this controller belongs.
    fn of_controller(&self, controller: &str) -> Option<PathBuf> {
        self.version_1(controller).or(self.version_2())
    }
}

fn mount_point(mount: &MountEntry) -> PathBuf {
    // The `procfs` crate undoes every escape but that of a space.
    mount.fs_file.replace(r"\040", " ").into()
}

/// Whether cgroups are mounted, and no hierarchy that can name a task has this one.
pub(crate) fn is_missing(roots: &Roots, cgroup: &str) -> bool {
    let table = Mounts::read(roots);
    let mut mounts = Vec::from_iter(table.version_2());
    for option in ["perf_event", "cpu", "name=systemd"] {
        mounts.extend(table.version_1(option));
    }
    !mounts.is_empty()
        && (mounts.iter()).all(|mount| matches!(below(mount, cgroup).try_exists(), Ok(false)))
}

/// Turns the ids of `PERF_SAMPLE_CGROUP` into paths, for tasks that ended before `/proc` was read.
#[derive(Debug)]
pub(crate) struct CgroupIds {
    mount: PathBuf,
    paths: HashMap<u64, Arc<str>>,
    /// The hierarchy is walked at most once a tick.
    walked_this_tick: bool,
}

impl CgroupIds {
    /// The root's id, which some kernels give for every task, and which so proves nothing.
    pub const ROOT: u64 = 1;

    /// None if the `perf_event` controller's hierarchy is not mounted.
    pub fn new(roots: &Roots) -> Option<Self> {
        Some(Self {
            mount: Mounts::read(roots).of_controller("perf_event")?,
            paths: HashMap::new(),
            walked_this_tick: false,
        })
    }

    pub fn start_tick(&mut self) {
        self.walked_this_tick = false;
    }

    pub fn path(&mut self, id: u64) -> Option<Arc<str>> {
        if !self.paths.contains_key(&id) && !self.walked_this_tick {
            self.walked_this_tick = true;
            self.walk();
        }
        self.paths.get(&id).cloned()
    }

    /// A cgroup's id is the inode number of its folder.
    fn walk(&mut self) {
        self.paths.clear();
        let mut pending = vec![String::new()];
        while let Some(parent) = pending.pop() {
            let Ok(entries) = fs::read_dir(below(&self.mount, &parent)) else {
                continue;
            };
            for entry in entries.flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let path = format!("{parent}/{}", entry.file_name().to_string_lossy());
                    self.paths.insert(entry.ino(), path.as_str().into());
                    pending.push(path);
                }
            }
        }
    }
}

fn below(mount: &Path, cgroup: &str) -> PathBuf {
    mount.join(cgroup.trim_start_matches('/'))
}

/// A reader of the time for which cgroups were throttled, from their `cpu.stat`.
#[derive(Debug)]
pub(crate) struct Throttles {
    mount: Option<PathBuf>,
    last: HashMap<Arc<str>, Duration>,
}

impl Throttles {
    pub fn new(roots: &Roots) -> Self {
        Self {
            mount: Mounts::read(roots).of_controller("cpu"),
            last: HashMap::new(),
        }
    }

    /// The throttling since the last call, of these cgroups and those above them, where they have
    /// ever been under a limit. A cgroup's first tick only sets its baseline.
    pub fn read_delta<'a>(&mut self, active: impl IntoIterator<Item = &'a str>) -> Vec<Throttling> {
        let Some(mount) = &self.mount else {
            return Vec::new();
        };
        let cgroups: BTreeSet<&str> = (active.into_iter())
            .flat_map(|path| Path::new(path).ancestors().filter_map(Path::to_str))
            .collect();
        let last = std::mem::take(&mut self.last);
        let mut changes = Vec::new();
        for cgroup in cgroups {
            let Some(total) = throttled_time(&below(mount, cgroup)) else {
                continue;
            };
            let cgroup = Arc::<str>::from(cgroup);
            self.last.insert(cgroup.clone(), total);
            if let Some(time) = last.get(&cgroup).and_then(|last| total.checked_sub(*last)) {
                changes.push(Throttling { cgroup, time });
            }
        }
        changes
    }
}

/// None for a cgroup that has never had a CPU limit.
fn throttled_time(folder: &Path) -> Option<Duration> {
    let stat = text(folder.join("cpu.stat"))?;
    let [periods, microseconds, nanoseconds] = ["nr_periods", "throttled_usec", "throttled_time"]
        .map(|key| field(&stat, key)?.parse::<u64>().ok());
    if periods? == 0 {
        return None;
    }
    // Version 2 has the first, and version 1 the second.
    (microseconds.map(Duration::from_micros)).or(nanoseconds.map(Duration::from_nanos))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::linux::testing::machines::Tree;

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
    fn a_mount_point_may_have_a_space() {
        let tree = Tree::empty();
        let mount = tree.roots().sys.join(r"my\040groups");
        let line = format!("none {} cgroup rw,name=systemd 0 0", mount.display());
        tree.write("proc/self/mounts", &line);
        tree.write("sys/my groups/web/cgroup.procs", "");
        assert!(!is_missing(&tree.roots(), "/web"));
        assert!(is_missing(&tree.roots(), "/wbe"));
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
        assert_eq!(throttles.read_delta(["/pod/app"]), []);
        tree.write(
            "sys/fs/cgroup/pod/cpu.stat",
            "nr_periods 15\nthrottled_usec 801000",
        );
        let throttled = Throttling {
            cgroup: "/pod".into(),
            time: Duration::from_millis(800),
        };
        assert_eq!(throttles.read_delta(["/pod/app"]), [throttled]);
    }
}

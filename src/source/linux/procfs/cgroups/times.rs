//! The times that the kernel keeps for each cgroup: throttled, and on a CPU.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::Arc,
    time::Duration,
};

use super::{hierarchy::Hierarchy, ids::CgroupIds};
use crate::source::{
    Throttling,
    linux::{
        procfs::mounts,
        roots::{Roots, field, parsed, text},
    },
};

/// Fewer readings than this are never searched for removed cgroups.
const MIN_READINGS_TO_PRUNE: usize = 1024;

/// One such time for each cgroup of a hierarchy, read as changes.
#[derive(Debug)]
struct CgroupTimes {
    hierarchy: Hierarchy,
    /// Reads the time from a cgroup's folder.
    read: fn(&Path) -> Option<Duration>,
    last: HashMap<String, Duration>,
    prune_at: usize,
}

impl CgroupTimes {
    /// Reads every cgroup, so that one which is found later is new, and began at zero.
    fn start(hierarchy: Hierarchy, read: fn(&Path) -> Option<Duration>) -> Self {
        let mut cgroups = hierarchy.walk();
        cgroups.push((hierarchy.top().to_owned(), 0));
        let mut times = Self {
            hierarchy,
            read,
            last: HashMap::new(),
            prune_at: MIN_READINGS_TO_PRUNE + 2 * cgroups.len(),
        };
        for (cgroup, _) in cgroups {
            times.read_delta(&cgroup);
        }
        times
    }

    fn read_delta(&mut self, cgroup: &str) -> Option<Duration> {
        if self.last.len() > self.prune_at {
            let hierarchy = &self.hierarchy;
            (self.last).retain(|cgroup, _| hierarchy.folder(cgroup).is_some_and(|it| it.exists()));
            self.prune_at = MIN_READINGS_TO_PRUNE + 2 * self.last.len();
        }
        let total = (self.read)(&self.hierarchy.folder(cgroup)?)?;
        let last = self
            .last
            .insert(cgroup.to_owned(), total)
            .unwrap_or_default();
        // Less than before means that the cgroup was made anew.
        Some(total.checked_sub(last).unwrap_or(total))
    }
}

/// A reader of the time for which cgroups were throttled, from their `cpu.stat`.
#[derive(Debug)]
pub(crate) struct Throttles {
    times: Option<CgroupTimes>,
    /// `/` is the machine's root cgroup, and not a container's. That cannot be limited, and its
    /// `cpu.stat` is the slowest to read.
    skips_root: bool,
    /// The callers name every cgroup in which any task runs, so no other can have been throttled.
    sees_all_tasks: bool,
    /// The cgroups that the last call was for, and those above them. None before the first.
    last_active: Option<BTreeSet<String>>,
    /// The others that it has read.
    last_left: BTreeSet<String>,
}

impl Throttles {
    pub fn start(roots: &Roots, sees_all_tasks: bool) -> Self {
        let hierarchy = Hierarchy::of_controller(roots, "cpu");
        let root = (hierarchy.as_ref()).and_then(|it| it.folder("/")?.metadata().ok());
        Self {
            times: hierarchy.map(|it| CgroupTimes::start(it, throttled_time)),
            skips_root: root.is_some_and(|it| it.ino() == CgroupIds::ROOT),
            sees_all_tasks,
            last_active: None,
            last_left: BTreeSet::new(),
        }
    }

    /// The throttling since the last call, of these cgroups and those above them, where they have
    /// ever been under a limit. Those of the last call are read too, since a task may have left one
    /// after it was held there.
    pub fn read_delta<'a>(&mut self, active: impl IntoIterator<Item = &'a str>) -> Vec<Throttling> {
        let active: BTreeSet<&str> = active.into_iter().collect();
        let mut changes = Vec::new();
        let mut readable = BTreeSet::new();
        for cgroup in active {
            let hierarchy = self.times.as_ref().map(|times| &times.hierarchy);
            if hierarchy.is_some_and(|it| it.folder(cgroup).is_some()) {
                readable.extend(Path::new(cgroup).ancestors().filter_map(Path::to_str));
            } else {
                let cgroup = cgroup.into();
                changes.push(Throttling {
                    cgroup,
                    time: None,
                    limit: None,
                });
            }
        }
        if self.skips_root {
            readable.remove("/");
        }
        let active = BTreeSet::from_iter(readable.into_iter().map(str::to_owned));
        let earlier = self.last_active.take();
        let left = BTreeSet::from_iter(earlier.iter().flat_map(|it| it - &active));
        for cgroup in active.union(&left) {
            if let Some(times) = &mut self.times
                && let Some(time) = times.read_delta(cgroup)
            {
                let was_read = self.last_left.contains(cgroup)
                    || earlier.as_ref().is_none_or(|it| it.contains(cgroup));
                // Otherwise it can be that of unseen tasks, from any tick since the last reading.
                let is_of_this_tick = was_read || self.sees_all_tasks || time.is_zero();
                let folder = times.hierarchy.folder(cgroup).filter(|_| !time.is_zero());
                changes.push(Throttling {
                    cgroup: Arc::from(cgroup.as_str()),
                    time: is_of_this_tick.then_some(time),
                    limit: folder.and_then(|it| cpu_limit(&it)),
                });
            }
        }
        (self.last_active, self.last_left) = (Some(active), left);
        changes
    }
}

/// The CPUs to which the cgroup with this folder is limited.
pub(crate) fn cpu_limit(folder: &Path) -> Option<f64> {
    if let Some(line) = text(folder.join("cpu.max")) {
        let (quota, period) = line.trim().split_once(' ')?;
        return Some(quota.parse::<f64>().ok()? / period.parse::<f64>().ok()?);
    }
    let quota: u64 = parsed(folder.join("cpu.cfs_quota_us"))?;
    let period: f64 = parsed(folder.join("cpu.cfs_period_us"))?;
    Some(quota as f64 / period)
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

/// A reader of cgroups' CPU time, in each hierarchy that keeps it.
#[derive(Debug)]
pub(crate) struct CgroupUsage(Vec<CgroupTimes>);

impl CgroupUsage {
    pub fn start(roots: &Roots) -> Self {
        let mounts = mounts::read(roots);
        let hierarchies = [
            Hierarchy::version_2(&mounts),
            Hierarchy::version_1(&mounts, "cpuacct"),
        ];
        let started = (hierarchies.into_iter().flatten()).map(|it| CgroupTimes::start(it, usage));
        Self(started.collect())
    }

    /// The CPU time of a cgroup's own tasks since the last call. The kernel keeps that only with
    /// the time of the cgroups beneath, so it is unknown if there are any.
    pub fn read_delta(&mut self, cgroup: &str) -> Option<Duration> {
        for times in &mut self.0 {
            let folder = times.hierarchy.folder(cgroup);
            if let Some(Ok(folder)) = folder.map(fs::metadata) {
                // Each folder inside adds a link.
                return times.read_delta(cgroup).filter(|_| folder.nlink() <= 2);
            }
        }
        None
    }
}

fn usage(folder: &Path) -> Option<Duration> {
    if let Some(nanoseconds) = parsed(folder.join("cpuacct.usage")) {
        return Some(Duration::from_nanos(nanoseconds));
    }
    let stat = text(folder.join("cpu.stat"))?;
    Some(Duration::from_micros(
        field(&stat, "usage_usec")?.parse().ok()?,
    ))
}

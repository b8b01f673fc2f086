//! Reads what a task is like at this moment.

use std::{path::Path, sync::Arc};

use super::{
    cgroups::{Hierarchy, Membership, cpu_limit},
    names::{full_name, invocation},
    reader::{Procfs, TaskIds},
    stat::{self, Stat},
};
use crate::source::{
    CgroupLimits, Process, TaskStatus,
    linux::roots::{Roots, field, parsed, text},
};

const MAX_ANCESTORS: usize = 32;
/// Version 1 has no word for no limit, and gives a number near the largest.
const MAX_MEMORY_LIMIT: f64 = 1e18;

/// A thread's `stat`, unless it has gone or a later process has the id.
pub(crate) fn stat_of(procfs: &Procfs, process: &Process, tid: u32) -> Option<Stat> {
    let ids = TaskIds {
        pid: process.pid,
        tid,
    };
    let stat = procfs.thread_stat(ids)?;
    (!ids.is_main_thread() || stat::started(&stat) == process.started).then_some(stat)
}

pub(crate) fn read(
    roots: &Roots,
    procfs: &Procfs,
    process: &Process,
    tid: u32,
) -> Option<TaskStatus> {
    let pid = process.pid;
    let stat = stat_of(procfs, process, tid)?;
    let status = text(roots.proc.join(format!("{pid}/task/{tid}/status")))?;
    let cgroup = Membership::of(procfs, pid, || Some(tid)).map(|it| it.shown);
    Some(TaskStatus {
        state: stat.state,
        nice: stat.nice,
        affinity: field(&status, "Cpus_allowed_list").and_then(|list| list.parse().ok()),
        ancestors: ancestors(procfs, stat.ppid as u32),
        limits: (cgroup.as_deref()).map_or_else(CgroupLimits::default, |it| limits(roots, it)),
        cgroup,
    })
}

fn ancestors(procfs: &Procfs, mut pid: u32) -> Vec<(u32, Arc<str>)> {
    let mut ancestors = Vec::new();
    while ancestors.len() < MAX_ANCESTORS
        && let Some(stat) = procfs.thread_stat(TaskIds::main_thread(pid))
    {
        let label = invocation(procfs, &stat).label;
        let label = label.or_else(|| full_name(procfs, pid, &stat.comm));
        ancestors.push((pid, label.unwrap_or_else(|| stat::name(&stat))));
        pid = stat.ppid as u32;
    }
    ancestors
}

fn limits(roots: &Roots, cgroup: &str) -> CgroupLimits {
    let tightest = |controller, read: fn(&Path) -> Option<f64>| {
        let hierarchy = Hierarchy::of_controller(roots, controller)?;
        let paths = Path::new(cgroup).ancestors().filter_map(Path::to_str);
        paths
            .filter_map(|path| read(&hierarchy.folder(path)?))
            .reduce(f64::min)
    };
    CgroupLimits {
        cpus: tightest("cpu", cpu_limit),
        memory_bytes: tightest("memory", memory_limit),
    }
}

fn memory_limit(folder: &Path) -> Option<f64> {
    let files = ["memory.max", "memory.high", "memory.limit_in_bytes"].into_iter();
    let limits = files.filter_map(|file| parsed(folder.join(file)));
    limits
        .filter(|bytes| *bytes < MAX_MEMORY_LIMIT)
        .reduce(f64::min)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn limits_are_read_in_both_versions_and_the_lack_of_one_is_none() {
        let read = |files: &[(&str, &str)]| {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in files {
                fs::write(folder.path().join(name), format!("{text}\n")).unwrap();
            }
            (cpu_limit(folder.path()), memory_limit(folder.path()))
        };
        let second = [
            ("cpu.max", "10000 100000"),
            ("memory.max", "8192"),
            ("memory.high", "4096"),
        ];
        assert_eq!(read(&second), (Some(0.1), Some(4096.0)));
        assert_eq!(
            read(&[("cpu.max", "max 100000"), ("memory.max", "max")]),
            (None, None)
        );
        let first = |quota, bytes| {
            read(&[
                ("cpu.cfs_quota_us", quota),
                ("cpu.cfs_period_us", "100000"),
                ("memory.limit_in_bytes", bytes),
            ])
        };
        assert_eq!(first("250000", "4096"), (Some(2.5), Some(4096.0)));
        assert_eq!(first("-1", "9223372036854771712"), (None, None));
    }
}

//! A task's cgroups, from `/proc/PID/cgroup`.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use crate::{
    source::linux::procfs::reader::{Procfs, TaskIds},
    text::lossless,
};

/// A task's place in two hierarchies, which are one where there is only version 2.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Membership {
    /// The path that rows show.
    pub shown: Arc<str>,
    /// The path in the hierarchy of `perf_event`, to which samples refer.
    pub sampled: Option<Arc<str>>,
}

impl Membership {
    /// That of a process, which is its main thread's. Version 1 reports a thread that has exited
    /// as in the root, so `alive` can name another to ask then.
    pub fn of(procfs: &Procfs, pid: u32, alive: impl FnOnce() -> Option<u32>) -> Option<Self> {
        let read = |tid| procfs.cgroup(TaskIds { pid, tid }, |it| Self::parse(&lossless(it)));
        let of_main = read(pid)?;
        if &*of_main.shown != "/" {
            return Some(of_main);
        }
        match alive()? {
            tid if tid == pid => Some(of_main),
            tid => read(tid),
        }
    }

    pub(super) fn parse(lines: &str) -> Option<Self> {
        let version_2 = path_under(lines, "");
        let mut by_service = [version_2, path_under(lines, "name=systemd")]
            .into_iter()
            .flatten();
        let by_service = by_service
            .clone()
            .find(|path| *path != "/")
            .or(by_service.next());
        // A container runtime may use version 1 alone, and leave its tasks in its own service.
        let shown = match (path_under(lines, "cpu"), by_service) {
            (Some(by_cpu), Some(path)) if !Path::new(path).starts_with(by_cpu) => by_cpu,
            (by_cpu, path) => path.or(by_cpu)?,
        };
        let shown = Arc::<str>::from(shown);
        let sampled = match path_under(lines, "perf_event").or(version_2) {
            Some(path) if path == &*shown => Some(shown.clone()),
            other => other.map(Arc::from),
        };
        Some(Self { shown, sampled })
    }
}

/// The path in the hierarchy with this controller. Version 2 has none.
fn path_under<'a>(lines: &'a str, controller: &str) -> Option<&'a str> {
    for line in lines.lines() {
        if let Some((_id, rest)) = line.split_once(':')
            && let Some((controllers, path)) = rest.split_once(':')
            && controllers.split(',').any(|name| name == controller)
        {
            return Some(path.strip_suffix(" (deleted)").unwrap_or(path));
        }
    }
    None
}

/// The cgroups that have a process now.
pub(crate) fn occupied(procfs: &Procfs) -> BTreeSet<Arc<str>> {
    let of_process = |pid| Some(Membership::of(procfs, pid, || Some(pid))?.shown);
    procfs.pids().into_iter().filter_map(of_process).collect()
}

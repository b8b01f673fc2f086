//! Where the cgroup hierarchies are mounted.

use std::{
    fs,
    os::unix::fs::DirEntryExt,
    path::{Component, PathBuf},
};

use procfs::process::MountInfo;

use crate::{
    source::linux::{procfs::mounts, roots::Roots},
    text::{bytes_of, lossless},
};

/// A mounted hierarchy. A container often has only its own part of one.
#[derive(Clone, Debug)]
pub(crate) struct Hierarchy {
    mount_point: PathBuf,
    /// The cgroup that is at the mount point.
    top: String,
}

impl Hierarchy {
    /// The hierarchy to which this controller belongs.
    pub fn of_controller(roots: &Roots, controller: &str) -> Option<Self> {
        let mounts = mounts::read(roots);
        Self::version_1(&mounts, controller).or(Self::version_2(&mounts))
    }

    pub fn version_2(mounts: &[MountInfo]) -> Option<Self> {
        Self::widest(mounts.iter().filter(|mount| mount.fs_type == "cgroup2"))
    }

    /// The version 1 hierarchy with this mount option, such as `cpu` or `name=systemd`.
    pub fn version_1(mounts: &[MountInfo], option: &str) -> Option<Self> {
        let (key, value) = match option.split_once('=') {
            Some((key, value)) => (key, Some(value.to_owned())),
            None => (option, None),
        };
        let mounts = mounts.iter().filter(|mount| mount.fs_type == "cgroup");
        Self::widest(mounts.filter(|mount| mount.super_options.get(key) == Some(&value)))
    }

    /// Of one hierarchy's mounts that nothing covers, the one with the most cgroups.
    fn widest<'a>(mounts: impl Iterator<Item = &'a MountInfo>) -> Option<Self> {
        let visible = mounts.filter(|it| it.mount_point.join("cgroup.procs").exists());
        let mount = visible.min_by_key(|mount| mount.root.len())?;
        Some(Self {
            mount_point: mount.mount_point.clone(),
            top: mount.root.clone(),
        })
    }

    /// A cgroup's folder; none if the cgroup lies outside what is mounted.
    pub fn folder(&self, cgroup: &str) -> Option<PathBuf> {
        let path = PathBuf::from(bytes_of(cgroup));
        let below = path.strip_prefix(&self.top).ok()?;
        if below.components().any(|it| it == Component::ParentDir) {
            return None;
        }
        Some(self.mount_point.join(below))
    }

    /// Every cgroup below the top, with the inode number of its folder.
    pub fn walk(&self) -> Vec<(String, u64)> {
        let mut found = Vec::new();
        let top = self.top.trim_end_matches('/').to_owned();
        let mut pending = vec![(top, self.mount_point.clone())];
        while let Some((parent, folder)) = pending.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let name = lossless(entry.file_name().as_encoded_bytes());
                    let path = format!("{parent}/{name}");
                    found.push((path.clone(), entry.ino()));
                    pending.push((path, entry.path()));
                }
            }
        }
        found
    }

    pub fn top(&self) -> &str {
        &self.top
    }
}

/// A cgroup's folder in the hierarchy that perf_event knows, if it has one.
pub(crate) fn open_for_counters(roots: &Roots, cgroup: &str) -> Option<fs::File> {
    let folder = Hierarchy::of_controller(roots, "perf_event")?.folder(cgroup)?;
    fs::File::open(folder.join(".")).ok()
}

/// Whether cgroups are mounted, and no hierarchy that can name a task has this one.
pub(crate) fn is_missing(roots: &Roots, cgroup: &str) -> bool {
    let mounts = mounts::read(roots);
    let mut hierarchies = Vec::from_iter(Hierarchy::version_2(&mounts));
    for option in ["perf_event", "cpu", "name=systemd"] {
        hierarchies.extend(Hierarchy::version_1(&mounts, option));
    }
    let lacks = |hierarchy: &Hierarchy| {
        (hierarchy.folder(cgroup)).is_some_and(|folder| matches!(folder.try_exists(), Ok(false)))
    };
    !hierarchies.is_empty() && hierarchies.iter().all(lacks)
}

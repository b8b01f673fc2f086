//! Cgroups that a test makes beneath its own, and removes again.

#![allow(dead_code, reason = "no crate uses all of it")]

use std::{
    fs,
    path::{Path, PathBuf},
};

/// A cgroup of version 2.
pub struct Cgroup {
    pub folder: PathBuf,
    /// As pmtop shows it.
    pub path: String,
}

impl Cgroup {
    pub fn beneath_own(name: &str) -> Option<Self> {
        let mounts = ["/sys/fs/cgroup/unified", "/sys/fs/cgroup"].map(Path::new);
        let mount = (mounts.iter()).find(|it| it.join("cgroup.controllers").exists())?;
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = own.lines().find_map(|line| line.strip_prefix("0::/"))?;
        let path = Path::new("/").join(own).join(name);
        Self::create(mount.join(own).join(name), path.to_str()?.to_owned())
    }

    pub fn child(&self, name: &str) -> Self {
        Self::create(self.folder.join(name), format!("{}/{name}", self.path)).unwrap()
    }

    fn create(folder: PathBuf, path: String) -> Option<Self> {
        fs::create_dir(&folder).ok().map(|()| Self { folder, path })
    }

    pub fn add(&self, pid: u32) {
        fs::write(self.folder.join("cgroup.procs"), pid.to_string()).unwrap();
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

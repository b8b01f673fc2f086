//! The mount table.

use procfs::process::MountInfo;

use crate::source::linux::roots::{Roots, text};

/// This process's mounts, of which a later one covers an earlier one at the same place.
pub(super) fn read(roots: &Roots) -> Vec<MountInfo> {
    let table = text(roots.proc.join("self/mountinfo")).unwrap_or_default();
    let mut mounts = Vec::new();
    for mut mount in table.lines().flat_map(MountInfo::from_line) {
        mount.root = unescape(&mount.root);
        mount.mount_point = unescape(&mount.mount_point.to_string_lossy()).into();
        mounts.push(mount);
    }
    mounts
}

/// Undoes the kernel's octal escapes, which the `procfs` crate leaves in.
fn unescape(path: &str) -> String {
    path.replace(r"\040", " ").replace(r"\134", "\\")
}

//! The user who ran pmtop through sudo.

use std::{env, os::fd::OwnedFd};

use rustix::{
    fs::{self, Gid, Uid},
    process::geteuid,
};

/// The user and group that ran sudo.
pub(super) struct Invoker {
    pub uid: u32,
    pub gid: u32,
}

/// The invoking user, if pmtop is root through sudo.
pub(super) fn invoker() -> Option<Invoker> {
    if !geteuid().is_root() {
        return None;
    }
    let uid = id_in("SUDO_UID").filter(|uid| *uid != 0)?;
    let gid = id_in("SUDO_GID").unwrap_or(uid);
    Some(Invoker { uid, gid })
}

/// The id in an environment variable. The highest number is none: to `chown` it means "no change".
fn id_in(variable: &str) -> Option<u32> {
    let id = env::var(variable).ok()?.parse().ok()?;
    (id != u32::MAX).then_some(id)
}

/// Under sudo, gives a new file or folder to the invoking user, if they could have made it there.
pub(super) fn give_to_invoker(made: &OwnedFd, folder: &OwnedFd) {
    let (Some(Invoker { uid, gid }), Ok(folder)) = (invoker(), fs::fstat(folder)) else {
        return;
    };
    let is_world_writable = folder.st_mode & 0o002 != 0;
    if folder.st_uid == uid || is_world_writable {
        // Some file systems have no owners, which is no reason not to write.
        let _ = fs::fchown(made, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)));
    }
}

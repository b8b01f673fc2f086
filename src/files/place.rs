//! Follows a path one step at a time, through directory descriptors, so that nobody can swap a
//! symbolic link in between a check and the write.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
};

use rustix::{
    fs::{self, AtFlags, CWD, FileType, Mode, OFlags, Stat},
    io::Errno,
    process::geteuid,
};

use super::{error::Cause, sudo::give_to_invoker};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

/// Where a file is to be written: a name in an open folder, reached through no link that could
/// redirect the write.
pub(super) struct WritePlace {
    pub folder: OwnedFd,
    pub name: OsString,
    /// Links in `/proc`, where `/dev/stdout` leads, are the kernel's, and only it can follow them.
    in_proc: bool,
}

/// What a name in a folder stands for.
enum PathComponent {
    Link {
        owner: u32,
        target: OsString,
    },
    /// A folder, or the file itself.
    Other {
        owner: u32,
        handle: Option<OwnedFd>,
    },
}

impl WritePlace {
    /// Another user's link is followed only into a folder, and to a file, that they own anyway.
    pub fn find(path: &Path, make_folders: bool) -> Result<Self, Cause> {
        if path.as_os_str().as_bytes().ends_with(b"/") {
            return Err(Errno::ISDIR.into());
        }
        let mut pending = reversed_components(path);
        let mut folder = fs::openat(CWD, ".", system::SEARCH, Mode::empty())?;
        let mut link_owners = Vec::new();
        while let Some(name) = pending.pop() {
            let in_proc = system::is_proc(&folder)?;
            let is_last = pending.is_empty();
            match system::look_up(&folder, &name, in_proc) {
                Ok(PathComponent::Link { owner, target }) => {
                    link_owners.push(owner);
                    if link_owners.len() > MAX_LINKS {
                        return Err(Errno::LOOP.into());
                    }
                    pending.extend(reversed_components(target.as_ref()));
                }
                Ok(PathComponent::Other { handle, .. }) if !is_last => {
                    folder = handle.ok_or(Errno::NOTDIR)?;
                }
                Ok(PathComponent::Other { owner, .. }) => {
                    check_links(&link_owners, owner)?;
                    return Self::checked(folder, name, in_proc, &link_owners);
                }
                Err(Errno::NOENT) if is_last => {
                    return Self::checked(folder, name, in_proc, &link_owners);
                }
                Err(Errno::NOENT) if make_folders => {
                    check_links(&link_owners, fs::fstat(&folder)?.st_uid)?;
                    folder = make_folder(&folder, &name)?;
                }
                Err(errno) => return Err(errno.into()),
            }
        }
        Err(Errno::NOENT.into())
    }

    fn checked(
        folder: OwnedFd,
        name: OsString,
        in_proc: bool,
        link_owners: &[u32],
    ) -> Result<Self, Cause> {
        check_links(link_owners, fs::fstat(&folder)?.st_uid)?;
        Ok(Self {
            folder,
            name,
            in_proc,
        })
    }

    /// The file that is there already, if any.
    pub fn existing(&self) -> Option<Stat> {
        let mut flags = AtFlags::empty();
        flags.set(AtFlags::SYMLINK_NOFOLLOW, !self.in_proc);
        fs::statat(&self.folder, &self.name, flags).ok()
    }

    /// Opens the file that is there for writing, and leaves its contents alone.
    pub fn open_existing(&self) -> Result<File, Cause> {
        let mut flags = OFlags::WRONLY | OFlags::CLOEXEC | OFlags::NOCTTY;
        flags.set(OFlags::NOFOLLOW, !self.in_proc);
        Ok(fs::openat(&self.folder, &self.name, flags, Mode::empty())?.into())
    }

    /// Creates a file in the place's folder.
    pub fn create_new(&self, name: &OsStr) -> Result<File, Cause> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::openat(&self.folder, name, flags, 0o666.into())?;
        give_to_invoker(&file, &self.folder);
        Ok(file.into())
    }
}

fn reversed_components(path: &Path) -> Vec<OsString> {
    path.iter().rev().map(OsStr::to_owned).collect()
}

/// Refuses a link that belongs to neither root, this user nor the owner of where it leads.
fn check_links(link_owners: &[u32], target_owner: u32) -> Result<(), Cause> {
    let trusted = [0, geteuid().as_raw(), target_owner];
    match link_owners.iter().find(|owner| !trusted.contains(owner)) {
        Some(owner) => Err(Cause::ForeignLink(*owner)),
        None => Ok(()),
    }
}

fn make_folder(parent: &OwnedFd, name: &OsStr) -> Result<OwnedFd, Errno> {
    fs::mkdirat(parent, name, 0o755.into())?;
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let made = fs::openat(parent, name, flags, Mode::empty())?;
    // The parent's owner could have moved someone else's folder here meanwhile.
    let is_empty = fs::Dir::read_from(&made)?.count() <= 2;
    if is_empty {
        give_to_invoker(&made, parent);
    }
    Ok(made)
}

/// `O_PATH` opens a link itself, so its owner and its target are read from the same link.
#[cfg(target_os = "linux")]
mod system {
    use super::*;

    pub const SEARCH: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

    pub fn is_proc(folder: &OwnedFd) -> Result<bool, Errno> {
        Ok(fs::fstatfs(folder)?.f_type == fs::PROC_SUPER_MAGIC)
    }

    pub fn look_up(folder: &OwnedFd, name: &OsStr, follow: bool) -> Result<PathComponent, Errno> {
        let mut flags = SEARCH;
        flags.set(OFlags::NOFOLLOW, !follow);
        let handle = fs::openat(folder, name, flags, Mode::empty())?;
        let stat = fs::fstat(&handle)?;
        let owner = stat.st_uid;
        if FileType::from_raw_mode(stat.st_mode).is_symlink() {
            let target = fs::readlinkat(&handle, "", Vec::new())?;
            let target = OsStr::from_bytes(target.as_bytes()).to_owned();
            return Ok(PathComponent::Link { owner, target });
        }
        let handle = Some(handle);
        Ok(PathComponent::Other { owner, handle })
    }
}

/// Without `O_PATH` a link's owner and its target take two look-ups, between which it could be
/// replaced. pmtop counts nothing on such a system, and so has no reason to run as root there.
#[cfg(not(target_os = "linux"))]
mod system {
    use super::*;

    pub const SEARCH: OFlags = OFlags::DIRECTORY
        .union(OFlags::NOFOLLOW)
        .union(OFlags::CLOEXEC);

    pub fn is_proc(_: &OwnedFd) -> Result<bool, Errno> {
        Ok(false)
    }

    pub fn look_up(folder: &OwnedFd, name: &OsStr, _follow: bool) -> Result<PathComponent, Errno> {
        let stat = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let owner = stat.st_uid;
        let handle = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Symlink => {
                let target = fs::readlinkat(folder, name, Vec::new())?;
                let target = OsStr::from_bytes(target.as_bytes()).to_owned();
                return Ok(PathComponent::Link { owner, target });
            }
            FileType::Directory => Some(fs::openat(folder, name, SEARCH, Mode::empty())?),
            _ => None,
        };
        Ok(PathComponent::Other { owner, handle })
    }
}

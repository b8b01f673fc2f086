//! Writes through directory descriptors, so that nobody can swap a link in between check and use.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Write},
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
    process,
    time::SystemTime,
};

use rustix::{
    fs::{self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Stat, Uid},
    io::Errno,
    process::geteuid,
};

use super::{Cause, FileError, invoker};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

impl From<Errno> for Cause {
    fn from(errno: Errno) -> Self {
        Self::Io(errno.into())
    }
}

/// Creates a file to write. A device or pipe is opened as it is; a regular file that exists is
/// emptied if `overwrite`, and otherwise refused with `Cause::Exists`.
pub(crate) fn create(path: &Path, overwrite: bool) -> Result<File, FileError> {
    let create = || {
        let place = Place::find(path, false)?;
        let Some(existing) = place.existing() else {
            return place.create_new(&place.name);
        };
        let mut flags = OFlags::WRONLY | OFlags::CLOEXEC | OFlags::NOCTTY;
        flags.set(OFlags::NOFOLLOW, !place.in_proc);
        let file = File::from(fs::openat(
            &place.folder,
            &place.name,
            flags,
            Mode::empty(),
        )?);
        if file.metadata()?.is_file() {
            if !overwrite && existing.st_size > 0 {
                return Err(Cause::Exists);
            }
            file.set_len(0)?;
        }
        Ok(file)
    };
    create().map_err(|cause| FileError::new(path, cause))
}

/// Puts `bytes` in the file's place all at once, making its folders and keeping its owner and mode.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    let replace = || {
        let place = Place::find(path, true)?;
        let existing = place.existing();
        if existing.is_some_and(|old| !FileType::from_raw_mode(old.st_mode).is_file()) {
            return Err(io::Error::other("not a regular file").into());
        }
        let moment = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let draft = format!(".pmtop-{}-{}", process::id(), moment.as_nanos());
        let mut file = place.create_new(draft.as_ref())?;
        let mut finish = || -> Result<(), Cause> {
            if let Some(old) = existing {
                // Only root can give a file away, and anyone else's copy is rightly theirs.
                let (user, group) = (Uid::from_raw(old.st_uid), Gid::from_raw(old.st_gid));
                let _ = fs::fchown(&file, Some(user), Some(group));
                fs::fchmod(&file, Mode::from_raw_mode(old.st_mode & 0o777))?;
            }
            file.write_all(bytes)?;
            file.sync_all()?;
            let folder = &place.folder;
            Ok(fs::renameat(folder, &draft, folder, &place.name)?)
        };
        finish().inspect_err(|_| {
            let _ = fs::unlinkat(&place.folder, &draft, AtFlags::empty());
        })
    };
    replace().map_err(|cause| FileError::new(path, cause))
}

/// A name in an open folder, reached through no link that could redirect the write.
struct Place {
    folder: OwnedFd,
    name: OsString,
    /// Links in `/proc`, where `/dev/stdout` leads, are the kernel's and only it can follow them.
    in_proc: bool,
}

impl Place {
    /// Another user's link is followed only into a folder, and to a file, that they own anyway.
    fn find(path: &Path, make_folders: bool) -> Result<Self, Cause> {
        if path.as_os_str().as_bytes().ends_with(b"/") {
            return Err(Errno::ISDIR.into());
        }
        let steps = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
        let enter = OFlags::PATH | OFlags::CLOEXEC;
        let mut pending = steps(path);
        let mut folder = fs::openat(CWD, ".", enter, Mode::empty())?;
        let mut link_owners = Vec::new();
        while let Some(name) = pending.pop() {
            let in_proc = fs::fstatfs(&folder)?.f_type == fs::PROC_SUPER_MAGIC;
            let mut flags = enter;
            flags.set(OFlags::NOFOLLOW, !in_proc);
            let step = || fs::openat(&folder, &name, flags, Mode::empty());
            let entry = match step() {
                Ok(entry) => entry,
                Err(Errno::NOENT) if pending.is_empty() => {
                    owned_by_all(&link_owners, &folder)?;
                    return Ok(Self::new(folder, name, in_proc));
                }
                Err(Errno::NOENT) if make_folders => {
                    owned_by_all(&link_owners, &folder)?;
                    fs::mkdirat(&folder, &name, 0o755.into())?;
                    let read = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                    let made = fs::openat(&folder, &name, read, Mode::empty())?;
                    // The folder's owner could have moved someone else's folder here meanwhile.
                    if fs::Dir::read_from(&made)?.count() <= 2 {
                        give_to_invoker(&made, &folder);
                    }
                    made
                }
                Err(errno) => return Err(errno.into()),
            };
            let stat = fs::fstat(&entry)?;
            if FileType::from_raw_mode(stat.st_mode).is_symlink() {
                link_owners.push(stat.st_uid);
                if link_owners.len() > MOST_LINKS {
                    return Err(Errno::LOOP.into());
                }
                let target = fs::readlinkat(&entry, "", Vec::new())?;
                pending.extend(steps(OsStr::from_bytes(target.as_bytes()).as_ref()));
            } else if pending.is_empty() {
                owned_by_all(&link_owners, &folder)?;
                owned_by_all(&link_owners, &entry)?;
                return Ok(Self::new(folder, name, in_proc));
            } else {
                folder = entry;
            }
        }
        Err(Errno::NOENT.into())
    }

    fn new(folder: OwnedFd, name: OsString, in_proc: bool) -> Self {
        Self {
            folder,
            name,
            in_proc,
        }
    }

    fn existing(&self) -> Option<Stat> {
        let mut flags = AtFlags::empty();
        flags.set(AtFlags::SYMLINK_NOFOLLOW, !self.in_proc);
        fs::statat(&self.folder, &self.name, flags).ok()
    }

    fn create_new(&self, name: &OsStr) -> Result<File, Cause> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::openat(&self.folder, name, flags, 0o666.into())?;
        give_to_invoker(&file, &self.folder);
        Ok(file.into())
    }
}

fn owned_by_all(link_owners: &[u32], target: &OwnedFd) -> Result<(), Cause> {
    let trusted = [0, geteuid().as_raw(), fs::fstat(target)?.st_uid];
    match link_owners.iter().find(|owner| !trusted.contains(owner)) {
        Some(owner) => Err(Cause::ForeignLink(*owner)),
        None => Ok(()),
    }
}

/// Under sudo, what is made where the invoking user could have made it becomes theirs.
fn give_to_invoker(made: &OwnedFd, folder: &OwnedFd) {
    let (Some((uid, gid)), Ok(folder)) = (invoker(), fs::fstat(folder)) else {
        return;
    };
    if folder.st_uid == uid || folder.st_mode & 0o002 != 0 {
        // Some file systems have no owners, which is no reason not to write.
        let _ = fs::fchown(made, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)));
    }
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        os::unix::fs::{PermissionsExt, lchown, symlink},
    };

    use super::*;

    #[test]
    fn replacing_makes_folders_and_keeps_the_mode_and_ones_own_link() {
        let home = tempfile::tempdir().unwrap();
        let (file, link) = (home.path().join("a/b/file"), home.path().join("link"));
        replace(&file, b"one").unwrap();
        fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
        symlink("a/b/file", &link).unwrap();
        replace(&link, b"two").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"two");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(home.path().join("a/b")).unwrap().count(), 1);
    }

    #[test]
    fn a_file_is_overwritten_only_when_asked_and_a_device_always_opens() {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("file");
        create(&file, false).unwrap().write_all(b"kept").unwrap();
        let refusal = create(&file, false).unwrap_err();
        assert!(matches!(refusal.cause, Cause::Exists));
        assert_eq!(fs::read(&file).unwrap(), b"kept");
        create(&file, true).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"");
        assert!(create(&home.path().join("folder/"), true).is_err());
        create(Path::new("/dev/null"), false).unwrap();
    }

    #[test]
    fn another_users_link_is_not_written_through() {
        let home = tempfile::tempdir().unwrap();
        let at = |name: &str| home.path().join(name);
        fs::write(at("victim"), "kept").unwrap();
        for (link, target) in [("file", "victim"), ("dangling", "new"), ("folder", ".")] {
            symlink(target, at(link)).unwrap();
            if lchown(at(link), Some(54_321), None).is_err() {
                return crate::skip::skip("root");
            }
        }
        for path in ["file", "dangling", "folder/victim", "folder/new"] {
            for error in [
                create(&at(path), true).unwrap_err(),
                replace(&at(path), b"x").unwrap_err(),
            ] {
                assert!(matches!(error.cause, Cause::ForeignLink(54_321)), "{error}");
            }
        }
        assert_eq!(fs::read(at("victim")).unwrap(), b"kept");
        assert!(!at("new").exists());
    }
}

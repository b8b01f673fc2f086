//! Creates and replaces files, so that nothing of the user's is lost or written through a trap.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    process,
    time::SystemTime,
};

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, Stat, Uid};

use super::{
    error::{Cause, FileError},
    place::WritePlace,
};

type ContentWriter<'a> = &'a mut dyn FnMut(&mut File) -> io::Result<()>;

/// Creates a file to write. A device or pipe is opened as it is. A regular file with contents is
/// emptied if `overwrite`, and otherwise refused with `Cause::Exists`.
pub(crate) fn create(path: &Path, overwrite: bool) -> Result<File, FileError> {
    WritePlace::find(path, false)
        .and_then(|place| create_at(&place, overwrite))
        .map_err(|cause| FileError::new(path, cause))
}

fn create_at(place: &WritePlace, overwrite: bool) -> Result<File, Cause> {
    let Some(existing) = place.existing() else {
        return place.create_new(&place.name);
    };
    let file = place.open_existing()?;
    if file.metadata()?.is_file() {
        if !overwrite && existing.st_size > 0 {
            return Err(Cause::Exists);
        }
        file.set_len(0)?;
    }
    Ok(file)
}

/// Replaces a file's contents atomically. It makes the file's folders, and keeps its owner and
/// mode.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    replace_with(path, &mut |file| file.write_all(bytes)).map(drop)
}

/// The same with contents that `write` makes. It returns the new file, open for more.
pub(crate) fn replace_with(path: &Path, write: ContentWriter<'_>) -> Result<File, FileError> {
    WritePlace::find(path, true)
        .and_then(|place| replace_at(&place, write))
        .map_err(|cause| FileError::new(path, cause))
}

/// Gives an existing file new contents, and keeps the old ones if there is no room for those. Only
/// a file that cannot be replaced, such as a bind mount, is written in place.
pub(crate) fn rewrite(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    match replace(path, bytes) {
        Err(FileError {
            cause: Cause::Io(error),
            ..
        }) if matches!(
            error.kind(),
            PermissionDenied | ReadOnlyFilesystem | ResourceBusy
        ) =>
        {
            (create(path, true)?.write_all(bytes)).map_err(|error| FileError::new(path, error))
        }
        outcome => outcome,
    }
}

fn replace_at(place: &WritePlace, write: ContentWriter<'_>) -> Result<File, Cause> {
    let existing = place.existing();
    if existing.is_some_and(|old| !FileType::from_raw_mode(old.st_mode).is_file()) {
        return Err(io::Error::other("not a regular file").into());
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let temporary = format!(".pmtop-{}-{}", process::id(), now.as_nanos());
    let mut file = place.create_new(temporary.as_ref())?;
    let folder = &place.folder;
    let outcome = fill(&mut file, existing, write)
        .and_then(|()| Ok(fs::renameat(folder, &temporary, folder, &place.name)?));
    if outcome.is_err() {
        let _ = fs::unlinkat(folder, &temporary, AtFlags::empty());
    }
    outcome.map(|()| file)
}

/// Gives a new file its contents, and the owner and mode of the file that it will replace.
fn fill(file: &mut File, replaced: Option<Stat>, write: ContentWriter<'_>) -> Result<(), Cause> {
    if let Some(old) = replaced {
        // Only root can give a file away, and anyone else's copy is rightly theirs.
        let (user, group) = (Uid::from_raw(old.st_uid), Gid::from_raw(old.st_gid));
        let _ = fs::fchown(&file, Some(user), Some(group));
        fs::fchmod(&file, Mode::from_raw_mode(old.st_mode & 0o777))?;
    }
    write(file)?;
    Ok(file.sync_all()?)
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        os::unix::fs::{PermissionsExt, lchown, symlink},
    };

    use super::*;

    #[test]
    fn replacing_changes_nothing_but_the_contents() {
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
    fn a_file_is_overwritten_only_when_asked() {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("file");
        create(&file, false).unwrap().write_all(b"kept").unwrap();
        let refusal = create(&file, false).unwrap_err();
        assert!(matches!(refusal.cause, Cause::Exists));
        assert_eq!(fs::read(&file).unwrap(), b"kept");
        create(&file, true).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"");
    }

    #[test]
    fn a_folders_name_is_refused() {
        let home = tempfile::tempdir().unwrap();
        assert!(create(&home.path().join("folder/"), true).is_err());
    }

    #[test]
    fn a_device_opens_without_overwriting() {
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

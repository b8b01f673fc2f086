//! Where `/sys` and `/proc` are, so that tests can describe other machines.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    str::FromStr,
};

/// The mount points of sysfs and procfs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Roots {
    pub sys: PathBuf,
    pub proc: PathBuf,
}

impl Roots {
    pub fn host() -> Self {
        Self::under(Path::new("/"))
    }

    pub fn under(root: &Path) -> Self {
        Self {
            sys: root.join("sys"),
            proc: root.join("proc"),
        }
    }
}

/// A kernel file that stays open, to be read in each tick. The default is one that is missing.
#[derive(Debug, Default)]
pub(super) struct PolledFile {
    file: Option<File>,
    buffer: Vec<u8>,
    /// A read can stop short of both the buffer's end and the file's.
    comes_in_parts: bool,
}

impl PolledFile {
    /// For a file whose whole text the kernel makes at once.
    pub fn open(path: impl AsRef<Path>) -> Self {
        Self {
            file: File::open(path).ok(),
            ..Self::default()
        }
    }

    /// For a file that the kernel makes record by record, as many as fit a page.
    pub fn open_list(path: impl AsRef<Path>) -> Self {
        Self {
            comes_in_parts: true,
            ..Self::open(path)
        }
    }

    /// Its whole text as of now, which is empty if it is missing.
    pub fn read(&mut self) -> &str {
        let mut length = 0;
        while let Some(file) = &self.file {
            if self.buffer.len() == length {
                self.buffer.resize(2 * length + 2048, 0);
            }
            match file.read_at(&mut self.buffer[length..], length as u64) {
                Ok(0) | Err(_) => break,
                Ok(more) => length += more,
            }
            if length < self.buffer.len() && !self.comes_in_parts {
                break;
            }
        }
        str::from_utf8(&self.buffer[..length]).unwrap_or_default()
    }
}

/// A small kernel file without its line end; none if it is missing or unreadable.
pub(super) fn text(path: impl AsRef<Path>) -> Option<String> {
    // Not `fs::read`, which first asks for a size that these files do not know.
    let mut bytes = Vec::with_capacity(256);
    File::open(path)
        .ok()?
        .take(u64::MAX)
        .read_to_end(&mut bytes)
        .ok()?;
    // Intel's hybrid PMUs pad some files with NULs.
    let is_padding = |c: char| c.is_whitespace() || c == '\0';
    Some(
        String::from_utf8_lossy(&bytes)
            .trim_matches(is_padding)
            .to_owned(),
    )
}

pub(super) fn parsed<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path)?.parse().ok()
}

/// The names in a folder, sorted; none if it is missing.
pub(super) fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort_unstable();
    names
}

/// The value on the first `key: value` or `key value` line with this key.
pub(super) fn field<'a>(lines: &'a str, key: &str) -> Option<&'a str> {
    lines.lines().find_map(|line| {
        let (name, value) = line.split_once(':').or_else(|| line.split_once(' '))?;
        (name.trim_end() == key).then(|| value.trim())
    })
}

/// The bytes in a value such as `1024 kB`.
pub(super) fn kibibytes(value: &str) -> Option<u64> {
    value
        .strip_suffix(" kB")?
        .parse::<u64>()
        .ok()?
        .checked_mul(1024)
}

//! Why a file cannot be read or written.

use std::{
    io,
    path::{Path, PathBuf},
};

use rustix::io::Errno;

use crate::text::printable;

/// A failure to read or write a file. Its message names the file, and is safe to print.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", printable(&path.to_string_lossy()))]
pub(crate) struct FileError {
    pub path: PathBuf,
    pub cause: Cause,
}

/// What went wrong with a file.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{}", describe(.0))]
    Io(#[from] io::Error),
    #[error("larger than the limit of {}", size(*.0))]
    TooLarge(usize),
    #[error("line {line} is not UTF-8 or UTF-16 text; save the file as UTF-8")]
    NotText { line: usize },
    #[error(
        "line {line} has a zero byte, as in a binary file or in UTF-16 without a byte-order mark; save the file as UTF-8"
    )]
    ZeroByte { line: usize },
    #[error("already exists")]
    Exists,
    #[error(
        "leads through a symbolic link of another user (uid {0}), which pmtop does not follow when it writes; name the link's target instead"
    )]
    ForeignLink(u32),
}

impl FileError {
    pub fn new(path: &Path, cause: impl Into<Cause>) -> Self {
        Self {
            path: path.to_owned(),
            cause: cause.into(),
        }
    }

    pub fn is_missing(&self) -> bool {
        matches!(&self.cause, Cause::Io(error) if error.kind() == io::ErrorKind::NotFound)
    }
}

impl From<Errno> for Cause {
    fn from(errno: Errno) -> Self {
        Self::Io(errno.into())
    }
}

/// The system's words for an error, in lower case and without its number. pmtop's own words stay
/// as they were written.
fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    match error.raw_os_error() {
        Some(code) => text
            .replace(&format!(" (os error {code})"), "")
            .to_lowercase(),
        None => text,
    }
}

fn size(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{} MiB", bytes >> 20),
        10.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_systems_words_lose_their_capitals() {
        assert_eq!(describe(&Errno::NOENT.into()), "no such file or directory");
        assert_eq!(describe(&io::Error::other("over 64 MiB")), "over 64 MiB");
    }
}

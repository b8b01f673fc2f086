//! Reads users' files as they really save them, and writes with the care that root needs.

#[cfg(target_os = "linux")]
mod write;

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

#[cfg(target_os = "linux")]
pub(crate) use self::write::{create, replace};
use crate::text::printable;

/// Its message names the file, and is safe to print.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", printable(&path.to_string_lossy()))]
pub(crate) struct FileError {
    pub path: PathBuf,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{}", describe(.0))]
    Io(#[from] io::Error),
    #[error("larger than the limit of {}", size(*.0))]
    TooLarge(usize),
    #[error("line {line} is not UTF-8 or UTF-16 text; save the file as UTF-8")]
    NotText { line: usize },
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

/// The system's words for an error, without their number. pmtop's own stay as written.
fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((words, _)) => words.to_lowercase(),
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

/// A file of at most `limit` bytes in UTF-8 or UTF-16, without its BOM and with `\n` line ends.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<String, FileError> {
    let read = || {
        let mut bytes = Vec::new();
        open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limit {
            return Err(Cause::TooLarge(limit));
        }
        decode(bytes)
    };
    read().map_err(|cause| FileError::new(path, cause))
}

/// Opens for reading. A named pipe that nobody writes to is refused instead of awaited for ever.
#[cfg(target_os = "linux")]
pub(crate) fn open(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::FileTypeExt;

    use rustix::{
        event::{PollFd, PollFlags, Timespec, poll},
        fs::{Mode, OFlags},
    };

    const PATIENCE: Timespec = Timespec {
        tv_sec: 2,
        tv_nsec: 0,
    };
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.file_type().is_fifo()
        && poll(&mut [PollFd::new(&file, PollFlags::IN)], Some(&PATIENCE))? == 0
    {
        return Err(io::Error::other(
            "a pipe that stayed silent for 2 seconds; start its writer first, or use a file",
        ));
    }
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
fn open(path: &Path) -> io::Result<File> {
    File::open(path)
}

fn decode(bytes: Vec<u8>) -> Result<String, Cause> {
    // Without a BOM, UTF-16 shows in the zero half of its first character.
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            not_text_after(&error.as_bytes()[..error.utf8_error().valid_up_to()])
        })?,
    };
    if let Some(at) = text.find('\0') {
        return Err(not_text_after(&text.as_bytes()[..at]));
    }
    if !text.starts_with('\u{feff}') && !text.contains('\r') {
        return Ok(text);
    }
    let text = text.trim_start_matches('\u{feff}');
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Cause> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| not_text_after(text.as_bytes()))?);
    }
    if rest.is_empty() {
        Ok(text)
    } else {
        Err(not_text_after(text.as_bytes()))
    }
}

fn not_text_after(good: &[u8]) -> Cause {
    let line = 1 + good.iter().filter(|byte| **byte == b'\n').count();
    Cause::NotText { line }
}

/// The line and the column in characters, both from 1, of a byte offset.
pub(crate) fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let before = text.char_indices().take_while(|(at, _)| *at < offset);
    before.fold((1, 1), |(line, column), (_, character)| match character {
        '\n' => (line + 1, 1),
        _ => (line, column + 1),
    })
}

/// pmtop's own folder, such as `~/.config/pmtop`, which may not exist. Under sudo it is the
/// invoking user's, so that their metrics are there with and without it.
pub(crate) fn config_dir() -> Option<PathBuf> {
    let folder = |name| Some(PathBuf::from(env::var_os(name)?)).filter(|path| path.is_absolute());
    let base = folder("XDG_CONFIG_HOME").or_else(|| {
        let home = invoker().and_then(|(uid, _)| folder("SUDO_HOME").or_else(|| home_of(uid)));
        Some(home.or_else(|| folder("HOME"))?.join(".config"))
    })?;
    Some(base.join("pmtop"))
}

/// The user and group that ran sudo, if pmtop is root through it.
fn invoker() -> Option<(u32, u32)> {
    #[cfg(unix)]
    if !rustix::process::geteuid().is_root() {
        return None;
    }
    let id = |name| env::var(name).ok()?.parse::<u32>().ok();
    let uid = id("SUDO_UID").filter(|uid| ![0, u32::MAX].contains(uid))?;
    let gid = id("SUDO_GID").filter(|gid| *gid != u32::MAX);
    Some((uid, gid.unwrap_or(uid)))
}

fn home_of(uid: u32) -> Option<PathBuf> {
    let accounts = std::fs::read("/etc/passwd").ok()?;
    String::from_utf8_lossy(&accounts).lines().find_map(|line| {
        let fields: Vec<_> = line.split(':').collect();
        (fields.get(2)?.parse() == Ok(uid)).then_some(PathBuf::from(fields.get(5)?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_encoding_reads_as_the_clean_file() {
        let windows = "\u{feff}a = \"é\"\r\nb\r\n";
        let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(bytes).collect()
        };
        for bytes in [
            windows.as_bytes().to_vec(),
            "a = \"é\"\rb\r".as_bytes().to_vec(),
            wide(windows, u16::to_le_bytes),
            wide(windows, u16::to_be_bytes),
            wide("a = \"é\"\nb\n", u16::to_le_bytes),
        ] {
            assert_eq!(decode(bytes).unwrap(), "a = \"é\"\nb\n");
        }
    }

    #[test]
    fn other_bytes_are_refused_with_their_line() {
        for bytes in [&b"ab\ncaf\xe9"[..], b"ab\n\0", b"\xff\xfe\n\0a"] {
            let cause = decode(bytes.to_vec()).unwrap_err();
            assert!(matches!(cause, Cause::NotText { line: 2 }), "{cause}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn endless_and_silent_files_are_refused() {
        let error = read_text(Path::new("/dev/zero"), 1 << 20).unwrap_err();
        assert_eq!(
            error.to_string(),
            "/dev/zero: larger than the limit of 1 MiB"
        );

        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        assert!(read_text(&pipe, 10).unwrap_err().is_missing());
        rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, 0o600.into()).unwrap();
        let error = read_text(&pipe, 10).unwrap_err();
        assert!(error.to_string().contains("stayed silent"), "{error}");
    }

    #[test]
    fn columns_count_characters() {
        assert_eq!(line_and_column("a\néé=", 6), (2, 3));
        assert_eq!(line_and_column("a", 99), (1, 2));
    }

    #[test]
    fn only_the_systems_words_lose_their_capitals() {
        let missing = io::Error::from_raw_os_error(libc::ENOENT);
        assert_eq!(describe(&missing), "no such file or directory");
        assert_eq!(describe(&io::Error::other("over 64 MiB")), "over 64 MiB");
    }
}

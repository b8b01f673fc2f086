//! Reads a user's file as text, within a limit, and without waiting for ever on a pipe.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileTypeExt,
    path::Path,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{Mode, OFlags},
};

use super::error::{Cause, FileError};

/// How long a named pipe may stay silent before its first byte.
const PIPE_TIMEOUT: Timespec = Timespec {
    tv_sec: 2,
    tv_nsec: 0,
};

/// The text of a file of at most `limit` bytes, with `\n` as its line ends. The file is UTF-8, or
/// UTF-16 with a byte-order mark.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<String, FileError> {
    read_bytes(path, limit)
        .and_then(|bytes| decode(&bytes))
        .map_err(|cause| FileError::new(path, cause))
}

fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Cause> {
    let mut bytes = Vec::new();
    open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(Cause::TooLarge(limit));
    }
    Ok(bytes)
}

/// Opens a file for reading. A named pipe that nobody writes to is refused.
fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.file_type().is_fifo()
        && poll(
            &mut [PollFd::new(&file, PollFlags::IN)],
            Some(&PIPE_TIMEOUT),
        )? == 0
    {
        return Err(io::Error::other(format!(
            "a pipe that stayed silent for {} seconds; start its writer first, or use a file",
            PIPE_TIMEOUT.tv_sec
        )));
    }
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    Ok(file)
}

fn decode(bytes: &[u8]) -> Result<String, Cause> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if let Some(offset) = text.find('\0') {
        let (line, _) = line_and_column(&text, offset);
        return Err(Cause::ZeroByte { line });
    }
    if is_malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let (line, _) = line_and_column(&text, offset);
        return Err(Cause::NotText { line });
    }
    if text.contains('\r') {
        return Ok(text.replace("\r\n", "\n").replace('\r', "\n"));
    }
    Ok(text.into_owned())
}

/// The TOML parser's message for a fault on a line, with a cause that the user could not see.
pub(crate) fn toml_message(message: &str, line: &str) -> String {
    // Text that is pasted from a web page has them, and they look like spaces.
    if !line.contains('\u{a0}') {
        return message.to_owned();
    }
    format!("{message}; this line has a no-break space (U+00A0), which TOML takes only in quotes")
}

/// The line and the column in characters, both from 1, of a byte offset.
pub(crate) fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let (mut line, mut column) = (1, 1);
    for (_, character) in text.char_indices().take_while(|(at, _)| *at < offset) {
        if character == '\n' {
            line += 1;
            column = 1;
        } else {
            column += 1;
        }
    }
    (line, column)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn every_usual_encoding_reads_as_the_clean_file() {
        let windows = "\u{feff}a = \"é\"\r\nb\r\n";
        for bytes in [
            windows.as_bytes().to_vec(),
            "a = \"é\"\rb\r".as_bytes().to_vec(),
            utf16(windows, u16::to_le_bytes),
            utf16(windows, u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes).unwrap(), "a = \"é\"\nb\n");
        }
    }

    #[test]
    fn utf_16_without_a_byte_order_mark_is_refused_by_name() {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let message = decode(&utf16("a = \"é\"\n", order))
                .unwrap_err()
                .to_string();
            assert!(message.contains("UTF-16 without a byte-order"), "{message}");
        }
    }

    #[test]
    fn other_bytes_are_refused_with_their_line() {
        for bytes in [&b"ab\ncaf\xe9"[..], b"ab\n\0", b"\xff\xfe\n\0a"] {
            let message = decode(bytes).unwrap_err().to_string();
            assert!(message.starts_with("line 2 "), "{message}");
        }
    }

    #[test]
    fn an_endless_file_is_refused() {
        let error = read_text(Path::new("/dev/zero"), 1 << 20).unwrap_err();
        assert_eq!(
            error.to_string(),
            "/dev/zero: larger than the limit of 1 MiB"
        );
    }

    #[test]
    fn a_silent_pipe_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        assert!(read_text(&pipe, 10).unwrap_err().is_missing());
        assert!(
            Command::new("mkfifo")
                .arg(&pipe)
                .status()
                .unwrap()
                .success()
        );
        let error = read_text(&pipe, 10).unwrap_err();
        assert!(error.to_string().contains("stayed silent"), "{error}");
    }

    #[test]
    fn columns_count_characters() {
        assert_eq!(line_and_column("a\néé=", 6), (2, 3));
        assert_eq!(line_and_column("a", 99), (1, 2));
    }
}

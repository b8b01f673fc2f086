//! The lines of a recording, each of bounded length, and what they hold.

use std::{
    io::{self, BufRead, Read},
    os::fd::BorrowedFd,
};

use super::input::RecordingText;

/// The longest line that is written or read: enough for some 200,000 tasks in one tick.
pub(super) const MAX_LINE_BYTES: usize = 64 << 20;
pub(super) const MAGIC: &[u8] = b"{\"pmtop-recording\":";

/// A reader that holds one line at a time, and knows its offset in the text that it has read.
#[derive(Debug)]
pub(super) struct LineReader {
    text: RecordingText,
    line: Vec<u8>,
    /// Where the line starts.
    offset: u64,
    /// The line is too long, and the rest of it is being passed over.
    is_skipping: bool,
}

/// How reading a line ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LineRead {
    Complete,
    Interrupted,
    /// The line has passed `MAX_LINE_BYTES`. `line` holds its start, and the next call skips the rest.
    TooLong,
    /// The end of the input. Anything that `line` still holds lacks its newline.
    End,
}

/// What a line holds, as far as its key tells.
pub(super) enum LineKind {
    Header,
    Columns,
    Events,
    /// Also a line too damaged to have a key, so that its loss is reported.
    Tick,
    /// A blank line, or a kind that a later release added.
    Ignored,
}

impl LineReader {
    pub fn new(text: RecordingText) -> Self {
        Self {
            text,
            line: Vec::new(),
            offset: 0,
            is_skipping: false,
        }
    }

    pub fn line(&self) -> &[u8] {
        &self.line
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn is_compressed(&self) -> bool {
        self.text.is_compressed()
    }

    /// Reads at most `bytes` of the first line, to see what kind of file this is.
    pub fn peek(&mut self, bytes: u64) -> io::Result<&[u8]> {
        let mut start = (&mut self.text).take(bytes);
        start.read_until(b'\n', &mut self.line)?;
        Ok(&self.line)
    }

    /// Reads the next line, unless `interrupt` becomes readable first. The call after an
    /// interruption goes on with the same line.
    pub fn advance(&mut self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<LineRead> {
        let interrupt = interrupt.map(|it| it.try_clone_to_owned()).transpose()?;
        self.text.set_interrupt(interrupt);
        if self.line.ends_with(b"\n") && !self.is_skipping {
            self.discard_line();
        }
        while self.is_skipping || !self.line.ends_with(b"\n") {
            if self.is_skipping {
                self.is_skipping = !self.line.ends_with(b"\n");
                self.discard_line();
            } else if self.line.len() > MAX_LINE_BYTES {
                self.is_skipping = true;
                return Ok(LineRead::TooLong);
            }
            let available = match self.text.fill_buf() {
                Ok([]) => return Ok(LineRead::End),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Ok(LineRead::Interrupted);
                }
                other => other?,
            };
            let taken = memchr::memchr(b'\n', available).map_or(available.len(), |at| at + 1);
            self.line.extend_from_slice(&available[..taken]);
            self.text.consume(taken);
        }
        Ok(LineRead::Complete)
    }

    fn discard_line(&mut self) {
        self.offset += self.line.len() as u64;
        self.line.clear();
    }

    /// Parses nothing, so that indexing is quick.
    pub fn kind(&self) -> LineKind {
        let line = self.line.trim_ascii();
        if line.is_empty() {
            return LineKind::Ignored;
        }
        // A recording that is appended to a cut one starts in the middle of a line. Within a string
        // the quotes would be escaped.
        if memchr::memmem::find(line, MAGIC).is_some() {
            return LineKind::Header;
        }
        match first_key(line) {
            Some(b"pmtop-recording") => LineKind::Header,
            Some(b"columns") => LineKind::Columns,
            Some(b"events") => LineKind::Events,
            Some(b"tick") | None => LineKind::Tick,
            Some(_) => LineKind::Ignored,
        }
    }

    /// The `time_ns` of a tick's line, without parsing the rest.
    pub fn time_ns(&self) -> Option<u64> {
        const KEY: &[u8] = b"\"time_ns\":";
        let rest =
            self.line[memchr::memmem::find(&self.line, KEY)? + KEY.len()..].trim_ascii_start();
        let digits = rest.split(|byte| !byte.is_ascii_digit()).next()?;
        str::from_utf8(digits).ok()?.parse().ok()
    }
}

fn first_key(line: &[u8]) -> Option<&[u8]> {
    let rest = line.strip_prefix(b"{")?.trim_ascii_start();
    rest.strip_prefix(b"\"")?.split(|byte| *byte == b'"').next()
}

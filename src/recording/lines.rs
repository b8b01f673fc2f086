//! Lines of bounded length from a file or a pipe, with a wait that can be interrupted.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::fd::BorrowedFd,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};

/// The longest line that is written or read: enough for some 200,000 tasks in one tick.
pub(super) const MAX_LINE_BYTES: usize = 64 << 20;

/// A buffered reader that holds one line at a time, and knows its offset in the file.
#[derive(Debug)]
pub(super) struct LineReader {
    input: BufReader<File>,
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

impl LineReader {
    pub fn new(file: File) -> Self {
        Self {
            input: BufReader::with_capacity(64 << 10, file),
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

    pub fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.line.clear();
        self.is_skipping = false;
        self.offset = self.input.seek(SeekFrom::Start(offset))?;
        Ok(())
    }

    /// Reads at most `bytes` of the first line, to see what kind of file this is.
    pub fn peek(&mut self, bytes: u64) -> io::Result<&[u8]> {
        let mut start = (&mut self.input).take(bytes);
        start.read_until(b'\n', &mut self.line)?;
        Ok(&self.line)
    }

    /// Reads the next line, unless `interrupt` becomes readable first. The call after an
    /// interruption goes on with the same line.
    pub fn advance(&mut self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<LineRead> {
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
            if self.input.buffer().is_empty() && self.is_interrupted(interrupt)? {
                return Ok(LineRead::Interrupted);
            }
            let mut available = match self.input.fill_buf() {
                Ok([]) => return Ok(LineRead::End),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                other => other?,
            };
            let taken = available.read_until(b'\n', &mut self.line)?;
            self.input.consume(taken);
        }
        Ok(LineRead::Complete)
    }

    fn discard_line(&mut self) {
        self.offset += self.line.len() as u64;
        self.line.clear();
    }

    /// Waits for input or for `interrupt`.
    fn is_interrupted(&self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<bool> {
        let Some(interrupt) = interrupt else {
            return Ok(false);
        };
        let mut awaited = [
            PollFd::new(&interrupt, PollFlags::IN),
            PollFd::new(self.input.get_ref(), PollFlags::IN),
        ];
        while let Err(errno) = poll(&mut awaited, None) {
            if errno != Errno::INTR {
                return Err(errno.into());
            }
        }
        Ok(!awaited[0].revents().is_empty())
    }
}

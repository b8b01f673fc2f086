//! The text of a recording, from a part of a file or from a pipe, and inflated if it is compressed.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    ops::Range,
    os::{fd::OwnedFd, unix::fs::FileExt},
    sync::Arc,
};

use flate2::bufread::GzDecoder;
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::retry_on_intr,
};

use super::block::BlockHeader;

const BUFFER_BYTES: usize = 64 << 10;
/// A gzip member with less text than this has its checksum tested before any of it is used.
const MAX_CHECKED_BYTES: usize = 4 << 20;

/// Where the bytes come from.
#[derive(Debug)]
pub(super) enum ByteSource {
    /// What is still to be read of a file. Several readers can share it.
    File(Arc<File>, Range<u64>),
    /// A read fails with `WouldBlock` once the descriptor beside it is readable.
    Pipe(File, Option<OwnedFd>),
}

/// The text, as a `BufRead`.
#[derive(Debug)]
pub(super) struct RecordingText {
    /// None while `member` has it.
    bytes: Option<BufReader<ByteSource>>,
    is_compressed: bool,
    member: Option<GzDecoder<BufReader<ByteSource>>>,
    inflated: Vec<u8>,
    /// The part of `inflated` that can be read.
    unread: Range<usize>,
    /// What went wrong after that part.
    fault: Option<io::Error>,
}

impl Read for ByteSource {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file, rest) => {
                let wanted = rest.end.saturating_sub(rest.start).min(buffer.len() as u64);
                let length = file.read_at(&mut buffer[..wanted as usize], rest.start)?;
                rest.start += length as u64;
                Ok(length)
            }
            Self::Pipe(pipe, None) => pipe.read(buffer),
            Self::Pipe(pipe, Some(interrupt)) => {
                let mut awaited = [
                    PollFd::new(interrupt, PollFlags::IN),
                    PollFd::new(pipe, PollFlags::IN),
                ];
                retry_on_intr(|| poll(&mut awaited, None))?;
                if !awaited[0].revents().is_empty() {
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                pipe.read(buffer)
            }
        }
    }
}

impl RecordingText {
    pub fn new(source: ByteSource, is_compressed: bool) -> Self {
        Self {
            bytes: Some(BufReader::with_capacity(BUFFER_BYTES, source)),
            is_compressed,
            member: None,
            inflated: Vec::new(),
            unread: 0..0,
            fault: None,
        }
    }

    /// Tells from the first byte whether it is compressed.
    pub fn detect(source: ByteSource) -> io::Result<Self> {
        let mut text = Self::new(source, false);
        text.is_compressed = text.fill_buf()?.starts_with(&[0x1f]);
        Ok(text)
    }

    pub fn is_compressed(&self) -> bool {
        self.is_compressed
    }

    /// Sets the descriptor that interrupts a wait for a pipe.
    pub fn set_interrupt(&mut self, descriptor: Option<OwnedFd>) {
        let of_member = self.member.as_mut().map(GzDecoder::get_mut);
        if let Some(ByteSource::Pipe(_, interrupt)) =
            self.bytes.as_mut().or(of_member).map(BufReader::get_mut)
        {
            *interrupt = descriptor;
        }
    }

    /// Inflates the next member, or the next part of a long one. Says whether there was any.
    fn inflate(&mut self) -> io::Result<bool> {
        self.inflated.drain(..std::mem::take(&mut self.unread).end);
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        if let Some(bytes) = &mut self.bytes {
            if bytes.fill_buf()?.is_empty() {
                return Ok(false);
            }
            self.member = self.bytes.take().map(GzDecoder::new);
        }
        let Some(member) = &mut self.member else {
            return Ok(false);
        };
        match member
            .take(MAX_CHECKED_BYTES as u64)
            .read_to_end(&mut self.inflated)
        {
            Ok(MAX_CHECKED_BYTES) => {}
            Ok(_) => self.bytes = self.member.take().map(GzDecoder::into_inner),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(error),
            Err(error) => {
                // A member that was cut short, or never finished, has no checksum to fail.
                let header = member
                    .header()
                    .and_then(|it| BlockHeader::of_extra(it.extra()?));
                if header.is_some_and(|it| it.bytes > 0)
                    && error.kind() != io::ErrorKind::UnexpectedEof
                {
                    self.inflated.clear();
                }
                (self.member, self.fault) = (None, Some(error));
            }
        }
        self.unread = 0..self.inflated.len();
        Ok(true)
    }
}

impl Read for RecordingText {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

impl BufRead for RecordingText {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.is_compressed && self.unread.is_empty() && self.inflate()? {}
        match &mut self.bytes {
            Some(bytes) if !self.is_compressed => bytes.fill_buf(),
            _ => Ok(&self.inflated[self.unread.clone()]),
        }
    }

    fn consume(&mut self, length: usize) {
        match &mut self.bytes {
            Some(bytes) if !self.is_compressed => bytes.consume(length),
            _ => self.unread.start += length,
        }
    }
}

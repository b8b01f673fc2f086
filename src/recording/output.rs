//! Stores a recording's text, so that the file is whole after every write: plain or compressed, and
//! within a limit on its size.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
};

use flate2::Crc;

use super::{block::BlockHeader, deflate::Deflater};
use crate::files;

/// The text after which a new gzip member begins. A seek inflates one member.
const BLOCK_TEXT_BYTES: u64 = 1 << 20;
/// Under a limit, a file has at least so many blocks, and drops whole ones.
const MIN_BLOCKS: u64 = 16;
/// An empty last deflate block, the checksum and the length of the text.
const TRAILER_BYTES: usize = 10;

/// How a recording is stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Storage {
    pub is_compressed: bool,
    /// It is a regular file that starts with this recording, so earlier bytes can be changed.
    pub is_own_file: bool,
    /// The path of such a file, and the most bytes that it may take.
    pub limit: Option<(PathBuf, u64)>,
}

impl Storage {
    /// The storage of a file that has just been created under this name.
    pub fn of(path: &Path, file: &File) -> Self {
        Self {
            is_compressed: path
                .extension()
                .is_some_and(|it| it.eq_ignore_ascii_case("gz")),
            is_own_file: file.metadata().is_ok_and(|it| it.is_file()),
            limit: None,
        }
    }
}

/// An open recording, as a series of blocks. Each but the first starts with an `events` line, so
/// that it can be read without those before it.
#[derive(Debug)]
pub(super) struct RecordingOutput {
    file: File,
    storage: Storage,
    pub length: u64,
    block: Block,
    /// Under a limit, the offsets and numbers of ticks of the earlier blocks.
    closed: VecDeque<(u64, u32)>,
    pub ticks: u64,
    pub dropped_ticks: u64,
    has_failed: bool,
}

/// The block that is being written.
#[derive(Debug, Default)]
struct Block {
    offset: u64,
    header: BlockHeader,
    /// That of the block before it.
    previous: BlockHeader,
    text_bytes: u64,
    member: Option<(Deflater, Crc)>,
    /// What the file ends with, if it is compressed. The next write takes its place.
    trailer: Vec<u8>,
}

impl RecordingOutput {
    pub fn new(file: File, storage: Storage) -> Self {
        Self {
            file,
            storage,
            length: 0,
            block: Block::default(),
            closed: VecDeque::new(),
            ticks: 0,
            dropped_ticks: 0,
            has_failed: false,
        }
    }

    /// Begins a block if the next tick calls for one, and says whether it has.
    pub fn begin_block_if_due(&mut self) -> io::Result<bool> {
        let Storage {
            is_compressed,
            limit,
            ..
        } = &self.storage;
        let block = &self.block;
        let is_due = (*is_compressed
            && (block.text_bytes >= BLOCK_TEXT_BYTES || block.member.is_none()))
            || limit
                .as_ref()
                .is_some_and(|(_, limit)| self.length - block.offset >= limit / MIN_BLOCKS)
            || (block.offset == 0 && (*is_compressed || limit.is_some()));
        if is_due {
            self.close_block()?;
            if self.storage.limit.is_some() {
                self.closed
                    .push_back((self.block.offset, self.block.header.ticks));
            }
            self.block = Block {
                offset: self.length,
                previous: self.block.header,
                ..Block::default()
            };
        }
        Ok(is_due)
    }

    /// Adds whole lines, in parts that compress better apart. They end with the tick that has this
    /// time, or else are definitions.
    pub fn write(&mut self, parts: &[&[u8]], tick_time_ns: Option<u64>) -> io::Result<()> {
        let written = self.try_write(parts, tick_time_ns);
        if written.is_err() {
            self.has_failed = true;
            self.mark_unfinished();
        }
        written
    }

    /// A compressed file that ends in a closed member passes for finished, so this opens it again.
    fn mark_unfinished(&self) {
        let previous = self.block.previous;
        if self.length == self.block.offset && previous.bytes > 0 {
            let header = BlockHeader {
                bytes: 0,
                ..previous
            };
            let _ = (self.file)
                .write_all_at(&header.to_bytes(), self.length - u64::from(previous.bytes));
        }
    }

    fn try_write(&mut self, parts: &[&[u8]], tick_time_ns: Option<u64>) -> io::Result<()> {
        let header = &mut self.block.header;
        header.has_definitions |= tick_time_ns.is_none();
        if let Some(time_ns) = tick_time_ns {
            if header.ticks == 0 {
                header.time_ns = time_ns;
            }
            header.ticks += 1;
        }
        self.block.text_bytes += parts.iter().map(|it| it.len() as u64).sum::<u64>();
        let old_trailer = self.block.trailer.clone();
        let bytes = match self.storage.is_compressed {
            true => self.compress(parts)?,
            false => parts.concat(),
        };
        self.make_room(bytes.len() as u64)?;
        let at = self.length - old_trailer.len() as u64;
        if !self.storage.is_own_file {
            self.file.write_all(&bytes)?;
        } else if let Err(error) = self.file.write_all_at(&bytes, at) {
            if self.storage.is_compressed {
                // The file has room for what it had before.
                let _ = self.file.set_len(self.length);
                let _ = self.file.write_all_at(&old_trailer, at);
            }
            return Err(error);
        }
        self.length = at + bytes.len() as u64;
        self.ticks += u64::from(tick_time_ns.is_some());
        Ok(())
    }

    /// The bytes that continue the block's member and end it. In a pipe, that end is final.
    fn compress(&mut self, parts: &[&[u8]]) -> io::Result<Vec<u8>> {
        let block = &mut self.block;
        let is_new = block.member.is_none();
        let (deflater, checksum) = block.member.get_or_insert_default();
        let mut body = Vec::new();
        for part in parts {
            checksum.update(part);
            deflater.append(part, &mut body)?;
        }
        let trailer: [&[u8]; 3] = [
            &[3, 0],
            &checksum.sum().to_le_bytes(),
            &checksum.amount().to_le_bytes(),
        ];
        let trailer = trailer.concat();
        let mut header = block.header;
        if self.storage.is_own_file {
            block.trailer.clone_from(&trailer);
        } else {
            header.bytes = (BlockHeader::BYTES + body.len() + TRAILER_BYTES) as u32;
            *block = Block::default();
        }
        let header = if is_new {
            header.to_bytes()
        } else {
            Vec::new()
        };
        Ok([header, body, trailer].concat())
    }

    /// Puts a member's length and ticks in its header.
    fn close_block(&mut self) -> io::Result<()> {
        if self.block.member.take().is_some() {
            self.block.header.bytes = (self.length - self.block.offset) as u32;
            self.file
                .write_all_at(&self.block.header.to_bytes(), self.block.offset)?;
        }
        Ok(())
    }

    pub fn discard(&mut self) {
        self.has_failed = true;
        let _ = self.file.set_len(0);
    }

    /// Marks the file as finished, unless a write has failed. In a plain one, that changes these bytes.
    pub fn finish(&mut self, mark: Option<(u64, &[u8])>) {
        if !self.has_failed {
            let _ = self.close_block();
            if let Some((offset, bytes)) = mark {
                let _ = self.file.write_all_at(bytes, offset);
            }
        }
    }

    /// If so many more bytes would pass the limit, replaces the file by one without its oldest
    /// quarter. The first block, which has the definitions, and the current one always stay.
    fn make_room(&mut self, bytes: u64) -> io::Result<()> {
        let Some((path, limit)) = &self.storage.limit else {
            return Ok(());
        };
        let Some((head, _)) = self
            .closed
            .get(1)
            .copied()
            .filter(|_| self.length + bytes > *limit)
        else {
            return Ok(());
        };
        let is_dropped =
            |(offset, _): &&(u64, u32)| head + self.length - offset + bytes > limit / 4 * 3;
        let dropped = self.closed.iter().skip(1).take_while(is_dropped).count();
        let kept = self
            .closed
            .get(1 + dropped)
            .map_or(self.block.offset, |(offset, _)| *offset);

        let mut old = File::open(path)?;
        let (named, own) = (old.metadata()?, self.file.metadata()?);
        if (named.dev(), named.ino()) != (own.dev(), own.ino()) {
            return Err(io::Error::other("another file has taken its place"));
        }
        let replaced = files::replace_with(path, &mut |new| {
            io::copy(&mut (&old).take(head), new)?;
            old.seek(SeekFrom::Start(kept))?;
            io::copy(&mut (&old).take(self.length - kept), new).map(drop)
        });
        self.file = replaced.map_err(|error| io::Error::other(error.cause))?;

        let ticks: u64 = self
            .closed
            .drain(1..=dropped)
            .map(|(_, ticks)| u64::from(ticks))
            .sum();
        (self.ticks, self.dropped_ticks) = (self.ticks - ticks, self.dropped_ticks + ticks);
        let offsets = self.closed.iter_mut().skip(1).map(|(offset, _)| offset);
        for offset in offsets.chain([&mut self.block.offset, &mut self.length]) {
            *offset -= kept - head;
        }
        Ok(())
    }
}

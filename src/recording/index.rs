//! Where some of a file's ticks start. Its size is bounded, however long the file is.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    sync::Arc,
};

use super::{
    block::BlockHeader,
    columns::Columns,
    input::{ByteSource, RecordingText},
    lines::{LineKind, LineRead, LineReader},
    schema::StoredLine,
};
use crate::source::CountedEvent;

const MAX_ENTRIES: usize = 8192;
/// The least text between two entries, which a seek passes over in well under a millisecond.
const MIN_SPACING_BYTES: u64 = 256 << 10;

/// How far a file has been indexed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IndexProgress {
    pub bytes: u64,
    pub of: u64,
}

/// A file, and places in it from which ticks can be read.
#[derive(Debug)]
pub(super) struct TickIndex {
    file: Arc<File>,
    /// The part of the file that is the recording.
    extent: Range<u64>,
    is_compressed: bool,
    entries: Vec<IndexEntry>,
    /// Of the places that are offered, one in so many becomes an entry.
    stride: usize,
    offered: usize,
    pub ticks: usize,
    pub flaws: FileFlaws,
}

/// What is known to be wrong with a recording as a whole.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FileFlaws {
    /// Another recording follows, whose lines are not indexed.
    pub has_second: bool,
    pub is_cut_short: bool,
    /// Its recorder has not marked it as finished.
    pub is_open: bool,
    /// A compressed part before the last cannot be read, and its ticks are not counted.
    pub has_gap: bool,
}

/// A place before a tick's line.
#[derive(Clone, Debug)]
pub(super) struct IndexEntry {
    pub tick: usize,
    time_ns: u64,
    /// In the file. In a compressed one it is the start of a member.
    pub offset: u64,
    /// The bytes of inflated text from there.
    skip: u64,
    /// The tick's events, unless a line that follows has them.
    pub events: Option<Arc<[CountedEvent]>>,
}

/// The state of one pass over a file.
struct Indexer<'a> {
    index: TickIndex,
    columns: &'a mut Columns,
    progress: &'a mut dyn FnMut(IndexProgress),
    events: Option<Arc<[CountedEvent]>>,
    /// The line that `events` came from. One that only repeats it is not parsed.
    events_line: Vec<u8>,
    time_ns: u64,
}

impl TickIndex {
    /// Indexes a part of a file, and adds its later `columns` lines to the first. A compressed file's
    /// members are inflated only where their headers do not say enough.
    pub fn new(
        file: Arc<File>,
        extent: Range<u64>,
        is_compressed: bool,
        columns: &mut Columns,
        progress: &mut dyn FnMut(IndexProgress),
    ) -> io::Result<Self> {
        let mut indexer = Indexer {
            index: Self {
                file,
                extent: extent.clone(),
                is_compressed,
                entries: Vec::new(),
                stride: 1,
                offered: 0,
                ticks: 0,
                flaws: FileFlaws::default(),
            },
            columns,
            progress,
            events: None,
            events_line: Vec::new(),
            time_ns: 0,
        };
        if is_compressed {
            indexer.add_members();
        } else {
            indexer.scan(extent)?;
        }
        Ok(indexer.index)
    }

    /// The last entry at or before a tick.
    pub fn before_tick(&self, tick: usize) -> Option<&IndexEntry> {
        self.entries[..self.entries.partition_point(|it| it.tick <= tick)].last()
    }

    /// The number of a tick from which to look for the first that ends at or after a time.
    pub fn before_time(&self, time_ns: u64) -> usize {
        let earlier = self.entries.partition_point(|it| it.time_ns < time_ns);
        self.entries[..earlier].last().map_or(0, |it| it.tick)
    }

    /// The first entry from this tick on, in a later member than the one at this offset.
    pub fn after_damage(&self, tick: usize, offset: u64) -> Option<&IndexEntry> {
        self.entries
            .iter()
            .find(|it| it.tick >= tick && it.offset > offset)
    }

    pub fn lines_from(&self, entry: &IndexEntry) -> LineReader {
        let mut text = self.text_of(entry.offset..self.extent.end);
        // The first line that is read fails too, if this does.
        let _ = io::copy(&mut (&mut text).take(entry.skip), &mut io::sink());
        LineReader::new(text)
    }

    fn text_of(&self, part: Range<u64>) -> RecordingText {
        RecordingText::new(
            ByteSource::File(self.file.clone(), part),
            self.is_compressed,
        )
    }

    fn offer(&mut self, entry: IndexEntry) {
        if self.offered.is_multiple_of(self.stride) {
            self.entries.push(entry);
        }
        self.offered += 1;
        if self.entries.len() == MAX_ENTRIES {
            let mut keeps = [true, false].into_iter().cycle();
            self.entries.retain(|_| keeps.next() == Some(true));
            self.stride *= 2;
        }
    }
}

impl Indexer<'_> {
    fn add_members(&mut self) {
        let Range {
            start: mut offset,
            end,
        } = self.index.extent;
        while offset < end && !self.index.flaws.has_second {
            let header = BlockHeader::read_at(&self.index.file, offset);
            self.index.flaws.has_gap |= std::mem::take(&mut self.index.flaws.is_cut_short);
            self.index.flaws.is_open = header.is_some_and(|it| it.bytes == 0);
            let next = offset + header.map_or(0, |it| u64::from(it.bytes));
            let is_whole = next > offset
                && (next == end || BlockHeader::read_at(&self.index.file, next).is_some());
            match header {
                Some(header) if is_whole && !header.has_definitions => {
                    self.index.offer(IndexEntry {
                        tick: self.index.ticks,
                        time_ns: header.time_ns,
                        offset,
                        skip: 0,
                        events: None,
                    });
                    self.index.ticks += header.ticks as usize;
                    (self.progress)(IndexProgress {
                        bytes: offset,
                        of: end,
                    });
                    offset = next;
                }
                _ => {
                    let next = match is_whole {
                        true => next,
                        false => BlockHeader::find(&self.index.file, offset + 1)
                            .map_or(end, |it| it.min(end)),
                    };
                    self.index.flaws.is_cut_short |= self.scan(offset..next).is_err();
                    offset = next;
                }
            }
        }
    }

    /// Looks at each line of a part of the file.
    fn scan(&mut self, part: Range<u64>) -> io::Result<()> {
        let mut lines = LineReader::new(self.index.text_of(part.clone()));
        let mut next_entry = 0;
        while lines.advance(None)? != LineRead::End {
            let at = lines.offset();
            match lines.kind() {
                LineKind::Header if at == 0 && part.start == self.index.extent.start => {}
                LineKind::Header => {
                    self.index.flaws.has_second = true;
                    return Ok(());
                }
                LineKind::Columns => {
                    if let Ok(StoredLine::Columns(later)) = serde_json::from_slice(lines.line()) {
                        self.columns.extend(later.into());
                    }
                }
                LineKind::Events if lines.line() != self.events_line => {
                    self.events = events_in(lines.line());
                    self.events_line = lines.line().to_vec();
                }
                LineKind::Tick => {
                    if at >= next_entry {
                        next_entry = at + MIN_SPACING_BYTES;
                        self.add_entry(&lines, part.start);
                    }
                    self.index.ticks += 1;
                }
                LineKind::Events | LineKind::Ignored => {}
            }
        }
        self.index.flaws.is_cut_short = !lines.line().is_empty();
        Ok(())
    }

    /// `start` is the offset in the file at which `lines` began.
    fn add_entry(&mut self, lines: &LineReader, start: u64) {
        let (offset, skip) = match self.index.is_compressed {
            true => (start, lines.offset()),
            false => (start + lines.offset(), 0),
        };
        self.time_ns = lines.time_ns().unwrap_or(self.time_ns);
        self.index.offer(IndexEntry {
            tick: self.index.ticks,
            time_ns: self.time_ns,
            offset,
            skip,
            events: self.events.clone(),
        });
        (self.progress)(IndexProgress {
            bytes: offset,
            of: self.index.extent.end,
        });
    }
}

/// The events of an `events` line; none if it is damaged.
pub(super) fn events_in(line: &[u8]) -> Option<Arc<[CountedEvent]>> {
    match serde_json::from_slice(line) {
        Ok(StoredLine::Events(events)) => Some(events.into_iter().map(Into::into).collect()),
        _ => None,
    }
}

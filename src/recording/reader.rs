//! Reads a recording: a file through a small index, a pipe as it comes.

use std::{
    fs::File,
    io::{self, Seek},
    os::fd::BorrowedFd,
    sync::Arc,
};

use super::{
    columns::{Columns, Recorded},
    error::{BadRecording, Damage},
    header::Header,
    lines::{LineRead, LineReader, MAX_LINE_BYTES},
    schema::{FORMAT, FormatOnly, StoredLine},
};
use crate::source::{CountedEvent, Demand, Next, Source, Tick};

const MAGIC: &[u8] = b"{\"pmtop-recording\":";
/// Another machine's ticks must not pass for this one's.
const SECOND_RECORDING: &str = "a second recording follows this one; replay them one by one";
const BOM: &[u8] = b"\xef\xbb\xbf";

/// A recording as a `Source` of ticks.
///
/// `next` never waits for a file: pacing is the caller's. A damaged tick gives an error of the kind
/// `InvalidData`, after which reading can go on.
#[derive(Debug)]
pub(crate) struct Reader {
    header: Header,
    columns: Columns,
    lines: LineReader,
    /// None for a pipe.
    index: Option<LineIndex>,
    /// The events of the ticks at this position.
    events: Option<Arc<[CountedEvent]>>,
    position: usize,
    cut_short: bool,
}

/// How far a file has been indexed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IndexProgress {
    pub bytes: u64,
    pub of: u64,
}

/// The offsets at which the `tick` and `events` lines of a file start.
#[derive(Debug, Default)]
struct LineIndex {
    ticks: Vec<u64>,
    events: Vec<u64>,
    /// Another recording follows, whose lines are not indexed.
    has_second: bool,
}

/// What a line holds, as far as its key tells.
enum LineKind {
    Header,
    Columns,
    Events,
    /// Also a line too damaged to have a key, so that its loss is reported.
    Tick,
    /// A blank line, or a kind that a later release added.
    Ignored,
}

impl Reader {
    /// Reads the first two lines, and indexes the rest if it is a regular file.
    pub fn open(mut file: File, progress: &mut dyn FnMut(IndexProgress)) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let mut lines = if metadata.is_file() {
            // Standard input may be a file that has been read in part.
            let start = file.stream_position()?;
            let mut lines = LineReader::new(file);
            lines.seek(start)?;
            lines
        } else {
            LineReader::new(file)
        };
        let header = read_header(&mut lines)?;
        let columns = read_columns(&mut lines)?;
        let mut reader = Self {
            header,
            columns,
            lines,
            index: None,
            events: None,
            position: 0,
            cut_short: false,
        };
        if metadata.is_file() {
            reader.make_index(&mut |bytes| {
                let of = metadata.len().max(bytes);
                progress(IndexProgress { bytes, of });
            })?;
        }
        Ok(reader)
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The columns of the whole file, or the first ones of a pipe.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// Says which events the recording has.
    pub fn availability(&self) -> Recorded {
        self.columns.availability()
    }

    /// The number of complete ticks; none for a pipe.
    pub fn len(&self) -> Option<usize> {
        Some(self.index.as_ref()?.ticks.len())
    }

    /// Whether an incomplete last line was left out. For a pipe this is known at its end.
    pub fn is_cut_short(&self) -> bool {
        self.cut_short
    }

    /// Why the file has more than is played, if it has.
    pub fn left_out(&self) -> Option<&'static str> {
        if self.index.as_ref().is_some_and(|index| index.has_second) {
            Some(SECOND_RECORDING)
        } else if self.cut_short {
            Some("the recording was cut short; its incomplete last tick is left out")
        } else {
            None
        }
    }

    /// Makes `next` give this tick, or the end if there is none.
    pub fn seek(&mut self, tick: usize) -> io::Result<()> {
        let Some(index) = &self.index else {
            return Err(io::Error::other("a pipe cannot be rewound"));
        };
        self.position = tick.min(index.ticks.len());
        let Some(&offset) = index.ticks.get(tick) else {
            return Ok(());
        };
        let earlier = index.events.partition_point(|events| *events < offset);
        self.events = None;
        if let Some(events) = index.events[..earlier].last() {
            self.lines.seek(*events)?;
            self.lines.advance(None)?;
            self.events = events_in(self.lines.line());
        }
        self.lines.seek(offset)
    }

    fn make_index(&mut self, progress: &mut dyn FnMut(u64)) -> io::Result<()> {
        let mut index = LineIndex::default();
        while !index.has_second && self.lines.advance(None)? != LineRead::End {
            let offset = self.lines.offset();
            match kind_of(self.lines.line()) {
                LineKind::Events => index.events.push(offset),
                LineKind::Columns => {
                    if let Ok(StoredLine::Columns(later)) = parse(self.lines.line()) {
                        self.columns.extend(later.into());
                    }
                }
                LineKind::Tick => index.ticks.push(offset),
                LineKind::Header => index.has_second = true,
                LineKind::Ignored => {}
            }
            progress(offset);
        }
        self.cut_short = !index.has_second && !self.lines.line().is_empty();
        self.index = Some(index);
        self.seek(0)
    }

    fn parse_tick(&self) -> Result<Tick, Damage> {
        if self.lines.line().len() > MAX_LINE_BYTES {
            return Err(Damage::TooLong);
        }
        let StoredLine::Tick(stored) = parse(self.lines.line())? else {
            return Err(Damage::OtherKind("tick"));
        };
        let events = self.events.clone().ok_or(Damage::NoEvents)?;
        Ok(stored.into_tick(events)?)
    }
}

impl Source for Reader {
    fn ends_mid_tick(&self) -> bool {
        self.is_cut_short()
    }

    /// Does nothing, since what was recorded cannot change.
    fn set_demand(&mut self, _: &Demand) {}

    fn next(&mut self, mut interrupt: Option<BorrowedFd<'_>>) -> io::Result<Next> {
        if self.index.is_some() {
            // Reading a file never waits.
            interrupt = None;
        }
        while Some(self.position) != self.len() {
            match self.lines.advance(interrupt)? {
                LineRead::Complete | LineRead::TooLong => {}
                LineRead::Interrupted => return Ok(Next::Interrupted),
                LineRead::End => {
                    self.cut_short |= !self.lines.line().is_empty();
                    break;
                }
            }
            match kind_of(self.lines.line()) {
                LineKind::Events => self.events = events_in(self.lines.line()),
                LineKind::Tick => {
                    self.position += 1;
                    return match self.parse_tick() {
                        Ok(tick) => Ok(Next::Tick(tick)),
                        Err(damage) => Err(BadRecording::DamagedTick(self.position, damage).into()),
                    };
                }
                LineKind::Header => return Err(io::Error::other(SECOND_RECORDING)),
                LineKind::Columns | LineKind::Ignored => {}
            }
        }
        if self.index.as_ref().is_some_and(|index| index.has_second) {
            return Err(io::Error::other(SECOND_RECORDING));
        }
        Ok(Next::End)
    }
}

fn read_header(lines: &mut LineReader) -> io::Result<Header> {
    check_magic(lines.peek((BOM.len() + MAGIC.len()) as u64)?)?;
    read_whole_line(lines, 1, BadRecording::EndsInHeader)?;
    let line = without_bom(lines.line());
    // The format is read alone first, since another format's header may have another layout.
    if let Ok(FormatOnly::Header { format }) = serde_json::from_slice(line)
        && format != FORMAT
    {
        return Err(BadRecording::OtherFormat(format).into());
    }
    let damage = match parse(line) {
        Ok(StoredLine::Header(header)) => return Ok(Header::from(*header)),
        Ok(_) => Damage::OtherKind("header"),
        Err(damage) => damage,
    };
    Err(BadRecording::DamagedLine(1, damage).into())
}

/// Reads a line without which there is no recording.
fn read_whole_line(lines: &mut LineReader, number: usize, at_end: BadRecording) -> io::Result<()> {
    match lines.advance(None)? {
        LineRead::Complete => Ok(()),
        LineRead::TooLong => Err(BadRecording::DamagedLine(number, Damage::TooLong).into()),
        LineRead::Interrupted | LineRead::End => Err(at_end.into()),
    }
}

/// Refuses a file by its first bytes, and says what it seems to be.
fn check_magic(start: &[u8]) -> Result<(), BadRecording> {
    if !start.ends_with(b"\n") && without_bom(start).starts_with(MAGIC) {
        return Ok(());
    }
    Err(match start {
        [] => BadRecording::Empty,
        [0x1f, 0x8b, ..] => BadRecording::Compressed {
            decompressor: "zcat",
        },
        [0x28, 0xb5, 0x2f, 0xfd, ..] => BadRecording::Compressed {
            decompressor: "zstdcat",
        },
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => BadRecording::Utf16,
        _ => BadRecording::NotARecording,
    })
}

fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix(BOM).unwrap_or(line)
}

fn read_columns(lines: &mut LineReader) -> io::Result<Columns> {
    read_whole_line(lines, 2, BadRecording::EndsBeforeTicks)?;
    match parse(lines.line()) {
        Ok(StoredLine::Columns(columns)) => Ok(columns.into()),
        Ok(_) => Err(BadRecording::EndsBeforeTicks.into()),
        Err(damage) => Err(BadRecording::DamagedLine(2, damage).into()),
    }
}

/// Parses nothing, so that indexing is quick.
fn kind_of(line: &[u8]) -> LineKind {
    let line = line.trim_ascii();
    if line.is_empty() {
        return LineKind::Ignored;
    }
    // A recording that is appended to a cut one starts in the middle of a line. Within a string the
    // quotes would be escaped.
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

fn first_key(line: &[u8]) -> Option<&[u8]> {
    let rest = line.strip_prefix(b"{")?.trim_ascii_start();
    rest.strip_prefix(b"\"")?.split(|byte| *byte == b'"').next()
}

fn parse(line: &[u8]) -> Result<StoredLine, Damage> {
    Ok(serde_json::from_slice(line)?)
}

/// The events of an `events` line; none if it is damaged.
fn events_in(line: &[u8]) -> Option<Arc<[CountedEvent]>> {
    match parse(line) {
        Ok(StoredLine::Events(events)) => Some(events.into_iter().map(Into::into).collect()),
        _ => None,
    }
}

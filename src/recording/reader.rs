//! Reads a recording: a file through a small index, a pipe as it comes.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Seek},
    os::fd::BorrowedFd,
    sync::Arc,
};

use super::{
    Columns, Header, Recorded,
    format::{FORMAT, Line},
    lines::{Got, Lines},
};
use crate::{
    source::{CountedEvent, Demand, Next, Source},
    text::printable,
};

const MAGIC: &[u8] = b"{\"pmtop-recording\":";
const BOM: &[u8] = b"\xef\xbb\xbf";

/// `next` never waits for a file: pacing is the caller's. A tick that is damaged gives an error of
/// the kind `InvalidData`, after which reading can go on.
#[derive(Debug)]
pub(crate) struct Reader {
    header: Header,
    columns: Columns,
    lines: Lines,
    /// None for a pipe.
    index: Option<Index>,
    events: Option<Arc<[CountedEvent]>>,
    position: usize,
    cut_short: bool,
}

/// How far a file has been indexed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress {
    pub bytes: u64,
    pub of: u64,
}

/// Where lines start.
#[derive(Debug, Default)]
struct Index {
    ticks: Vec<u64>,
    events: Vec<u64>,
}

impl Reader {
    pub fn open(mut file: File, progress: &mut dyn FnMut(Progress)) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let start = metadata.is_file().then(|| file.stream_position());
        let mut lines = Lines::new(file);
        let start = start.transpose()?;
        if let Some(start) = start {
            lines.seek(start)?;
        }
        let header = header(&mut lines)?;
        let columns = match (lines.advance(None)?, parse(lines.line())) {
            (Got::Line, Ok(Line::Columns(columns))) => columns,
            (Got::Line, Err(why)) => return Err(invalid(format!("line 2 is damaged: {why}"))),
            _ => return Err(invalid("the recording ends before its first tick")),
        };
        let mut reader = Self {
            header,
            columns,
            lines,
            index: None,
            events: None,
            position: 0,
            cut_short: false,
        };
        if start.is_some() {
            reader.make_index(&mut |bytes| {
                let of = metadata.len().max(bytes);
                progress(Progress { bytes, of });
            })?;
        }
        Ok(reader)
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// What was shown, with every name and definition in a file, or a pipe's first ones.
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

    /// The index of the tick that `next` gives next.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Whether an incomplete last line was left out. For a pipe this is known at its end.
    pub fn is_cut_short(&self) -> bool {
        self.cut_short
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
        let mut index = Index::default();
        while self.lines.advance(None)? == Got::Line {
            let offset = self.lines.offset();
            match key(self.lines.line()) {
                Some(b"events") => index.events.push(offset),
                Some(b"columns") => {
                    if let Ok(Line::Columns(later)) = parse(self.lines.line()) {
                        self.columns.extend(later);
                    }
                }
                Some(b"tick") | None => index.ticks.push(offset),
                Some(_) => {}
            }
            progress(offset);
        }
        self.cut_short = !self.lines.line().is_empty();
        self.index = Some(index);
        self.seek(0)
    }

    fn tick(&self) -> Result<Next, String> {
        let Line::Tick(stored) = parse(self.lines.line())? else {
            return Err("it is no tick".to_owned());
        };
        let events = self.events.clone();
        let events = events.ok_or("the list of its events is missing or damaged")?;
        Ok(Next::Tick(stored.into_tick(events)?))
    }
}

impl Source for Reader {
    /// A recording has what it has.
    fn set_demand(&mut self, _: &Demand) {}

    fn next(&mut self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<Next> {
        while Some(self.position) != self.len() {
            match self
                .lines
                .advance(interrupt.filter(|_| self.index.is_none()))?
            {
                Got::Line => {}
                Got::Interrupted => return Ok(Next::Interrupted),
                Got::End => {
                    self.cut_short |= !self.lines.line().is_empty();
                    break;
                }
            }
            match key(self.lines.line()) {
                Some(b"events") => self.events = events_in(self.lines.line()),
                Some(b"tick") | None => {
                    self.position += 1;
                    let damaged = |why| format!("tick {} is damaged: {why}", self.position);
                    return self.tick().map_err(|why| invalid(damaged(why)));
                }
                // Another machine's ticks must not pass for this one's.
                Some(b"pmtop-recording") => {
                    return Err(io::Error::other(
                        "a second recording starts here; replay them one by one",
                    ));
                }
                // Later releases may add kinds of lines.
                Some(_) => {}
            }
        }
        Ok(Next::End)
    }
}

fn header(lines: &mut Lines) -> io::Result<Header> {
    let start = lines.peek((BOM.len() + MAGIC.len()) as u64)?;
    if start.ends_with(b"\n") || !start.strip_prefix(BOM).unwrap_or(start).starts_with(MAGIC) {
        return Err(invalid(match start {
            [] => "it is empty",
            [0x1f, 0x8b, ..] => "it is compressed; try zcat FILE | pmtop replay -",
            [0x28, 0xb5, 0x2f, 0xfd, ..] => "it is compressed; try zstdcat FILE | pmtop replay -",
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                "it was saved as UTF-16; try iconv -f UTF-16 -t UTF-8 FILE | pmtop replay -"
            }
            _ => "it is not a recording; pmtop record -o FILE makes one",
        }));
    }
    if lines.advance(None)? != Got::Line {
        return Err(invalid("the recording ends within its first line"));
    }
    let line = lines.line().strip_prefix(BOM).unwrap_or(lines.line());
    // The format is read alone first, since another format's header may have another layout.
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "kebab-case")]
    enum Start {
        PmtopRecording { format: u64 },
    }
    match (serde_json::from_slice(line), parse(line)) {
        (Ok(Start::PmtopRecording { format }), _) if format != FORMAT => Err(invalid(format!(
            "it has format {format}, and this pmtop reads format {FORMAT}; use a newer pmtop"
        ))),
        (_, Ok(Line::PmtopRecording(header))) => Ok(*header),
        (_, other) => Err(invalid(format!(
            "line 1 is damaged: {}",
            other.err().unwrap_or_default()
        ))),
    }
}

/// The kind of a line, without parsing it. A blank line has an empty kind.
fn key(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii();
    if line.is_empty() {
        return Some(line);
    }
    let rest = line.strip_prefix(b"{")?.trim_ascii_start();
    rest.strip_prefix(b"\"")?.split(|byte| *byte == b'"').next()
}

fn parse(line: &[u8]) -> Result<Line, String> {
    serde_json::from_slice(line).map_err(|error| {
        let text = error.to_string();
        let cause = text.split(" at line ").next().unwrap_or_default();
        let cause: String = cause.chars().take(200).collect();
        format!("{} at byte {}", printable(&cause), error.column())
    })
}

fn events_in(line: &[u8]) -> Option<Arc<[CountedEvent]>> {
    match parse(line) {
        Ok(Line::Events(events)) => Some(events.into_iter().map(Into::into).collect()),
        _ => None,
    }
}

fn invalid(message: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.to_string())
}

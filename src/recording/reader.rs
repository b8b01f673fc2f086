//! Reads a recording: a file through its index, a pipe as it comes.

use std::{
    fs::File,
    io::{self, Seek},
    ops::Range,
    os::fd::BorrowedFd,
    sync::Arc,
    time::{Duration, SystemTime},
};

use jiff::tz::TimeZone;

use super::{
    columns::{Columns, Recorded},
    error::{BadRecording, Damage},
    header::Header,
    index::{FileFlaws, IndexEntry, IndexProgress, TickIndex, events_in},
    input::{ByteSource, RecordingText},
    lines::{LineKind, LineRead, LineReader, MAX_LINE_BYTES},
    moment::{Moment, TimeExtent, time_in_words},
    opening::{read_columns, read_header},
    schema::{StoredLine, nanoseconds, system_time},
};
use crate::source::{CountedEvent, Demand, Next, Source, Tick};

/// Another machine's ticks must not pass for this one's.
const SECOND_RECORDING: &str = "a second recording follows this one; replay them one by one";
/// So many damaged ticks at either end of a file are passed over to find its times.
const MAX_DAMAGED_AT_END: usize = 4096;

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
    index: Option<Arc<TickIndex>>,
    /// Where in the file `lines` began.
    opened_at: u64,
    /// The events of the ticks at this position.
    events: Option<Arc<[CountedEvent]>>,
    /// The number in the whole recording of the next tick.
    position: usize,
    /// The ticks of a file that are played. Callers count from its start.
    window: Range<usize>,
    /// The ticks that are lost in a damaged compressed part.
    lost: Range<usize>,
    /// For a pipe, `--from` and `--to`.
    limits: (Option<Moment>, Option<Moment>),
    /// Of a file's window, or of what has come through a pipe.
    extent: Option<TimeExtent>,
    flaws: FileFlaws,
}

/// What reading up to the next tick's line came to.
enum Reached {
    Tick,
    LostTick,
    Interrupted,
    End,
}

/// Why `--from` and `--to` choose no tick.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RangeError {
    #[error("no tick lies between those times; the recording runs from {} to {}", time_in_words(.0.start), time_in_words(.0.end))]
    Empty(TimeExtent),
    #[error("a pipe has no known end to count back from; give a time of day, or + and an offset")]
    EndOfPipe,
    #[error("cannot read the recording: {0}")]
    Io(#[from] io::Error),
}

impl Reader {
    /// Reads the first two lines, and indexes the rest if it is a regular file.
    pub fn open(mut file: File, progress: &mut dyn FnMut(IndexProgress)) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let mut regular = None;
        let source = if metadata.is_file() {
            // Standard input may be a file that has been read in part.
            let extent = file.stream_position()?..metadata.len();
            let (file, extent) = regular.insert((Arc::new(file), extent)).clone();
            ByteSource::File(file, extent)
        } else {
            ByteSource::Pipe(file, None)
        };
        let mut lines = LineReader::new(RecordingText::detect(source)?);
        let (header, is_open) = read_header(&mut lines)?;
        let columns = read_columns(&mut lines)?;
        let mut reader = Self::new(header, columns, lines);
        if let Some((file, extent)) = regular {
            let is_compressed = reader.lines.is_compressed();
            let index = TickIndex::new(file, extent, is_compressed, &mut reader.columns, progress)?;
            (reader.window, reader.flaws) = (0..index.ticks, index.flaws);
            reader.index = Some(Arc::new(index));
            reader.find_extent()?;
        }
        reader.flaws.is_open |= is_open;
        Ok(reader)
    }

    fn new(header: Header, columns: Columns, lines: LineReader) -> Self {
        Self {
            header,
            columns,
            lines,
            index: None,
            opened_at: 0,
            events: None,
            position: 0,
            window: 0..usize::MAX,
            lost: 0..0,
            limits: (None, None),
            extent: None,
            flaws: FileFlaws::default(),
        }
    }

    /// Another reader of the same ticks of a file, which has to `seek` first.
    pub fn duplicate(&self) -> Option<Self> {
        let index = self.index.clone()?;
        let lines = index.lines_from(index.before_tick(0)?);
        Some(Self {
            index: Some(index),
            window: self.window.clone(),
            extent: self.extent,
            ..Self::new(self.header.clone(), self.columns.clone(), lines)
        })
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
        self.index.as_ref().map(|_| self.window.len())
    }

    /// When a file's ticks were made, if it has any.
    pub fn extent(&self) -> Option<TimeExtent> {
        self.extent
    }

    /// Plays only the ticks between these times from now on.
    pub fn limit(&mut self, from: Option<Moment>, to: Option<Moment>) -> Result<(), RangeError> {
        if self.index.is_none() {
            if [from, to]
                .iter()
                .any(|it| matches!(it, Some(Moment::BeforeEnd(_))))
            {
                return Err(RangeError::EndOfPipe);
            }
            self.limits = (from, to);
        } else if let (Some(extent), true) = (self.extent, from.or(to).is_some()) {
            let times = Moment::between(from, to, extent, &TimeZone::system());
            let first = self.position_at(*times.start())?;
            let end = self.position_at(*times.end() + Duration::from_nanos(1))?;
            if first >= end {
                return Err(RangeError::Empty(extent));
            } else if end < self.window.end {
                self.flaws = FileFlaws {
                    has_gap: self.flaws.has_gap,
                    ..FileFlaws::default()
                };
            }
            self.window = first..end;
            self.find_extent()?;
        }
        Ok(())
    }

    /// The first tick of a file that ends at or after a time, or else its length. It moves the reader.
    pub fn position_at(&mut self, time: SystemTime) -> io::Result<usize> {
        let time_ns = nanoseconds(time);
        let near = self.index.as_ref().map_or(0, |it| it.before_time(time_ns));
        self.seek(near.saturating_sub(self.window.start))?;
        loop {
            match self.reach_tick(None)? {
                Reached::Tick if self.lines.time_ns() >= Some(time_ns) => {
                    return Ok(self.position - 1 - self.window.start);
                }
                Reached::Tick | Reached::LostTick => {}
                Reached::Interrupted | Reached::End => return Ok(self.window.len()),
            }
        }
    }

    /// Makes `next` give this tick, or the end if there is none.
    pub fn seek(&mut self, tick: usize) -> io::Result<()> {
        let Some(index) = self.index.clone() else {
            return Err(io::Error::other("a pipe cannot be rewound"));
        };
        let wanted = self.window.start.saturating_add(tick).min(self.window.end);
        let Some(entry) = index.before_tick(wanted) else {
            return Ok(());
        };
        self.go_to(&index, entry);
        (self.position, self.lost) = (entry.tick, 0..0);
        while self.position < wanted && !matches!(self.reach_tick(None)?, Reached::End) {}
        Ok(())
    }

    fn go_to(&mut self, index: &TickIndex, entry: &IndexEntry) {
        self.lines = index.lines_from(entry);
        (self.opened_at, self.events) = (entry.offset, entry.events.clone());
    }

    /// Finds the times of a file's window, and goes to its start.
    fn find_extent(&mut self) -> io::Result<()> {
        let length = self.window.len();
        self.extent = None;
        self.seek(0)?;
        for _ in 0..length.min(MAX_DAMAGED_AT_END) {
            if let Ok(Next::Tick(tick)) = self.next(None) {
                self.note_time(&tick);
                break;
            }
        }
        // Each try starts twice as far from the end.
        let mut count = 1;
        while let Some(mut extent) = self.extent.filter(|_| count <= MAX_DAMAGED_AT_END) {
            self.seek(length.saturating_sub(count))?;
            while let reached @ (Reached::Tick | Reached::LostTick) = self.reach_tick(None)? {
                if let (Reached::Tick, Some(time_ns)) = (reached, self.lines.time_ns()) {
                    extent.end = extent.end.max(system_time(time_ns));
                    (self.extent, count) = (Some(extent), MAX_DAMAGED_AT_END);
                }
            }
            count *= 2;
        }
        self.seek(0)
    }

    fn note_time(&mut self, tick: &Tick) {
        let seconds = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let extent = self.extent.get_or_insert(TimeExtent {
            start: tick
                .time
                .checked_sub(seconds(tick.seconds))
                .unwrap_or(tick.time),
            end: tick.time,
            delay: seconds(self.header.delay_seconds.min(tick.seconds.max(1e5))),
        });
        extent.end = extent.end.max(tick.time);
    }

    /// Reads up to the next tick's line, and counts that tick.
    fn reach_tick(&mut self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<Reached> {
        while self.position < self.window.end {
            if self.lost.contains(&self.position) {
                self.position += 1;
                return Ok(Reached::LostTick);
            }
            match self.lines.advance(interrupt) {
                Ok(LineRead::Complete | LineRead::TooLong) => {}
                Ok(LineRead::Interrupted) => return Ok(Reached::Interrupted),
                Ok(LineRead::End) => {
                    self.flaws.is_cut_short |= !self.lines.line().is_empty();
                    break;
                }
                Err(error) if self.lines.is_compressed() && error.raw_os_error().is_none() => {
                    self.pass_over_damage();
                    continue;
                }
                Err(error) => return Err(error),
            }
            match self.lines.kind() {
                LineKind::Events => self.events = events_in(self.lines.line()),
                LineKind::Tick => {
                    self.position += 1;
                    return Ok(Reached::Tick);
                }
                LineKind::Header => return Err(io::Error::other(SECOND_RECORDING)),
                LineKind::Columns | LineKind::Ignored => {}
            }
        }
        Ok(Reached::End)
    }

    /// Goes on with the next gzip member that the index knows. A pipe ends here.
    fn pass_over_damage(&mut self) {
        let Some(index) = self.index.clone() else {
            (self.flaws.is_cut_short, self.window.end) = (true, self.position);
            return;
        };
        self.lost = self.position..index.ticks;
        if let Some(entry) = index.after_damage(self.position, self.opened_at) {
            self.go_to(&index, entry);
            self.lost.end = entry.tick;
        }
    }

    fn parse_tick(&self) -> Result<Tick, Damage> {
        if self.lines.line().len() > MAX_LINE_BYTES {
            return Err(Damage::TooLong);
        }
        let StoredLine::Tick(stored) = serde_json::from_slice(self.lines.line())? else {
            return Err(Damage::OtherKind("tick"));
        };
        let events = self.events.clone().ok_or(Damage::NoEvents)?;
        Ok(stored.into_tick(events)?)
    }

    /// Gives a pipe's tick unless it is before `--from`, and ends the pipe after `--to`.
    fn within_limits(&mut self, tick: Tick) -> Option<Next> {
        self.note_time(&tick);
        let ((from, to), Some(mut extent)) = (self.limits, self.extent) else {
            return None;
        };
        if from.or(to).is_none() {
            return Some(Next::Tick(tick));
        }
        // So that a time of day means the same for every tick.
        extent.end = extent.start;
        let times = Moment::between(from, to, extent, &TimeZone::system());
        if tick.time > *times.end() {
            (self.window.end, self.flaws) = (self.position, FileFlaws::default());
            return Some(Next::End);
        }
        times.contains(&tick.time).then_some(Next::Tick(tick))
    }
}

impl Source for Reader {
    fn left_out(&self) -> Option<String> {
        let after = self
            .extent
            .map(|it| format!(", after {},", time_in_words(it.end)));
        let (after, delay) = (after.unwrap_or_default(), self.header.delay_seconds);
        if self.flaws.has_second {
            Some(SECOND_RECORDING.to_owned())
        } else if self.flaws.has_gap {
            Some("a part of the recording is damaged, and its ticks are left out".to_owned())
        } else if self.flaws.is_cut_short {
            Some(format!(
                "the recording was cut short; its incomplete last tick of about {delay} s{after} is left out"
            ))
        } else if self.flaws.is_open {
            Some(format!(
                "the recorder was killed, ran out of room or still runs; up to {delay} s of what it saw{after} is missing"
            ))
        } else {
            None
        }
    }

    /// Does nothing, since what was recorded cannot change.
    fn set_demand(&mut self, _: &Demand) {}

    fn next(&mut self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<Next> {
        loop {
            // Reading a file never waits.
            let tick = match self.reach_tick(interrupt.filter(|_| self.index.is_none()))? {
                Reached::Tick => self.parse_tick(),
                Reached::LostTick => {
                    return Err(BadRecording::LostTicks(self.lost.start + 1, self.lost.end).into());
                }
                Reached::Interrupted => return Ok(Next::Interrupted),
                Reached::End if self.flaws.has_second => {
                    return Err(io::Error::other(SECOND_RECORDING));
                }
                Reached::End => return Ok(Next::End),
            };
            let tick = tick.map_err(|damage| BadRecording::DamagedTick(self.position, damage))?;
            if self.index.is_some() {
                return Ok(Next::Tick(tick));
            } else if let Some(next) = self.within_limits(tick) {
                return Ok(next);
            }
        }
    }
}

//! Writes each tick as one whole line, so that every complete tick survives a kill or a full disk.

use std::{fs::File, io, sync::Arc, time::SystemTime};

use memchr::memmem;

use super::{
    columns::Columns,
    header::Header,
    lines::MAX_LINE_BYTES,
    output::{RecordingOutput, Storage},
    schema::{StoredHeader, StoredLine, StoredTick, nanoseconds},
};
use crate::source::{CountedEvent, Tick};

/// The last key of a plain file's header while it is written, and afterwards. They have one length.
const UNFINISHED: &[u8] = b"\"finished\":false";
const FINISHED: &[u8] = b"\"finished\": true";
/// In a line longer than this, the lists of names and of counts each get their own Huffman codes.
const MIN_SPLIT_BYTES: usize = 8 << 10;

/// Writes a recording, and marks it as finished when it is dropped.
#[derive(Debug)]
pub(crate) struct Writer {
    output: RecordingOutput,
    /// They can hold secrets, and so are left out unless this is set.
    pub stores_command_lines: bool,
    /// The events of the last `events` line.
    events: Option<Arc<[CountedEvent]>>,
    /// The offset of `UNFINISHED`.
    mark: Option<u64>,
    /// The end of the last tick that was stored.
    last: Option<SystemTime>,
}

impl Writer {
    /// Writes the first two lines.
    pub fn start(
        file: File,
        storage: Storage,
        header: Header,
        columns: Columns,
    ) -> io::Result<Self> {
        let mut header = StoredHeader::from(header);
        if storage.is_own_file && !storage.is_compressed {
            header.finished = Some(false);
        }
        let header = text_of(&StoredLine::Header(Box::new(header)))?;
        let mut output = RecordingOutput::new(file, storage);
        output.write(
            &[&header, &text_of(&StoredLine::Columns(columns.into()))?],
            None,
        )?;
        Ok(Self {
            output,
            stores_command_lines: false,
            events: None,
            mark: memmem::rfind(&header, UNFINISHED).map(|at| at as u64),
            last: None,
        })
    }

    /// Stores a change of columns, so that a replay knows the new names.
    pub fn columns(&mut self, columns: Columns) -> io::Result<()> {
        let text = text_of(&StoredLine::Columns(columns.into()))?;
        self.output.write(&[&text], None)
    }

    /// Stores a tick, after its events if they have changed or a block begins.
    pub fn tick(&mut self, tick: &Tick) -> io::Result<()> {
        let stored = StoredTick::new(tick, self.stores_command_lines);
        let line = text_of(&StoredLine::Tick(Box::new(stored)))?;
        let mut events = Vec::new();
        if self.output.begin_block_if_due()? || self.events.as_ref() != Some(&tick.events) {
            events = text_of(&StoredLine::Events(
                tick.events.iter().map(Into::into).collect(),
            ))?;
            self.events = Some(tick.events.clone());
        }
        let (mut parts, mut rest) = (vec![&events[..]], &line[..]);
        if line.len() >= MIN_SPLIT_BYTES {
            for key in ["\"threads\":", "\"tasks\":"] {
                let (part, later) = rest.split_at(memmem::find(rest, key.as_bytes()).unwrap_or(0));
                parts.push(part);
                rest = later;
            }
        }
        parts.push(rest);
        parts.retain(|part| !part.is_empty());
        self.output.write(&parts, Some(nanoseconds(tick.time)))?;
        self.last = Some(tick.time);
        Ok(())
    }

    /// Empties the file.
    pub fn discard(mut self) {
        self.output.discard();
    }

    /// The number of ticks in the file.
    pub fn ticks(&self) -> u64 {
        self.output.ticks
    }

    /// The number of older ones that a limit on its size has cost.
    pub fn dropped_ticks(&self) -> u64 {
        self.output.dropped_ticks
    }

    pub fn bytes(&self) -> u64 {
        self.output.length
    }

    /// The end of the last tick in the file.
    pub fn last(&self) -> Option<SystemTime> {
        self.last
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.output
            .finish(self.mark.map(|offset| (offset, FINISHED)));
    }
}

fn text_of(line: &StoredLine) -> io::Result<Vec<u8>> {
    let mut text = serde_json::to_vec(line)?;
    if text.len() >= MAX_LINE_BYTES {
        return Err(io::Error::other(format!(
            "a tick takes more than {} MiB; record fewer events, CPUs or tasks",
            MAX_LINE_BYTES >> 20
        )));
    }
    text.push(b'\n');
    Ok(text)
}

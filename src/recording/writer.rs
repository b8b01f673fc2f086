//! Writes each tick as one whole line, so that every complete tick survives a kill or a full disk.

use std::{
    fs::File,
    io::{self, Write},
    sync::Arc,
};

use super::{
    columns::Columns,
    header::Header,
    lines::MAX_LINE_BYTES,
    schema::{StoredLine, StoredTick},
};
use crate::source::{CountedEvent, Tick};

/// Writes a recording, and flushes after every line.
#[derive(Debug)]
pub(crate) struct Writer<W = File> {
    out: W,
    /// They can hold secrets, and so are left out unless this is set.
    pub stores_command_lines: bool,
    /// The events of the last `events` line.
    events: Option<Arc<[CountedEvent]>>,
    ticks: u64,
    bytes: u64,
}

impl<W: Write> Writer<W> {
    /// Writes the first two lines.
    pub fn start(out: W, header: Header, columns: Columns) -> io::Result<Self> {
        let mut writer = Self {
            out,
            stores_command_lines: false,
            events: None,
            ticks: 0,
            bytes: 0,
        };
        writer.write_line(&StoredLine::Header(Box::new(header.into())))?;
        writer.columns(columns)?;
        Ok(writer)
    }

    /// Stores a change of columns, so that a replay knows the new names.
    pub fn columns(&mut self, columns: Columns) -> io::Result<()> {
        self.write_line(&StoredLine::Columns(columns.into()))
    }

    /// Stores a tick, after its events if they have changed.
    pub fn tick(&mut self, tick: &Tick) -> io::Result<()> {
        if self.events.as_ref() != Some(&tick.events) {
            self.write_line(&StoredLine::Events(
                tick.events.iter().map(Into::into).collect(),
            ))?;
            self.events = Some(tick.events.clone());
        }
        let stored = StoredTick::new(tick, self.stores_command_lines);
        self.write_line(&StoredLine::Tick(Box::new(stored)))?;
        self.ticks += 1;
        Ok(())
    }

    pub fn ticks(&self) -> u64 {
        self.ticks
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    fn write_line(&mut self, line: &StoredLine) -> io::Result<()> {
        let mut text = serde_json::to_vec(line)?;
        if text.len() >= MAX_LINE_BYTES {
            return Err(io::Error::other(format!(
                "a tick takes more than {} MiB; record fewer events, CPUs or tasks",
                MAX_LINE_BYTES >> 20
            )));
        }
        text.push(b'\n');
        self.out.write_all(&text)?;
        self.bytes += text.len() as u64;
        self.out.flush()
    }
}

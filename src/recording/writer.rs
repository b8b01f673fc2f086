//! Writes each tick as one whole line, so that every complete tick survives a kill or a full disk.

use std::{
    fs::File,
    io::{self, Write},
    sync::Arc,
};

use super::{Columns, Header, MOST_LINE_BYTES, format::Line};
use crate::source::{CountedEvent, Tick};

#[derive(Debug)]
pub(crate) struct Writer<W = File> {
    out: W,
    events: Option<Arc<[CountedEvent]>>,
    ticks: u64,
    bytes: u64,
}

impl<W: Write> Writer<W> {
    pub fn start(out: W, header: Header, columns: Columns) -> io::Result<Self> {
        let mut writer = Self {
            out,
            events: None,
            ticks: 0,
            bytes: 0,
        };
        writer.line(&Line::PmtopRecording(Box::new(header)))?;
        writer.columns(columns)?;
        Ok(writer)
    }

    /// For when the columns change, so that a replay knows the new names.
    pub fn columns(&mut self, columns: Columns) -> io::Result<()> {
        self.line(&Line::Columns(columns))
    }

    pub fn tick(&mut self, tick: &Tick) -> io::Result<()> {
        if self.events.as_ref() != Some(&tick.events) {
            self.line(&Line::Events(tick.events.iter().map(Into::into).collect()))?;
            self.events = Some(tick.events.clone());
        }
        self.line(&Line::Tick(Box::new(tick.into())))?;
        self.ticks += 1;
        Ok(())
    }

    pub fn ticks(&self) -> u64 {
        self.ticks
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    fn line(&mut self, line: &Line) -> io::Result<()> {
        let mut text = serde_json::to_vec(line)?;
        if text.len() >= MOST_LINE_BYTES {
            return Err(io::Error::other(format!(
                "a tick takes more than {} MiB; record fewer events, CPUs or tasks",
                MOST_LINE_BYTES >> 20
            )));
        }
        text.push(b'\n');
        self.out.write_all(&text)?;
        self.bytes += text.len() as u64;
        self.out.flush()
    }
}

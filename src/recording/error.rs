//! What can be wrong with a recording that is read.

use std::io;

use super::schema::{FORMAT, InconsistentTick};
use crate::text::printable;

/// How much of the JSON parser's message is shown. It may quote a whole line.
const MAX_MESSAGE_CHARS: usize = 200;

/// Why a file, or one of its ticks, cannot be read.
#[derive(Debug, thiserror::Error)]
pub(super) enum BadRecording {
    #[error("it is empty")]
    Empty,
    #[error("it is compressed; try {decompressor} FILE | pmtop replay -")]
    Compressed { decompressor: &'static str },
    #[error("it was saved as UTF-16; try iconv -f UTF-16 -t UTF-8 FILE | pmtop replay -")]
    Utf16,
    #[error("it is not a recording; pmtop record -o FILE makes one")]
    NotARecording,
    #[error("it has format {0}, and this pmtop reads format {FORMAT}; use a newer pmtop")]
    OtherFormat(u64),
    #[error("the recording ends within its first line")]
    EndsInHeader,
    #[error("the recording ends before its first tick")]
    EndsBeforeTicks,
    #[error("line {0} is damaged: {1}")]
    DamagedLine(usize, Damage),
    #[error("its compressed data is damaged, or ends before the first tick")]
    BadCompression,
    /// The reader gives this once for each of them, and then goes on.
    #[error("ticks {0} to {1} are lost: their compressed data is damaged")]
    LostTicks(usize, usize),
    /// The reader can go on with the next tick.
    #[error("tick {0} is damaged: {1}")]
    DamagedTick(usize, Damage),
}

/// What is wrong with one line.
#[derive(Debug, thiserror::Error)]
pub(super) enum Damage {
    #[error("{} at byte {}", without_position(.0), .0.column())]
    Json(#[from] serde_json::Error),
    #[error("it is longer than the limit of {} MiB", super::lines::MAX_LINE_BYTES >> 20)]
    TooLong,
    #[error("it is no {0}")]
    OtherKind(&'static str),
    #[error("the list of its events is missing or damaged")]
    NoEvents,
    #[error(transparent)]
    Inconsistent(#[from] InconsistentTick),
}

impl From<BadRecording> for io::Error {
    fn from(error: BadRecording) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}

/// The parser sees one line at a time, so the line number that it gives would mislead.
fn without_position(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    let message = error.to_string();
    let message = message.strip_suffix(&position).unwrap_or(&message);
    let start: String = message.chars().take(MAX_MESSAGE_CHARS).collect();
    printable(&start).into_owned()
}

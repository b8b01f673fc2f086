//! Recordings: raw counts as lines of JSON, described in `docs/recordings.md`.

mod columns;
mod count;
mod format;
mod lines;
mod reader;
mod writer;

#[cfg(test)]
mod tests;

pub(crate) use self::{
    columns::{Columns, Recorded},
    format::{Header, Watched},
    reader::{Progress, Reader},
    writer::Writer,
};

/// The longest line that is written or read: enough for some 200,000 tasks in one tick.
const MOST_LINE_BYTES: usize = 64 << 20;

//! Recordings: raw counts as lines of JSON, which `docs/recordings.md` describes.
//!
//! `schema` holds the types that are serialised. Everything else here, and every caller, uses the
//! program's own types, which can therefore change without changing the format.

mod block;
mod columns;
mod deflate;
mod error;
mod header;
mod index;
mod input;
mod lines;
mod moment;
mod opening;
mod output;
mod reader;
mod schema;
mod writer;

#[cfg(test)]
mod tests;

pub(crate) use self::{
    columns::Columns,
    header::{Header, Watched},
    index::IndexProgress,
    moment::{Moment, TimeExtent, local_time, time_in_words},
    output::Storage,
    reader::{RangeError, Reader},
    writer::Writer,
};

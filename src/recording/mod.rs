//! Recordings: raw counts as lines of JSON, which `docs/recordings.md` describes.
//!
//! `schema` holds the types that are serialised. Everything else here, and every caller, uses the
//! program's own types, which can therefore change without changing the format.

mod columns;
mod error;
mod header;
mod lines;
mod reader;
mod schema;
mod writer;

#[cfg(test)]
mod tests;

pub(crate) use self::{
    columns::Columns,
    header::{Header, Watched},
    reader::{IndexProgress, Reader},
    writer::Writer,
};

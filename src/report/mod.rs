//! Values as text for people and for programs.
//!
//! Users' text is escaped where it is written, by `text`, `csv`, `json`, `markdown` and Prometheus's
//! exposition, so the formats pass it on raw.

pub(crate) mod batch;
pub(crate) mod compare;
mod csv;
pub(crate) mod doctor;
pub(crate) mod encoding;
pub(crate) mod explain;
pub(crate) mod field;
mod figures;
pub(crate) mod json;
pub(crate) mod list;
mod markdown;
pub(crate) mod marks;
pub(crate) mod number;
pub(crate) mod prometheus;
pub(crate) mod recording;
pub(crate) mod stat;
pub(crate) mod text;

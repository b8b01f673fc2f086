//! What `pmtop explain` prints.

pub(crate) mod json;
pub(crate) mod markdown;
pub(crate) mod phrases;
mod report;
pub(crate) mod text;

pub(crate) use self::report::{ExplainReport, Explained};

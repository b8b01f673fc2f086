//! The report of `pmtop stat` in each format, and its comparison with an earlier one.

pub(crate) mod baseline;
pub(crate) mod csv;
pub(crate) mod json;
pub(super) mod lines;
pub(crate) mod markdown;
mod report;
mod schema;
pub(crate) mod separated;
pub(crate) mod table;
#[cfg(test)]
mod tests;

pub(crate) use self::report::{StatReport, StatScope};

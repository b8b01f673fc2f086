//! The report of `pmtop stat` in each format, and its comparison with an earlier one.

pub(crate) mod baseline;
pub(crate) mod csv;
pub(crate) mod json;
mod report;
pub(crate) mod table;
#[cfg(test)]
mod tests;

pub(crate) use self::report::{StatReport, StatScope};

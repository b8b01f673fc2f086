//! The report of `pmtop compare` in each format.

pub(crate) mod data;
mod report;
pub(crate) mod table;

pub(crate) use self::report::CompareReport;

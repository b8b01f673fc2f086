//! What batch mode prints for a tick, in each format.

pub(crate) mod csv;
pub(crate) mod folded;
pub(crate) mod json;
mod report;
pub(crate) mod table;

pub(crate) use self::report::TickReport;

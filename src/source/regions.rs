//! Totals for the regions that a program has marked.

use std::{ffi::OsString, io, os::fd::BorrowedFd};

use super::Totals;

/// pmtop's end of a table that a launched program's markers count into.
pub(crate) trait RegionMeter {
    /// The table's descriptor, which must stay open in the program.
    fn descriptor(&self) -> BorrowedFd<'_>;

    /// The environment variable that tells the markers where the table is.
    fn variable(&self) -> io::Result<(OsString, OsString)>;

    fn read(&self) -> MarkedTotals;
}

/// What a program's markers have added up.
#[derive(Debug)]
pub(crate) struct MarkedTotals {
    /// All marked code. What lies in nested regions is counted once.
    pub all: Totals,
    /// In the order in which they first started.
    pub regions: Vec<RegionTotals>,
    /// Starts that were not counted, because the table had no room for another name.
    pub refused: u64,
}

/// The totals of one named region, over all threads.
#[derive(Debug)]
pub(crate) struct RegionTotals {
    /// As the program gave it, so it may hold control characters.
    pub name: String,
    pub calls: u64,
    /// Starts that were never stopped, and are not in the totals.
    pub unfinished: u64,
    /// Stops on a thread where the region was not open.
    pub stray_stops: u64,
    pub totals: Totals,
}

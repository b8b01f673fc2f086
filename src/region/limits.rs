//! The limits on a program's regions, which `include/pmtop.h` has too.

/// The most names that regions can have.
pub(crate) const MAX_REGIONS: usize = 256;
/// The most regions that can be open at once on one thread.
pub(crate) const MAX_OPEN: usize = 64;

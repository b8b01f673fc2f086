//! What one thread counted over a stretch of its work, in a form that needs no allocation.

use crate::value::Absence;

/// One thread's counts between two readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThreadCounts {
    /// By the index of the event, with zeros after the last.
    pub counts: [u64; Self::MAX_EVENTS],
    /// Threads and processes that it started, whose work is not in the counts.
    pub births: u64,
}

impl ThreadCounts {
    pub const MAX_EVENTS: usize = 8;
    pub const ZERO: Self = Self {
        counts: [0; Self::MAX_EVENTS],
        births: 0,
    };

    pub fn plus(mut self, other: Self) -> Result<Self, Absence> {
        for (count, more) in self.counts.iter_mut().zip(other.counts) {
            *count = count.checked_add(more).ok_or(Absence::Overflowed)?;
        }
        self.births += other.births;
        Ok(self)
    }
}

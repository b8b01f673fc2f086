//! How often pmtop reads again what a process seldom changes, and no record tells of.

const MAX_TICKS_BETWEEN_READS: u64 = 8;

/// When something of a process is next read, if that runs then. The default is at once.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ReadSchedule {
    due: u64,
    /// It doubles from 1, since young processes change most.
    ticks_between: u64,
}

impl ReadSchedule {
    pub fn has_begun(self) -> bool {
        self.ticks_between > 0
    }

    /// Whether a read is due in this tick. If so, the next is planned.
    pub fn take(&mut self, tick: u64) -> bool {
        if tick < self.due {
            return false;
        }
        self.ticks_between = (self.ticks_between * 2).clamp(1, MAX_TICKS_BETWEEN_READS);
        self.due = tick + self.ticks_between;
        true
    }
}

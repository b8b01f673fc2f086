//! How often a process's command line is read.

/// A server can rewrite its arguments, and an exec can keep the name; nothing tells of either.
const MAX_TICKS_BETWEEN_READS: u64 = 8;

/// When a process's invocation is next read, if it runs then. The default is at once.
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

//! How often pmtop reads again what a process seldom changes, and no record tells of.

const MAX_TICKS_BETWEEN_READS: u64 = 8;

/// When something of a process is next read, if that runs then. The default is at once.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ReadSchedule {
    due: u64,
    /// It doubles from 1, since young processes change most.
    ticks_between: u64,
    /// The process has run since the last read.
    is_put_off: bool,
}

impl ReadSchedule {
    /// Whether a read is due although the process sleeps: the first, or one that was put off.
    pub fn is_overdue(self, tick: u64) -> bool {
        self.ticks_between == 0 || (self.is_put_off && tick >= self.due)
    }

    /// Whether a read is due in this tick. If so, the next is planned.
    pub fn take(&mut self, tick: u64) -> bool {
        self.is_put_off = tick < self.due;
        if self.is_put_off {
            return false;
        }
        self.ticks_between = (self.ticks_between * 2).clamp(1, MAX_TICKS_BETWEEN_READS);
        self.due = tick + self.ticks_between;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_ran_between_two_reads_is_read_once_more_while_it_sleeps() {
        let mut schedule = ReadSchedule::default();
        let reads = Vec::from_iter((0..10).filter(|tick| schedule.take(*tick)));
        assert_eq!(reads, [0, 1, 3, 7]);
        assert!(!schedule.is_overdue(14) && schedule.is_overdue(15));
        assert!(schedule.take(15));
        assert!(!schedule.is_overdue(1000));
    }
}

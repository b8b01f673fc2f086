//! Keeps the kernel's rotation of multiplexed groups out of step with the scheduler.
//!
//! Both go by the jiffy, so tasks that take turns on a CPU could each meet the same groups in every
//! turn, and never the others. One group is therefore disabled now and then, for a rotation or two.

use std::time::{Duration, Instant};

use super::counters::CpuCounters;

const PAUSE: Duration = Duration::from_millis(5);
const MIN_BETWEEN_PAUSES: Duration = Duration::from_millis(45);
/// A pause interrupts each CPU twice, which takes long on hundreds of them. The time until the
/// next is at least this many times what ending the last one took.
const SPACING_PER_COST: u32 = 40;

/// The schedule of the pauses.
#[derive(Debug)]
pub(super) struct Dither {
    is_pausing: bool,
    due: Instant,
}

impl Dither {
    pub fn new() -> Self {
        Self {
            is_pausing: false,
            due: Instant::now() + MIN_BETWEEN_PAUSES,
        }
    }

    /// None while no group is multiplexed.
    pub fn deadline(&self, cpus: &[CpuCounters]) -> Option<Instant> {
        let is_needed = self.is_pausing || cpus.iter().any(CpuCounters::is_multiplexed);
        is_needed.then_some(self.due)
    }

    /// Begins or ends a pause, if that is due.
    pub fn service(&mut self, cpus: &mut [CpuCounters]) {
        let now = Instant::now();
        if self.deadline(cpus).is_none_or(|due| now < due) {
            return;
        }
        self.is_pausing = !self.is_pausing;
        let wait = if self.is_pausing {
            cpus.iter_mut().for_each(CpuCounters::pause_one_group);
            PAUSE
        } else {
            cpus.iter_mut().for_each(CpuCounters::resume);
            MIN_BETWEEN_PAUSES.max(now.elapsed() * SPACING_PER_COST)
        };
        self.due = Instant::now() + wait;
    }
}

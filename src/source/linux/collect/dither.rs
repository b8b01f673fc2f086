//! Keeps the kernel's rotation of multiplexed groups out of step with the scheduler.
//!
//! Both go by the jiffy, so tasks that take turns on a CPU could each meet the same groups in every
//! turn, and never the others. One group is therefore disabled now and then, for a rotation or two.

use std::time::{Duration, Instant};

use crate::source::linux::wakeups::Wakeups;

const PAUSE: Duration = Duration::from_millis(5);
const MIN_BETWEEN_PAUSES: Duration = Duration::from_millis(45);
/// A pause interrupts each CPU twice, which takes long on hundreds of them. The time until the
/// next is at least this many times what ending the last one took.
const SPACING_PER_COST: u32 = 40;

/// One CPU's groups, which the kernel may be rotating.
pub(super) trait PausableGroups {
    fn is_multiplexed(&self) -> bool;

    /// Disables a group that is multiplexed, until `resume`.
    fn pause_one_group(&mut self);

    fn resume(&mut self);
}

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

    fn is_needed(&self, cpus: &[impl PausableGroups]) -> bool {
        self.is_pausing || cpus.iter().any(PausableGroups::is_multiplexed)
    }

    pub fn add_to(&self, wakeups: &mut Wakeups<'_>, cpus: &[impl PausableGroups]) {
        if self.is_needed(cpus) {
            wakeups.no_later_than(self.due);
        }
    }

    /// Begins or ends a pause, if that is due.
    pub fn service(&mut self, cpus: &mut [impl PausableGroups]) {
        let now = Instant::now();
        if now < self.due || !self.is_needed(cpus) {
            return;
        }
        self.is_pausing = !self.is_pausing;
        let wait = if self.is_pausing {
            cpus.iter_mut().for_each(PausableGroups::pause_one_group);
            PAUSE
        } else {
            cpus.iter_mut().for_each(PausableGroups::resume);
            MIN_BETWEEN_PAUSES.max(now.elapsed() * SPACING_PER_COST)
        };
        self.due = Instant::now() + wait;
    }
}

//! When the next of several multiplexed groups gets the counters.

use std::time::{Duration, Instant};

/// Each group gets about this many time slices a tick, so that no burst falls wholly to one.
const SLICES_PER_TICK: u32 = 8;
const MIN_SLICE: Duration = Duration::from_millis(2);
const MAX_SLICE: Duration = Duration::from_millis(100);
/// Rotating interrupts each CPU twice, which takes long on hundreds of them. Time slices are
/// lengthened to this many times as long, as far as each group still gets one in a tick.
const SLICE_PER_ROTATION: u32 = 20;

/// The schedule on which all CPUs change groups.
#[derive(Debug)]
pub(super) struct Rotation {
    groups: u32,
    slice_began: Instant,
    /// How long the two latest rotations took.
    durations: [Duration; 2],
}

impl Rotation {
    /// None for a single group, which keeps the counters.
    pub fn among(groups: usize) -> Option<Self> {
        (groups > 1).then(|| Self {
            groups: groups as u32,
            slice_began: Instant::now(),
            durations: [Duration::ZERO; 2],
        })
    }

    /// To be called after a rotation that took `duration`.
    pub fn begin_slice(&mut self, duration: Duration) {
        self.slice_began = Instant::now();
        self.durations = [duration, self.durations[0]];
    }

    pub fn slice_ends(&self, interval: Duration) -> Instant {
        // One slow rotation only means that pmtop was preempted.
        let rotation = self.durations[0].min(self.durations[1]);
        let usual = (interval / (self.groups * SLICES_PER_TICK)).clamp(MIN_SLICE, MAX_SLICE);
        let longest = (interval / self.groups).saturating_sub(rotation);
        let lengthened = (rotation * SLICE_PER_ROTATION).min(longest).max(rotation);
        self.slice_began + usual.max(lengthened)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time slice, in milliseconds, of two groups in a tick of a second.
    fn slice_after(rotations: [u64; 2]) -> u128 {
        let mut rotation = Rotation::among(2).unwrap();
        for milliseconds in rotations {
            rotation.begin_slice(Duration::from_millis(milliseconds));
        }
        (rotation.slice_ends(Duration::from_secs(1)) - rotation.slice_began).as_millis()
    }

    #[test]
    fn slow_rotations_lengthen_the_slice() {
        assert_eq!(slice_after([0, 0]), 62);
        assert_eq!(slice_after([10, 10]), 200);
        assert_eq!(slice_after([100, 100]), 400);
        assert_eq!(slice_after([700, 700]), 700);
    }

    #[test]
    fn one_slow_rotation_changes_nothing() {
        assert_eq!(slice_after([0, 100]), 62);
    }
}

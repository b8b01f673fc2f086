//! When the next of several multiplexed groups gets the counters.

use std::time::{Duration, Instant};

/// Each group gets about this many turns a tick, so that no burst falls wholly to one.
const TURNS_PER_TICK: u32 = 8;
const MIN_TURN: Duration = Duration::from_millis(2);
const MAX_TURN: Duration = Duration::from_millis(100);
/// Rotating interrupts each CPU twice, which takes long on hundreds of them. Turns are lengthened
/// to this many times as long, as far as each group still gets one in a tick.
const TURN_PER_ROTATION: u32 = 20;

/// The schedule on which all CPUs change groups.
#[derive(Debug)]
pub(super) struct Rotation {
    groups: u32,
    turn_began: Instant,
    /// How long the two latest rotations took.
    durations: [Duration; 2],
}

impl Rotation {
    /// None for a single group, which keeps the counters.
    pub fn among(groups: usize) -> Option<Self> {
        (groups > 1).then(|| Self {
            groups: groups as u32,
            turn_began: Instant::now(),
            durations: [Duration::ZERO; 2],
        })
    }

    /// To be called after a rotation that took `duration`.
    pub fn begin_turn(&mut self, duration: Duration) {
        self.turn_began = Instant::now();
        self.durations = [duration, self.durations[0]];
    }

    pub fn turn_ends(&self, interval: Duration) -> Instant {
        // One slow rotation only means that pmtop was preempted.
        let rotation = self.durations[0].min(self.durations[1]);
        let usual = (interval / (self.groups * TURNS_PER_TICK)).clamp(MIN_TURN, MAX_TURN);
        let longest = (interval / self.groups).saturating_sub(rotation);
        let lengthened = (rotation * TURN_PER_ROTATION).min(longest).max(rotation);
        self.turn_began + usual.max(lengthened)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of two groups and a tick of a second, in milliseconds.
    fn turn_after(rotations: [u64; 2]) -> u128 {
        let mut rotation = Rotation::among(2).unwrap();
        for milliseconds in rotations {
            rotation.begin_turn(Duration::from_millis(milliseconds));
        }
        (rotation.turn_ends(Duration::from_secs(1)) - rotation.turn_began).as_millis()
    }

    #[test]
    fn slow_rotations_lengthen_the_turn() {
        assert_eq!(turn_after([0, 0]), 62);
        assert_eq!(turn_after([10, 10]), 200);
        assert_eq!(turn_after([100, 100]), 400);
        assert_eq!(turn_after([700, 700]), 700);
    }

    #[test]
    fn one_slow_rotation_changes_nothing() {
        assert_eq!(turn_after([0, 100]), 62);
    }
}

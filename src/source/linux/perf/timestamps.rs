//! Checks a switch sample's time against its group's `time_enabled`.
//!
//! On Linux 6.12 all events that sample one switch get the time of the first, which may be another
//! program's and on another clock. `time_enabled` is always the group's own.

/// The two clocks come from one counter, so they differ by no more than its calibration.
const MAX_DRIFT: f64 = 0.001;
const MAX_JITTER_NANOSECONDS: i64 = 20_000;

/// A group's `time_enabled` at a known moment.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TimeAnchor {
    pub enabled: u64,
    /// The moment lies between these two.
    pub between: (u64, u64),
}

impl TimeAnchor {
    /// `time` if it agrees with `enabled`, and otherwise the time that `enabled` implies. The group
    /// must have been enabled from the sample to the anchor, whichever came first.
    pub fn checked_time(&self, time: u64, enabled: u64) -> u64 {
        let elapsed = enabled.wrapping_sub(self.enabled) as i64;
        let (from, to) = self.between;
        let implied = from.midpoint(to).saturating_add_signed(elapsed);
        let slack = (elapsed.abs() as f64 * MAX_DRIFT) as i64 + MAX_JITTER_NANOSECONDS;
        if time.abs_diff(implied) <= (to - from) / 2 + slack as u64 {
            time
        } else {
            implied
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANCHOR: TimeAnchor = TimeAnchor {
        enabled: 1_000_000,
        between: (50_000_000, 50_010_000),
    };

    #[test]
    fn a_time_on_the_right_clock_is_kept() {
        assert_eq!(ANCHOR.checked_time(53_001_234, 4_000_000), 53_001_234);
        assert_eq!(ANCHOR.checked_time(49_509_000, 500_000), 49_509_000);
    }

    #[test]
    fn a_time_on_another_clock_is_replaced() {
        assert_eq!(ANCHOR.checked_time(u64::MAX, 4_000_000), 53_005_000);
        assert_eq!(ANCHOR.checked_time(48_000_000, 500_000), 49_505_000);
    }
}

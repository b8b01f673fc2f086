//! Copies of a replay's totals at earlier positions, so that a step back need not read from the
//! start.

use std::collections::BTreeMap;

/// The distances between checkpoints. Two of each are kept, so they thin out towards the start.
const STRIDES: [usize; 6] = [8, 64, 512, 4096, 32_768, 262_144];

/// States of a replay, each by the number of ticks that it holds.
pub(super) struct Checkpoints<T>(BTreeMap<usize, T>);

impl<T: Clone> Checkpoints<T> {
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// The state with the most ticks up to `goal`, and their number.
    pub fn nearest(&self, goal: usize) -> Option<(usize, T)> {
        let (ticks, state) = self.0.range(..=goal).next_back()?;
        Some((*ticks, state.clone()))
    }

    /// Keeps a copy of a state on the way to one with `goal` ticks, if it is worth having there.
    pub fn offer(&mut self, ticks: usize, state: &T, goal: usize) {
        if is_wanted(ticks, goal) {
            self.0.retain(|ticks, _| is_wanted(*ticks, goal));
            self.0.insert(ticks, state.clone());
        }
    }
}

fn is_wanted(ticks: usize, goal: usize) -> bool {
    let fits = |stride: &usize| ticks.is_multiple_of(*stride) && goal - ticks < 2 * stride;
    ticks <= goal && STRIDES.iter().any(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_back_through_a_day_read_few_ticks_and_keep_few_states() {
        let mut checkpoints = Checkpoints::new();
        let mut read_for = |goal: usize| {
            let (from, ()) = checkpoints.nearest(goal).unwrap_or_default();
            (from + 1..=goal).for_each(|ticks| checkpoints.offer(ticks, &(), goal));
            assert!(checkpoints.0.len() <= 2 * STRIDES.len());
            goal - from
        };
        assert_eq!(read_for(86_400), 86_400);
        let read: usize = (85_400..86_400).rev().map(read_for).sum();
        assert!(read < 20 * 1000, "{read}");
    }
}

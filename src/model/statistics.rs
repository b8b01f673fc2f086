//! The mean and deviation of a series, and the change of a value against an earlier one.

use crate::{registry::Better, value::Value};

/// A value that is this close to the earlier one, as a share of it, would be shown as 0.0% off.
const MIN_CHANGE: f64 = 0.0005;
/// The weight of a value whose tick had no length.
const MIN_WEIGHT: f64 = 1e-9;

/// The statistics of the numbers in a series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Summary {
    pub minimum: f64,
    pub mean: f64,
    pub maximum: f64,
    /// The standard deviation, with Bessel's correction. A single number has none.
    pub deviation: Option<f64>,
}

/// How a value differs from a baseline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Change {
    pub difference: f64,
    /// The difference as a share of the baseline, unless that is zero.
    pub relative: Option<f64>,
    /// Whether the baseline itself varied by as much, if its spread is known.
    pub within_spread: Option<bool>,
}

impl Summary {
    /// Sums up the values that have numbers, if any has. Each has a weight, such as its tick's
    /// length.
    pub fn of(series: &[Value], weights: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut weighted = Vec::new();
        for (value, weight) in series.iter().zip(weights) {
            if let Some(number) = value.number() {
                weighted.push((number, weight.max(MIN_WEIGHT)));
            }
        }
        let numbers = weighted.iter().map(|(number, _)| *number);
        let minimum = numbers.clone().reduce(f64::min)?;
        let maximum = numbers.reduce(f64::max)?;

        let total_weight: f64 = weighted.iter().map(|(_, weight)| weight).sum();
        let sum: f64 = weighted
            .iter()
            .map(|(number, weight)| number * weight)
            .sum();
        let mean = sum / total_weight;
        let squares: f64 = weighted
            .iter()
            .map(|(number, weight)| (number - mean).powi(2) * weight)
            .sum();
        let count = weighted.len() as f64;
        let deviation = if count > 1.0 {
            Some((squares / (total_weight * (count - 1.0) / count)).sqrt())
        } else {
            None
        };
        Some(Self {
            minimum,
            mean,
            maximum,
            deviation,
        })
    }
}

impl Change {
    /// `spread` is how far a value may lie from `before` by noise alone, if that is known.
    pub fn between(before: f64, now: f64, spread: Option<f64>) -> Self {
        let difference = now - before;
        let relative = difference / before.abs();
        Self {
            difference,
            relative: relative.is_finite().then_some(relative),
            within_spread: spread
                .map(|spread| difference.abs() <= spread.max(before.abs() * MIN_CHANGE)),
        }
    }

    /// Whether it goes in the better direction, for a quantity that has one.
    pub fn is_gain(self, better: Option<Better>) -> Option<bool> {
        Some((self.difference > 0.0) == (better? == Better::Higher))
    }

    /// As `is_gain`, but only for a change that is known to lie beyond the baseline's spread.
    pub fn is_significant_gain(self, better: Option<Better>) -> Option<bool> {
        if self.within_spread? {
            return None;
        }
        self.is_gain(better)
    }
}

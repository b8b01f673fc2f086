//! The mean and deviation of a series, and the one rule by which two means are compared.

use crate::{registry::Better, value::Value};

/// A change below this share of the earlier mean would be shown as 0.0%, and is no difference.
const MIN_CHANGE: f64 = 0.0005;
/// The weight of a value whose tick had no length.
const MIN_WEIGHT: f64 = 1e-9;
/// The variance that rounding to whole numbers hides.
const ROUNDING_VARIANCE: f64 = 1.0 / 12.0;

/// The statistics of the numbers in a series.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    pub minimum: f64,
    pub mean: f64,
    pub maximum: f64,
    pub count: usize,
    weight: f64,
    /// The weighted sum of the squared distances from the mean.
    squares: f64,
}

/// A mean of independent measurements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MeasuredMean {
    pub mean: f64,
    /// Their standard deviation. A single one has none.
    pub deviation: Option<f64>,
    pub count: usize,
}

/// How a mean differs from an earlier one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Change {
    pub before: f64,
    pub difference: f64,
    /// Half the width of the difference's 95% confidence interval, if both means have deviations.
    margin: Option<f64>,
    /// The ends of the relative change's 95% confidence interval. There is none while the earlier
    /// mean may be zero.
    pub interval: Option<(f64, f64)>,
}

/// What a change amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChangeVerdict {
    Better,
    Worse,
    /// It is real, in a quantity that has no better direction.
    Changed,
    NoDifference,
}

impl Summary {
    /// Sums up the values that have numbers, if any has. Each has a weight, such as its tick's
    /// length.
    pub fn of(series: &[Value], weights: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut summary = Self::default();
        for (value, weight) in series.iter().zip(weights) {
            summary.add(*value, weight);
        }
        (summary.count > 0).then_some(summary)
    }

    /// Adds a value, unless it is absent.
    pub fn add(&mut self, value: Value, weight: f64) {
        let Some(number) = value.number() else {
            return;
        };
        let weight = weight.max(MIN_WEIGHT);
        if self.count == 0 {
            (self.minimum, self.mean, self.maximum) = (number, number, number);
        }
        self.minimum = self.minimum.min(number);
        self.maximum = self.maximum.max(number);
        self.count += 1;
        self.weight += weight;
        let distance = number - self.mean;
        self.mean += distance * weight / self.weight;
        self.squares += weight * distance * (number - self.mean);
    }

    /// The standard deviation, with Bessel's correction. A single number has none.
    pub fn deviation(&self) -> Option<f64> {
        let count = self.count as f64;
        (count > 1.0).then(|| (self.squares / (self.weight * (count - 1.0) / count)).sqrt())
    }
}

impl MeasuredMean {
    pub fn single(number: f64) -> Self {
        Self {
            mean: number,
            deviation: None,
            count: 1,
        }
    }

    /// The variance of the mean, and its degrees of freedom.
    fn uncertainty(self, min_variance: f64) -> Option<(f64, f64)> {
        let variance = self.deviation.filter(|_| self.count > 1)?.powi(2);
        let count = self.count as f64;
        Some((variance.max(min_variance) / count, count - 1.0))
    }

    fn is_constant_count(self) -> bool {
        self.deviation == Some(0.0) && self.mean.fract() == 0.0
    }
}

impl Change {
    /// Compares two means by Welch's t-test, which lets their deviations differ.
    pub fn between(before: MeasuredMean, after: MeasuredMean) -> Self {
        let (mut margin, mut interval) = (None, None);
        // A few equal counts do not show that the next would be the same.
        let least = match before.is_constant_count() && after.is_constant_count() {
            true => ROUNDING_VARIANCE,
            false => 0.0,
        };
        if let (Some((a, free_a)), Some((b, free_b))) =
            (before.uncertainty(least), after.uncertainty(least))
        {
            let freedom = (a + b).powi(2) / (a * a / free_a + b * b / free_b);
            let [of_before, of_after] = [a, b].map(|it| t_quantile(freedom) * it.sqrt());
            margin = Some(of_before.hypot(of_after));
            interval = relative_interval((before.mean, of_before), (after.mean, of_after));
        }
        Self {
            before: before.mean,
            difference: after.mean - before.mean,
            margin,
            interval,
        }
    }

    /// The difference as a share of the earlier mean, unless that is zero.
    pub fn relative(self) -> Option<f64> {
        Some(self.difference / self.before.abs()).filter(|share| share.is_finite())
    }

    /// None unless both means are of several measurements.
    pub fn verdict(self, better: Option<Better>) -> Option<ChangeVerdict> {
        let noise = self.margin?.max(self.before.abs() * MIN_CHANGE);
        Some(match better {
            _ if self.difference.abs() <= noise => ChangeVerdict::NoDifference,
            None => ChangeVerdict::Changed,
            Some(better) if (self.difference > 0.0) == (better == Better::Higher) => {
                ChangeVerdict::Better
            }
            Some(_) => ChangeVerdict::Worse,
        })
    }
}

impl ChangeVerdict {
    /// The word that reports use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Changed => "changed",
            Self::NoDifference => "no-difference",
        }
    }
}

/// Fieller's interval for the change from one mean to another, each with its margin. It allows for
/// the error of the divisor too, and leaves out zero exactly when the t-test finds a difference.
fn relative_interval(before: (f64, f64), after: (f64, f64)) -> Option<(f64, f64)> {
    let divisor = before.0.powi(2) - before.1.powi(2);
    if divisor <= 0.0 {
        return None;
    }
    let middle = (after.0 * before.0 / divisor - 1.0) * before.0.signum();
    let margin = (after.1 * divisor.sqrt()).hypot(after.0 * before.1) / divisor;
    Some((middle - margin, middle + margin))
}

/// The 97.5% quantile of Student's t distribution. Up to five degrees of freedom they are rounded
/// down, which widens the interval; beyond that the Cornish-Fisher series is within 0.2%.
fn t_quantile(freedom: f64) -> f64 {
    const FIRST: [f64; 4] = [12.706, 4.303, 3.182, 2.776];
    if freedom >= 5.0 {
        return 1.96 + 2.3723 / freedom + 2.8225 / freedom.powi(2) + 2.5558 / freedom.powi(3);
    }
    FIRST[((freedom + 1e-6) as usize).clamp(1, FIRST.len()) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measured(numbers: impl IntoIterator<Item = f64>) -> MeasuredMean {
        let values = Vec::from_iter(numbers.into_iter().map(Value::exact));
        let summary = Summary::of(&values, std::iter::repeat(1.0)).unwrap();
        MeasuredMean {
            mean: summary.mean,
            deviation: summary.deviation(),
            count: summary.count,
        }
    }

    /// The data are Student's of 1908, for which R's `t.test` gives -0.2055 to 3.3655.
    #[test]
    fn the_margin_is_welchs() {
        let before = measured([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]);
        let after = measured([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]);
        let change = Change::between(before, after);
        assert!((change.difference + change.margin.unwrap() - 3.3655).abs() < 1e-3);
        assert_eq!(change.interval, None, "the earlier mean may be zero");
        assert_eq!(change.verdict(None), Some(ChangeVerdict::NoDifference));
    }

    #[test]
    fn a_verdict_needs_several_measurements_and_follows_the_better_direction() {
        let (low, high) = (measured([10.0, 11.0, 9.0]), measured([20.0, 21.0, 19.0]));
        let verdict = |before, after, better| Change::between(before, after).verdict(better);
        assert_eq!(
            verdict(low, high, Some(Better::Lower)),
            Some(ChangeVerdict::Worse)
        );
        assert_eq!(
            verdict(low, high, Some(Better::Higher)),
            Some(ChangeVerdict::Better)
        );
        assert_eq!(verdict(high, low, None), Some(ChangeVerdict::Changed));
        assert_eq!(verdict(low, MeasuredMean::single(99.0), None), None);
        let equal = |count, times| measured(vec![count; times]);
        assert_eq!(
            verdict(equal(1.0, 2), equal(2.0, 2), None),
            Some(ChangeVerdict::NoDifference)
        );
        assert_eq!(
            verdict(equal(1.0, 9), equal(2.0, 9), None),
            Some(ChangeVerdict::Changed)
        );
    }

    #[test]
    fn a_time_or_a_ratio_that_falls_to_zero_has_changed() {
        for before in [[0.034, 0.035, 0.037], [0.2; 3]] {
            let change = Change::between(measured(before), measured([0.0; 3]));
            assert_eq!(change.verdict(None), Some(ChangeVerdict::Changed));
            assert_eq!(change.interval, Some((-1.0, -1.0)));
        }
    }

    /// Times of runs: most are near the least, and some take much longer.
    fn times() -> impl FnMut() -> f64 {
        let mut state = 1u64;
        move || {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            1.0 - 0.1 * (((state >> 11) + 1) as f64 / (1u64 << 53) as f64).ln()
        }
    }

    #[test]
    fn the_interval_holds_the_true_change_nineteen_times_in_twenty_however_large_that_is() {
        let mut time = times();
        for (sign, factor) in [(1.0, 0.02), (1.0, 1.0), (1.0, 10.0), (-1.0, 0.5)] {
            let holds = |_: &u32| {
                let before = measured((0..20).map(|_| sign * time()));
                let after = measured((0..20).map(|_| sign * factor * time()));
                let (low, high) = Change::between(before, after).interval.unwrap();
                assert!(low > -1.0);
                (low..high).contains(&(sign * (factor - 1.0)))
            };
            let held = (0..2000).filter(holds).count();
            assert!((1870..1950).contains(&held), "{factor}: {held}");
        }
    }

    #[test]
    fn noise_gets_a_verdict_once_in_twenty_and_a_real_change_nearly_always() {
        let mut time = times();
        let mut verdicts = |runs: usize, factor: f64| {
            let is_found = |_: &u32| {
                let before = measured((0..runs).map(|_| time()));
                let after = measured((0..runs).map(|_| factor * time()));
                Change::between(before, after).verdict(None) == Some(ChangeVerdict::Changed)
            };
            (0..2000).filter(is_found).count()
        };
        for runs in [2, 3, 10, 50] {
            assert!(verdicts(runs, 1.0) <= 120, "{runs} runs");
        }
        assert!(verdicts(20, 1.2) >= 1980);
    }
}

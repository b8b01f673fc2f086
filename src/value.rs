//! A number with its quality, or the reason why there is none.

use serde::{Deserialize, Serialize};

/// Why a value has no number.
///
/// Where inputs are absent for different reasons, the earliest variant is reported, since it is
/// the one that the user has to deal with first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Absence {
    /// This machine, or this kind of row, lacks the event.
    Unsupported,
    /// Counting needs a privilege.
    PermissionDenied,
    /// The counter went backwards or wrapped.
    Overflowed,
    /// The event was not on a counter during the interval.
    NotCounted,
    /// Only an estimate exists, and estimates were refused.
    Multiplexed,
    /// A division by zero.
    Undefined,
    /// A function's ratio would have fewer than ten samples in its divisor.
    TooFewSamples,
}

impl Absence {
    /// The word that reports use, such as `permission-denied`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unsupported => "unsupported",
            Self::PermissionDenied => "permission-denied",
            Self::Overflowed => "overflowed",
            Self::NotCounted => "not-counted",
            Self::Multiplexed => "multiplexed",
            Self::Undefined => "undefined",
            Self::TooFewSamples => "too-few-samples",
        }
    }
}

/// A way in which a number falls short of an exact count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Note {
    /// Counted for part of the time, and scaled.
    Estimated,
    /// Kernel mode could not be counted.
    UserOnly,
    /// Taken from `/proc` or rusage, in place of a counter.
    FromProc,
    /// Energy or uncore counts, which belong to no single program.
    MachineWide,
    /// Too few instructions or cycles for the busy time to be believed.
    Suspect,
    /// Part of the count may be missing, so the true value is at least this.
    Partial,
    /// A function's share of a count, as samples have estimated it.
    Sampled,
}

impl Note {
    const ALL: [Self; 7] = [
        Self::Estimated,
        Self::UserOnly,
        Self::FromProc,
        Self::MachineWide,
        Self::Suspect,
        Self::Partial,
        Self::Sampled,
    ];

    /// The word that reports use, such as `user-only`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Estimated => "estimated",
            Self::UserOnly => "user-only",
            Self::FromProc => "from-proc",
            Self::MachineWide => "machine-wide",
            Self::Suspect => "suspect",
            Self::Partial => "partial",
            Self::Sampled => "sampled",
        }
    }

    fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// How far a number can be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quality {
    notes: u8,
    coverage: f32,
}

impl Quality {
    pub const EXACT: Self = Self {
        notes: 0,
        coverage: 1.0,
    };

    /// The quality of a number that was counted for this share of the time, 0..1, and scaled.
    pub fn estimated(coverage: f32) -> Self {
        Self {
            notes: Note::Estimated.bit(),
            coverage,
        }
    }

    pub fn with(self, note: Note) -> Self {
        Self {
            notes: self.notes | note.bit(),
            ..self
        }
    }

    pub fn has(self, note: Note) -> bool {
        self.notes & note.bit() != 0
    }

    pub fn notes(self) -> impl Iterator<Item = Note> {
        Note::ALL.into_iter().filter(move |note| self.has(*note))
    }

    /// The quality of a number derived from both: all their notes, and the lower coverage.
    pub fn merge(self, other: Self) -> Self {
        Self {
            notes: self.notes | other.notes,
            coverage: self.coverage.min(other.coverage),
        }
    }
}

/// A number with its quality, or the reason for its absence. Absent is never 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    /// A finite number.
    Number(f64, Quality),
    Absent(Absence),
}

impl Value {
    pub const ZERO: Self = Self::Number(0.0, Quality::EXACT);

    /// A number, or `undefined` if it is not finite.
    pub fn new(number: f64, quality: Quality) -> Self {
        if number.is_finite() {
            Self::Number(number, quality)
        } else {
            Self::Absent(Absence::Undefined)
        }
    }

    pub fn exact(number: f64) -> Self {
        Self::new(number, Quality::EXACT)
    }

    /// A count scaled for multiplexing, by the rise of `time_enabled` and `time_running`.
    pub fn scaled(count: f64, enabled: u64, running: u64) -> Self {
        if running >= enabled {
            Self::exact(count)
        } else if running == 0 {
            Self::Absent(Absence::NotCounted)
        } else {
            let coverage = running as f64 / enabled as f64;
            Self::new(count / coverage, Quality::estimated(coverage as f32))
        }
    }

    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number, _) => Some(number),
            Self::Absent(_) => None,
        }
    }

    pub fn absence(self) -> Option<Absence> {
        match self {
            Self::Number(..) => None,
            Self::Absent(absence) => Some(absence),
        }
    }

    /// Whether it is a number with no note.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Number(_, quality) if quality.notes == 0)
    }

    pub fn has(self, note: Note) -> bool {
        matches!(self, Self::Number(_, quality) if quality.has(note))
    }

    /// The share of the time that was counted, if this is an estimate.
    pub fn coverage(self) -> Option<f32> {
        match self {
            Self::Number(_, quality) if quality.has(Note::Estimated) => Some(quality.coverage),
            _ => None,
        }
    }

    /// The share of the time that was counted, if it is below 1.
    pub fn multiplexed_coverage(self) -> Option<f32> {
        self.coverage().filter(|share| *share < 1.0)
    }

    /// The words for a report's `notes`: a number's notes, or the reason for its absence.
    pub fn remarks(self) -> Vec<&'static str> {
        match self {
            Self::Number(_, quality) => quality.notes().map(Note::as_str).collect(),
            Self::Absent(absence) => vec![absence.as_str()],
        }
    }

    /// This value with one more note, if it is a number.
    pub fn noted(self, note: Note) -> Self {
        match self {
            Self::Number(number, quality) => Self::Number(number, quality.with(note)),
            absent => absent,
        }
    }

    /// This value where a larger input would not make it larger, as in a quotient with a `partial`
    /// divisor. It is then no lower bound, but an estimate.
    pub fn without_bound(self) -> Self {
        match self {
            Self::Number(number, mut quality) if quality.has(Note::Partial) => {
                quality.notes &= !Note::Partial.bit();
                Self::Number(number, quality.with(Note::Estimated))
            }
            other => other,
        }
    }

    pub fn map(self, change: impl FnOnce(f64) -> f64) -> Self {
        match self {
            Self::Number(number, quality) => Self::new(change(number), quality),
            absent => absent,
        }
    }

    /// Combines two numbers; the result is absent if either is.
    pub fn zip(self, other: Self, combine: impl FnOnce(f64, f64) -> f64) -> Self {
        match (self, other) {
            (Self::Number(a, first), Self::Number(b, second)) => {
                Self::new(combine(a, b), first.merge(second))
            }
            (Self::Absent(first), Self::Absent(second)) => Self::Absent(first.min(second)),
            (absent @ Self::Absent(_), _) | (_, absent) => absent,
        }
    }

    /// This value under `--strict`, which makes an estimate absent.
    pub fn strict(self) -> Self {
        if self.has(Note::Estimated) {
            Self::Absent(Absence::Multiplexed)
        } else {
            self
        }
    }
}

/// Adds up one event's counts over parts: threads, CPUs or ticks.
///
/// A part that was `not-counted` makes the sum `partial`. If the event is multiplexed, the part is
/// filled in at the others' rate instead, unless they are too small a share to stand for it. Any
/// other absent part makes the sum absent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sum {
    total: f64,
    notes: u8,
    /// The time of the parts that have a number.
    counted_time: f64,
    /// The same, with each part weighted by its coverage.
    covered_time: f64,
    /// The time of the parts that were `not-counted`.
    missed_time: f64,
    /// The event was added while the sum was running.
    began_late: bool,
    absence: Option<Absence>,
}

impl Sum {
    /// The share of the time that must have been counted, if the event is multiplexed. Which parts
    /// are missed is then chance, so a few can stand for the rest.
    const MIN_SHARE_MULTIPLEXED: f64 = 0.25;
    /// The same for an event that was added late. What came before it can be unlike the rest.
    const MIN_SHARE_BEGAN_LATE: f64 = 0.75;

    pub fn of(part: Value) -> Self {
        let mut sum = Self::default();
        sum.add(part, 0.0);
        sum
    }

    /// The sum of an event that was not yet counted for this much time. That is filled in, since
    /// formulas divide the sum by others that have all the time.
    pub fn beginning_after(time: f64) -> Self {
        let mut sum = Self {
            began_late: true,
            ..Self::default()
        };
        sum.add(Value::Absent(Absence::NotCounted), time);
        sum
    }

    /// Adds a part that stands for `time`, in any one unit: a task's busy time or a CPU's interval.
    pub fn add(&mut self, part: Value, time: f64) {
        // A part of no duration still has to tell "all missed" from "nothing added".
        let time = time.max(1e-12);
        match part {
            Value::Number(number, quality) => {
                self.total += number;
                self.notes |= quality.notes;
                self.counted_time += time;
                self.covered_time += time * f64::from(quality.coverage);
            }
            Value::Absent(Absence::NotCounted) => self.missed_time += time,
            Value::Absent(absence) => {
                self.absence = Some(self.absence.map_or(absence, |known| known.min(absence)));
            }
        }
    }

    pub fn value(&self) -> Value {
        if let Some(absence) = self.absence {
            return Value::Absent(absence);
        }
        let time = self.counted_time + self.missed_time;
        let mut quality = Quality {
            notes: self.notes,
            coverage: 1.0,
        };
        let is_multiplexed = quality.has(Note::Estimated);
        let estimate = Quality::estimated((self.covered_time / time) as f32);
        if is_multiplexed {
            quality = quality.merge(estimate);
        }
        if self.missed_time == 0.0 {
            return Value::new(self.total, quality);
        }
        let min_share = if is_multiplexed {
            Self::MIN_SHARE_MULTIPLEXED
        } else if self.began_late || self.counted_time == 0.0 {
            Self::MIN_SHARE_BEGAN_LATE
        } else {
            return Value::new(self.total, quality.with(Note::Partial));
        };
        if self.counted_time < min_share * time {
            return Value::Absent(Absence::NotCounted);
        }
        let filled_in = self.total * time / self.counted_time;
        Value::new(filled_in, quality.merge(estimate))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(parts: &[(Value, f64)]) -> Value {
        let mut sum = Sum::default();
        for (part, time) in parts {
            sum.add(*part, *time);
        }
        sum.value()
    }

    #[test]
    fn a_count_is_exact_estimated_or_not_counted_by_its_running_time() {
        assert_eq!(Value::scaled(0.0, 0, 0), Value::ZERO);
        assert_eq!(Value::scaled(7.0, 10, 10), Value::exact(7.0));
        assert_eq!(
            Value::scaled(0.0, 10, 0),
            Value::Absent(Absence::NotCounted)
        );
        assert_eq!(
            Value::scaled(50.0, 1000, 250),
            Value::Number(200.0, Quality::estimated(0.25))
        );
    }

    #[test]
    fn a_derived_value_is_no_better_than_its_worst_input() {
        let a = Value::scaled(10.0, 4, 2).noted(Note::UserOnly);
        let ratio = a.zip(Value::scaled(10.0, 4, 1), |a, b| a / b);
        assert_eq!(ratio.number(), Some(0.5));
        assert_eq!(ratio.remarks(), ["estimated", "user-only"]);
        assert_eq!(ratio.coverage(), Some(0.25));
        assert_eq!(ratio.strict(), Value::Absent(Absence::Multiplexed));
    }

    #[test]
    fn infinity_is_undefined() {
        let quotient = Value::exact(1.0).zip(Value::ZERO, |a, b| a / b);
        assert_eq!(quotient, Value::Absent(Absence::Undefined));
    }

    #[test]
    fn a_sum_that_lacks_a_part_is_a_lower_bound() {
        let missed = Value::Absent(Absence::NotCounted);
        assert_eq!(
            sum(&[(Value::exact(30.0), 1.0), (missed, 9.0)]),
            Value::exact(30.0).noted(Note::Partial)
        );
        assert_eq!(sum(&[(missed, 1.0)]), missed);
    }

    #[test]
    fn a_sum_that_began_late_is_filled_in_once_it_has_most_of_the_time() {
        let mut sum = Sum::beginning_after(1.0);
        sum.add(Value::exact(10.0), 1.0);
        assert_eq!(sum.value(), Value::Absent(Absence::NotCounted));
        sum.add(Value::exact(20.0), 2.0);
        assert_eq!(sum.value(), Value::Number(40.0, Quality::estimated(0.75)));
    }

    #[test]
    fn a_multiplexed_sum_fills_in_parts_that_were_not_counted() {
        let missed = Value::Absent(Absence::NotCounted);
        let multiplexed = Value::scaled(15.0, 2, 1);
        assert_eq!(
            sum(&[(multiplexed, 1.0), (missed, 1.0)]),
            Value::Number(60.0, Quality::estimated(0.25))
        );
        assert_eq!(sum(&[]), Value::ZERO);
    }

    #[test]
    fn a_sum_with_a_refused_part_is_absent() {
        let denied = Value::Absent(Absence::PermissionDenied);
        assert_eq!(sum(&[(Value::exact(30.0), 3.0), (denied, 1.0)]), denied);
    }
}

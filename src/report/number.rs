//! Figures for people, and the marks and words for their quality. All of it is ASCII.

use std::borrow::Cow;

use crate::{
    model::{Change, is_rate},
    registry::{Kind, Quantity, Unit},
    text::printable,
    value::{Absence, Note, Value},
};

/// The gravest first, since a cell has room for one mark. None is a letter, which would read as
/// a unit or a prefix.
pub(crate) const MARKS: [(Note, char, &str); 5] = [
    (Note::Suspect, '?', "suspect: too few for the busy time"),
    (
        Note::Estimated,
        '~',
        "estimated: counted for part of the time",
    ),
    (Note::UserOnly, '^', "user mode only"),
    (Note::MachineWide, '#', "for the whole machine"),
    (Note::FromProc, '*', "from /proc, not from a counter"),
];

/// What stands in a cell for each absence, and what it means.
pub(crate) const ABSENCES: [(Absence, &str, &str); 6] = [
    (Absence::Unsupported, "n/a", "not on this machine or row"),
    (Absence::PermissionDenied, "denied", "needs a privilege"),
    (Absence::Overflowed, "wrapped", "the counter went backwards"),
    (
        Absence::NotCounted,
        "missed",
        "not counted, or the task ended",
    ),
    (
        Absence::Multiplexed,
        "muxed",
        "an estimate, which --strict withholds",
    ),
    (Absence::Undefined, "-", "a division by zero"),
];

/// The mark of a number's gravest note.
pub(crate) fn mark(value: Value) -> Option<char> {
    let found = MARKS.iter().find(|(note, ..)| value.has(*note));
    found.map(|(_, mark, _)| *mark)
}

/// At most 7 characters.
pub(crate) fn absent(absence: Absence) -> &'static str {
    let found = ABSENCES.iter().find(|(known, ..)| *known == absence);
    found.map_or(absence.as_str(), |(_, word, _)| word)
}

/// A value's figure, or the word for its absence. Its `mark` is not included.
pub(crate) fn cell(value: Value, unit: &Unit) -> String {
    match value {
        Value::Number(number, _) => figure(number, unit),
        Value::Absent(absence) => absent(absence).to_owned(),
    }
}

/// As `cell`, but a small ratio such as IPC keeps its decimals when it happens to be whole.
pub(crate) fn cell_of(value: Value, quantity: &Quantity) -> String {
    match value.number() {
        Some(number @ 1.0..10.0)
            if quantity.kind == Kind::Metric && quantity.unit == Unit::None =>
        {
            digits(number, false)
        }
        _ => cell(value, &quantity.unit),
    }
}

/// An estimate's coverage in whole percent, which never reads as all of the time.
pub(crate) fn percent_covered(coverage: f32) -> f32 {
    (coverage * 100.0).floor().min(99.0)
}

/// `faults/s` for an event's rate, and otherwise the label. Safe to print.
pub(crate) fn heading(quantity: &Quantity, cumulative: bool) -> Cow<'_, str> {
    let label = printable(&quantity.label);
    if is_rate(quantity) && !cumulative {
        format!("{}/s", label.trim_end_matches('/')).into()
    } else {
        label
    }
}

/// About three digits with the unit: `21.4 G`, `1.13`, `31.2 %`, `212 W`, `4.50 ms`, `1.20 GB/s`.
pub(crate) fn figure(number: f64, unit: &Unit) -> String {
    let (digits, prefix, unit) = match unit {
        Unit::Ratio => (percent(number * 100.0), "", "%"),
        Unit::Percent => (percent(number), "", "%"),
        Unit::Nanoseconds => {
            let steps = ["ns", "us", "ms", "s"];
            let (number, step) = scale(number, steps.len() - 1);
            (digits(number, step == 0), "", steps[step])
        }
        // These have a prefix already.
        Unit::Other(unit) if unit.len() > 1 && unit.starts_with(['k', 'K', 'M', 'G', 'm']) => {
            (digits(number, false), "", unit.as_str())
        }
        _ => {
            let steps = ["", "k", "M", "G", "T", "P", "E"];
            let (number, step) = scale(number, steps.len() - 1);
            (digits(number, step == 0), steps[step], unit.as_str())
        }
    };
    if prefix.is_empty() && unit.is_empty() {
        digits
    } else {
        format!("{digits} {prefix}{}", printable(unit))
    }
}

/// Divides by a thousand until three digits hold the number, and says how often.
fn scale(mut number: f64, most: usize) -> (f64, usize) {
    let mut steps = 0;
    while number.abs() >= 999.5 && steps < most {
        (number, steps) = (number / 1000.0, steps + 1);
    }
    (number, steps)
}

/// Only zero reads as zero. With `whole`, an integer gets no decimals.
fn digits(number: f64, whole: bool) -> String {
    let decimals = match number.abs() {
        0.0 => return "0".to_owned(),
        ..0.001 | 1e6.. => return format!("{number:.1e}"),
        _ if whole && number.fract() == 0.0 => 0,
        ..0.1 => 3,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{number:.decimals$}")
}

fn percent(number: f64) -> String {
    match number.abs() {
        0.0 => "0.0".to_owned(),
        ..0.005 if number > 0.0 => "<0.01".to_owned(),
        ..0.005 | 1e5.. => format!("{number:.0e}"),
        ..0.095 => format!("{number:.2}"),
        ..999.95 => format!("{number:.1}"),
        _ => format!("{number:.0}"),
    }
}

/// Every digit, with commas between thousands: `1,234,567.89`.
pub(crate) fn grouped(number: f64, decimals: usize) -> String {
    let plain = format!("{:.decimals$}", number.abs());
    let whole = plain.find('.').unwrap_or(plain.len());
    let mut text = String::from(if number < 0.0 { "-" } else { "" });
    for (at, digit) in plain.chars().enumerate() {
        if at > 0 && at < whole && (whole - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Against a baseline: `+12.3 %`, `x14.0` for a large rise, or `from 0`.
pub(crate) fn change(change: Change) -> String {
    match change.relative {
        Some(share @ 9.0..) => format!("x{}", figure(share + 1.0, &Unit::None)),
        Some(share) => format!("{:+.1} %", share * 100.0),
        None if change.difference == 0.0 => "0".to_owned(),
        None => "from 0".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_about_three_digits_and_their_unit() {
        let other = |word: &str| Unit::Other(word.to_owned());
        for (number, unit, text) in [
            (21.4e9, Unit::None, "21.4 G"),
            (1.126, Unit::None, "1.13"),
            (7.0, Unit::None, "7"),
            (-1234.0, Unit::None, "-1.23 k"),
            (999.7, Unit::None, "1.00 k"),
            (9.996, Unit::None, "10.0"),
            (1e300, Unit::None, "1.0e282 E"),
            (0.312, Unit::Ratio, "31.2 %"),
            (612.0, Unit::Percent, "612.0 %"),
            (4.5e6, Unit::Nanoseconds, "4.50 ms"),
            (2e12, Unit::Nanoseconds, "2000 s"),
            (212.2, other("W"), "212 W"),
            (1.2e9, other("B/s"), "1.20 GB/s"),
            (2048.0, other("MiB"), "2048 MiB"),
        ] {
            assert_eq!(figure(number, &unit), text);
        }
    }

    #[test]
    fn only_zero_reads_as_zero() {
        assert_eq!(figure(0.0, &Unit::None), "0");
        assert_eq!(figure(2.5e-6, &Unit::None), "2.5e-6");
        assert_eq!(figure(1e-7, &Unit::Ratio), "<0.01 %");
        assert_eq!(
            cell(Value::Absent(Absence::Unsupported), &Unit::None),
            "n/a"
        );
    }

    #[test]
    fn thousands_are_grouped() {
        assert_eq!(grouped(1_234_567.891, 2), "1,234,567.89");
        assert_eq!(grouped(-999.6, 0), "-1,000");
        assert_eq!(grouped(100.0, 0), "100");
    }
}

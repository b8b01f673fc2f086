//! Numbers as people read them: with a few digits and a prefix, or in full.

use std::{borrow::Cow, fmt::Write};

use super::marks::{absent, with_bound};
use crate::{
    model::{Change, is_rate},
    registry::{Kind, Quantity, Unit},
    source::Usage,
    value::Value,
};

/// A value's figure, or the word for its absence. Its `mark` is not included.
pub(crate) fn cell(value: Value, unit: &Unit) -> String {
    match value {
        Value::Number(number, _) => with_bound(value, figure(number, unit)),
        Value::Absent(absence) => absent(absence).to_owned(),
    }
}

/// As `cell`, but a small ratio such as IPC keeps its decimals when it happens to be whole.
pub(crate) fn cell_of(value: Value, quantity: &Quantity) -> String {
    match value.number() {
        Some(number @ 1.0..10.0)
            if quantity.kind == Kind::Metric && quantity.unit == Unit::None =>
        {
            with_bound(value, digits(number, false))
        }
        _ => cell(value, &quantity.unit),
    }
}

/// A column's heading: `faults/s` for an event's rate, and otherwise the label.
pub(crate) fn heading(quantity: &Quantity, cumulative: bool) -> Cow<'_, str> {
    if is_rate(quantity) && !cumulative {
        format!("{}/s", quantity.label.trim_end_matches('/')).into()
    } else {
        Cow::Borrowed(&quantity.label)
    }
}

/// About three digits with the unit: `21.4 G`, `1.13`, `31.2 %`, `212 W`, `4.50 ms`, `1.20 GB/s`.
pub(crate) fn figure(number: f64, unit: &Unit) -> String {
    let (mut text, prefix, unit) = match unit {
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
    if !prefix.is_empty() || !unit.is_empty() {
        text.extend([" ", prefix, unit]);
    }
    text
}

/// How much of a store is in use: `1.20 GB of 25.3 GB`.
pub(crate) fn usage(usage: Usage) -> String {
    let [used, size] = [usage.used, usage.size].map(|it| figure(it as f64, &Unit::named("B")));
    format!("{used} of {size}")
}

/// Divides by a thousand until three digits hold the number, and says how often.
fn scale(mut number: f64, max_steps: usize) -> (f64, usize) {
    let mut steps = 0;
    while number.abs() >= 999.5 && steps < max_steps {
        number /= 1000.0;
        steps += 1;
    }
    (number, steps)
}

/// About three digits, which read as zero only for zero. With `whole`, an integer gets no decimals.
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
    fixed(number, decimals)
}

/// A number with so many decimals, and with room for its unit and mark.
fn fixed(number: f64, decimals: usize) -> String {
    let mut text = String::with_capacity(16);
    let _ = write!(text, "{number:.decimals$}");
    text
}

fn percent(number: f64) -> String {
    match number.abs() {
        0.0 => "0.0".to_owned(),
        ..0.005 if number > 0.0 => "<0.01".to_owned(),
        ..0.005 | 1e5.. => format!("{number:.0e}"),
        ..0.095 => fixed(number, 2),
        ..999.95 => fixed(number, 1),
        _ => fixed(number, 0),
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

/// How much room there is for a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChangeFormat {
    /// For a cell on the screen: `+12.3%`, `x14.0` for a large rise, or `from 0`.
    Short,
    /// For `stat`: `+12.34 %`, `same` or `from 0`.
    Long,
}

/// A change against a baseline.
pub(crate) fn change(change: Change, format: ChangeFormat) -> String {
    let is_same = change.difference == 0.0;
    match (format, change.relative()) {
        (ChangeFormat::Short, Some(share @ 9.0..)) => {
            format!("x{}", figure(share + 1.0, &Unit::None))
        }
        // A fall that rounds to nothing gets no minus sign.
        (ChangeFormat::Short, Some(share)) if (share * 100.0).abs() < 0.05 => "+0.0%".to_owned(),
        (ChangeFormat::Short, Some(share)) => format!("{:+.1}%", share * 100.0),
        (ChangeFormat::Short, None) if is_same => "0".to_owned(),
        (ChangeFormat::Short, None) => "from 0".to_owned(),
        (ChangeFormat::Long, _) if is_same => "same".to_owned(),
        (ChangeFormat::Long, Some(share)) => long_percent(share),
        (ChangeFormat::Long, None) => "from 0".to_owned(),
    }
}

/// A change's confidence interval, such as `-1.20 % to +3.45 %`. It is empty if there is none.
pub(crate) fn interval(change: Change) -> String {
    match change.interval {
        Some((low, high)) => format!("{} to {}", long_percent(low), long_percent(high)),
        None => String::new(),
    }
}

fn long_percent(share: f64) -> String {
    format!("{:+.2} %", share * 100.0).replace("-0.00 ", "+0.00 ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::MeasuredMean, value::Absence};

    #[test]
    fn figures_have_about_three_digits_and_their_unit() {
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
            (212.2, Unit::Other("W".into()), "212 W"),
            (1.2e9, Unit::Other("B/s".into()), "1.20 GB/s"),
            (2048.0, Unit::Other("MiB".into()), "2048 MiB"),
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
    fn a_change_has_a_short_form_and_a_long_one() {
        for (before, now, short, long) in [
            (200.0, 225.0, "+12.5%", "+12.50 %"),
            (-200.0, -300.0, "-50.0%", "-50.00 %"),
            (1.0, 14.0, "x14", "+1300.00 %"),
            (10_000.0, 9_999.0, "+0.0%", "-0.01 %"),
            (0.0, 7.0, "from 0", "from 0"),
            (0.0, 0.0, "0", "same"),
        ] {
            let between = Change::between(MeasuredMean::single(before), MeasuredMean::single(now));
            assert_eq!(change(between, ChangeFormat::Long), long);
            assert_eq!(change(between, ChangeFormat::Short), short);
        }
    }

    #[test]
    fn thousands_are_grouped() {
        assert_eq!(grouped(1_234_567.891, 2), "1,234,567.89");
        assert_eq!(grouped(-999.6, 0), "-1,000");
        assert_eq!(grouped(100.0, 0), "100");
    }
}

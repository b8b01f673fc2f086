//! The flags that say how long a tick is, and how many there are.

use std::time::Duration;

use clap::{Args, value_parser};

pub(crate) const MIN_DELAY: Duration = Duration::from_millis(10);
pub(crate) const MAX_DELAY: Duration = Duration::from_secs(24 * 3600);
/// The most runs of a command that `stat` and `compare` make.
pub(crate) const MAX_RUNS: i64 = 100_000;

/// The suffixes of a delay, each with its length in seconds.
const UNITS: [(&str, f64); 4] = [("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Time")]
pub(crate) struct PaceOptions {
    /// The tick, such as 0.5, 250ms or 2s; at least 10ms [default: 1]
    #[arg(short, long, value_name = "TIME", value_parser = parse_time, allow_negative_numbers = true)]
    pub delay: Option<Duration>,

    /// Stop after N ticks
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,
}

pub(crate) fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim();
    let (digits, unit) = UNITS
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1.0));
    let number = match digits.trim().parse::<f64>() {
        Ok(number) if !number.is_nan() => number,
        _ => return Err("write seconds, such as 0.5, or a time such as 250ms, 2s or 1m"),
    };
    match Duration::try_from_secs_f64((number * unit).max(0.0)) {
        Ok(delay) if delay < MIN_DELAY => Err("the shortest time is 10ms"),
        Ok(delay) if delay <= MAX_DELAY => Ok(delay),
        _ => Err("the longest time is 24h"),
    }
}

/// A time as perf's flags take it: milliseconds, unless it has a unit. It may be 0.
pub(crate) fn parse_milliseconds(text: &str) -> Result<Duration, &'static str> {
    match text
        .trim()
        .parse::<u32>()
        .map(|it| Duration::from_millis(it.into()))
    {
        Ok(time) if time <= MAX_DELAY => Ok(time),
        _ if text.trim().ends_with(char::is_alphabetic) => parse_time(text),
        _ => Err("write whole milliseconds up to a day's, such as 500, or a time such as 2s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_are_seconds_unless_they_have_a_unit() {
        for (text, milliseconds) in [
            ("1", 1000),
            (".5", 500),
            ("10ms", 10),
            ("2s", 2000),
            ("1m", 60_000),
        ] {
            assert_eq!(parse_time(text), Ok(Duration::from_millis(milliseconds)));
        }
        for text in ["0", "9ms", "-1", "nan", "inf", "1e99", "", "soon", "1,5"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}

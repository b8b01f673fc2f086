//! Times in a recording as users type them: `14:02`, `2027-01-05 14:02:31`, `+90s` or `-5m`.

use std::{
    ops::RangeInclusive,
    str::FromStr,
    time::{Duration, SystemTime},
};

use jiff::{
    Span, SpanRelativeTo, Timestamp,
    civil::{DateTime, Time},
    tz::TimeZone,
};

/// Far more than any recording lasts.
const MAX_OFFSET: Duration = Duration::from_secs(100 * 366 * 24 * 3600);
const FORMS: &str = "write a time of day such as 14:02:31, a date and time such as 2027-01-05T14:02, or +90s from the start, or -5m from the end";

/// A time that may need a recording to be understood.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    AfterStart(Duration),
    BeforeEnd(Duration),
    TimeOfDay { time: Time, is_utc: bool },
    Local(DateTime),
    Absolute(Timestamp),
}

/// When a recording was made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TimeExtent {
    /// The start of its first tick.
    pub start: SystemTime,
    /// The end of the last tick that is known.
    pub end: SystemTime,
    /// The usual length of a tick.
    pub delay: Duration,
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if let Some(offset) = text.strip_prefix('+') {
            return parse_offset(offset).map(Self::AfterStart).ok_or(FORMS);
        } else if let Some(offset) = text.strip_prefix('-') {
            return parse_offset(offset).map(Self::BeforeEnd).ok_or(FORMS);
        } else if text.contains('-') {
            let local = || text.parse().map(Self::Local);
            return text
                .parse()
                .map(Self::Absolute)
                .or_else(|_| local())
                .or(Err(FORMS));
        }
        let (clock, is_utc) = text
            .strip_suffix('Z')
            .map_or((text, false), |it| (it, true));
        let (hour, _) = clock.split_once(':').ok_or(FORMS)?;
        let padding = if hour.len() == 1 { "0" } else { "" };
        let time = format!("{padding}{clock}").parse().or(Err(FORMS))?;
        Ok(Self::TimeOfDay { time, is_utc })
    }
}

fn parse_offset(text: &str) -> Option<Duration> {
    let unit = if text.ends_with(char::is_alphabetic) {
        ""
    } else {
        "s"
    };
    let span: Span = format!("{text}{unit}").parse().ok()?;
    let offset = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    offset.try_into().ok().filter(|it| *it <= MAX_OFFSET)
}

impl Moment {
    /// The ends of the ticks from one moment to another.
    pub(super) fn between(
        from: Option<Self>,
        to: Option<Self>,
        extent: TimeExtent,
        zone: &TimeZone,
    ) -> RangeInclusive<SystemTime> {
        let first = from.map_or(SystemTime::UNIX_EPOCH, |it| it.resolve(extent, zone));
        let rest = TimeExtent {
            start: first.max(extent.start),
            end: first.max(extent.end),
            ..extent
        };
        let last = match to {
            None => extent.end + MAX_OFFSET,
            Some(to @ (Self::AfterStart(_) | Self::BeforeEnd(_))) => to.resolve(extent, zone),
            Some(to) => {
                // It takes in each tick whose time is printed so, to the second or the millisecond.
                let time = to.resolve(rest, zone);
                let fraction = time
                    .duration_since(SystemTime::UNIX_EPOCH)
                    .map_or(0, |it| it.subsec_nanos());
                time + Duration::from_nanos(if fraction == 0 { 999_999_999 } else { 999_999 })
            }
        };
        first..=last
    }

    /// The time at or after which the first tick from this moment on ends. A time of day is the
    /// first one in the recording, or else the nearest to it.
    pub fn resolve(self, extent: TimeExtent, zone: &TimeZone) -> SystemTime {
        let instant = |zone: &TimeZone, time| {
            zone.to_timestamp(time)
                .map_or(extent.start, SystemTime::from)
        };
        match self {
            // An offset falls between two ticks, give or take their jitter.
            Self::AfterStart(offset) => extent.start + offset + extent.delay / 2,
            Self::BeforeEnd(offset) => (extent.end + extent.delay / 2)
                .checked_sub(offset)
                .unwrap_or(extent.start),
            Self::Absolute(time) => time.into(),
            Self::Local(time) => instant(zone, time),
            Self::TimeOfDay { time, is_utc } => {
                let zone = if is_utc { &TimeZone::UTC } else { zone };
                let date = zone
                    .to_datetime(extent.start.try_into().unwrap_or_default())
                    .date();
                let dates = [date.yesterday(), Ok(date), date.tomorrow()]
                    .into_iter()
                    .flatten();
                let distance = |it: &SystemTime| {
                    let before = extent.start.duration_since(*it).unwrap_or_default();
                    before.max(it.duration_since(extent.end).unwrap_or_default())
                };
                let times = dates.map(|date| instant(zone, date.to_datetime(time)));
                times.min_by_key(distance).unwrap_or(extent.start)
            }
        }
    }
}

/// A time in a zone, in a format as `strftime` takes it.
pub(crate) fn local_time(time: SystemTime, zone: &TimeZone, format: &str) -> String {
    match Timestamp::try_from(time) {
        Ok(time) => time.to_zoned(zone.clone()).strftime(format).to_string(),
        Err(_) => "?".to_owned(),
    }
}

/// A time as messages give it, in this machine's zone.
pub(crate) fn time_in_words(time: SystemTime) -> String {
    local_time(time, &TimeZone::system(), "%Y-%m-%d %H:%M:%S %Z")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> SystemTime {
        text.parse::<Timestamp>().unwrap().into()
    }

    #[test]
    fn each_form_falls_in_a_night_that_passes_midnight() {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        let night = TimeExtent {
            start: at("2027-01-05T20:00:00Z"),
            end: at("2027-01-06T04:00:00Z"),
            delay: Duration::from_secs(2),
        };
        for (text, expected) in [
            ("23:15", "2027-01-05T21:15:00Z"),
            ("3:07:09", "2027-01-06T01:07:09Z"),
            ("03:07Z", "2027-01-06T03:07:00Z"),
            ("21:00", "2027-01-05T19:00:00Z"),
            ("2027-01-06 01:00", "2027-01-05T23:00:00Z"),
            ("2027-01-06T01:00:00.250Z", "2027-01-06T01:00:00.250Z"),
            ("+90s", "2027-01-05T20:01:31Z"),
            ("+90", "2027-01-05T20:01:31Z"),
            ("+1h30m", "2027-01-05T21:30:01Z"),
            ("-5m", "2027-01-06T03:55:01Z"),
        ] {
            let moment: Moment = text.parse().unwrap();
            assert_eq!(moment.resolve(night, &zone), at(expected), "{text}");
        }
        for text in [
            "",
            "90",
            "25:00",
            "noon",
            "+soon",
            "+-5s",
            "+9999999d",
            "2027-13-01",
        ] {
            assert!(text.parse::<Moment>().is_err(), "{text}");
        }
    }
}

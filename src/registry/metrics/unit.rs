//! How the number of an event or a metric is to be read.

use crate::registry::events::event::EventUnit;

/// Whether a quantity is a count or a figure derived from counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A count, which tables show as a rate. It may be worked out from several inputs, as many
    /// PAPI presets are, so take it from `Quantity::evaluate`.
    Event,
    /// A figure that is shown as it is.
    Metric,
}

/// The unit of a quantity's value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Unit {
    #[default]
    None,
    /// 0..1 in data, and a percentage on screen.
    Ratio,
    /// Already multiplied by 100.
    Percent,
    Nanoseconds,
    Joules,
    /// `W`, `B/s`, `GHz`, `MiB`...
    Other(String),
}

/// The direction in which a quantity improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Better {
    Higher,
    Lower,
}

impl Better {
    pub fn named(word: &str) -> Option<Self> {
        let mut both = [Self::Higher, Self::Lower].into_iter();
        both.find(|it| it.as_str().eq_ignore_ascii_case(word.trim()))
    }

    /// The word that metrics files use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Higher => "higher",
            Self::Lower => "lower",
        }
    }
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Metric => "metric",
        }
    }
}

impl Unit {
    /// The unit for a word that metrics files use.
    pub fn named(word: &str) -> Self {
        match word {
            "" => Self::None,
            _ if word.eq_ignore_ascii_case("ratio") => Self::Ratio,
            "%" => Self::Percent,
            "ns" => Self::Nanoseconds,
            "J" => Self::Joules,
            other => Self::Other(other.to_owned()),
        }
    }

    /// The word that metrics files use.
    pub fn as_str(&self) -> &str {
        match self {
            Self::None => "",
            Self::Ratio => "ratio",
            Self::Percent => "%",
            Self::Nanoseconds => "ns",
            Self::Joules => "J",
            Self::Other(word) => word,
        }
    }
}

impl From<&EventUnit> for Unit {
    fn from(unit: &EventUnit) -> Self {
        match unit {
            EventUnit::Count => Self::None,
            EventUnit::Nanoseconds => Self::Nanoseconds,
            EventUnit::Joules => Self::Joules,
            EventUnit::Other(word) => Self::Other(word.clone()),
        }
    }
}

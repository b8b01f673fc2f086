//! What a collector has recorded.

use std::{fmt, sync::Arc, time::Duration};

use crate::{source::ThreadCounts, value::Absence};

/// A collector's samples. It owns them, and outlives the collector.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// In the order in which their regions ended.
    pub samples: Vec<Sample>,
    /// How many regions ended after the collector was full.
    pub dropped: usize,
}

/// Whether a sample has counts. Its times are good in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// Every event was counted for the whole region.
    Valid,
    /// No counters were asked for, this machine lacks them, or the region started a thread or a
    /// process that was not [included](super::Span::include).
    Unsupported,
    /// Counting needs a privilege.
    PermissionDenied,
    /// The group was off the hardware for part of the region. Nothing is scaled.
    Multiplexed,
    /// A counter went backwards or wrapped.
    Overflowed,
}

/// The word that pmtop's reports use, such as `permission-denied`.
impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Valid => "valid",
            Self::Unsupported => Absence::Unsupported.as_str(),
            Self::PermissionDenied => Absence::PermissionDenied.as_str(),
            Self::Multiplexed => Absence::Multiplexed.as_str(),
            Self::Overflowed => Absence::Overflowed.as_str(),
        })
    }
}

/// The events of the default group.
#[derive(Clone, Copy)]
pub(super) enum DefaultEvent {
    Cycles,
    Instructions,
    CacheReferences,
    CacheMisses,
}

impl DefaultEvent {
    pub const ALL: [Self; 4] = [
        Self::Cycles,
        Self::Instructions,
        Self::CacheReferences,
        Self::CacheMisses,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cycles => "cycles",
            Self::Instructions => "instructions",
            Self::CacheReferences => "cache-references",
            Self::CacheMisses => "cache-misses",
        }
    }
}

/// What all the samples of one collector have in common.
#[derive(Debug)]
pub(super) struct Legend {
    /// Each event's name as it was given, and its canonical one.
    pub events: Vec<(String, Arc<str>)>,
    pub user_only: bool,
}

/// One run of a region.
#[derive(Clone, Debug)]
pub struct Sample {
    pub(super) name: &'static str,
    pub(super) wall_time: Duration,
    pub(super) cpu_time: Duration,
    pub(super) counts: Result<[u64; ThreadCounts::MAX_EVENTS], Absence>,
    pub(super) legend: Arc<Legend>,
}

impl Sample {
    /// The region's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// From the region's start to its end.
    pub fn wall_time(&self) -> Duration {
        self.wall_time
    }

    /// Of the region's own thread, and of those that were [included](super::Span::include).
    pub fn cpu_time(&self) -> Duration {
        self.cpu_time
    }

    /// Whether it has counts, or why not.
    pub fn status(&self) -> Status {
        match self.counts {
            Ok(_) => Status::Valid,
            Err(Absence::PermissionDenied) => Status::PermissionDenied,
            Err(Absence::Multiplexed | Absence::NotCounted) => Status::Multiplexed,
            Err(Absence::Overflowed) => Status::Overflowed,
            Err(Absence::Unsupported | Absence::Undefined | Absence::TooFewSamples) => {
                Status::Unsupported
            }
        }
    }

    /// Whether its counts leave out kernel mode, for want of privilege.
    pub fn is_user_only(&self) -> bool {
        self.legend.user_only
    }

    /// The count of one of the collector's events, if the sample is valid.
    pub fn count(&self, event: &str) -> Option<u64> {
        let mut events = self.legend.events.iter();
        let index = events.position(|(name, canonical)| name == event || **canonical == *event)?;
        Some(self.counts.ok()?[index])
    }

    /// `instructions / cycles`, if the sample is valid and has both.
    pub fn instructions_per_cycle(&self) -> Option<f64> {
        self.ratio(DefaultEvent::Instructions, DefaultEvent::Cycles)
    }

    /// `cache-misses / cache-references`, 0 to 1, if the sample is valid and has both.
    pub fn cache_miss_ratio(&self) -> Option<f64> {
        self.ratio(DefaultEvent::CacheMisses, DefaultEvent::CacheReferences)
    }

    fn ratio(&self, part: DefaultEvent, whole: DefaultEvent) -> Option<f64> {
        let whole = self.count(whole.name()).filter(|count| *count > 0)?;
        Some(self.count(part.name())? as f64 / whole as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(counts: Result<[u64; 8], Absence>) -> Sample {
        let events = DefaultEvent::ALL.map(|known| (known.name().to_owned(), known.name().into()));
        Sample {
            name: "work",
            wall_time: Duration::from_millis(2),
            cpu_time: Duration::from_millis(1),
            counts,
            legend: Arc::new(Legend {
                events: events.into(),
                user_only: false,
            }),
        }
    }

    #[test]
    fn ratios_exist_only_for_valid_samples_with_a_divisor() {
        let valid = sample(Ok([100, 250, 40, 10, 0, 0, 0, 0]));
        assert_eq!(valid.instructions_per_cycle(), Some(2.5));
        assert_eq!(valid.cache_miss_ratio(), Some(0.25));
        assert_eq!(sample(Ok([0; 8])).cache_miss_ratio(), None);
        for absence in [
            Absence::Unsupported,
            Absence::PermissionDenied,
            Absence::Multiplexed,
            Absence::Overflowed,
        ] {
            let sample = sample(Err(absence));
            assert_eq!(sample.status().to_string(), absence.as_str());
            assert_eq!(sample.count("cycles"), None);
            assert_eq!(sample.instructions_per_cycle(), None);
        }
    }
}

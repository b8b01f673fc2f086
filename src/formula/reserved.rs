//! The names that every formula knows.

/// A name that stands for a property of the row. Whoever evaluates a formula supplies its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReservedWord {
    Seconds,
    BusySeconds,
    Cpus,
    CacheLineBytes,
    Calls,
}

impl ReservedWord {
    pub const ALL: [Self; 5] = [
        Self::Seconds,
        Self::BusySeconds,
        Self::Cpus,
        Self::CacheLineBytes,
        Self::Calls,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|word| word.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Seconds => "seconds",
            Self::BusySeconds => "busy_seconds",
            Self::Cpus => "cpus",
            Self::CacheLineBytes => "cache_line_bytes",
            Self::Calls => "calls",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Seconds => "The measured length of the interval",
            Self::BusySeconds => "The time that the row spent on CPUs",
            Self::Cpus => "The number of CPUs in the row; for a task, the online CPUs",
            Self::CacheLineBytes => "The size of a cache line",
            Self::Calls => "How many times a region was entered",
        }
    }
}

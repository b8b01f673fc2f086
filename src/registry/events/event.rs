//! A resolved event: everything needed to count it, and nothing about how it was spelt.

use std::sync::Arc;

use super::encoding::Encoding;
use crate::{machine::PmuKind, problem::Problem};

/// Something that can be counted, such as `cycles`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    /// The canonical name, the same for `cs` and `context-switches`. Ticks find counts by it.
    pub key: Arc<str>,
    pub unit: EventUnit,
    pub counting: Counting,
}

/// The unit of a count once its scale is applied.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum EventUnit {
    Count,
    Nanoseconds,
    Joules,
    /// As sysfs or a vendor's table gives it, such as `MiB`.
    Other(String),
}

/// Where an event's counts come from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Counting {
    /// The sum of these encodings: one per core type or uncore instance, and all of one kind.
    Perf {
        encodings: Vec<Encoding>,
        /// Its name says which core type it counts on, as `cpu_core/cycles/` does, so that time on
        /// another type adds a true zero. Otherwise such time makes the count `unsupported`.
        names_its_pmu: bool,
    },
    /// Energy from the machine's `energy_zones` with this event name, where no `power` PMU has it.
    Powercap(String),
    /// From the kernel's own statistics, which take no counter.
    Accounting(KernelStat),
    /// A known name that this machine has nothing for.
    Missing(Problem),
}

/// What the kernel accounts for tasks, CPUs or cgroups, with no perf event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KernelStat {
    UserTime,
    SystemTime,
    RunWait,
    StealTime,
    ThrottledTime,
    IoWait,
    FutexWait,
    VoluntarySwitches,
    InvoluntarySwitches,
    ReadBytes,
    WriteBytes,
    Rss,
    Swap,
}

impl KernelStat {
    pub fn unit(self) -> EventUnit {
        match self {
            Self::UserTime
            | Self::SystemTime
            | Self::RunWait
            | Self::StealTime
            | Self::ThrottledTime
            | Self::IoWait
            | Self::FutexWait => EventUnit::Nanoseconds,
            Self::VoluntarySwitches | Self::InvoluntarySwitches => EventUnit::Count,
            Self::ReadBytes | Self::WriteBytes | Self::Rss | Self::Swap => {
                EventUnit::Other("B".to_owned())
            }
        }
    }
}

/// Says whether an event can be counted: by a trial open, in a recording or on another CPU.
pub(crate) trait Availability {
    fn of(&self, event: &Event) -> Result<(), Problem>;
}

impl Event {
    /// A count of occurrences that is the sum of these encodings.
    pub(in crate::registry) fn perf(key: &str, encodings: Vec<Encoding>) -> Self {
        Self {
            key: key.into(),
            unit: EventUnit::Count,
            counting: Counting::Perf {
                encodings,
                names_its_pmu: false,
            },
        }
    }

    pub(in crate::registry) fn in_unit(self, unit: EventUnit) -> Self {
        Self { unit, ..self }
    }

    /// An event that is known, and that this machine lacks.
    pub fn missing(key: &str, problem: Problem) -> Self {
        Self {
            key: key.into(),
            unit: EventUnit::Count,
            counting: Counting::Missing(problem),
        }
    }

    /// Why this machine has nothing for the event, where that is known without a trial.
    pub fn missing_reason(&self) -> Option<&Problem> {
        match &self.counting {
            Counting::Missing(problem) => Some(problem),
            _ => None,
        }
    }

    /// The perf events that are summed; none if it is counted in another way.
    pub fn encodings(&self) -> &[Encoding] {
        match &self.counting {
            Counting::Perf { encodings, .. } => encodings,
            _ => &[],
        }
    }

    /// Whether it reads a level and not a running count, so that no difference or rate is taken.
    pub fn is_gauge(&self) -> bool {
        self.is_memory_size() || self.encodings().iter().any(|encoding| encoding.snapshot)
    }

    /// Whether functions can have counts of it.
    pub fn can_be_sampled(&self) -> bool {
        let is_time = self.is(KernelStat::UserTime) || self.is(KernelStat::SystemTime);
        is_time || !(self.encodings().is_empty() || self.is_per_package() || self.is_gauge())
    }

    pub fn is(&self, stat: KernelStat) -> bool {
        matches!(self.counting, Counting::Accounting(own) if own == stat)
    }

    /// Whether it is `rss` or `swap`, which a process has also while it sleeps.
    pub fn is_memory_size(&self) -> bool {
        self.is(KernelStat::Rss) || self.is(KernelStat::Swap)
    }

    /// Whether it is counted for whole sockets, and so never for a task or a CPU.
    pub fn is_per_package(&self) -> bool {
        matches!(self.counting, Counting::Powercap(_))
            || self
                .encodings()
                .iter()
                .any(|encoding| encoding.kind == PmuKind::Package)
    }
}

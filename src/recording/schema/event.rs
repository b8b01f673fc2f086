//! A recorded event. A replay opens nothing, and needs only its key, its unit, whether it belongs
//! to a package, and whether it is a gauge. The rest says to a reader what was counted.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    count::StoredCount, machine::StoredPmuKind, problem::StoredProblem, unknown::OrUnknown,
};
use crate::{
    registry::{Counting, Encoding, Event, EventUnit, KernelStat, Mode, Probe},
    source::CountedEvent,
};

/// The statistics that the first release's reader knows.
const IN_FIRST_RELEASE: [KernelStat; 5] = [
    KernelStat::UserTime,
    KernelStat::SystemTime,
    KernelStat::RunWait,
    KernelStat::StealTime,
    KernelStat::ThrottledTime,
];

/// However a later release counted an event, its counts are in the ticks like any others.
const PLAIN_COUNT: Counting = Counting::Perf {
    encodings: Vec::new(),
    names_its_pmu: false,
};

/// An item of an `events` line.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::recording) struct StoredCountedEvent {
    event: StoredEvent,
    /// The value of a task that did not run.
    resting: StoredCount,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<StoredProblem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StoredEvent {
    key: Arc<str>,
    unit: OrUnknown<StoredUnit>,
    counting: OrUnknown<StoredCounting>,
    /// The true way, where the first release would refuse that. `counting` then has a plain count.
    #[serde(skip_serializing_if = "Option::is_none")]
    later_counting: Option<OrUnknown<StoredCounting>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredUnit {
    Count,
    Nanoseconds,
    Joules,
    Other(String),
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredCounting {
    Perf {
        encodings: Vec<StoredEncoding>,
        #[serde(default)]
        names_its_pmu: bool,
    },
    Powercap(String),
    Accounting(StoredKernelStat),
    Missing(StoredProblem),
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredKernelStat {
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
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredEncoding {
    pmu: String,
    kind: StoredPmuKind,
    type_id: u32,
    config: u64,
    config1: u64,
    config2: u64,
    probe: Option<OrUnknown<StoredProbe>>,
    mode: StoredMode,
    scale: Option<f64>,
    snapshot: bool,
    counters: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredProbe {
    Breakpoint {
        access: u32,
    },
    Uprobe {
        binary: PathBuf,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredMode {
    Both,
    User,
    Kernel,
    #[default]
    #[serde(other)]
    Unknown,
}

impl From<&CountedEvent> for StoredCountedEvent {
    fn from(counted: &CountedEvent) -> Self {
        Self {
            event: StoredEvent::from(&*counted.event),
            resting: StoredCount(counted.idle_value),
            problem: counted.problem.as_ref().map(Into::into),
        }
    }
}

impl From<StoredCountedEvent> for CountedEvent {
    fn from(stored: StoredCountedEvent) -> Self {
        Self {
            event: Arc::new(stored.event.into()),
            idle_value: stored.resting.0,
            problem: stored.problem.map(Into::into),
        }
    }
}

impl From<&Event> for StoredEvent {
    fn from(event: &Event) -> Self {
        let unit = match &event.unit {
            EventUnit::Count => StoredUnit::Count,
            EventUnit::Nanoseconds => StoredUnit::Nanoseconds,
            EventUnit::Joules => StoredUnit::Joules,
            EventUnit::Other(word) => StoredUnit::Other(word.clone()),
        };
        let mut counting = OrUnknown(StoredCounting::from(&event.counting));
        let mut later_counting = None;
        if matches!(event.counting, Counting::Accounting(stat) if !IN_FIRST_RELEASE.contains(&stat))
        {
            let plain = OrUnknown(StoredCounting::from(&PLAIN_COUNT));
            later_counting = Some(std::mem::replace(&mut counting, plain));
        }
        Self {
            key: event.key.clone(),
            unit: OrUnknown(unit),
            counting,
            later_counting,
        }
    }
}

impl From<StoredEvent> for Event {
    fn from(stored: StoredEvent) -> Self {
        let unit = match stored.unit.0 {
            StoredUnit::Count => EventUnit::Count,
            StoredUnit::Nanoseconds => EventUnit::Nanoseconds,
            StoredUnit::Joules => EventUnit::Joules,
            StoredUnit::Other(word) => EventUnit::Other(word),
            StoredUnit::Unknown => EventUnit::Other("?".to_owned()),
        };
        Self {
            key: stored.key,
            unit,
            counting: stored.later_counting.unwrap_or(stored.counting).0.into(),
        }
    }
}

impl From<&Counting> for StoredCounting {
    fn from(counting: &Counting) -> Self {
        match counting {
            Counting::Perf {
                encodings,
                names_its_pmu,
            } => Self::Perf {
                encodings: encodings.iter().map(Into::into).collect(),
                names_its_pmu: *names_its_pmu,
            },
            Counting::Powercap(domain) => Self::Powercap(domain.clone()),
            Counting::Accounting(stat) => Self::Accounting(match stat {
                KernelStat::UserTime => StoredKernelStat::UserTime,
                KernelStat::SystemTime => StoredKernelStat::SystemTime,
                KernelStat::RunWait => StoredKernelStat::RunWait,
                KernelStat::StealTime => StoredKernelStat::StealTime,
                KernelStat::ThrottledTime => StoredKernelStat::ThrottledTime,
                KernelStat::IoWait => StoredKernelStat::IoWait,
                KernelStat::ReadBytes => StoredKernelStat::ReadBytes,
                KernelStat::WriteBytes => StoredKernelStat::WriteBytes,
                KernelStat::Rss => StoredKernelStat::Rss,
                KernelStat::Swap => StoredKernelStat::Swap,
                KernelStat::FutexWait => StoredKernelStat::FutexWait,
                KernelStat::VoluntarySwitches => StoredKernelStat::VoluntarySwitches,
                KernelStat::InvoluntarySwitches => StoredKernelStat::InvoluntarySwitches,
            }),
            Counting::Missing(problem) => Self::Missing(problem.into()),
        }
    }
}

impl From<StoredCounting> for Counting {
    fn from(stored: StoredCounting) -> Self {
        match stored {
            StoredCounting::Perf {
                encodings,
                names_its_pmu,
            } => Self::Perf {
                encodings: encodings.into_iter().map(Into::into).collect(),
                names_its_pmu,
            },
            StoredCounting::Powercap(domain) => Self::Powercap(domain),
            StoredCounting::Accounting(stat) => match stat {
                StoredKernelStat::UserTime => Self::Accounting(KernelStat::UserTime),
                StoredKernelStat::SystemTime => Self::Accounting(KernelStat::SystemTime),
                StoredKernelStat::RunWait => Self::Accounting(KernelStat::RunWait),
                StoredKernelStat::StealTime => Self::Accounting(KernelStat::StealTime),
                StoredKernelStat::ThrottledTime => Self::Accounting(KernelStat::ThrottledTime),
                StoredKernelStat::IoWait => Self::Accounting(KernelStat::IoWait),
                StoredKernelStat::FutexWait => Self::Accounting(KernelStat::FutexWait),
                StoredKernelStat::VoluntarySwitches => {
                    Self::Accounting(KernelStat::VoluntarySwitches)
                }
                StoredKernelStat::InvoluntarySwitches => {
                    Self::Accounting(KernelStat::InvoluntarySwitches)
                }
                StoredKernelStat::ReadBytes => Self::Accounting(KernelStat::ReadBytes),
                StoredKernelStat::WriteBytes => Self::Accounting(KernelStat::WriteBytes),
                StoredKernelStat::Rss => Self::Accounting(KernelStat::Rss),
                StoredKernelStat::Swap => Self::Accounting(KernelStat::Swap),
                StoredKernelStat::Unknown => PLAIN_COUNT,
            },
            StoredCounting::Missing(problem) => Self::Missing(problem.into()),
            StoredCounting::Unknown => PLAIN_COUNT,
        }
    }
}

impl From<&Encoding> for StoredEncoding {
    fn from(encoding: &Encoding) -> Self {
        let probe = encoding.probe.as_ref().map(|probe| match probe {
            Probe::Breakpoint { access } => StoredProbe::Breakpoint { access: *access },
            Probe::Uprobe { binary, .. } => StoredProbe::Uprobe {
                binary: binary.clone(),
            },
        });
        Self {
            pmu: encoding.pmu.clone(),
            kind: encoding.kind.into(),
            type_id: encoding.type_id,
            config: encoding.config,
            config1: encoding.config1,
            config2: encoding.config2,
            probe: probe.map(OrUnknown),
            mode: match encoding.mode {
                Mode::Both => StoredMode::Both,
                Mode::User => StoredMode::User,
                Mode::Kernel => StoredMode::Kernel,
            },
            scale: Some(encoding.scale),
            snapshot: encoding.snapshot,
            counters: encoding.counters,
        }
    }
}

impl From<StoredEncoding> for Encoding {
    fn from(stored: StoredEncoding) -> Self {
        let probe = match stored.probe.map(|probe| probe.0) {
            Some(StoredProbe::Breakpoint { access }) => Some(Probe::Breakpoint { access }),
            Some(StoredProbe::Uprobe { binary }) => Some(Probe::Uprobe {
                binary,
                modified: None,
            }),
            Some(StoredProbe::Unknown) | None => None,
        };
        let kind = stored.kind.into();
        Self {
            config1: stored.config1,
            config2: stored.config2,
            probe,
            mode: match stored.mode {
                StoredMode::Both | StoredMode::Unknown => Mode::Both,
                StoredMode::User => Mode::User,
                StoredMode::Kernel => Mode::Kernel,
            },
            scale: stored.scale.unwrap_or(1.0),
            snapshot: stored.snapshot,
            counters: stored.counters,
            ..Self::new(&stored.pmu, kind, stored.type_id, stored.config)
        }
    }
}

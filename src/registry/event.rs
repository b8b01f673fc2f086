//! A resolved event: everything needed to count it, and nothing about how it was spelt.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use crate::{
    machine::{Machine, Pmu, PmuKind},
    problem::Problem,
};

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
    /// Nanoseconds that the kernel keeps anyway.
    Accounting(Account),
    /// A known name that this machine has nothing for.
    Missing(Problem),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Account {
    UserTime,
    SystemTime,
    RunWait,
    StealTime,
    ThrottledTime,
}

/// The part of a `perf_event_attr` that says what to count.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Encoding {
    /// The PMU that serves it. Generic events on a machine with no core PMU say `cpu`.
    pub pmu: String,
    pub kind: PmuKind,
    pub type_id: u32,
    /// On a hybrid machine a generic event has its PMU's type in the upper half.
    pub config: u64,
    /// Also a breakpoint's address.
    pub config1: u64,
    /// Also a breakpoint's length, or a uprobe's offset in its file.
    pub config2: u64,
    pub probe: Option<Probe>,
    pub mode: Mode,
    pub scale: f64,
    /// A gauge, of which no difference is taken.
    pub snapshot: bool,
    /// A bit for each general counter that can count it; none if all can.
    pub counters: Option<u64>,
    /// Every CPU of a package gives the same count, as sysfs says with `.per-pkg`.
    pub once_per_package: bool,
    /// Leaves out the time inside virtual machines. Set only where the kernel insists.
    pub exclude_guest: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Probe {
    /// `access` holds the kernel's `HW_BREAKPOINT_*` bits.
    Breakpoint { access: u32 },
    Uprobe {
        binary: PathBuf,
        /// Of the file in which the offset was looked up.
        modified: Option<SystemTime>,
    },
}

impl Probe {
    pub fn uprobe(binary: PathBuf) -> Self {
        let modified = modified_at(&binary);
        Self::Uprobe { binary, modified }
    }
}

fn modified_at(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// The privilege levels in which an event counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    /// Falls back to user mode, noted `user-only`, where kernel mode is denied.
    #[default]
    Both,
    User,
    Kernel,
}

/// Says whether an event can be counted: by a trial open, in a recording or on another CPU.
pub(crate) trait Availability {
    fn of(&self, event: &Event) -> Result<(), Problem>;
}

impl Event {
    pub fn missing(key: &str, problem: Problem) -> Self {
        Self {
            key: key.into(),
            unit: EventUnit::Count,
            counting: Counting::Missing(problem),
        }
    }

    /// Why this machine has nothing for the event, where that is known without a trial.
    pub fn lack(&self) -> Option<&Problem> {
        match &self.counting {
            Counting::Missing(problem) => Some(problem),
            _ => None,
        }
    }

    pub fn encodings(&self) -> &[Encoding] {
        match &self.counting {
            Counting::Perf { encodings, .. } => encodings,
            _ => &[],
        }
    }

    /// Whether it reads a level and not a running count, so that no difference or rate is taken.
    pub fn is_gauge(&self) -> bool {
        self.encodings().iter().any(|encoding| encoding.snapshot)
    }

    /// Counted for whole sockets, and so never for a task or a CPU.
    pub fn is_per_package(&self) -> bool {
        matches!(self.counting, Counting::Powercap(_))
            || self
                .encodings()
                .iter()
                .any(|encoding| encoding.kind == PmuKind::Package)
    }
}

impl Encoding {
    pub const TYPE_HARDWARE: u32 = 0;
    pub const TYPE_SOFTWARE: u32 = 1;
    pub const TYPE_TRACEPOINT: u32 = 2;
    pub const TYPE_CACHE: u32 = 3;
    pub const TYPE_RAW: u32 = 4;
    pub const TYPE_BREAKPOINT: u32 = 5;

    /// The `config` of generic hardware events.
    pub const CYCLES: u64 = 0;
    pub const INSTRUCTIONS: u64 = 1;
    pub const BRANCHES: u64 = 4;

    /// Unscaled, in both modes, on any counter.
    pub fn new(pmu: &str, kind: PmuKind, type_id: u32, config: u64) -> Self {
        Self {
            pmu: pmu.to_owned(),
            kind,
            type_id,
            config,
            config1: 0,
            config2: 0,
            probe: None,
            mode: Mode::Both,
            scale: 1.0,
            snapshot: false,
            counters: None,
            once_per_package: false,
            exclude_guest: false,
        }
    }

    /// A generic hardware event (`PERF_TYPE_HARDWARE`) on the cores of one PMU. On a hybrid machine
    /// the upper half of `config` names that PMU.
    pub fn generic(machine: &Machine, pmu: &Pmu, mut config: u64) -> Self {
        if machine.is_hybrid() {
            config |= u64::from(pmu.type_id) << 32;
        }
        Self::new(&pmu.name, PmuKind::Core, Self::TYPE_HARDWARE, config)
    }

    /// Whether it is a uprobe whose program has been rebuilt. Its offset may then be in the middle
    /// of an instruction, where a probe would crash the program.
    pub fn is_stale(&self) -> bool {
        matches!(&self.probe, Some(Probe::Uprobe { binary, modified }) if modified_at(binary) != *modified)
    }

    pub fn software(config: u64) -> Self {
        Self::new("software", PmuKind::Free, Self::TYPE_SOFTWARE, config)
    }
}

//! What to count, in the terms of `perf_event_open`.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::machine::{Machine, Pmu, PmuKind};

/// The part of a `perf_event_attr` that says what to count.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Encoding {
    /// The PMU that serves it. Generic events on a machine with no core PMU say `cpu`.
    pub pmu: String,
    pub kind: PmuKind,
    pub type_id: u32,
    /// The event's code. On a hybrid machine a generic event has its PMU's type in the upper half.
    pub config: u64,
    /// More of the code, or a breakpoint's address.
    pub config1: u64,
    /// More of the code, a breakpoint's length, or a uprobe's offset in its file.
    pub config2: u64,
    pub probe: Option<Probe>,
    pub mode: Mode,
    /// The factor from a raw count to the event's unit.
    pub scale: f64,
    /// It is a gauge, of which no difference is taken.
    pub snapshot: bool,
    /// A bit for each general counter that can count it; none if all can.
    pub counters: Option<u64>,
    /// Every CPU of a package gives the same count, as sysfs says with `.per-pkg`.
    pub once_per_package: bool,
    /// Leaves out the time inside virtual machines. Set only where the kernel insists.
    pub exclude_guest: bool,
    /// The only side that the user has asked for.
    pub side: Option<VirtualSide>,
}

/// An event that traps at an address.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Probe {
    /// `access` holds the kernel's `HW_BREAKPOINT_*` bits.
    Breakpoint { access: u32 },
    Uprobe {
        binary: PathBuf,
        /// When the file was last modified, at the time that the offset was looked up.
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
    /// User and kernel mode. It falls back to user mode, noted `user-only`, where kernel mode is
    /// denied.
    #[default]
    Both,
    User,
    Kernel,
}

impl Mode {
    /// The mode with these levels, if it has one.
    pub fn of(user: bool, kernel: bool) -> Option<Self> {
        match (user, kernel) {
            (true, true) => Some(Self::Both),
            (true, false) => Some(Self::User),
            (false, true) => Some(Self::Kernel),
            (false, false) => None,
        }
    }
}

/// Inside or outside the virtual machines that the machine runs: perf's `:G` and `:H`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum VirtualSide {
    Guest,
    Host,
}

impl Encoding {
    /// The kernel's `PERF_TYPE_*`.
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

    /// An encoding that is unscaled, counts in both modes, and fits any counter.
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
            side: None,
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

    /// A software event, by its `PERF_COUNT_SW_*`.
    pub fn software(config: u64) -> Self {
        Self::new("software", PmuKind::Software, Self::TYPE_SOFTWARE, config)
    }
}

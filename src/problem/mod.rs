//! Diagnostics: why something cannot be counted, or not exactly, and what helps.
//!
//! Code makes and matches a [`Problem`] by its variant. Its words are all in `messages`, `bpf` and
//! `privilege`, so the screen, `stat`, `list` and `doctor` say the same thing.

mod bpf;
mod finding;
mod messages;
mod privilege;
mod profile;
mod set;
mod wording;

use std::mem::discriminant;

use rustix::io::Errno;

pub(crate) use self::{
    bpf::BpfObstacle,
    finding::{Finding, Verdict},
    privilege::Privilege,
    profile::{MissingNames, ProfileProblem},
    set::ProblemSet,
};
use crate::{
    machine::{Access, CpuSet, Machine},
    value::Absence,
};

/// A reason why counts are absent or fall short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    // What the machine lacks.
    #[cfg_attr(target_os = "linux", allow(dead_code))]
    NeedsLinux,
    NoPerfEvents,
    NoCorePmu {
        in_vm: bool,
    },
    NoSuchPmu {
        pmu: String,
        remedy: Option<DriverRemedy>,
    },
    NoEnergyCounters(Option<DriverRemedy>),
    /// The doctor's form of `NoEnergyCounters`.
    NoRapl {
        in_vm: bool,
    },
    NoEnergyDomain(String),
    NoPowercapZone,
    NoUprobes,
    NoTracefs,
    TracefsFailed {
        path: String,
        error: String,
    },
    NoRunningKernel,
    NoIoAccounting,

    // What is wrong with an event here.
    NoSuchEvent(String),
    NoKnownEvent(String),
    EventOfOtherCpu {
        family: String,
    },
    EventOfOtherPmu {
        pmu: String,
    },
    NotInTableOfPmu {
        pmu: String,
    },
    RefusedByPmu {
        pmu: String,
    },
    RefusedByKernel(Errno),
    NotImplemented,
    NotOnCoreType {
        pmu: String,
    },
    UnmappedGenericEvent,
    Erratum,
    GenericDriver,
    NoMeanLatency,
    EventHasNoModes {
        event: String,
        is_clock: bool,
    },
    PmuHasNoModes {
        pmu: String,
    },
    KernelModeUprobe,
    /// A formula, encoding or table is wrong, in the words of its own parser.
    BadDefinition(String),

    // What this user may not do.
    /// `perf_event_open` answered EACCES.
    Denied {
        access: Access,
        wanted: Privilege,
    },
    /// `perf_event_open` answers EPERM or ENOSYS to every call.
    SyscallBlocked(Access),
    ForeignTask {
        access: Access,
        pid: u32,
    },
    PrivilegedExec,
    UnprivilegedMarkedProgram,
    PowercapNeedsRoot,
    TracefsNotMounted {
        is_root: bool,
    },
    TracefsUnreadable {
        place: String,
    },

    // What ran out.
    OutOfDescriptors(Uncovered),
    OutOfLockedMemory,
    OutOfBreakpoints,
    CountersInUse {
        nmi_watchdog: bool,
    },
    NotOneGroup,

    // What a way of counting cannot see.
    NoBpf(BpfObstacle),
    /// A wait that only the BPF collector times, with the obstacle to that if there is one.
    UntimedWait(Option<BpfObstacle>),
    TaskMapFull,
    WaitMapFull,
    ProcAskedFor,
    /// The best collector, or the one that was asked for, has had to give way to this one.
    CollectorReplaced {
        by: &'static str,
        problem: Box<Problem>,
    },
    SamplingRefused(Errno),
    CannotBeSampled,
    Profile(ProfileProblem),
    LostSamples(u64),
    SamplingCost {
        percent: u32,
    },
    PidNamespace,
    CgroupNamespace,
    HiddenProcesses,
    ForeignProc,
    ProcSubset,
    RewrittenProc,
    /// A process ignores SIGCHLD.
    DroppedChildren,
    UnseenDescendants {
        /// A live process that may be one.
        orphan: Option<u32>,
    },
    ForeignSampleIds,
    IsolatedCpus(CpuSet),
    ReadOnOtherCpus(CpuSet),
    GuestsExcluded,
    Suspended,
    WaitingFor {
        name: String,
        /// The collector looks for it only once a tick.
        is_polled: bool,
    },
    StaleUprobe,
    OlderBuild {
        pid: u32,
    },
    /// These events, or the one that it is attached to, have never left 0.
    NeverCounted(Vec<String>),
    AccountingGone,
    NoAccountingTotal,
    UnwaitedDescendants,
    NotInRegion,
    MarkedProgramClosedCounters,
    MarkedProgramOutOfDescriptors,
    TimingOnly,
    NotRecorded {
        recorded: Vec<String>,
    },

    // What the doctor's workloads showed.
    CountersDoNotCount {
        outcome: String,
    },
    NoFaultsCounted {
        outcome: String,
    },
    NoSamples,

    // Another problem, and what it affects.
    Needs {
        input: String,
        problem: Box<Problem>,
    },
    /// Functions have no counts of this event.
    Unsampled {
        event: String,
        problem: Box<Problem>,
    },
    ColumnsLeftOut {
        columns: Vec<String>,
        problem: Box<Problem>,
    },

    /// A problem in a recording, which stores only its words.
    Recorded {
        absence: Absence,
        cause: String,
        remedy: Option<String>,
    },
}

/// What would give a machine a PMU that it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DriverRemedy {
    BareMetal,
    LinuxVersion(u32, u32),
    NewerKernel,
    Modprobe { module: &'static str, on_host: bool },
}

/// What the limit on open files left without counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Uncovered {
    Event,
    Cpus,
    Threads { count: usize, of: Option<usize> },
}

impl Problem {
    pub fn no_core_pmu(machine: &Machine) -> Self {
        Self::NoCorePmu {
            in_vm: machine.hypervisor.is_some(),
        }
    }

    pub fn untimed_wait(machine: &Machine) -> Self {
        Self::UntimedWait(BpfObstacle::of_access(&machine.access))
    }

    pub fn counters_in_use(machine: &Machine) -> Self {
        Self::CountersInUse {
            nmi_watchdog: machine.nmi_watchdog,
        }
    }

    /// What a value shows if this problem leaves it without a number.
    pub fn absence(&self) -> Absence {
        match self {
            Self::NoBpf(obstacle) | Self::UntimedWait(Some(obstacle)) if obstacle.is_denial() => {
                Absence::PermissionDenied
            }

            Self::NeedsLinux
            | Self::NoBpf(_)
            | Self::UntimedWait(_)
            | Self::ProcAskedFor
            | Self::NoPerfEvents
            | Self::NoCorePmu { .. }
            | Self::NoSuchPmu { .. }
            | Self::NoEnergyCounters(_)
            | Self::NoRapl { .. }
            | Self::NoEnergyDomain(_)
            | Self::NoPowercapZone
            | Self::NoUprobes
            | Self::NoTracefs
            | Self::TracefsFailed { .. }
            | Self::NoRunningKernel
            | Self::NoIoAccounting
            | Self::NoSuchEvent(_)
            | Self::NoKnownEvent(_)
            | Self::EventOfOtherCpu { .. }
            | Self::EventOfOtherPmu { .. }
            | Self::NotInTableOfPmu { .. }
            | Self::RefusedByPmu { .. }
            | Self::RefusedByKernel(_)
            | Self::NotImplemented
            | Self::NotOnCoreType { .. }
            | Self::UnmappedGenericEvent
            | Self::Erratum
            | Self::GenericDriver
            | Self::NoMeanLatency
            | Self::EventHasNoModes { .. }
            | Self::PmuHasNoModes { .. }
            | Self::KernelModeUprobe
            | Self::BadDefinition(_)
            | Self::NotOneGroup
            | Self::SamplingRefused(_)
            | Self::CannotBeSampled
            | Self::PidNamespace
            | Self::IsolatedCpus(_)
            | Self::WaitingFor { .. }
            | Self::NoAccountingTotal
            | Self::NotInRegion
            | Self::TimingOnly => Absence::Unsupported,

            Self::Denied { .. }
            | Self::SyscallBlocked(_)
            | Self::ForeignTask { .. }
            | Self::PrivilegedExec
            | Self::HiddenProcesses
            | Self::UnprivilegedMarkedProgram
            | Self::PowercapNeedsRoot
            | Self::TracefsNotMounted { .. }
            | Self::TracefsUnreadable { .. } => Absence::PermissionDenied,

            Self::OutOfDescriptors(_)
            | Self::OutOfLockedMemory
            | Self::OutOfBreakpoints
            | Self::CountersInUse { .. }
            | Self::TaskMapFull
            | Self::WaitMapFull
            | Self::LostSamples(_)
            | Self::SamplingCost { .. }
            | Self::ForeignSampleIds
            | Self::CgroupNamespace
            | Self::ForeignProc
            | Self::ProcSubset
            | Self::RewrittenProc
            | Self::DroppedChildren
            | Self::UnseenDescendants { .. }
            | Self::ReadOnOtherCpus(_)
            | Self::GuestsExcluded
            | Self::Suspended
            | Self::StaleUprobe
            | Self::OlderBuild { .. }
            | Self::NeverCounted(_)
            | Self::AccountingGone
            | Self::UnwaitedDescendants
            | Self::MarkedProgramClosedCounters
            | Self::MarkedProgramOutOfDescriptors
            | Self::NotRecorded { .. }
            | Self::CountersDoNotCount { .. }
            | Self::NoFaultsCounted { .. }
            | Self::NoSamples => Absence::NotCounted,

            Self::Profile(problem) => problem.absence(),
            Self::Needs { problem, .. }
            | Self::Unsampled { problem, .. }
            | Self::ColumnsLeftOut { problem, .. }
            | Self::CollectorReplaced { problem, .. } => problem.absence(),
            Self::Recorded { absence, .. } => *absence,
        }
    }

    /// Whether two problems say the same, even if only one comes from a recording.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Recorded { cause, .. }, other) | (other, Self::Recorded { cause, .. }) => {
                *cause == other.cause()
            }
            _ => self == other,
        }
    }

    /// Whether two of a tick's warnings differ at most in figures that change from tick to tick.
    pub fn is_same_warning(&self, other: &Self) -> bool {
        match self {
            Self::LostSamples(_)
            | Self::SamplingCost { .. }
            | Self::ForeignTask { .. }
            | Self::UnseenDescendants { .. }
            | Self::OutOfDescriptors(Uncovered::Threads { .. }) => {
                discriminant(self) == discriminant(other)
            }
            // Each kind of warning has a remedy of its own, with no figure in it.
            Self::Recorded {
                remedy: Some(_), ..
            } => self.remedy() == other.remedy(),
            _ => self.is_same(other),
        }
    }
}

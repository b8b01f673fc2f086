//! Where counts come from. Nothing above this module and `process` knows the operating system.
//!
//! [`host`] gives the [`Backend`] of the system that pmtop runs on. It opens a [`Source`] of ticks,
//! or a [`Meter`] of totals, on a [`Target`].

mod backend;
mod collector_kind;
pub(crate) mod command_line;
mod cross_check;
mod demand;
mod error;
#[cfg(target_os = "linux")]
mod linux;
mod owner;
pub(crate) mod plausibility;
mod profile;
pub(crate) mod reconcile;
#[cfg(feature = "cli")]
mod regions;
#[cfg(feature = "cli")]
mod status;
#[cfg(feature = "cli")]
mod stream;
mod system;
mod thread_counts;
mod tick;
#[cfg(any(test, not(target_os = "linux")))]
mod timing_only;
mod totals;
mod zero_check;

use std::sync::Arc;

#[cfg(target_os = "linux")]
pub(crate) use self::linux::{ThreadCounters, ThreadReading};
#[cfg(not(target_os = "linux"))]
pub(crate) use self::timing_only::{ThreadCounters, ThreadReading};
pub(crate) use self::{
    backend::Backend,
    collector_kind::CollectorKind,
    demand::{Demand, EventSet, Target},
    error::OpenError,
    owner::{Invocation, Owner, Process, Thread},
    profile::{
        CallStack, Function, Profile, ProfileDemand, SampleDetail, SampleWeight, SampledEvent,
        StackSamples,
    },
    system::{CpuModes, Pressure, SystemState, Usage},
    thread_counts::ThreadCounts,
    tick::{
        CountedEvent, Counts, CpuCounts, MemorySizes, ProcessMemory, SocketCounts, TaskCounts,
        Throttling, Tick, TickStatus, TotalCounts, UnattributedOwner, index_of,
    },
    totals::{CpuTimes, Meter, MeterReading, MeterTarget, Totals},
};
#[cfg(feature = "cli")]
pub(crate) use self::{
    regions::{MarkedTotals, RegionMeter, RegionTotals},
    status::{CgroupLimits, TaskStatus},
    stream::{Next, Source, Step, pump},
};
pub(crate) use crate::plan::CounterUse;

/// The backend of the running system. It reads nothing until it is first used.
pub(crate) fn host() -> Arc<dyn Backend> {
    host_with(None)
}

/// The same, with sources that count tasks in this way, and not in the best that is allowed.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn host_with(collector: Option<CollectorKind>) -> Arc<dyn Backend> {
    #[cfg(target_os = "linux")]
    let backend = linux::LinuxBackend::new(collector);
    #[cfg(not(target_os = "linux"))]
    let backend = timing_only::TimingOnly;
    Arc::new(backend)
}

//! The seam between pmtop and an operating system.

use std::{fmt::Debug, sync::Arc};

#[cfg(feature = "cli")]
use super::{Demand, Process, RegionMeter, Source, Target, TaskStatus};
use super::{EventSet, Meter, MeterTarget, OpenError};
use crate::{machine::Machine, registry::NameRegistry};
#[cfg(feature = "cli")]
use crate::{problem::Finding, registry::Availability};

/// All that pmtop needs of an operating system in order to count.
///
/// Opening fails only for a target that does not exist. An event that cannot be counted is absent
/// from the results, with its `Problem`.
pub(crate) trait Backend: Debug + Send + Sync {
    /// The machine's CPUs and PMUs, and this user's privileges.
    fn machine(&self) -> Arc<Machine>;

    /// The built-in names, with the events that this machine adds.
    fn registry(&self) -> NameRegistry;

    /// Opens counters that give totals between a start and a stop.
    fn open_meter(
        &self,
        target: &MeterTarget,
        event_sets: &[EventSet],
    ) -> Result<Box<dyn Meter>, OpenError>;

    /// Opens counters that give a tick each interval, and starts them.
    #[cfg(feature = "cli")]
    fn open_source(&self, target: &Target, demand: &Demand) -> Result<Box<dyn Source>, OpenError>;

    /// Prepares to count the regions that a program, yet to be launched, has marked.
    #[cfg(feature = "cli")]
    fn open_regions(&self, event_sets: &[EventSet]) -> std::io::Result<Box<dyn RegionMeter>>;

    /// Tells which events this user can count.
    #[cfg(feature = "cli")]
    fn availability(&self) -> Box<dyn Availability + Send>;

    /// Whether it is certain that no cgroup has this path, which starts with `/`.
    #[cfg(feature = "cli")]
    fn lacks_cgroup(&self, path: &str) -> bool;

    /// The paths of the cgroups that have a process now.
    #[cfg(feature = "cli")]
    fn occupied_cgroups(&self) -> Vec<Arc<str>>;

    /// The letter that `ps` shows for a thread of a process now. None once that has gone.
    #[cfg(feature = "cli")]
    fn task_state(&self, process: &Process, tid: u32) -> Option<char>;

    /// All else that is known of such a thread now, which costs more.
    #[cfg(feature = "cli")]
    fn task_status(&self, process: &Process, tid: u32) -> Option<TaskStatus>;

    /// Runs the checks of `pmtop doctor`.
    #[cfg(feature = "cli")]
    fn doctor(&self) -> Vec<Finding>;
}

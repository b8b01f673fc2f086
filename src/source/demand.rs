//! What a caller asks to have counted, and on what.

use std::{sync::Arc, time::Duration};

use super::profile::{ProfileDemand, SampleDetail};
use crate::{
    machine::CpuSet,
    registry::{Event, KernelStat},
};

/// The events of one column, which are counted in one group where they fit.
pub(crate) type EventSet = Vec<Arc<Event>>;

/// What a source is to collect. Whatever is not demanded costs nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Demand {
    pub event_sets: Vec<EventSet>,
    /// The length of a tick.
    pub interval: Duration,
    /// Counts for each task. Watched processes always have them.
    pub tasks: bool,
    /// Also the tasks that did not run.
    pub idle_tasks: bool,
    /// Each process's cgroup.
    pub cgroups: bool,
    /// The machine's load, memory and pressure.
    pub system: bool,
    /// `futex-wait` may leave out the threads that wait for a whole tick or longer, as idle workers
    /// do by the thousand. It is then `partial`.
    pub skips_long_futex_waits: bool,
    /// Samples of the functions in which tasks run.
    pub profile: Option<ProfileDemand>,
    /// The keys of the only events that are sampled beside the clock, unless all are.
    pub sampled: Option<Vec<Arc<str>>>,
    /// Where processes are watched: the busy time of all the machine's tasks too.
    pub neighbours: bool,
}

impl Demand {
    /// Asks for at least so much of each sample, if functions are sampled.
    pub fn raise_detail(&mut self, detail: SampleDetail) {
        if let Some(profile) = &mut self.profile {
            profile.detail = profile.detail.max(detail);
        }
    }

    pub fn has(&self, stat: KernelStat) -> bool {
        self.event_sets.iter().flatten().any(|event| event.is(stat))
    }
}

/// Whose work is counted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    /// The thread that opens the counters, without the threads that it starts. The same thread must
    /// start and stop them.
    CallingThread,
    /// Everything on these CPUs, or on all that are not isolated.
    Cpus(Option<CpuSet>),
    /// These processes, with their threads and descendants, present and future.
    Processes(Vec<u32>),
    /// A child that is suspended before its exec, from which on it is counted, with its descendants.
    Child(u32),
    /// Whichever processes have this name, across restarts.
    Named(String),
}

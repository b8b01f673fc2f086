//! Where ticks come from: the running kernel, or a recording.

mod error;
#[cfg(target_os = "linux")]
pub(crate) mod linux;
pub(crate) mod plausibility;
mod thread_counts;
mod tick;
mod totals;

use std::{io, os::fd::BorrowedFd, sync::Arc, time::Duration};

pub(crate) use self::{
    error::OpenError,
    thread_counts::ThreadCounts,
    tick::{
        CountedEvent, Counts, CpuSample, Owner, Process, SocketSample, Status, TaskSample, Thread,
        Throttling, Tick, Whole,
    },
    totals::{Scope, Totals},
};
pub(crate) use crate::plan::CounterUse;
use crate::{machine::CpuSet, registry::Event};

/// The events of one column, which are counted together where they fit.
pub(crate) type Bundle = Vec<Arc<Event>>;

/// What to collect. Whatever is not demanded costs nothing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Demand {
    pub bundles: Vec<Bundle>,
    pub interval: Duration,
    /// Samples of tasks. Watched processes always have them.
    pub tasks: bool,
    /// Also the tasks that did not run.
    pub idle_tasks: bool,
    /// Each process's cgroup.
    pub cgroups: bool,
}

/// What a live source watches.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    /// These CPUs, or all that are not isolated.
    Machine(Option<CpuSet>),
    /// These processes, with their threads and descendants, present and future.
    Processes(Vec<u32>),
    /// A launched child that is held before its exec, from which on it is counted.
    Held(u32),
    /// Whichever processes have this name, across restarts.
    Named(String),
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every one is a tick")]
pub(crate) enum Next {
    Tick(Tick),
    Interrupted,
    /// The recording is over, or the watched processes have ended and their last tick was given.
    End,
}

pub(crate) trait Source: Send {
    /// Takes effect at once. A live source starts a new interval, so no tick mixes two demands.
    fn set_demand(&mut self, demand: &Demand);

    /// Works until the next tick is complete, or `interrupt` is readable. Nothing is lost by an
    /// interruption: the next call goes on with the same interval.
    fn next(&mut self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<Next>;
}

//! What every collector does, and what it hands over at the end of a tick.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

#[cfg(feature = "cli")]
use crate::source::linux::members::Members;
use crate::{
    problem::Problem,
    source::{
        CpuCounts, Owner, TaskCounts, Thread, TotalCounts, UnattributedOwner,
        linux::{
            open::OpenPlan,
            perf::DescendantWatch,
            procfs::{MachineCounters, ProcessTree},
            wakeups::Wakeups,
        },
        reconcile::IndependentTotal,
    },
    value::Value,
};

/// One way to turn an [`OpenPlan`]'s counters into rows. It opens them when it is made.
pub(crate) trait TickCollector: Send {
    /// Begins the first interval.
    fn start(&mut self, plan: &OpenPlan);

    /// Ends an interval, and begins the next.
    fn collect(&mut self, plan: &OpenPlan) -> Collected;

    /// When to call `service` within a tick of this length.
    fn wakeups(&self, _interval: Duration) -> Wakeups<'_> {
        Wakeups::default()
    }

    /// Does the work between two ticks, such as draining ring buffers. It may be called at any time.
    fn service(&mut self, _interval: Duration) -> Serviced {
        Serviced::Continue
    }

    /// Disables counters on tasks, so that what pmtop does next is not counted, and so that a
    /// successor can have the hardware. One more `collect` may follow.
    fn stop(&mut self) {}

    /// What a successor would have to watch; none for a collector of the whole machine.
    fn watched(&self) -> Option<WatchedProcesses> {
        None
    }
}

/// What [`TickCollector::service`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Serviced {
    Continue,
    /// The watched processes have ended, so the tick need not be waited out.
    TargetEnded,
}

/// The processes that a collector has found.
#[derive(Clone, Default)]
pub(crate) struct WatchedProcesses {
    pub tree: ProcessTree,
    pub descendants: DescendantWatch,
    /// The kernel's own list of them, once the BPF collector has made one.
    #[cfg(feature = "cli")]
    pub members: Option<Arc<Members>>,
    /// Some of their threads have no counters.
    pub lack_counters: bool,
}

/// A reason to open the counters anew. Of several, the last in this order decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ReopenReason {
    /// Another program had the hardware counters for part of the time.
    Contended,
    /// A group never had its counters.
    Starved,
    /// A CPU went offline or came online.
    CpusChanged,
    /// The machine was suspended.
    Suspended,
}

/// A collector's part of a tick.
#[derive(Debug, Default)]
pub(crate) struct Collected {
    pub cpus: Vec<CpuCounts>,
    pub tasks: Vec<TaskCounts>,
    pub total: Option<TotalCounts>,
    /// What the rows of tasks are held against. Every collector that has such rows gives it.
    pub independent: Option<IndependentTotal>,
    pub unattributed: UnattributedOwner,
    /// The gravest first.
    pub warnings: Vec<Problem>,
    pub reopen: Option<ReopenReason>,
    pub target_ended: bool,
    /// The length of the interval, if the collector has timed it more closely than its caller can.
    pub duration: Option<Duration>,
    /// When the interval ended, if the collector went on counting for it after it was called.
    pub ended: Option<Instant>,
    /// The change in the CPUs' accounting, from a collector that reads it in every tick. On a large
    /// machine `/proc/stat` is slow to make, and this spares a second reading.
    pub accounted: Option<MachineCounters>,
}

impl Collected {
    /// Adds rows for threads that did not run.
    pub fn add_idle(&mut self, plan: &OpenPlan, threads: impl IntoIterator<Item = Arc<Thread>>) {
        let counts = plan.resolver.idle_counts(&plan.layout);
        self.tasks
            .extend(threads.into_iter().map(|thread| TaskCounts {
                owner: Owner::Thread(thread),
                cpu: None,
                busy_seconds: Value::ZERO,
                counts: counts.clone(),
            }));
    }
}

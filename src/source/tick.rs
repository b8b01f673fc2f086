//! What happened in one interval: the raw material of every row.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    collector_kind::CollectorKind,
    owner::{Owner, Process},
    profile::{Profile, StackSamples},
    system::SystemState,
};
use crate::{
    machine::Cpu,
    plan::CounterUse,
    problem::Problem,
    registry::{Event, KernelStat},
    value::{Absence, Note, Sum, Value},
};

/// One value for each of `Tick::events`, in that order and in the event's unit.
pub(crate) type Counts = Box<[Value]>;

/// Counts over one interval. Each is already scaled, and none is a rate.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tick {
    /// When the interval ended.
    pub time: SystemTime,
    /// Its measured length.
    pub seconds: f64,
    pub online_cpus: u32,
    /// Shared between ticks until the demand or a problem changes.
    pub events: Arc<[CountedEvent]>,
    /// The watched CPUs. Empty when processes are watched.
    pub cpus: Vec<CpuCounts>,
    /// Empty unless tasks were demanded. A thread has one entry for each CPU that it ran on.
    pub tasks: Vec<TaskCounts>,
    /// The total, where it is known better than the sum of the CPUs or tasks would give it.
    pub total: Option<TotalCounts>,
    /// Energy and uncore counts. Other events are `unsupported` here, as these are elsewhere.
    pub sockets: Vec<SocketCounts>,
    /// `throttled-time`, of each cgroup with a CPU limit in which a task ran.
    pub throttling: Vec<Throttling>,
    /// `rss` and `swap`, which are `unsupported` among the counts.
    pub memory: Option<Arc<MemorySizes>>,
    /// Set while functions are demanded.
    pub profile: Option<Arc<Profile>>,
    pub status: TickStatus,
}

impl Tick {
    /// A copy without its CPUs and tasks.
    pub fn without_rows(&self) -> Self {
        Self {
            cpus: Vec::new(),
            tasks: Vec::new(),
            events: self.events.clone(),
            total: self.total.clone(),
            sockets: self.sockets.clone(),
            throttling: self.throttling.clone(),
            memory: self.memory.clone(),
            profile: self.profile.clone(),
            status: self.status.clone(),
            ..*self
        }
    }

    /// A tick of some of this one's tasks, with their samples, as if only they had been watched.
    pub fn with_only(&self, tasks: Vec<TaskCounts>, stacks: Vec<StackSamples>) -> Self {
        let profile = self.profile.as_ref().map(|it| Profile {
            events: it.events.clone(),
            stacks,
            covered: None,
            ..**it
        });
        Self {
            tasks,
            total: None,
            memory: None,
            profile: profile.map(Arc::new),
            ..self.without_rows()
        }
    }

    /// The place of one of the kernel's statistics among the counts.
    pub fn index_of(&self, stat: KernelStat) -> Option<usize> {
        index_of(&self.events, stat)
    }
}

pub(crate) fn index_of(events: &[CountedEvent], stat: KernelStat) -> Option<usize> {
    events.iter().position(|it| it.event.is(stat))
}

/// An event for which a tick has counts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CountedEvent {
    pub event: Arc<Event>,
    /// What a task that did not run shows: zero, or the absence that all tasks show.
    pub idle_value: Value,
    /// Why some or all of its counts are absent or fall short.
    pub problem: Option<Problem>,
}

/// One CPU's counts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CpuCounts {
    pub cpu: Cpu,
    pub busy_seconds: Value,
    pub counts: Counts,
}

/// One task's counts, on one CPU or on all.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TaskCounts {
    pub owner: Owner,
    /// Known when the whole machine is sampled. The kernel's accounting of a thread is not kept
    /// per CPU, so it is shared out by busy time.
    pub cpu: Option<u32>,
    /// Zero for `Owner::Idle`, and for a task that is listed although it did not run.
    pub busy_seconds: Value,
    pub counts: Counts,
}

impl TaskCounts {
    /// The row of an owner that may have run, and of whose counts nothing is known.
    pub fn unknown(owner: Owner, idle_counts: &[Value]) -> Self {
        Self {
            owner,
            cpu: None,
            busy_seconds: Value::ZERO.noted(Note::Partial),
            counts: (idle_counts.iter().map(|it| it.noted(Note::Partial))).collect(),
        }
    }

    /// Its busy seconds and counts, as [`TotalCounts::of_tasks`] takes them.
    pub fn as_part(&self) -> (Value, &[Value]) {
        (self.busy_seconds, &self.counts)
    }
}

/// The counts of everything that is watched.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TotalCounts {
    pub busy_seconds: Value,
    pub counts: Counts,
}

impl TotalCounts {
    /// The sum over some tasks' busy seconds and counts. Each stands for its busy time, which matters
    /// where a part is `not-counted` and is filled in from the others.
    pub fn of_tasks<'a>(events: usize, tasks: impl Iterator<Item = (Value, &'a [Value])>) -> Self {
        let weighted = tasks.map(|(busy, counts)| (busy, counts, busy.number().unwrap_or(0.0)));
        Self::sum(events, weighted)
    }

    /// The sum over some CPUs, each of which stands for the same time.
    pub fn of_cpus(events: usize, cpus: &[CpuCounts]) -> Self {
        Self::sum(
            events,
            cpus.iter().map(|it| (it.busy_seconds, &*it.counts, 1.0)),
        )
    }

    /// The sum of no parts is `not-counted`.
    fn sum<'a>(events: usize, parts: impl Iterator<Item = (Value, &'a [Value], f64)>) -> Self {
        let mut parts = parts.peekable();
        if parts.peek().is_none() {
            let absent = Value::Absent(Absence::NotCounted);
            return Self {
                busy_seconds: absent,
                counts: vec![absent; events].into(),
            };
        }
        let mut busy_sum = Sum::default();
        let mut sums = vec![Sum::default(); events];
        for (busy, counts, weight) in parts {
            busy_sum.add(busy, weight);
            for (sum, count) in sums.iter_mut().zip(counts) {
                sum.add(*count, weight);
            }
        }
        Self {
            busy_seconds: busy_sum.value(),
            counts: sums.iter().map(Sum::value).collect(),
        }
    }
}

/// One socket's energy and uncore counts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SocketCounts {
    pub socket: u32,
    pub counts: Counts,
}

/// The time for which a cgroup was held back by its CPU limit.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Throttling {
    pub cgroup: Arc<str>,
    /// None if the cgroup lies outside what is mounted here.
    pub time: Option<Duration>,
    /// Its limit in CPUs, which is read only when that has held it back.
    pub limit: Option<f64>,
}

/// The sizes of processes at the end of a tick.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MemorySizes {
    /// Those that the tick lists, and some that ran shortly before, in the order of their ids.
    pub processes: Vec<ProcessMemory>,
    /// Those that sleep are all among them.
    pub is_complete: bool,
}

/// One process's sizes in bytes, where they could be read. One that has ended has zeros.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ProcessMemory {
    pub process: Arc<Process>,
    pub rss: Option<u64>,
    pub swap: Option<u64>,
}

/// Whose work a tick's `unattributed` counts may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UnattributedOwner {
    /// Nobody's who could have a row: it is too little to matter, or outside this PID namespace.
    #[default]
    Nobody,
    /// That of tasks without rows, which sums by name or cgroup therefore lack.
    UnlistedTasks,
    /// That of any task, with a row or without.
    AnyTask,
}

/// How the counting went and how the machine is, for the header.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TickStatus {
    /// None in a total, and in a recording that does not say.
    pub collector: Option<CollectorKind>,
    pub kernel_mode_counted: bool,
    /// None without a core PMU.
    pub counters: Option<CounterUse>,
    /// Problems that concern no single event, the gravest first: unseen tasks, lost samples, a
    /// switch rate at which pmtop itself is costly.
    pub warnings: Vec<Problem>,
    /// Every watched process has ended, so this is the last tick with their counts.
    pub target_ended: bool,
    pub unattributed: UnattributedOwner,
    pub system: Option<Arc<SystemState>>,
    /// If they were demanded, the machine's tasks that ran, with their last CPUs and no counts.
    pub neighbours: Option<Arc<[TaskCounts]>>,
}

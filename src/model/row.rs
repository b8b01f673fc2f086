//! One row of a table: what it stands for, and its counts.

use std::{borrow::Cow, sync::Arc, time::SystemTime};

use super::cgroup;
use crate::{
    machine::Cpu,
    source::{Counts, Function, Owner, Process, Thread},
    value::{Absence, Note, Value},
};

pub(super) const NOT_COUNTED: Value = Value::Absent(Absence::NotCounted);
pub(super) const UNSUPPORTED: Value = Value::Absent(Absence::Unsupported);

/// A PID or TID with its start time, since the number alone gets reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskIdentity {
    pub id: u32,
    pub started: SystemTime,
}

/// A row that stands for no single task, cgroup or part of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SpecialRow {
    ShortLived,
    Unattributed,
    Idle,
    Total,
}

/// The part of a row's identity that never changes, which finds the same row in another tick.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum RowKey {
    Process(TaskIdentity),
    Thread(TaskIdentity),
    Name(Arc<str>),
    Label(Arc<str>),
    Cgroup(Arc<str>),
    Cpu(u32),
    Core {
        socket: u32,
        core: u32,
    },
    Socket(u32),
    Node(u32),
    Function(Arc<Function>),
    /// The ended children of this process.
    EndedChildren(TaskIdentity),
    Special(SpecialRow),
}

/// What a row stands for. Its names are raw, and may hold control characters.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Identity {
    /// A process. A table of threads has one where a process's threads cannot be told apart.
    Process(Arc<Process>),
    Thread(Arc<Thread>),
    /// All processes of one name or label. `user` is given if they all have the same.
    Name {
        name: Arc<str>,
        user: Option<Arc<str>>,
        processes: usize,
    },
    Cgroup(Arc<str>),
    Cpu(Cpu),
    Core {
        socket: u32,
        core: u32,
    },
    Socket(u32),
    Node(u32),
    Function(Arc<Function>),
    /// The ended children of this process, which are `short-lived` and go by its name and user.
    EndedChildren(Arc<Process>),
    Special(SpecialRow),
}

/// Where a row is in the machine's topology, as far as it has one place.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Location {
    pub cpu: Option<u32>,
    pub core: Option<u32>,
    pub socket: Option<u32>,
    pub node: Option<u32>,
}

/// One row's counts over an interval. A `Column` makes its values from them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Row {
    pub key: RowKey,
    pub identity: Identity,
    pub busy_seconds: Value,
    /// The number of CPUs in the row; for tasks, of all that are online.
    pub cpus: u32,
    /// One count for each of the table's events.
    pub counts: Counts,
    /// It is one thread or process, and that has exited.
    pub has_ended: bool,
    /// Its only counts are sizes of memory.
    pub is_asleep: bool,
    /// For a function: what each count rests on, and last its busy time.
    pub support: Option<Box<[SampleSupport]>>,
}

/// The samples from which a function's count is estimated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SampleSupport {
    pub samples: u64,
    /// The count's relative standard error. None without a sample.
    pub error: Option<f64>,
}

impl From<&Process> for TaskIdentity {
    fn from(process: &Process) -> Self {
        Self {
            id: process.pid,
            started: process.started,
        }
    }
}

impl From<&Thread> for TaskIdentity {
    fn from(thread: &Thread) -> Self {
        Self {
            id: thread.tid,
            started: thread.started,
        }
    }
}

impl SpecialRow {
    /// The row's name, which is also its `kind` in CSV and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::ShortLived => "short-lived",
            Self::Unattributed => "unattributed",
            Self::Idle => "idle",
            Self::Total => "total",
        }
    }
}

impl RowKey {
    pub const TOTAL: Self = Self::Special(SpecialRow::Total);

    /// The key of an owner's row in a table of threads, which is the finest.
    pub(super) fn of_owner(owner: &Owner) -> Self {
        match owner {
            Owner::Thread(thread) => Self::Thread((&**thread).into()),
            Owner::Process(process) => Self::Process((&**process).into()),
            Owner::Idle => Self::Special(SpecialRow::Idle),
            Owner::Unattributed => Self::Special(SpecialRow::Unattributed),
            Owner::ShortLived => Self::Special(SpecialRow::ShortLived),
            Owner::EndedChildren(parent) => Self::EndedChildren((&**parent).into()),
        }
    }

    pub fn is_special(&self) -> bool {
        matches!(self, Self::Special(_) | Self::EndedChildren(_))
    }

    /// The process or thread, if the row is exactly one.
    pub(super) fn task(&self) -> Option<TaskIdentity> {
        match self {
            Self::Process(task) | Self::Thread(task) => Some(*task),
            Self::Name(_)
            | Self::Label(_)
            | Self::Cgroup(_)
            | Self::Cpu(_)
            | Self::Core { .. }
            | Self::Socket(_)
            | Self::Node(_)
            | Self::Function(_)
            | Self::EndedChildren(_)
            | Self::Special(_) => None,
        }
    }
}

impl Identity {
    pub fn special(&self) -> Option<SpecialRow> {
        if let Self::Special(row) = self {
            return Some(*row);
        }
        self.parent().map(|_| SpecialRow::ShortLived)
    }

    /// The process whose ended children the row stands for.
    pub fn parent(&self) -> Option<&Arc<Process>> {
        let Self::EndedChildren(parent) = self else {
            return None;
        };
        Some(parent)
    }

    /// What tables show in place of a special row's name.
    pub fn special_label(&self) -> Option<Cow<'_, str>> {
        match self.parent() {
            Some(parent) => Some(format!("{}'s children", parent.name).into()),
            None => Some(self.special()?.name().into()),
        }
    }

    /// The row's process, or the process of the row's thread.
    pub fn process(&self) -> Option<&Arc<Process>> {
        match self {
            Self::Process(process) => Some(process),
            Self::Thread(thread) => Some(&thread.process),
            Self::Name { .. }
            | Self::Cgroup(_)
            | Self::Cpu(_)
            | Self::Core { .. }
            | Self::Socket(_)
            | Self::Node(_)
            | Self::Function(_)
            | Self::EndedChildren(_)
            | Self::Special(_) => None,
        }
    }

    /// The row's process, with the id of the row's thread or else of the main one.
    pub fn task(&self) -> Option<(&Arc<Process>, u32)> {
        let process = self.process()?;
        Some((process, self.thread().map_or(process.pid, |it| it.tid)))
    }

    pub fn thread(&self) -> Option<&Thread> {
        let Self::Thread(thread) = self else {
            return None;
        };
        Some(thread)
    }

    pub fn function(&self) -> Option<&Arc<Function>> {
        let Self::Function(function) = self else {
            return None;
        };
        Some(function)
    }

    /// The path of a cgroup's row.
    pub fn cgroup(&self) -> Option<&str> {
        let Self::Cgroup(path) = self else {
            return None;
        };
        Some(path)
    }

    /// The number of processes in a row of `--by name` or `--by label`.
    pub fn process_count(&self) -> Option<usize> {
        let Self::Name { processes, .. } = self else {
            return None;
        };
        Some(*processes)
    }

    pub fn user(&self) -> Option<&str> {
        if let Self::Name { user, .. } = self {
            return user.as_deref();
        }
        self.process().or(self.parent())?.user.as_deref()
    }

    pub(super) fn location(&self) -> Location {
        let nowhere = Location::default();
        match *self {
            Self::Cpu(cpu) => Location {
                cpu: Some(cpu.id),
                core: Some(cpu.core),
                socket: Some(cpu.socket),
                node: Some(cpu.node),
            },
            Self::Core { socket, core } => Location {
                core: Some(core),
                socket: Some(socket),
                ..nowhere
            },
            Self::Socket(socket) => Location {
                socket: Some(socket),
                ..nowhere
            },
            Self::Node(node) => Location {
                node: Some(node),
                ..nowhere
            },
            Self::Process(_)
            | Self::Thread(_)
            | Self::Name { .. }
            | Self::Cgroup(_)
            | Self::Function(_)
            | Self::EndedChildren(_)
            | Self::Special(_) => nowhere,
        }
    }

    /// The label of the row's process, or else the row's name.
    pub fn label(&self) -> Cow<'_, str> {
        match self.process() {
            Some(process) => Cow::Borrowed(process.label()),
            None => self.name(),
        }
    }

    /// What people call the row: `postgres`, `docker 3f4e5a6b7c8d`, `cpu 3`, `idle`.
    pub fn name(&self) -> Cow<'_, str> {
        match self {
            Self::Process(process) | Self::EndedChildren(process) => Cow::Borrowed(&process.name),
            Self::Thread(thread) => Cow::Borrowed(&thread.name),
            Self::Name { name, .. } => Cow::Borrowed(name),
            Self::Cgroup(path) => cgroup::readable(path).into(),
            Self::Cpu(cpu) => format!("cpu {}", cpu.id).into(),
            Self::Core { socket, core } => format!("socket {socket} core {core}").into(),
            Self::Socket(socket) => format!("socket {socket}").into(),
            Self::Node(node) => format!("node {node}").into(),
            Self::Function(function) => function.label(),
            Self::Special(row) => row.name().into(),
        }
    }
}

impl Row {
    /// Whether it was on a CPU or counted anything.
    pub fn ran(&self) -> bool {
        !self.is_asleep && ran(self.busy_seconds, &self.counts)
    }

    /// Whether every formula gives the two rows the same value.
    pub(super) fn has_counts_of(&self, other: &Self) -> bool {
        self.busy_seconds == other.busy_seconds
            && self.cpus == other.cpus
            && self.counts == other.counts
            && self.support == other.support
    }

    /// Makes every count `not-counted`.
    pub(super) fn mark_not_counted(&mut self) {
        self.busy_seconds = NOT_COUNTED;
        self.counts.fill(NOT_COUNTED);
    }
}

/// Whether a task with these counts was, or may have been, on a CPU, or counted anything.
pub(super) fn ran(busy_seconds: Value, counts: &[Value]) -> bool {
    let mut numbers = counts.iter().filter_map(|count| count.number());
    busy_seconds.number() != Some(0.0)
        || busy_seconds.has(Note::Partial)
        || numbers.any(|number| number != 0.0)
}

//! One line of a table: what it stands for, and its counts.

use std::{borrow::Cow, sync::Arc, time::SystemTime};

use super::{By, cgroup};
use crate::{
    machine::Cpu,
    source::{Counts, Process, Thread},
    value::Value,
};

/// A PID or TID with its start time, since the number alone gets reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskId {
    pub id: u32,
    pub started: SystemTime,
}

/// Finds the same row in another tick.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum RowKey {
    Process(TaskId),
    Thread(TaskId),
    Name(Arc<str>),
    Cgroup(Arc<str>),
    Cpu(u32),
    Core { socket: u32, core: u32 },
    Socket(u32),
    Node(u32),
    ShortLived,
    Unattributed,
    Idle,
    Total,
}

/// What a row stands for. Its names are raw, and may hold control characters.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Identity {
    /// Also among threads, for a process whose threads cannot be told apart.
    Process(Arc<Process>),
    Thread(Arc<Thread>),
    /// `user` is given if all the processes have the same.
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
    ShortLived,
    Unattributed,
    Idle,
    Total,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Row {
    pub key: RowKey,
    pub identity: Identity,
    pub busy_seconds: Value,
    /// The CPUs in the row; for tasks, all that are online.
    pub cpus: u32,
    /// One for each of the table's events.
    pub counts: Counts,
}

impl From<&Process> for TaskId {
    fn from(process: &Process) -> Self {
        Self {
            id: process.pid,
            started: process.started,
        }
    }
}

impl From<&Thread> for TaskId {
    fn from(thread: &Thread) -> Self {
        Self {
            id: thread.tid,
            started: thread.started,
        }
    }
}

impl RowKey {
    /// The grouping that has such a row; none for the rows that every grouping has.
    pub fn by(&self) -> Option<By> {
        Some(match self {
            Self::Process(_) => By::Process,
            Self::Thread(_) => By::Thread,
            Self::Name(_) => By::Name,
            Self::Cgroup(_) => By::Cgroup,
            Self::Cpu(_) => By::Cpu,
            Self::Core { .. } => By::Core,
            Self::Socket(_) => By::Socket,
            Self::Node(_) => By::Node,
            Self::ShortLived | Self::Unattributed | Self::Idle | Self::Total => return None,
        })
    }
}

impl Identity {
    pub fn process(&self) -> Option<&Arc<Process>> {
        match self {
            Self::Process(process) => Some(process),
            Self::Thread(thread) => Some(&thread.process),
            _ => None,
        }
    }

    pub fn user(&self) -> Option<&str> {
        match self {
            Self::Name { user, .. } => user.as_deref(),
            _ => self.process()?.user.as_deref(),
        }
    }

    /// What people call the row: `postgres`, `docker 3f4e5a6b7c8d`, `cpu 3`, `idle`.
    pub fn name(&self) -> Cow<'_, str> {
        match self {
            Self::Process(process) => Cow::Borrowed(&process.name),
            Self::Thread(thread) => Cow::Borrowed(&thread.name),
            Self::Name { name, .. } => Cow::Borrowed(name),
            Self::Cgroup(path) => cgroup::readable(path).into(),
            Self::Cpu(cpu) => format!("cpu {}", cpu.id).into(),
            Self::Core { socket, core } => format!("socket {socket} core {core}").into(),
            Self::Socket(socket) => format!("socket {socket}").into(),
            Self::Node(node) => format!("node {node}").into(),
            Self::ShortLived => "short-lived".into(),
            Self::Unattributed => "unattributed".into(),
            Self::Idle => "idle".into(),
            Self::Total => "total".into(),
        }
    }
}

impl Row {
    /// Whether it was on a CPU or counted anything.
    pub fn ran(&self) -> bool {
        ran(self.busy_seconds, &self.counts)
    }

    /// Whether every formula gives the two the same value.
    pub(super) fn has_counts_of(&self, other: &Self) -> bool {
        (self.busy_seconds, self.cpus, &self.counts)
            == (other.busy_seconds, other.cpus, &other.counts)
    }
}

pub(super) fn ran(busy_seconds: Value, counts: &[Value]) -> bool {
    let counted = |count: &Value| count.number().is_some_and(|number| number != 0.0);
    busy_seconds.number() != Some(0.0) || counts.iter().any(counted)
}

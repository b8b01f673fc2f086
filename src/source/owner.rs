//! Whose counts a tick holds: threads, processes, and the rows that are neither.

use std::{sync::Arc, time::SystemTime};

use super::command_line::CommandLine;

/// Whose counts those of a task's row are.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Owner {
    Thread(Arc<Thread>),
    /// All threads of a process together, where they cannot be told apart.
    Process(Arc<Process>),
    /// The CPU's idle loop and the interrupts that it served.
    Idle,
    /// Counts whose task is not known for certain.
    Unattributed,
    /// Threads and children of the watched processes before, or without, getting a row.
    ShortLived,
    /// What this process's children did unseen, as its accounting shows once it has waited for them.
    EndedChildren(Arc<Process>),
}

impl Owner {
    /// The process that it is, or belongs to.
    pub fn process(&self) -> Option<&Arc<Process>> {
        match self {
            Self::Thread(thread) => Some(&thread.process),
            Self::Process(process) => Some(process),
            Self::Idle | Self::Unattributed | Self::ShortLived | Self::EndedChildren(_) => None,
        }
    }

    /// The cgroup in which its counts arose, if that is known.
    pub fn cgroup(&self) -> Option<&Arc<str>> {
        match self {
            Self::Thread(thread) => thread.process.cgroup.as_ref(),
            Self::Process(process) | Self::EndedChildren(process) => process.cgroup.as_ref(),
            Self::Idle | Self::Unattributed | Self::ShortLived => None,
        }
    }
}

/// A thread. `tid` and `started` identify it; the rest can change from tick to tick.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Thread {
    pub tid: u32,
    pub started: SystemTime,
    /// As the task set it, so it may hold control characters.
    pub name: Arc<str>,
    pub process: Arc<Process>,
    /// It has exited, and the kernel no longer has its accounting.
    pub has_ended: bool,
}

/// A process. `pid` and `started` identify it; the rest can change from tick to tick.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Process {
    pub pid: u32,
    pub started: SystemTime,
    pub name: Arc<str>,
    /// The whole name, where the kernel has cut `name` short and the rest is known.
    pub full_name: Option<Arc<str>>,
    /// The login name, or the number if it has none.
    pub user: Option<Arc<str>>,
    /// Its path in the cgroup hierarchy, from `/`, when cgroups were demanded.
    pub cgroup: Option<Arc<str>>,
    pub invocation: Invocation,
}

/// How a process was started. A part is unknown if the process ended before it could be read.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Invocation {
    /// The id of its parent, which changes if that ends first.
    pub ppid: Option<u32>,
    pub command: Option<CommandLine>,
    /// An interpreter's name with its script.
    pub label: Option<Arc<str>>,
}

impl Process {
    /// The kernel keeps this many bytes of a task's name.
    pub const MAX_NAME_BYTES: usize = 15;
    /// The id of the parent of all kernel threads.
    pub const KTHREADD: u32 = 2;

    /// Whether it looks like one: a helper that the kernel has started has the same parent, but also
    /// arguments. In a PID namespace that parent is some other process.
    pub fn is_kernel_thread(&self) -> bool {
        self.invocation.ppid == Some(Self::KTHREADD) && self.invocation.command.is_none()
    }

    /// What a person would call the program: `postgres`, or `python3 billing.py`.
    pub fn label(&self) -> &Arc<str> {
        let label = self.invocation.label.as_ref();
        label.or(self.full_name.as_ref()).unwrap_or(&self.name)
    }
}

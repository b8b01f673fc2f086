//! The processes and threads of a `tick` line. Each is listed once, and referred to by its index.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{error::InconsistentTick, unknown::OrUnknown};
use crate::source::{
    Invocation, MemorySizes, Owner, Process, ProcessMemory, Thread, command_line::CommandLine,
};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StoredMemory {
    complete: bool,
    /// Each process's index, with its `rss` and `swap`.
    sizes: Vec<(usize, Option<u64>, Option<u64>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StoredProcess {
    pid: u32,
    started_ns: u64,
    name: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    full_name: Option<Arc<str>>,
    user: Option<Arc<str>>,
    cgroup: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ppid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StoredThread {
    tid: u32,
    started_ns: u64,
    name: Arc<str>,
    process: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    ended: bool,
}

/// Whose counts a task holds. The numbers are indexes into the tick's `threads` and `processes`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum StoredOwner {
    Thread(usize),
    Process(usize),
    Idle,
    Unattributed,
    ShortLived,
    #[serde(other)]
    Unknown,
}

pub(in crate::recording) fn nanoseconds(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    (since.unwrap_or_default().as_nanos().try_into()).unwrap_or(u64::MAX)
}

pub(in crate::recording) fn system_time(nanoseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds)
}

pub(super) fn at_index<T>(list: &[Arc<T>], index: usize) -> Result<Arc<T>, InconsistentTick> {
    list.get(index).cloned().ok_or(InconsistentTick::Index)
}

/// The `processes` and `threads` of a tick that is being written. Tasks share their descriptions,
/// so a description is known by its address.
#[derive(Default)]
pub(super) struct OwnerLists {
    with_command_lines: bool,
    pub processes: Vec<StoredProcess>,
    pub threads: Vec<StoredThread>,
    process_indexes: FxHashMap<*const Process, usize>,
    thread_indexes: FxHashMap<*const Thread, usize>,
}

impl OwnerLists {
    pub fn new(with_command_lines: bool) -> Self {
        Self {
            with_command_lines,
            ..Self::default()
        }
    }

    pub fn store_owner(&mut self, owner: &Owner) -> OrUnknown<StoredOwner> {
        OrUnknown(match owner {
            Owner::Thread(thread) => StoredOwner::Thread(self.thread_index(thread)),
            Owner::Process(process) => StoredOwner::Process(self.process_index(process)),
            Owner::Idle => StoredOwner::Idle,
            Owner::Unattributed => StoredOwner::Unattributed,
            Owner::ShortLived | Owner::EndedChildren(_) => StoredOwner::ShortLived,
        })
    }

    pub fn store_memory(&mut self, memory: &MemorySizes) -> StoredMemory {
        let of_process = |it: &ProcessMemory| (self.process_index(&it.process), it.rss, it.swap);
        StoredMemory {
            complete: memory.is_complete,
            sizes: memory.processes.iter().map(of_process).collect(),
        }
    }

    pub fn process_index(&mut self, process: &Process) -> usize {
        *self.process_indexes.entry(process).or_insert_with(|| {
            let Invocation {
                ppid,
                command,
                label,
            } = &process.invocation;
            let command = command.as_ref().filter(|_| self.with_command_lines);
            self.processes.push(StoredProcess {
                pid: process.pid,
                started_ns: nanoseconds(process.started),
                name: process.name.clone(),
                full_name: process.full_name.clone(),
                user: process.user.clone(),
                cgroup: process.cgroup.clone(),
                ppid: *ppid,
                label: label.clone(),
                command: command.map(|it| it.arguments().map(str::to_owned).collect()),
            });
            self.processes.len() - 1
        })
    }

    fn thread_index(&mut self, thread: &Thread) -> usize {
        let process = self.process_index(&thread.process);
        *self.thread_indexes.entry(thread).or_insert_with(|| {
            self.threads.push(StoredThread {
                tid: thread.tid,
                started_ns: nanoseconds(thread.started),
                name: thread.name.clone(),
                process,
                ended: thread.has_ended,
            });
            self.threads.len() - 1
        })
    }
}

impl StoredProcess {
    pub fn load(self) -> Arc<Process> {
        let arguments = Vec::from_iter(self.command.iter().flatten().map(String::as_str));
        Arc::new(Process {
            pid: self.pid,
            started: system_time(self.started_ns),
            name: self.name,
            full_name: self.full_name,
            user: self.user,
            cgroup: self.cgroup,
            invocation: Invocation {
                ppid: self.ppid,
                command: CommandLine::new(&arguments),
                label: self.label,
            },
        })
    }
}

impl StoredMemory {
    pub fn load(self, processes: &[Arc<Process>]) -> Result<Arc<MemorySizes>, InconsistentTick> {
        let mut sizes = Vec::with_capacity(self.sizes.len());
        for (index, rss, swap) in self.sizes {
            let process = at_index(processes, index)?;
            sizes.push(ProcessMemory { process, rss, swap });
        }
        sizes.sort_by_key(|it| it.process.pid);
        Ok(Arc::new(MemorySizes {
            processes: sizes,
            is_complete: self.complete,
        }))
    }
}

impl StoredThread {
    pub fn load(self, processes: &[Arc<Process>]) -> Result<Arc<Thread>, InconsistentTick> {
        Ok(Arc::new(Thread {
            tid: self.tid,
            started: system_time(self.started_ns),
            name: self.name,
            process: at_index(processes, self.process)?,
            has_ended: self.ended,
        }))
    }
}

impl StoredOwner {
    pub fn load(
        self,
        threads: &[Arc<Thread>],
        processes: &[Arc<Process>],
    ) -> Result<Owner, InconsistentTick> {
        Ok(match self {
            Self::Thread(index) => Owner::Thread(at_index(threads, index)?),
            Self::Process(index) => Owner::Process(at_index(processes, index)?),
            Self::Idle => Owner::Idle,
            // The counts of an unknown owner are still part of the total.
            Self::Unattributed | Self::Unknown => Owner::Unattributed,
            Self::ShortLived => Owner::ShortLived,
        })
    }
}

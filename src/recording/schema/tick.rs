//! A `tick` line. It lists each process and thread once, and its tasks refer to them by index.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    count::StoredCount, problem::StoredProblem, profile::StoredProfile, system::StoredSystem,
    unknown::OrUnknown,
};
use crate::{
    machine::Cpu,
    source::{
        CollectorKind, CountedEvent, CounterUse, Counts, CpuCounts, Invocation, MemorySizes, Owner,
        Process, ProcessMemory, SocketCounts, TaskCounts, Thread, Throttling, Tick, TickStatus,
        TotalCounts, UnattributedOwner, command_line::CommandLine,
    },
};

/// A longer tick is taken for damage.
const MAX_TICK_SECONDS: f64 = 1e10;

/// What makes a tick unusable although it is valid JSON of the right shape.
#[derive(Debug, thiserror::Error)]
pub(in crate::recording) enum InconsistentTick {
    #[error("its length in seconds is impossible")]
    Length,
    #[error("its counts do not match the events")]
    Counts,
    #[error("a task refers to a thread or process that is not listed")]
    Index,
    #[error("its samples do not match their stacks and events")]
    Samples,
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::recording) struct StoredTick {
    time_ns: u64,
    seconds: f64,
    online_cpus: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    collector: Option<String>,
    kernel_mode_counted: bool,
    /// Hardware counters in use, and available.
    #[serde(skip_serializing_if = "Option::is_none")]
    counters: Option<(usize, usize)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<StoredProblem>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    target_ended: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unattributed: Option<StoredUnattributed>,
    cpus: Vec<StoredCpu>,
    #[serde(skip_serializing_if = "Option::is_none")]
    whole: Option<StoredTotal>,
    sockets: Vec<StoredSocket>,
    throttling: Vec<StoredThrottling>,
    /// The cgroups whose throttling could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    throttling_unknown: Vec<Arc<str>>,
    processes: Vec<StoredProcess>,
    threads: Vec<StoredThread>,
    tasks: Vec<StoredTask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<StoredMemory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<StoredSystem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<StoredProfile<OrUnknown<StoredOwner>>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredMemory {
    complete: bool,
    /// Each process's index, with its `rss` and `swap`.
    sizes: Vec<(usize, Option<u64>, Option<u64>)>,
}

/// Whose work the `unattributed` counts may be.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredUnattributed {
    UnlistedTasks,
    #[serde(other)]
    AnyTask,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredCpu {
    cpu: u32,
    core: u32,
    socket: u32,
    node: u32,
    busy_seconds: StoredCount,
    counts: Vec<StoredCount>,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredTotal {
    busy_seconds: StoredCount,
    counts: Vec<StoredCount>,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredSocket {
    socket: u32,
    counts: Vec<StoredCount>,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredThrottling {
    cgroup: Arc<str>,
    nanoseconds: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredProcess {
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
struct StoredThread {
    tid: u32,
    started_ns: u64,
    name: Arc<str>,
    process: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    ended: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredTask {
    owner: OrUnknown<StoredOwner>,
    /// The process whose ended children a `short-lived` owner is. It is no variant of the owner,
    /// which the first release would refuse.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<u32>,
    busy_seconds: StoredCount,
    counts: Vec<StoredCount>,
}

/// Whose counts a task holds. The numbers are indexes into the tick's `threads` and `processes`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredOwner {
    Thread(usize),
    Process(usize),
    Idle,
    Unattributed,
    ShortLived,
    #[serde(other)]
    Unknown,
}

fn nanoseconds(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_nanos() as u64
}

fn system_time(nanoseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds)
}

fn store_counts(counts: &Counts) -> Vec<StoredCount> {
    counts.iter().copied().map(StoredCount).collect()
}

fn load_counts(
    stored: Vec<StoredCount>,
    events: &[CountedEvent],
) -> Result<Counts, InconsistentTick> {
    if stored.len() != events.len() {
        return Err(InconsistentTick::Counts);
    }
    Ok(stored.into_iter().map(|count| count.0).collect())
}

fn at_index<T>(list: &[Arc<T>], index: usize) -> Result<Arc<T>, InconsistentTick> {
    list.get(index).cloned().ok_or(InconsistentTick::Index)
}

/// The `processes` and `threads` of a tick that is being written. Tasks share their descriptions,
/// so a description is known by its address.
#[derive(Default)]
struct OwnerLists {
    with_command_lines: bool,
    processes: Vec<StoredProcess>,
    threads: Vec<StoredThread>,
    process_indexes: FxHashMap<*const Process, usize>,
    thread_indexes: FxHashMap<*const Thread, usize>,
}

impl OwnerLists {
    fn store_owner(&mut self, owner: &Owner) -> OrUnknown<StoredOwner> {
        OrUnknown(match owner {
            Owner::Thread(thread) => StoredOwner::Thread(self.thread_index(thread)),
            Owner::Process(process) => StoredOwner::Process(self.process_index(process)),
            Owner::Idle => StoredOwner::Idle,
            Owner::Unattributed => StoredOwner::Unattributed,
            Owner::ShortLived | Owner::EndedChildren(_) => StoredOwner::ShortLived,
        })
    }

    fn store_task(&mut self, task: &TaskCounts) -> StoredTask {
        let owner = self.store_owner(&task.owner);
        let mut parent = None;
        if let Owner::EndedChildren(process) = &task.owner {
            parent = Some(self.process_index(process));
        }
        StoredTask {
            owner,
            parent,
            cpu: task.cpu,
            busy_seconds: StoredCount(task.busy_seconds),
            counts: store_counts(&task.counts),
        }
    }

    fn store_memory(&mut self, memory: &MemorySizes) -> StoredMemory {
        let of_process = |it: &ProcessMemory| (self.process_index(&it.process), it.rss, it.swap);
        StoredMemory {
            complete: memory.is_complete,
            sizes: memory.processes.iter().map(of_process).collect(),
        }
    }

    fn process_index(&mut self, process: &Process) -> usize {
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

impl StoredTick {
    pub fn new(tick: &Tick, with_command_lines: bool) -> Self {
        let mut lists = OwnerLists {
            with_command_lines,
            ..OwnerLists::default()
        };
        let tasks = tick.tasks.iter().map(|task| lists.store_task(task));
        let status = &tick.status;
        let (mut throttling, mut throttling_unknown) = (Vec::new(), Vec::new());
        for Throttling { cgroup, time } in &tick.throttling {
            let cgroup = cgroup.clone();
            match time {
                Some(time) => throttling.push(StoredThrottling {
                    cgroup,
                    nanoseconds: time.as_nanos() as u64,
                }),
                None => throttling_unknown.push(cgroup),
            }
        }
        Self {
            time_ns: nanoseconds(tick.time),
            seconds: tick.seconds,
            online_cpus: tick.online_cpus,
            collector: status.collector.map(|kind| kind.as_str().to_owned()),
            kernel_mode_counted: status.kernel_mode_counted,
            counters: status.counters.map(|usage| (usage.used, usage.available)),
            warnings: status.warnings.iter().map(Into::into).collect(),
            target_ended: status.target_ended,
            unattributed: match status.unattributed {
                UnattributedOwner::Nobody => None,
                UnattributedOwner::UnlistedTasks => Some(StoredUnattributed::UnlistedTasks),
                UnattributedOwner::AnyTask => Some(StoredUnattributed::AnyTask),
            },
            cpus: tick.cpus.iter().map(Into::into).collect(),
            whole: tick.total.as_ref().map(Into::into),
            sockets: tick.sockets.iter().map(Into::into).collect(),
            throttling,
            throttling_unknown,
            tasks: tasks.collect(),
            memory: tick.memory.as_ref().map(|it| lists.store_memory(it)),
            system: status.system.as_deref().map(Into::into),
            profile: (tick.profile.as_ref())
                .map(|it| StoredProfile::new(it, |owner| lists.store_owner(owner))),
            processes: lists.processes,
            threads: lists.threads,
        }
    }
}

impl From<&CpuCounts> for StoredCpu {
    fn from(counted: &CpuCounts) -> Self {
        Self {
            cpu: counted.cpu.id,
            core: counted.cpu.core,
            socket: counted.cpu.socket,
            node: counted.cpu.node,
            busy_seconds: StoredCount(counted.busy_seconds),
            counts: store_counts(&counted.counts),
        }
    }
}

impl From<&TotalCounts> for StoredTotal {
    fn from(total: &TotalCounts) -> Self {
        Self {
            busy_seconds: StoredCount(total.busy_seconds),
            counts: store_counts(&total.counts),
        }
    }
}

impl From<&SocketCounts> for StoredSocket {
    fn from(counted: &SocketCounts) -> Self {
        Self {
            socket: counted.socket,
            counts: store_counts(&counted.counts),
        }
    }
}

impl StoredTick {
    /// The tick, once all that the model relies on has been checked.
    pub fn into_tick(self, events: Arc<[CountedEvent]>) -> Result<Tick, InconsistentTick> {
        if !(0.0..MAX_TICK_SECONDS).contains(&self.seconds) {
            return Err(InconsistentTick::Length);
        }
        let processes: Vec<_> = self
            .processes
            .into_iter()
            .map(StoredProcess::load)
            .collect();
        let threads = load_each(self.threads, |thread| thread.load(&processes))?;
        let counters = self.counters;
        let mut throttling =
            Vec::from_iter(self.throttling.into_iter().map(StoredThrottling::load));
        for cgroup in self.throttling_unknown {
            throttling.push(Throttling { cgroup, time: None });
        }
        let load_owner = |owner: OrUnknown<StoredOwner>| owner.0.load(&threads, &processes).ok();
        let profile = (self.profile).map(|it| it.load(load_owner).ok_or(InconsistentTick::Samples));
        Ok(Tick {
            profile: profile.transpose()?.map(Arc::new),
            time: system_time(self.time_ns),
            seconds: self.seconds,
            online_cpus: self.online_cpus,
            cpus: load_each(self.cpus, |cpu| cpu.load(&events))?,
            tasks: load_each(self.tasks, |task| task.load(&threads, &processes, &events))?,
            total: self.whole.map(|total| total.load(&events)).transpose()?,
            sockets: load_each(self.sockets, |socket| socket.load(&events))?,
            throttling,
            memory: self.memory.map(|it| it.load(&processes)).transpose()?,
            status: TickStatus {
                system: self.system.map(|it| Arc::new(it.into())),
                collector: self.collector.as_deref().and_then(CollectorKind::named),
                kernel_mode_counted: self.kernel_mode_counted,
                counters: counters.map(|(used, available)| CounterUse { used, available }),
                warnings: self.warnings.into_iter().map(Into::into).collect(),
                target_ended: self.target_ended,
                unattributed: match self.unattributed {
                    None => UnattributedOwner::Nobody,
                    Some(StoredUnattributed::UnlistedTasks) => UnattributedOwner::UnlistedTasks,
                    Some(StoredUnattributed::AnyTask) => UnattributedOwner::AnyTask,
                },
            },
            events,
        })
    }
}

fn load_each<S, T>(
    stored: Vec<S>,
    load: impl Fn(S) -> Result<T, InconsistentTick>,
) -> Result<Vec<T>, InconsistentTick> {
    stored.into_iter().map(load).collect()
}

impl StoredProcess {
    fn load(self) -> Arc<Process> {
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
    fn load(self, processes: &[Arc<Process>]) -> Result<Arc<MemorySizes>, InconsistentTick> {
        let mut sizes = load_each(self.sizes, |(index, rss, swap)| {
            let process = at_index(processes, index)?;
            Ok(ProcessMemory { process, rss, swap })
        })?;
        sizes.sort_by_key(|it| it.process.pid);
        Ok(Arc::new(MemorySizes {
            processes: sizes,
            is_complete: self.complete,
        }))
    }
}

impl StoredThread {
    fn load(self, processes: &[Arc<Process>]) -> Result<Arc<Thread>, InconsistentTick> {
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
    fn load(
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

impl StoredTask {
    fn load(
        self,
        threads: &[Arc<Thread>],
        processes: &[Arc<Process>],
        events: &[CountedEvent],
    ) -> Result<TaskCounts, InconsistentTick> {
        let owner = match (self.owner.0.load(threads, processes)?, self.parent) {
            (Owner::ShortLived, Some(index)) => Owner::EndedChildren(at_index(processes, index)?),
            (owner, _) => owner,
        };
        Ok(TaskCounts {
            owner,
            cpu: self.cpu,
            busy_seconds: self.busy_seconds.0,
            counts: load_counts(self.counts, events)?,
        })
    }
}

impl StoredCpu {
    fn load(self, events: &[CountedEvent]) -> Result<CpuCounts, InconsistentTick> {
        Ok(CpuCounts {
            cpu: Cpu {
                id: self.cpu,
                core: self.core,
                socket: self.socket,
                node: self.node,
            },
            busy_seconds: self.busy_seconds.0,
            counts: load_counts(self.counts, events)?,
        })
    }
}

impl StoredTotal {
    fn load(self, events: &[CountedEvent]) -> Result<TotalCounts, InconsistentTick> {
        Ok(TotalCounts {
            busy_seconds: self.busy_seconds.0,
            counts: load_counts(self.counts, events)?,
        })
    }
}

impl StoredSocket {
    fn load(self, events: &[CountedEvent]) -> Result<SocketCounts, InconsistentTick> {
        Ok(SocketCounts {
            socket: self.socket,
            counts: load_counts(self.counts, events)?,
        })
    }
}

impl StoredThrottling {
    fn load(self) -> Throttling {
        Throttling {
            cgroup: self.cgroup,
            time: Some(Duration::from_nanos(self.nanoseconds)),
        }
    }
}

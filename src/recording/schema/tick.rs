//! A `tick` line.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    count::StoredCount,
    error::InconsistentTick,
    owner::{
        OwnerLists, StoredMemory, StoredOwner, StoredProcess, StoredThread, at_index, nanoseconds,
        system_time,
    },
    problem::StoredProblem,
    profile::StoredProfile,
    system::StoredSystem,
    unknown::OrUnknown,
};
use crate::{
    machine::Cpu,
    source::{
        CollectorKind, CountedEvent, CounterUse, Counts, CpuCounts, Owner, Process, SocketCounts,
        TaskCounts, Thread, Throttling, Tick, TickStatus, TotalCounts, UnattributedOwner,
    },
};

/// A longer tick is taken for damage.
const MAX_TICK_SECONDS: f64 = 1e10;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<f64>,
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

impl StoredTick {
    pub fn new(tick: &Tick, with_command_lines: bool) -> Self {
        let mut lists = OwnerLists::new(with_command_lines);
        let tasks = tick
            .tasks
            .iter()
            .map(|task| StoredTask::new(task, &mut lists));
        let status = &tick.status;
        let (mut throttling, mut throttling_unknown) = (Vec::new(), Vec::new());
        for Throttling {
            cgroup,
            time,
            limit,
        } in &tick.throttling
        {
            let cgroup = cgroup.clone();
            match time {
                Some(time) => throttling.push(StoredThrottling {
                    cgroup,
                    nanoseconds: time.as_nanos() as u64,
                    limit: *limit,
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
            throttling.push(Throttling {
                cgroup,
                time: None,
                limit: None,
            });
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
                neighbours: None,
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

impl StoredTask {
    fn new(task: &TaskCounts, lists: &mut OwnerLists) -> Self {
        let owner = lists.store_owner(&task.owner);
        let mut parent = None;
        if let Owner::EndedChildren(process) = &task.owner {
            parent = Some(lists.process_index(process));
        }
        Self {
            owner,
            parent,
            cpu: task.cpu,
            busy_seconds: StoredCount(task.busy_seconds),
            counts: store_counts(&task.counts),
        }
    }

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
            limit: self.limit,
        }
    }
}

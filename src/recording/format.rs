//! The lines of format 1, and their conversion to and from ticks.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Columns, count::Count};
use crate::{
    machine::{Cpu, Machine},
    problem::Problem,
    registry::Event,
    source::{
        CountedEvent, CounterUse, Counts, CpuSample, Owner, Process, SocketSample, Status,
        TaskSample, Thread, Throttling, Tick, Whole,
    },
};

pub(super) const FORMAT: u64 = 1;

/// Each line is an object with one key, which says what it holds.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Line {
    PmtopRecording(Box<Header>),
    Columns(Columns),
    Events(Vec<StoredEvent>),
    Tick(Box<StoredTick>),
}

/// Where and how a recording was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    format: u64,
    version: String,
    pub watched: Watched,
    /// The tick that was asked for.
    pub delay_seconds: f64,
    pub machine: Arc<Machine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Watched {
    Machine,
    /// The machine without its tasks.
    Cpus,
    Processes,
}

impl Header {
    pub fn new(machine: Arc<Machine>, watched: Watched, delay: Duration) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            watched,
            delay_seconds: delay.as_secs_f64(),
            machine,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StoredEvent {
    event: Arc<Event>,
    resting: Count,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StoredTick {
    time_ns: u64,
    seconds: f64,
    online_cpus: u32,
    kernel_mode_counted: bool,
    /// Used and available.
    #[serde(skip_serializing_if = "Option::is_none")]
    counters: Option<(usize, usize)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Problem>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    target_ended: bool,
    cpus: Vec<StoredCpu>,
    #[serde(skip_serializing_if = "Option::is_none")]
    whole: Option<StoredWhole>,
    sockets: Vec<StoredSocket>,
    throttling: Vec<StoredThrottling>,
    processes: Vec<StoredProcess>,
    threads: Vec<StoredThread>,
    tasks: Vec<StoredTask>,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredCpu {
    cpu: u32,
    core: u32,
    socket: u32,
    node: u32,
    busy_seconds: Count,
    counts: Vec<Count>,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredWhole {
    busy_seconds: Count,
    counts: Vec<Count>,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredSocket {
    socket: u32,
    counts: Vec<Count>,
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
    user: Option<Arc<str>>,
    cgroup: Option<Arc<str>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredThread {
    tid: u32,
    started_ns: u64,
    name: Arc<str>,
    process: usize,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredTask {
    owner: StoredOwner,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<u32>,
    busy_seconds: Count,
    counts: Vec<Count>,
}

/// The numbers are places in the tick's `threads` and `processes`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredOwner {
    Thread(usize),
    Process(usize),
    Idle,
    Unattributed,
    ShortLived,
}

impl From<&CountedEvent> for StoredEvent {
    fn from(counted: &CountedEvent) -> Self {
        Self {
            event: counted.event.clone(),
            resting: Count(counted.resting),
            problem: counted.problem.clone(),
        }
    }
}

impl From<StoredEvent> for CountedEvent {
    fn from(stored: StoredEvent) -> Self {
        Self {
            event: stored.event,
            resting: stored.resting.0,
            problem: stored.problem,
        }
    }
}

fn nanoseconds(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_nanos() as u64
}

fn moment(nanoseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds)
}

fn store(counts: &Counts) -> Vec<Count> {
    counts.iter().copied().map(Count).collect()
}

/// Gives each description of a process or thread a place, once.
#[derive(Default)]
struct Descriptions {
    processes: Vec<StoredProcess>,
    threads: Vec<StoredThread>,
    process_places: FxHashMap<*const Process, usize>,
    thread_places: FxHashMap<*const Thread, usize>,
}

impl Descriptions {
    fn owner(&mut self, owner: &Owner) -> StoredOwner {
        match owner {
            Owner::Thread(thread) => StoredOwner::Thread(self.thread(thread)),
            Owner::Process(process) => StoredOwner::Process(self.process(process)),
            Owner::Idle => StoredOwner::Idle,
            Owner::Unattributed => StoredOwner::Unattributed,
            Owner::ShortLived => StoredOwner::ShortLived,
        }
    }

    fn process(&mut self, process: &Process) -> usize {
        *self.process_places.entry(process).or_insert_with(|| {
            self.processes.push(StoredProcess {
                pid: process.pid,
                started_ns: nanoseconds(process.started),
                name: process.name.clone(),
                user: process.user.clone(),
                cgroup: process.cgroup.clone(),
            });
            self.processes.len() - 1
        })
    }

    fn thread(&mut self, thread: &Thread) -> usize {
        let process = self.process(&thread.process);
        *self.thread_places.entry(thread).or_insert_with(|| {
            self.threads.push(StoredThread {
                tid: thread.tid,
                started_ns: nanoseconds(thread.started),
                name: thread.name.clone(),
                process,
            });
            self.threads.len() - 1
        })
    }
}

impl From<&Tick> for StoredTick {
    fn from(tick: &Tick) -> Self {
        let mut descriptions = Descriptions::default();
        let task = |task: &TaskSample| StoredTask {
            owner: descriptions.owner(&task.owner),
            cpu: task.cpu,
            busy_seconds: Count(task.busy_seconds),
            counts: store(&task.counts),
        };
        let cpu = |sample: &CpuSample| StoredCpu {
            cpu: sample.cpu.id,
            core: sample.cpu.core,
            socket: sample.cpu.socket,
            node: sample.cpu.node,
            busy_seconds: Count(sample.busy_seconds),
            counts: store(&sample.counts),
        };
        let socket = |sample: &SocketSample| StoredSocket {
            socket: sample.socket,
            counts: store(&sample.counts),
        };
        let limit = |limit: &Throttling| StoredThrottling {
            cgroup: limit.cgroup.clone(),
            nanoseconds: limit.time.as_nanos() as u64,
        };
        let status = &tick.status;
        Self {
            time_ns: nanoseconds(tick.time),
            seconds: tick.seconds,
            online_cpus: tick.online_cpus,
            kernel_mode_counted: status.kernel_mode_counted,
            counters: status.counters.map(|it| (it.used, it.available)),
            warnings: status.warnings.clone(),
            target_ended: status.target_ended,
            cpus: tick.cpus.iter().map(cpu).collect(),
            whole: tick.whole.as_ref().map(|whole| StoredWhole {
                busy_seconds: Count(whole.busy_seconds),
                counts: store(&whole.counts),
            }),
            sockets: tick.sockets.iter().map(socket).collect(),
            throttling: tick.throttling.iter().map(limit).collect(),
            tasks: tick.tasks.iter().map(task).collect(),
            processes: descriptions.processes,
            threads: descriptions.threads,
        }
    }
}

type Checked<T> = Result<T, &'static str>;

impl StoredTick {
    /// Checks all that the layers above rely on.
    pub fn into_tick(self, events: Arc<[CountedEvent]>) -> Checked<Tick> {
        const DANGLING: &str = "a task refers to a thread or process that is not listed";
        if !(0.0..1e10).contains(&self.seconds) {
            return Err("its length in seconds is impossible");
        }
        let counts = |counts: Vec<Count>| -> Checked<Counts> {
            if counts.len() != events.len() {
                return Err("its counts do not match the events");
            }
            Ok(counts.into_iter().map(|count| count.0).collect())
        };
        let process = |stored: StoredProcess| {
            Arc::new(Process {
                pid: stored.pid,
                started: moment(stored.started_ns),
                name: stored.name,
                user: stored.user,
                cgroup: stored.cgroup,
            })
        };
        let processes: Vec<_> = self.processes.into_iter().map(process).collect();
        let process = |at: usize| processes.get(at).cloned().ok_or(DANGLING);
        let thread = |stored: StoredThread| {
            Ok(Arc::new(Thread {
                tid: stored.tid,
                started: moment(stored.started_ns),
                name: stored.name,
                process: process(stored.process)?,
            }))
        };
        let threads: Vec<_> = each(self.threads, thread)?;
        let task = |stored: StoredTask| {
            Ok(TaskSample {
                owner: match stored.owner {
                    StoredOwner::Thread(at) => {
                        Owner::Thread(threads.get(at).ok_or(DANGLING)?.clone())
                    }
                    StoredOwner::Process(at) => Owner::Process(process(at)?),
                    StoredOwner::Idle => Owner::Idle,
                    StoredOwner::Unattributed => Owner::Unattributed,
                    StoredOwner::ShortLived => Owner::ShortLived,
                },
                cpu: stored.cpu,
                busy_seconds: stored.busy_seconds.0,
                counts: counts(stored.counts)?,
            })
        };
        let cpu = |stored: StoredCpu| {
            Ok(CpuSample {
                cpu: Cpu {
                    id: stored.cpu,
                    core: stored.core,
                    socket: stored.socket,
                    node: stored.node,
                },
                busy_seconds: stored.busy_seconds.0,
                counts: counts(stored.counts)?,
            })
        };
        let socket = |stored: StoredSocket| {
            Ok(SocketSample {
                socket: stored.socket,
                counts: counts(stored.counts)?,
            })
        };
        let whole = |stored: StoredWhole| {
            counts(stored.counts).map(|counts| Whole {
                busy_seconds: stored.busy_seconds.0,
                counts,
            })
        };
        let limit = |stored: StoredThrottling| Throttling {
            cgroup: stored.cgroup,
            time: Duration::from_nanos(stored.nanoseconds),
        };
        Ok(Tick {
            time: moment(self.time_ns),
            seconds: self.seconds,
            online_cpus: self.online_cpus,
            cpus: each(self.cpus, cpu)?,
            tasks: each(self.tasks, task)?,
            whole: self.whole.map(whole).transpose()?,
            sockets: each(self.sockets, socket)?,
            throttling: self.throttling.into_iter().map(limit).collect(),
            status: Status {
                kernel_mode_counted: self.kernel_mode_counted,
                counters: (self.counters).map(|(used, available)| CounterUse { used, available }),
                warnings: self.warnings,
                target_ended: self.target_ended,
            },
            events,
        })
    }
}

fn each<S, T>(stored: Vec<S>, convert: impl Fn(S) -> Checked<T>) -> Checked<Vec<T>> {
    stored.into_iter().map(convert).collect()
}

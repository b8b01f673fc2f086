//! Scripted ticks, for tests of what no test machine can produce.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use crate::{
    machine::{Cpu, Machine, Pmu, PmuKind},
    problem::Problem,
    registry::{Availability, Event, NameRegistry, Quantity},
    source::{
        CountedEvent, CpuCounts, Invocation, MemorySizes, Owner, Process, ProcessMemory,
        SocketCounts, TaskCounts, Thread, Tick, TickStatus,
    },
    value::Value,
};

/// Counts everything that is not known to be missing.
pub(crate) struct Anything;

impl Availability for Anything {
    fn of(&self, _: &Event) -> Result<(), Problem> {
        Ok(())
    }
}

/// Two sockets of two cores of two CPUs, with a core PMU.
pub(crate) fn machine() -> Machine {
    Machine {
        hostname: "scripted".to_owned(),
        cpus: (0..8).map(cpu).collect(),
        cache_line_bytes: Some(64),
        pmus: vec![Pmu::bare("cpu", 4, PmuKind::Core)],
        ..Machine::default()
    }
}

pub(crate) fn cpu(id: u32) -> Cpu {
    Cpu {
        id,
        core: id / 2 % 2,
        socket: id / 4,
        node: id / 4,
    }
}

pub(crate) fn registry() -> NameRegistry {
    let mut machine = machine();
    machine.energy_zones.push(crate::machine::EnergyZone {
        event: "energy-pkg".to_owned(),
        socket: 0,
        counter: "energy_uj".into(),
        wraps_at: u64::MAX,
    });
    NameRegistry::new(Arc::new(machine))
}

/// A name or a formula.
pub(crate) fn quantity(text: &str) -> Quantity {
    registry().column(text).unwrap()
}

/// Seconds after 2027-01-15T08:00:00Z.
pub(crate) fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000 + seconds)
}

pub(crate) fn process(pid: u32, name: &str) -> Process {
    Process {
        pid,
        started: at(0),
        name: name.into(),
        full_name: None,
        invocation: Invocation::default(),
        user: Some("app".into()),
        cgroup: None,
    }
}

pub(crate) fn thread(tid: u32, process: Process) -> Owner {
    Owner::Thread(Arc::new(Thread {
        tid,
        started: process.started,
        name: process.name.clone(),
        process: Arc::new(process),
        has_ended: false,
    }))
}

/// The main thread of a process.
pub(crate) fn task(pid: u32, name: &str) -> Owner {
    thread(pid, process(pid, name))
}

pub(crate) fn task_in(pid: u32, cgroup: &str) -> Owner {
    let mut process = process(pid, "worker");
    process.cgroup = Some(cgroup.into());
    thread(pid, process)
}

fn exact(counts: &[f64]) -> Box<[Value]> {
    counts.iter().copied().map(Value::exact).collect()
}

impl Tick {
    /// One second that ends at `at(second)`, with these events and no CPUs or tasks.
    pub(crate) fn scripted(second: u64, events: &[&str]) -> Self {
        let registry = registry();
        let events = events.iter().map(|name| CountedEvent {
            event: registry.quantity(name).unwrap().inputs[0].event.clone(),
            idle_value: Value::ZERO,
            problem: None,
        });
        Self {
            time: at(second),
            seconds: 1.0,
            online_cpus: 8,
            events: events.collect(),
            cpus: Vec::new(),
            tasks: Vec::new(),
            total: None,
            sockets: Vec::new(),
            throttling: Vec::new(),
            memory: None,
            profile: None,
            status: TickStatus::default(),
        }
    }

    pub(crate) fn with_task(mut self, owner: Owner, cpu: u32, busy: f64, counts: &[f64]) -> Self {
        self.tasks.push(TaskCounts {
            owner,
            cpu: Some(cpu),
            busy_seconds: Value::exact(busy),
            counts: exact(counts),
        });
        self
    }

    pub(crate) fn with_cpu(mut self, id: u32, busy: f64, counts: &[f64]) -> Self {
        self.cpus.push(CpuCounts {
            cpu: cpu(id),
            busy_seconds: Value::exact(busy),
            counts: exact(counts),
        });
        self
    }

    /// Gives these processes so many resident bytes.
    pub(crate) fn with_sizes(mut self, sizes: &[(&Process, u64)], is_complete: bool) -> Self {
        let processes = sizes.iter().map(|&(process, bytes)| ProcessMemory {
            process: Arc::new(process.clone()),
            rss: Some(bytes),
            swap: None,
        });
        let mut processes = Vec::from_iter(processes);
        processes.sort_by_key(|it| it.process.pid);
        self.memory = Some(Arc::new(MemorySizes {
            processes,
            is_complete,
        }));
        self
    }

    pub(crate) fn with_socket(mut self, socket: u32, counts: &[f64]) -> Self {
        let counts = exact(counts);
        self.sockets.push(SocketCounts { socket, counts });
        self
    }
}

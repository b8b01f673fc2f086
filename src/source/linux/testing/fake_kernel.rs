//! A kernel that tests script: tasks run when they are told to, and its counters and `/proc` follow.
//!
//! Its CPU has four general counters. Each hardware event counts twice a nanosecond.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    sync::{Arc, Mutex, MutexGuard, Weak},
};

use rustix::io::Errno;

use super::machines::Tree;
use crate::{
    machine::PmuKind,
    plan::software,
    registry::{Encoding, Mode, NameRegistry},
    source::{
        EventSet,
        linux::{
            host::{Host, SystemCalls},
            open::discover,
            perf::{Attach, CounterGroup, GroupError, Reading},
            procfs::TaskIds,
        },
    },
};

const GENERAL_COUNTERS: usize = 4;
const EVENTS_PER_NANOSECOND: u64 = 2;
const NANOSECONDS_PER_MILLISECOND: u64 = 1_000_000;
/// Above any real `pid_max`, so that no real process is ever touched.
const FIRST_ID: u32 = 5_000_000;

/// The rules by which the fake answers `perf_event_open`.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    /// `perf_event_paranoid`, for a user without capabilities.
    pub paranoid: i32,
    /// General counters that another program has pinned.
    pub pinned_by_others: usize,
    /// The most counters that can be open on tasks.
    pub descriptors: usize,
    /// The `config` of a generic hardware event that the PMU lacks.
    pub lacks: Option<u64>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            paranoid: 1,
            pinned_by_others: 0,
            descriptors: 1000,
            lacks: None,
        }
    }
}

/// The fake, with the `/sys` and `/proc` that it writes.
pub(crate) struct FakeKernel {
    pub host: Host,
    tree: Tree,
    calls: Arc<FakeCalls>,
}

#[derive(Debug)]
struct FakeCalls {
    rules: Rules,
    state: Mutex<FakeState>,
}

#[derive(Debug, Default)]
struct FakeState {
    /// By thread id. An ended thread stays, for its process's totals, until the process ends.
    tasks: BTreeMap<u32, FakeTask>,
    groups: Vec<Weak<Mutex<FakeCounters>>>,
    births: u32,
}

#[derive(Clone, Debug, Default)]
struct FakeTask {
    pid: u32,
    parent: u32,
    name: String,
    started: u32,
    milliseconds: u64,
    faults: u64,
    /// The milliseconds and faults of the children that it has waited for.
    of_children: (u64, u64),
    has_ended: bool,
    is_privileged: bool,
}

#[derive(Debug)]
struct FakeCounters {
    encodings: Vec<Encoding>,
    attach: Attach,
    /// The threads that it counts.
    tids: BTreeSet<u32>,
    is_enabled: bool,
    /// The pinned events of others leave it enough counters.
    fits: bool,
    reading: Reading,
}

#[derive(Debug)]
struct FakeGroup(Arc<Mutex<FakeCounters>>);

impl FakeKernel {
    pub fn new(rules: Rules) -> Self {
        let tree = Tree::x86("AuthenticAMD", 25, 0x11, 2, 1);
        tree.pmu("cpu", 4, &[&[("format/event", "config:0-7,32-35")]]);
        let paranoid = rules.paranoid.to_string();
        tree.write("proc/sys/kernel/perf_event_paranoid", &paranoid);
        tree.link_proc_self();
        let calls = Arc::new(FakeCalls {
            rules,
            state: Mutex::default(),
        });
        let host = discover(&Host {
            machine: Arc::default(),
            roots: tree.roots(),
            calls: calls.clone(),
        });
        Self { host, tree, calls }
    }

    /// A column for each name.
    pub fn columns(&self, names: &[&str]) -> Vec<EventSet> {
        let registry = NameRegistry::new(self.host.machine.clone());
        (names
            .iter()
            .map(|it| registry.quantity(it).unwrap().events()))
        .collect()
    }

    /// Starts a process that no counter knows of.
    pub fn start_process(&self, name: &str) -> TaskIds {
        self.create(None, None, name, None)
    }

    /// Starts a process with the id of one that has ended.
    pub fn reuse_id(&self, id: u32, name: &str) -> TaskIds {
        self.create(None, None, name, Some(id))
    }

    pub fn fork(&self, parent: TaskIds, name: &str) -> TaskIds {
        self.create(Some(parent), None, name, None)
    }

    pub fn start_thread(&self, creator: TaskIds, name: &str) -> TaskIds {
        self.create(Some(creator), Some(creator.pid), name, None)
    }

    fn create(
        &self,
        creator: Option<TaskIds>,
        pid: Option<u32>,
        name: &str,
        tid: Option<u32>,
    ) -> TaskIds {
        let mut state = self.calls.state();
        state.births += 1;
        let tid = tid.unwrap_or(FIRST_ID + state.births);
        let task = FakeTask {
            pid: pid.unwrap_or(tid),
            parent: creator.map_or(1, |creator| creator.pid),
            name: name.to_owned(),
            started: state.births,
            ..FakeTask::default()
        };
        let ids = TaskIds { pid: task.pid, tid };
        state.tasks.insert(tid, task);
        for group in creator.iter().flat_map(|it| state.groups_on(it.tid)) {
            let mut group = group.lock().unwrap();
            if matches!(group.attach, Attach::Task { inherit: true, .. }) {
                group.tids.insert(tid);
            }
        }
        (self.tree).write("proc/loadavg", &format!("0.00 0.00 0.00 1/1 {tid}"));
        self.write_proc(&state, ids.pid);
        ids
    }

    /// Lets a thread use the CPU and take page faults.
    pub fn run(&self, ids: TaskIds, milliseconds: u64, faults: u64) {
        let mut state = self.calls.state();
        let task = state.tasks.get_mut(&ids.tid).unwrap();
        task.milliseconds += milliseconds;
        task.faults += faults;
        for group in state.groups_on(ids.tid) {
            (group.lock().unwrap()).count(milliseconds * NANOSECONDS_PER_MILLISECOND, faults);
        }
        self.write_proc(&state, ids.pid);
    }

    /// Lets a process exec a setuid program, which takes all counters off it.
    pub fn exec_privileged(&self, ids: TaskIds, name: &str) {
        let mut state = self.calls.state();
        let task = state.tasks.get_mut(&ids.tid).unwrap();
        task.name = name.to_owned();
        task.is_privileged = true;
        state.detach(ids.tid);
        self.write_proc(&state, ids.pid);
    }

    /// Ends a thread, or with its main thread a process, which nobody waits for.
    pub fn exit(&self, ids: TaskIds) {
        let mut state = self.calls.state();
        let folder = self.tree.roots().proc.join(ids.pid.to_string());
        state.detach(ids.tid);
        if ids.is_main_thread() {
            state.tasks.retain(|_, task| task.pid != ids.pid);
            // Moved, so that a later process's folder gets another inode, as in `/proc`.
            let ended = folder.with_extension(format!("ended-{}", state.births));
            fs::rename(folder, ended).unwrap();
        } else {
            state.tasks.get_mut(&ids.tid).unwrap().has_ended = true;
            fs::remove_dir_all(folder.join(format!("task/{}", ids.tid))).unwrap();
            self.write_proc(&state, ids.pid);
        }
    }

    /// Ends a process with one thread, and lets its parent wait for it.
    pub fn exit_and_wait(&self, ids: TaskIds) {
        let child = self.calls.state().tasks[&ids.tid].clone();
        self.exit(ids);
        if let Some(parent) = self.calls.state().tasks.get_mut(&child.parent) {
            parent.of_children.0 += child.milliseconds + child.of_children.0;
            parent.of_children.1 += child.faults + child.of_children.1;
        }
        self.run(TaskIds::main_thread(child.parent), 1, 0);
    }

    fn write_proc(&self, state: &FakeState, pid: u32) {
        let threads = state.tasks.iter().filter(|(_, task)| task.pid == pid);
        let live = threads.clone().filter(|(_, task)| !task.has_ended);
        let count = live.clone().count();
        for (tid, task) in live {
            let folder = format!("proc/{pid}/task/{tid}");
            let runtime = task.milliseconds * NANOSECONDS_PER_MILLISECOND;
            (self.tree).write(&format!("{folder}/stat"), &task.stat(*tid, count));
            (self.tree).write(&format!("{folder}/schedstat"), &format!("{runtime} 0 1"));
        }
        let process = FakeTask {
            milliseconds: threads.clone().map(|(_, it)| it.milliseconds).sum(),
            faults: threads.map(|(_, it)| it.faults).sum(),
            ..state.tasks[&pid].clone()
        };
        (self.tree).write(&format!("proc/{pid}/stat"), &process.stat(pid, count));
        (self.tree).write(&format!("proc/{pid}/status"), &format!("Tgid:\t{pid}"));
    }
}

impl FakeTask {
    /// The line of a `stat` file, with all its time as user time.
    fn stat(&self, id: u32, threads: usize) -> String {
        let (name, parent, faults, started) = (&self.name, self.parent, self.faults, self.started);
        let ticks = self.milliseconds * procfs::ticks_per_second() / 1000;
        let child_ticks = self.of_children.0 * procfs::ticks_per_second() / 1000;
        let child_faults = self.of_children.1;
        let rest = " 0".repeat(30);
        format!(
            "{id} ({name}) S {parent} 0 0 0 0 0 {faults} {child_faults} 0 0 {ticks} 0 {child_ticks} 0 20 0 {threads} 0 {started}{rest}"
        )
    }
}

impl FakeState {
    fn groups_on(&self, tid: u32) -> Vec<Arc<Mutex<FakeCounters>>> {
        let open = self.groups.iter().filter_map(Weak::upgrade);
        (open.filter(|it| it.lock().unwrap().tids.contains(&tid))).collect()
    }

    fn detach(&self, tid: u32) {
        for group in self.groups_on(tid) {
            group.lock().unwrap().tids.remove(&tid);
        }
    }
}

impl FakeCounters {
    fn count(&mut self, nanoseconds: u64, faults: u64) {
        if !self.is_enabled {
            return;
        }
        self.reading.enabled += nanoseconds;
        if !self.fits {
            return;
        }
        self.reading.running += nanoseconds;
        for (value, encoding) in self.reading.values.iter_mut().zip(&self.encodings) {
            if encoding.kind == PmuKind::Core {
                *value += nanoseconds * EVENTS_PER_NANOSECOND;
            } else if software::is_clock(encoding) {
                *value += nanoseconds;
            } else if software::is(encoding, software::FAULTS) {
                *value += faults;
            }
        }
    }
}

impl FakeCalls {
    fn state(&self) -> MutexGuard<'_, FakeState> {
        self.state.lock().unwrap()
    }

    /// The kernel's answer to one member, which is the group's `hardware_events`th hardware event.
    fn check(
        &self,
        encoding: &Encoding,
        attach: Attach,
        hardware_events: usize,
    ) -> Result<(), Errno> {
        let max_paranoid = match attach {
            Attach::Cpu(_) => 0,
            _ if encoding.mode == Mode::User => 2,
            _ => 1,
        };
        if self.rules.paranoid > max_paranoid {
            return Err(Errno::ACCESS);
        }
        if let Attach::Task { tid: tid @ 1.., .. } = attach {
            match self.state().tasks.get(&tid) {
                Some(task) if task.is_privileged => return Err(Errno::ACCESS),
                Some(task) if !task.has_ended => {}
                _ => return Err(Errno::SRCH),
            }
        }
        if encoding.kind == PmuKind::Core && Some(encoding.config) == self.rules.lacks {
            return Err(Errno::NOENT);
        }
        if hardware_events > GENERAL_COUNTERS {
            return Err(Errno::INVAL);
        }
        Ok(())
    }
}

impl SystemCalls for FakeCalls {
    fn open_group(
        &self,
        encodings: &[&Encoding],
        attach: Attach,
    ) -> Result<Box<dyn CounterGroup>, GroupError> {
        let mut hardware_events = 0;
        for (member, encoding) in encodings.iter().enumerate() {
            hardware_events += usize::from(encoding.kind == PmuKind::Core);
            (self.check(encoding, attach, hardware_events))
                .map_err(|errno| GroupError::of(member, errno))?;
        }
        let counters = Arc::new(Mutex::new(FakeCounters {
            encodings: encodings.iter().copied().cloned().collect(),
            attach,
            tids: match attach {
                Attach::Task { tid, .. } => BTreeSet::from([tid]),
                Attach::CallingThread | Attach::Cpu(_) | Attach::Cgroup { .. } => BTreeSet::new(),
            },
            is_enabled: false,
            fits: hardware_events + self.rules.pinned_by_others <= GENERAL_COUNTERS,
            reading: Reading::default(),
        }));
        self.state().groups.push(Arc::downgrade(&counters));
        Ok(Box::new(FakeGroup(counters)))
    }

    fn open_pinned_group(
        &self,
        encodings: &[&Encoding],
        attach: Attach,
    ) -> Result<Box<dyn CounterGroup>, GroupError> {
        self.open_group(encodings, attach)
    }

    fn reserve_descriptors(&self, _wanted: usize) -> usize {
        let mut left = self.rules.descriptors;
        for group in self.state().groups.iter().filter_map(Weak::upgrade) {
            let group = group.lock().unwrap();
            if matches!(group.attach, Attach::Task { .. }) {
                left = left.saturating_sub(group.encodings.len());
            }
        }
        left
    }

    fn process_runtime(&self, pid: u32) -> Option<u64> {
        let state = self.state();
        state.tasks.get(&pid)?;
        let threads = state.tasks.values().filter(|task| task.pid == pid);
        Some(threads.map(|it| it.milliseconds).sum::<u64>() * NANOSECONDS_PER_MILLISECOND)
    }
}

impl CounterGroup for FakeGroup {
    fn enable(&mut self) -> io::Result<()> {
        let mut counters = self.0.lock().unwrap();
        counters.is_enabled = true;
        if counters.tids.is_empty() {
            // A trial, on a thread or CPU that is running.
            counters.count(1, 0);
        }
        Ok(())
    }

    fn disable(&mut self) -> io::Result<()> {
        self.0.lock().unwrap().is_enabled = false;
        Ok(())
    }

    fn read(&self, reading: &mut Reading) -> io::Result<()> {
        *reading = self.0.lock().unwrap().reading;
        Ok(())
    }
}

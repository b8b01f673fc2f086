//! The table of tasks: who each thread and process is, and its accounting at the last reading.
//!
//! The switch collector keeps the table up to date from fork, exit and comm records
//! (`from_records`), and reads `/proc` only for tasks that ran (`from_proc`). The BPF collector hands
//! in what its hook has seen (`from_hook`), and those that poll `/proc` what they have read
//! (`polled`). In each case a reused id is another task.

mod from_hook;
mod from_proc;
mod from_records;
mod invocations;
mod polled;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(crate) use self::from_hook::SeenTask;
use super::{
    procfs::{ProcCounters, Procfs, TaskIds, cgroups::CgroupIds, full_name},
    read_schedule::ReadSchedule,
    roots::Roots,
};
use crate::source::{Invocation, Process, Thread};

/// The time that may go into reading existing tasks before the first tick.
pub(crate) const SEED_BUDGET: Duration = Duration::from_millis(25);
/// The name of a task that ended before anything could be read about it.
const UNKNOWN_NAME: &str = "(ended)";
/// The name of a live task that `/proc` does not show.
const HIDDEN_NAME: &str = "(hidden)";

/// The identity of one thread, which no later thread with its id shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TaskKey(u64);

impl TaskKey {
    #[cfg(test)]
    pub const fn numbered(number: u64) -> Self {
        Self(number)
    }
}

/// A thread of the table, as a collector last saw it.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub key: TaskKey,
    pub thread: Arc<Thread>,
}

impl Task {
    pub fn ids(&self) -> TaskIds {
        TaskIds {
            pid: self.thread.process.pid,
            tid: self.thread.tid,
        }
    }
}

/// What is known of one thread.
#[derive(Debug)]
struct ThreadEntry {
    ids: TaskIds,
    /// Its process's key, which is that of the thread which brought the process into the table.
    process: TaskKey,
    name: Option<Arc<str>>,
    started: SystemTime,
    /// Its `stat` has been read, or tried.
    is_described: bool,
    has_ended: bool,
    /// What ticks hold of it, shared between them until something changes.
    shared: Option<Arc<Thread>>,
    totals: ProcCounters,
    /// Its busy time since its `stat` was last read.
    busy_since_stat: Duration,
    /// The tick of its birth, until it runs in a later one.
    born_in: Option<u64>,
}

/// What is known of one process.
#[derive(Debug)]
struct ProcessEntry {
    /// What ticks hold of it, shared between them until something changes.
    shared: Arc<Process>,
    /// The number of its threads in the table.
    threads: usize,
    /// The ticks in which its user and its cgroup were last read.
    user_read_in: Option<u64>,
    cgroup_read_in: Option<u64>,
    /// A server can rewrite its arguments, and an exec can keep the name.
    invocation_reads: ReadSchedule,
    /// A number that an exec changes: `SeenTask::execs`, or else the address of its stack.
    exec_mark: u64,
    /// Its path in the hierarchy to which samples refer, which need not be the one that is shown.
    sampled_cgroup: Option<Arc<str>>,
    /// Its name and start time have been read.
    is_described: bool,
}

/// The threads that a collector has met, and their processes.
#[derive(Debug)]
pub(crate) struct TaskTable {
    procfs: Procfs,
    with_cgroups: bool,
    cgroup_ids: Option<CgroupIds>,
    user_names: HashMap<u32, Arc<str>>,
    by_tid: FxHashMap<u32, TaskKey>,
    by_pid: FxHashMap<u32, TaskKey>,
    /// In one allocation, which goes back to the system whole after a burst of threads.
    threads: IndexMap<TaskKey, ThreadEntry, FxBuildHasher>,
    processes: FxHashMap<TaskKey, ProcessEntry>,
    /// The threads that ended in this tick, and in the last. A task runs on a little after its exit
    /// record, so it is kept for one more tick.
    ended_now: Vec<TaskKey>,
    ended_before: Vec<TaskKey>,
    last_key: u64,
    tick: u64,
}

impl TaskTable {
    /// Processes have their cgroups only `with_cgroups`.
    pub fn new(roots: &Roots, with_cgroups: bool) -> Self {
        Self {
            procfs: Procfs::new(roots),
            with_cgroups,
            cgroup_ids: None,
            user_names: HashMap::new(),
            by_tid: FxHashMap::default(),
            by_pid: FxHashMap::default(),
            threads: IndexMap::default(),
            processes: FxHashMap::default(),
            ended_now: Vec::new(),
            ended_before: Vec::new(),
            last_key: 0,
            tick: 0,
        }
    }

    /// The same for a collector that samples, whose records and samples name cgroups by their ids.
    pub fn for_samples(roots: &Roots, with_cgroups: bool) -> Self {
        Self {
            cgroup_ids: with_cgroups.then(|| CgroupIds::new(roots)),
            ..Self::new(roots, with_cgroups)
        }
    }

    pub fn procfs(&self) -> &Procfs {
        &self.procfs
    }

    /// Begins a new tick: what was read in the last one is out of date.
    pub fn next_tick(&mut self) {
        self.tick += 1;
        let just_ended = std::mem::take(&mut self.ended_now);
        for key in std::mem::replace(&mut self.ended_before, just_ended) {
            if self.threads.get(&key).is_some_and(|entry| entry.has_ended) {
                self.forget(key);
            }
        }
        if let Some(ids) = &mut self.cgroup_ids {
            ids.start_tick();
        }
    }

    /// A thread's accounting at the last reading.
    pub fn totals(&self, key: TaskKey) -> ProcCounters {
        (self.threads.get(&key)).map_or_else(ProcCounters::default, |entry| entry.totals)
    }

    /// Stores a new reading of a thread's accounting, and returns the change since the last.
    pub fn update_totals(&mut self, key: TaskKey, totals: ProcCounters) -> ProcCounters {
        match self.threads.get_mut(&key) {
            Some(entry) => totals.since(&std::mem::replace(&mut entry.totals, totals)),
            None => ProcCounters::default(),
        }
    }

    /// Drops a thread, and its process with its last thread.
    pub fn forget(&mut self, key: TaskKey) {
        let Some(entry) = self.threads.swap_remove(&key) else {
            return;
        };
        if self.by_tid.get(&entry.ids.tid) == Some(&key) {
            self.by_tid.remove(&entry.ids.tid);
        }
        let Some(process) = self.processes.get_mut(&entry.process) else {
            return;
        };
        process.threads -= 1;
        if process.threads == 0 {
            self.processes.remove(&entry.process);
            if self.by_pid.get(&entry.ids.pid) == Some(&entry.process) {
                self.by_pid.remove(&entry.ids.pid);
            }
        }
    }

    /// Adds a thread, which takes its id from any earlier one. A process that is new too starts with
    /// the name, user and cgroup of `parent`.
    fn add(&mut self, ids: TaskIds, started: SystemTime, parent: Option<&Process>) -> TaskKey {
        self.last_key += 1;
        let key = TaskKey(self.last_key);
        let process_key = *self.by_pid.entry(ids.pid).or_insert(key);
        let process = (self.processes.entry(process_key))
            .or_insert_with(|| ProcessEntry::new(ids.pid, started, parent));
        process.threads += 1;
        let entry = ThreadEntry {
            ids,
            process: process_key,
            name: None,
            started,
            is_described: false,
            has_ended: false,
            shared: None,
            totals: ProcCounters::default(),
            busy_since_stat: Duration::ZERO,
            born_in: None,
        };
        self.threads.insert(key, entry);
        self.by_tid.insert(ids.tid, key);
        key
    }

    /// The key of the thread that has these ids now. An unknown one is added, with nothing known.
    pub fn key_of(&mut self, ids: TaskIds) -> TaskKey {
        match self.by_tid.get(&ids.tid) {
            Some(key) => *key,
            None => self.add(ids, super::clock::date(Duration::ZERO), None),
        }
    }

    /// `ids` are those under which the thread took the name.
    fn set_name(&mut self, key: TaskKey, ids: TaskIds, name: Arc<str>) {
        let Some(entry) = self.threads.get_mut(&key) else {
            return;
        };
        entry.name = Some(name.clone());
        entry.shared = None;
        // A thread that execs takes over the id of its process's main thread, which has just ended.
        entry.has_ended = false;
        if ids.is_main_thread()
            && let Some(process) = self.processes.get_mut(&entry.process)
        {
            let shared = Arc::make_mut(&mut process.shared);
            shared.full_name = full_name(&self.procfs, ids.pid, &name);
            shared.name = name;
            // An exec changes the arguments, and can change the user too.
            (shared.invocation.command, shared.invocation.label) = (None, None);
            process.invocation_reads = ReadSchedule::default();
            process.user_read_in = None;
        }
    }

    fn mark_ended(&mut self, key: TaskKey) {
        if let Some(entry) = self.threads.get_mut(&key)
            && !entry.has_ended
        {
            entry.has_ended = true;
            entry.shared = None;
            self.ended_now.push(key);
        }
    }

    /// A thread's ids, unless another task has taken them since.
    fn current_ids(&self, key: TaskKey) -> Option<TaskIds> {
        let ids = self.threads.get(&key)?.ids;
        (self.by_tid.get(&ids.tid) == Some(&key)).then_some(ids)
    }

    /// What is known of a thread, without reading anything.
    pub fn thread(&mut self, key: TaskKey) -> Option<Arc<Thread>> {
        let entry = self.threads.get_mut(&key)?;
        let process = &self.processes.get(&entry.process)?.shared;
        if !(entry.shared.as_ref()).is_some_and(|it| Arc::ptr_eq(&it.process, process)) {
            entry.shared = Some(Arc::new(Thread {
                tid: entry.ids.tid,
                started: entry.started,
                name: entry.name.clone().unwrap_or_else(|| UNKNOWN_NAME.into()),
                process: process.clone(),
                has_ended: entry.has_ended,
            }));
        }
        entry.shared.clone()
    }

    fn process(&self, pid: u32) -> Option<&ProcessEntry> {
        self.processes.get(self.by_pid.get(&pid)?)
    }

    fn read_user(&mut self, pid: u32) -> Option<Arc<str>> {
        Some(self.user_name(self.procfs.uid(pid)?))
    }

    /// A user's login name, or the number if it has none.
    fn user_name(&mut self, uid: u32) -> Arc<str> {
        let name =
            self.user_names
                .entry(uid)
                .or_insert_with(|| match uzers::get_user_by_uid(uid) {
                    Some(user) => user.name().to_string_lossy().into(),
                    None => uid.to_string().into(),
                });
        name.clone()
    }
}

impl ProcessEntry {
    /// Has its invocation read at once, if it has made an exec.
    fn set_exec_mark(&mut self, mark: u64) {
        if std::mem::replace(&mut self.exec_mark, mark) != mark {
            self.invocation_reads = ReadSchedule::default();
        }
    }

    fn new(pid: u32, started: SystemTime, parent: Option<&Process>) -> Self {
        let process = match parent {
            Some(parent) => Process {
                pid,
                started,
                ..parent.clone()
            },
            None => Process {
                pid,
                started,
                name: UNKNOWN_NAME.into(),
                full_name: None,
                user: None,
                cgroup: None,
                invocation: Invocation::default(),
            },
        };
        Self {
            shared: Arc::new(process),
            threads: 0,
            user_read_in: None,
            cgroup_read_in: None,
            invocation_reads: ReadSchedule::default(),
            exec_mark: 0,
            sampled_cgroup: None,
            is_described: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::linux::{procfs::ProcFields, testing::machines::Tree};

    fn without_proc() -> TaskTable {
        TaskTable::new(&Tree::empty().roots(), false)
    }

    #[test]
    fn a_child_has_its_parents_name_until_it_takes_its_own() {
        let mut tasks = without_proc();
        tasks.rename(TaskIds::main_thread(10), b"make\0\0");
        tasks.fork(TaskIds::main_thread(11), TaskIds::main_thread(10), 1000);
        tasks.fork(TaskIds::main_thread(12), TaskIds::main_thread(10), 2000);
        tasks.rename(TaskIds::main_thread(12), b"cc\0ke");
        for (pid, name) in [(11, "make"), (12, "cc")] {
            let id = tasks.exit(TaskIds::main_thread(pid)).unwrap();
            let thread = tasks.describe(id, None).unwrap();
            assert_eq!(
                (&*thread.name, &*thread.process.name, thread.process.pid),
                (name, name, pid)
            );
        }
    }

    #[test]
    fn a_reused_pid_is_another_process() {
        let mut tasks = without_proc();
        tasks.fork(
            TaskIds::main_thread(11),
            TaskIds::main_thread(10),
            1_000_000,
        );
        let first = tasks.exit(TaskIds::main_thread(11)).unwrap();
        tasks.fork(
            TaskIds::main_thread(11),
            TaskIds::main_thread(10),
            900_000_000,
        );
        let second = tasks.key_of(TaskIds::main_thread(11));
        let [first, second] =
            [first, second].map(|id| tasks.describe(id, None).unwrap().process.started);
        assert!(first < second);
    }

    #[test]
    fn thousands_of_idle_threads_are_evicted_but_not_one_that_runs() {
        let mut tasks = without_proc();
        (11..5000)
            .for_each(|tid| tasks.fork(TaskIds { pid: 10, tid }, TaskIds::main_thread(10), 1000));
        let busy = tasks.key_of(TaskIds { pid: 10, tid: 11 });
        for _ in 0..from_records::IDLE_TICKS {
            tasks.read_delta(busy, ProcFields::empty(), Duration::ZERO);
            tasks.next_tick();
            tasks.evict_idle(false);
        }
        assert_eq!(tasks.threads.len(), 2);
        assert_eq!(tasks.key_of(TaskIds { pid: 10, tid: 11 }), busy);
    }

    #[test]
    fn ended_tasks_are_forgotten_after_a_tick() {
        let mut tasks = without_proc();
        tasks.fork(TaskIds { pid: 10, tid: 11 }, TaskIds::main_thread(10), 1000);
        tasks.exit(TaskIds { pid: 10, tid: 11 });
        tasks.exit(TaskIds::main_thread(10));
        tasks.next_tick();
        assert_eq!(tasks.threads.len(), 2);
        tasks.next_tick();
        assert_eq!(
            (
                tasks.threads.len(),
                tasks.processes.len(),
                tasks.by_tid.len(),
                tasks.by_pid.len()
            ),
            (0, 0, 0, 0)
        );
    }
}

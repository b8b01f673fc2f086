//! Who the sampled tasks are. Births, deaths and names come from the rings; `/proc` is read only
//! for tasks that ran.

mod reading;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use rustc_hash::FxHashMap;

use super::records::Ids;
use crate::source::{
    Process, Thread,
    linux::{
        Roots,
        accounting::{Accounts, Wanted},
        cgroups::CgroupIds,
        clock,
        proc::Proc,
    },
};

/// For a task that ended before anything could be read about it.
const NAMELESS: &str = "(ended)";

const ROOMY_TABLE: usize = 2048;
const SLEEPER_TICKS: u64 = 3;

/// One life of one thread id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct TaskId(u64);

impl TaskId {
    #[cfg(test)]
    pub const fn numbered(number: u64) -> Self {
        Self(number)
    }
}

#[derive(Debug)]
struct ThreadEntry {
    ids: Ids,
    /// That of the entry which brought its process into the table.
    process: TaskId,
    name: Option<Arc<str>>,
    started: SystemTime,
    /// `/proc` has been asked about it.
    described: bool,
    ended: bool,
    shown: Option<Arc<Thread>>,
    totals: Accounts,
    busy_since_stat: Duration,
    /// The tick of its birth, until it runs in a later one.
    newborn_in: Option<u64>,
}

#[derive(Debug)]
struct ProcessEntry {
    shown: Arc<Process>,
    threads: usize,
    /// The ticks in which these were last read.
    user_read: Option<u64>,
    cgroup_read: Option<u64>,
    described: bool,
}

#[derive(Debug)]
pub(super) struct Tasks {
    proc: Proc,
    wanted: Wanted,
    with_cgroups: bool,
    cgroup_ids: Option<CgroupIds>,
    by_tid: FxHashMap<u32, TaskId>,
    by_pid: FxHashMap<u32, TaskId>,
    threads: FxHashMap<TaskId, Box<ThreadEntry>>,
    processes: FxHashMap<TaskId, ProcessEntry>,
    /// Those that ended in this tick and the last. A task runs on a little after its exit record.
    ended: [Vec<TaskId>; 2],
    next_id: u64,
    tick: u64,
}

impl Tasks {
    pub fn new(roots: &Roots, wanted: Wanted, with_cgroups: bool) -> Self {
        Self {
            proc: Proc::new(roots),
            wanted,
            with_cgroups,
            cgroup_ids: with_cgroups.then(|| CgroupIds::new(roots)).flatten(),
            by_tid: FxHashMap::default(),
            by_pid: FxHashMap::default(),
            threads: FxHashMap::default(),
            processes: FxHashMap::default(),
            ended: Default::default(),
            next_id: 0,
            tick: 0,
        }
    }

    pub fn id_of(&mut self, ids: Ids) -> TaskId {
        match self.by_tid.get(&ids.tid) {
            Some(id) => *id,
            None => self.add(ids, clock::date(Duration::ZERO), None),
        }
    }

    fn add(&mut self, ids: Ids, started: SystemTime, parent: Option<&Process>) -> TaskId {
        self.next_id += 1;
        let id = TaskId(self.next_id);
        let process = *self.by_pid.entry(ids.pid).or_insert(id);
        let unknown = || ProcessEntry {
            shown: Arc::new(Process {
                pid: ids.pid,
                started,
                name: parent.map_or_else(|| NAMELESS.into(), |parent| parent.name.clone()),
                user: parent.and_then(|parent| parent.user.clone()),
                cgroup: parent.and_then(|parent| parent.cgroup.clone()),
            }),
            threads: 0,
            user_read: None,
            cgroup_read: None,
            described: false,
        };
        self.processes
            .entry(process)
            .or_insert_with(unknown)
            .threads += 1;
        let entry = ThreadEntry {
            ids,
            process,
            name: None,
            started,
            described: false,
            ended: false,
            shown: None,
            totals: Accounts::default(),
            busy_since_stat: Duration::ZERO,
            newborn_in: None,
        };
        self.threads.insert(id, Box::new(entry));
        self.by_tid.insert(ids.tid, id);
        id
    }

    pub fn fork(&mut self, child: Ids, parent: Ids, time: u64) {
        if child.tid == 0 {
            return;
        }
        // The child may be gone by the end of the tick, and then what it inherited is all there is.
        let parent = (parent.tid != 0)
            .then(|| self.id_of(parent))
            .and_then(|parent| self.inheritance(parent));
        let parents_process = parent.as_ref().map(|parent| Process {
            name: parent.name.clone(),
            ..(*parent.process).clone()
        });
        if child.pid == child.tid {
            self.by_pid.remove(&child.pid);
        }
        let started = clock::date(clock::since_boot(time));
        let id = self.add(child, started, parents_process.as_ref());
        if let Some(entry) = self.threads.get_mut(&id) {
            entry.name = parent.map(|parent| parent.name.clone());
            entry.totals = Accounts::ZERO;
            entry.newborn_in = Some(self.tick);
        }
    }

    /// What is known of a parent. `/proc` is asked only if its past is unknown, since the records
    /// being read may be older than what `/proc` now says.
    fn inheritance(&mut self, id: TaskId) -> Option<Arc<Thread>> {
        let entry = self.threads.get(&id)?;
        let process = self.processes.get(&entry.process)?;
        let may_have_moved = self.with_cgroups && process.cgroup_read != Some(self.tick);
        if entry.name.is_none() || process.shown.user.is_none() || may_have_moved {
            return self.describe(id, None);
        }
        self.shown(id)
    }

    pub fn rename(&mut self, ids: Ids, name: &[u8]) {
        if ids.tid == 0 {
            return;
        }
        let name: Arc<str> =
            String::from_utf8_lossy(name.split(|byte| *byte == 0).next().unwrap_or(name)).into();
        let id = self.id_of(ids);
        let Some(entry) = self.threads.get_mut(&id) else {
            return;
        };
        (entry.name, entry.shown) = (Some(name.clone()), None);
        // A thread that execs takes over the id of its process's first, which has just ended.
        entry.ended = false;
        if let Some(process) = self
            .processes
            .get_mut(&entry.process)
            .filter(|_| ids.pid == ids.tid)
        {
            Arc::make_mut(&mut process.shown).name = name;
            process.user_read = None;
        }
    }

    pub fn exit(&mut self, ids: Ids) -> Option<TaskId> {
        let id = (ids.tid != 0).then(|| self.id_of(ids))?;
        self.end(id);
        Some(id)
    }

    fn end(&mut self, id: TaskId) {
        if let Some(entry) = self.threads.get_mut(&id).filter(|entry| !entry.ended) {
            entry.ended = true;
            self.ended[0].push(id);
        }
    }

    /// Its ids, unless another task has taken them since.
    fn current_ids(&self, id: TaskId) -> Option<Ids> {
        let ids = self.threads.get(&id)?.ids;
        (self.by_tid.get(&ids.tid) == Some(&id)).then_some(ids)
    }

    fn shown(&mut self, id: TaskId) -> Option<Arc<Thread>> {
        let entry = self.threads.get_mut(&id)?;
        let process = &self.processes.get(&entry.process)?.shown;
        entry
            .shown
            .take_if(|shown| !Arc::ptr_eq(&shown.process, process));
        let thread = || Thread {
            tid: entry.ids.tid,
            started: entry.started,
            name: entry.name.clone().unwrap_or_else(|| NAMELESS.into()),
            process: process.clone(),
        };
        Some(
            entry
                .shown
                .get_or_insert_with(|| Arc::new(thread()))
                .clone(),
        )
    }

    /// Every live task known, for which `ran` is false.
    pub fn resting(&mut self, ran: impl Fn(TaskId) -> bool) -> Vec<Arc<Thread>> {
        let ids: Vec<TaskId> = self
            .threads
            .iter()
            .filter(|(id, entry)| !entry.ended && !ran(**id))
            .map(|(id, _)| *id)
            .collect();
        let known = |id: TaskId| match self.shown(id) {
            Some(thread) if self.with_cgroups && thread.process.cgroup.is_none() => {
                self.describe(id, None)
            }
            shown => shown,
        };
        ids.into_iter().filter_map(known).collect()
    }

    pub fn finish_tick(&mut self) {
        self.tick += 1;
        self.ended.swap(0, 1);
        for id in std::mem::take(&mut self.ended[0]) {
            if self.threads.get(&id).is_some_and(|entry| entry.ended) {
                self.forget(id);
            }
        }
        self.cgroup_ids.iter_mut().for_each(CgroupIds::start_tick);
    }

    /// A program may start thousands of threads that then sleep for good. Those are dropped, to be
    /// learnt from `/proc` should they ever run.
    pub fn shed_sleepers(&mut self) {
        if self.threads.len() < ROOMY_TABLE || !self.tick.is_multiple_of(SLEEPER_TICKS) {
            return;
        }
        let sleeps = |entry: &ThreadEntry| {
            entry.ids.pid != entry.ids.tid
                && entry
                    .newborn_in
                    .is_some_and(|born| born + SLEEPER_TICKS <= self.tick)
        };
        let sleepers: Vec<TaskId> = self
            .threads
            .iter()
            .filter(|(_, entry)| sleeps(entry))
            .map(|(id, _)| *id)
            .collect();
        if sleepers.len() > self.threads.len() / 2 {
            sleepers.into_iter().for_each(|id| self.forget(id));
            self.threads.shrink_to_fit();
            self.by_tid.shrink_to_fit();
        }
    }

    fn forget(&mut self, id: TaskId) {
        let Some(entry) = self.threads.remove(&id) else {
            return;
        };
        if self.by_tid.get(&entry.ids.tid) == Some(&id) {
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::linux::fixtures::Tree;

    fn main_thread(pid: u32) -> Ids {
        Ids { pid, tid: pid }
    }

    fn without_proc() -> Tasks {
        Tasks::new(&Tree::empty().roots(), Wanted::default(), false)
    }

    #[test]
    fn a_child_has_its_parents_name_until_it_takes_its_own() {
        let mut tasks = without_proc();
        tasks.rename(main_thread(10), b"make\0\0");
        tasks.fork(main_thread(11), main_thread(10), 1000);
        tasks.fork(main_thread(12), main_thread(10), 2000);
        tasks.rename(main_thread(12), b"cc\0ke");
        for (pid, name) in [(11, "make"), (12, "cc")] {
            let id = tasks.exit(main_thread(pid)).unwrap();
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
        tasks.fork(main_thread(11), main_thread(10), 1_000_000);
        let first = tasks.exit(main_thread(11)).unwrap();
        tasks.fork(main_thread(11), main_thread(10), 900_000_000);
        let second = tasks.id_of(main_thread(11));
        let [first, second] =
            [first, second].map(|id| tasks.describe(id, None).unwrap().process.started);
        assert!(first < second);
    }

    #[test]
    fn a_crowd_of_sleeping_threads_is_shed_but_not_one_that_runs() {
        let mut tasks = without_proc();
        (11..5000).for_each(|tid| tasks.fork(Ids { pid: 10, tid }, main_thread(10), 1000));
        let busy = tasks.id_of(Ids { pid: 10, tid: 11 });
        for _ in 0..SLEEPER_TICKS {
            tasks.take_accounts(busy, Duration::ZERO);
            tasks.finish_tick();
            tasks.shed_sleepers();
        }
        assert_eq!(tasks.threads.len(), 2);
        assert_eq!(tasks.id_of(Ids { pid: 10, tid: 11 }), busy);
    }

    #[test]
    fn ended_tasks_are_forgotten_after_a_tick() {
        let mut tasks = without_proc();
        tasks.fork(Ids { pid: 10, tid: 11 }, main_thread(10), 1000);
        tasks.exit(Ids { pid: 10, tid: 11 });
        tasks.exit(main_thread(10));
        tasks.finish_tick();
        assert_eq!(tasks.threads.len(), 2);
        tasks.finish_tick();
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

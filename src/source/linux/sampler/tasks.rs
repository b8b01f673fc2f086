//! Who the sampled tasks are. Births, deaths and names come from the rings; `/proc` is read only
//! for tasks that ran.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use rustc_hash::FxHashMap;

use super::records::Ids;
use crate::source::{
    Process, Thread,
    linux::{
        Roots,
        accounting::{Accounts, ProcField, Wanted},
        cgroups::CgroupIds,
        clock,
        proc::{self, IN_STAT, Proc},
    },
};

/// For a task that ended before anything could be read about it.
const NAMELESS: &str = "(ended)";
/// A process can change its user, and no record tells.
const TICKS_BETWEEN_USER_CHECKS: u64 = 8;
/// User and system time move in steps of 10 ms, so that a `stat` read sooner tells little.
const BUSY_BETWEEN_STATS: Duration = Duration::from_millis(4);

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
    threads: FxHashMap<TaskId, ThreadEntry>,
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

    /// Learns the names and totals of existing tasks, newest processes first, then their other
    /// threads. What `budget` leaves out is learnt when it first runs, if it lives until that tick ends.
    pub fn survey(&mut self, budget: Option<Duration>) {
        let began = Instant::now();
        let in_time = || budget.is_none_or(|budget| began.elapsed() < budget);
        let pids = self.proc.pids();
        let mut threaded = Vec::new();
        for &pid in pids.iter().rev().take_while(|_| in_time()) {
            if self
                .survey_thread(Ids { pid, tid: pid })
                .is_some_and(|threads| threads > 1)
            {
                threaded.push(pid);
            }
        }
        for pid in threaded.into_iter().take_while(|_| in_time()) {
            for tid in self
                .proc
                .tids(pid)
                .into_iter()
                .filter(|tid| *tid != pid)
                .take_while(|_| in_time())
            {
                self.survey_thread(Ids { pid, tid });
            }
        }
    }

    /// Gives the number of threads in its process.
    fn survey_thread(&mut self, ids: Ids) -> Option<i64> {
        let stat = self.proc.thread_stat(ids.pid, ids.tid)?;
        if !proc::has_ended(&stat) {
            let id = self.id_of(ids);
            let totals = self
                .proc
                .thread_accounts(ids.pid, ids.tid, self.wanted, Some(&stat));
            self.describe_from(id, &stat);
            self.threads.get_mut(&id)?.totals = totals;
        }
        Some(stat.num_threads)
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
        };
        self.threads.insert(id, entry);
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
        let started = clock::date(Duration::from_nanos(time) + clock::suspended());
        let id = self.add(child, started, parents_process.as_ref());
        if let Some(entry) = self.threads.get_mut(&id) {
            entry.name = parent.map(|parent| parent.name.clone());
            entry.totals = Accounts::ZERO;
        }
    }

    /// What is known of a parent. `/proc` is asked only if its past is unknown, since the records
    /// being read may be older than what `/proc` now says.
    fn inheritance(&mut self, id: TaskId) -> Option<Arc<Thread>> {
        let entry = self.threads.get(&id)?;
        if entry.name.is_none() || self.processes.get(&entry.process)?.shown.user.is_none() {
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

    fn describe_from(&mut self, id: TaskId, stat: &proc::Stat) -> Option<()> {
        let entry = self.threads.get_mut(&id)?;
        // A kernel thread takes its name without a record.
        entry.name = Some(proc::name(stat));
        (entry.started, entry.described, entry.shown) = (proc::started(stat), true, None);
        let process = self
            .processes
            .get_mut(&entry.process)
            .filter(|process| !process.described)?;
        let Ids { pid, tid } = entry.ids;
        let (name, started) = match &entry.name {
            Some(name) if pid == tid => (name.clone(), entry.started),
            _ => self
                .proc
                .thread_stat(pid, pid)
                .map(|main| (proc::name(&main), proc::started(&main)))?,
        };
        let shown = Arc::make_mut(&mut process.shown);
        (shown.name, shown.started, process.described) = (name, started, true);
        // Asked now: a process that only wakes to end leaves nothing to ask later.
        shown.user = self.proc.user(pid).or(shown.user.take());
        process.user_read = Some(self.tick);
        Some(())
    }

    /// Brings a task that ran up to date. `sampled_cgroup` is the id in its latest sample.
    pub fn describe(&mut self, id: TaskId, sampled_cgroup: Option<u64>) -> Option<Arc<Thread>> {
        let ids = self.current_ids(id);
        let entry = self.threads.get_mut(&id)?;
        if !std::mem::replace(&mut entry.described, true) && (!entry.ended || entry.name.is_none())
        {
            let stat = ids.and_then(|ids| self.proc.thread_stat(ids.pid, ids.tid));
            stat.as_ref().and_then(|stat| self.describe_from(id, stat));
            if self.proc.is_usable() && stat.is_none_or(|stat| proc::has_ended(&stat)) {
                self.end(id);
            }
        }
        let entry = self.threads.get(&id)?;
        let live_pid = ids.filter(|_| !entry.ended).map(|ids| ids.pid);
        let process = self.processes.get_mut(&entry.process)?;
        if let Some(pid) = live_pid.filter(|_| {
            process
                .user_read
                .is_none_or(|tick| self.tick >= tick + TICKS_BETWEEN_USER_CHECKS)
        }) {
            process.user_read = Some(self.tick);
            if let Some(user) = self
                .proc
                .user(pid)
                .filter(|user| Some(user) != process.shown.user.as_ref())
            {
                Arc::make_mut(&mut process.shown).user = Some(user);
            }
        }
        if self.with_cgroups && process.cgroup_read != Some(self.tick) {
            let read = live_pid.and_then(|pid| self.proc.cgroup(pid));
            process.cgroup_read = read.as_ref().map(|_| self.tick);
            let cgroup = match (
                read,
                sampled_cgroup.filter(|id| *id != CgroupIds::ROOT),
                &mut self.cgroup_ids,
            ) {
                (Some(cgroup), ..) => Some(cgroup),
                (None, Some(id), Some(ids)) => ids.path(id),
                (None, ..) => process.shown.cgroup.clone(),
            };
            if cgroup != process.shown.cgroup {
                Arc::make_mut(&mut process.shown).cgroup = cgroup;
            }
        }
        self.shown(id)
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

    /// How the kernel's accounting of a task that was `busy` in this tick has changed.
    pub fn take_accounts(&mut self, id: TaskId, busy: Duration) -> Accounts {
        let ids = self.current_ids(id).filter(|_| !self.wanted.is_empty());
        let Some((ids, entry)) = ids.zip(self.threads.get_mut(&id).filter(|entry| !entry.ended))
        else {
            return Accounts::default();
        };
        entry.busy_since_stat += busy;
        let due = entry.busy_since_stat >= BUSY_BETWEEN_STATS
            || entry.totals[ProcField::UserTime].is_none();
        let stat =
            (due && self.wanted.any_of(&IN_STAT)).then(|| self.proc.thread_stat(ids.pid, ids.tid));
        let mut totals = self.proc.thread_accounts(
            ids.pid,
            ids.tid,
            self.wanted,
            stat.as_ref().and_then(Option::as_ref),
        );
        match stat {
            Some(_) => entry.busy_since_stat = Duration::ZERO,
            None => IN_STAT
                .into_iter()
                .for_each(|field| totals[field] = entry.totals[field]),
        }
        totals.since(&std::mem::replace(&mut entry.totals, totals))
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

    /// After lost records any task may have ended or been renamed unseen, so each is asked about
    /// again. Only those that `ran` stay meanwhile.
    pub fn doubt(&mut self, ran: impl Fn(TaskId) -> bool) {
        let ids: Vec<TaskId> = self.threads.keys().copied().collect();
        for id in ids {
            let stat = self
                .current_ids(id)
                .filter(|_| ran(id))
                .and_then(|ids| self.proc.thread_stat(ids.pid, ids.tid));
            let Some(entry) = self.threads.get_mut(&id) else {
                continue;
            };
            match stat.filter(|stat| !proc::has_ended(stat) && proc::started(stat) == entry.started)
            {
                Some(stat) => {
                    let ids = entry.ids;
                    self.rename(ids, proc::name(&stat).as_bytes());
                }
                None => self.forget(id),
            }
        }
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

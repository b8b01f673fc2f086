//! Reads from `/proc` what the records do not say of a sampled task.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{HIDDEN_NAME, TaskKey, TaskTable, UNKNOWN_NAME};
use crate::source::{
    Thread,
    linux::{
        clock,
        procfs::{
            ProcCounters, ProcField, ProcFields, TaskIds,
            cgroups::{CgroupIds, Membership},
            full_name,
            stat::{self, Stat},
        },
    },
};

/// A process can change its user, and no record tells.
const TICKS_BETWEEN_USER_CHECKS: u64 = 8;
/// User and system time move in steps of 10 ms, so that a `stat` read sooner tells little.
const BUSY_BETWEEN_STATS: Duration = Duration::from_millis(4);

impl TaskTable {
    /// Reads the names and totals of existing tasks: the newest processes first, and then their
    /// other threads. A task that `budget` leaves out is read after the first tick in which it runs.
    pub fn seed_from_proc(&mut self, wanted: ProcFields, budget: Duration) {
        let began = Instant::now();
        let mut threaded = Vec::new();
        for pid in self.procfs.pids().into_iter().rev() {
            if began.elapsed() >= budget {
                return;
            }
            if self.seed_thread(TaskIds::main_thread(pid), wanted) > Some(1) {
                threaded.push(pid);
            }
        }
        for pid in threaded {
            for ids in self.procfs.threads(pid).filter(|ids| !ids.is_main_thread()) {
                if began.elapsed() >= budget {
                    return;
                }
                self.seed_thread(ids, wanted);
            }
        }
    }

    /// Reads the names of these processes' threads.
    pub fn seed_processes(&mut self, pids: &[u32]) {
        for pid in pids {
            for ids in self.procfs.threads(*pid) {
                self.seed_thread(ids, ProcFields::empty());
            }
        }
    }

    /// Returns the number of threads in its process.
    fn seed_thread(&mut self, ids: TaskIds, wanted: ProcFields) -> Option<i64> {
        let stat = self.procfs.thread_stat(ids)?;
        if !stat::has_ended(&stat) {
            let key = self.key_of(ids);
            let totals = self.procfs.thread_counters(ids, wanted, Some(&stat));
            self.describe_from(key, &stat);
            self.update_totals(key, totals);
        }
        Some(stat.num_threads)
    }

    /// Takes a thread's name and start from its `stat`, and describes its process if that is new.
    fn describe_from(&mut self, key: TaskKey, stat: &Stat) -> Option<()> {
        let entry = self.threads.get_mut(&key)?;
        // A kernel thread takes its name without a record.
        let mut name = stat::name(stat);
        let mut started = stat::started(stat);
        entry.name = Some(name.clone());
        entry.started = started;
        entry.is_described = true;
        entry.shared = None;

        let (ids, process_key) = (entry.ids, entry.process);
        if self.processes.get(&process_key)?.is_described {
            return Some(());
        }
        if !ids.is_main_thread() {
            let main = self.procfs.thread_stat(TaskIds::main_thread(ids.pid))?;
            name = stat::name(&main);
            started = stat::started(&main);
        }
        // Read now: a process that wakes only to end leaves nothing to read later.
        let user = self.read_user(ids.pid);
        let process = self.processes.get_mut(&process_key)?;
        process.is_described = true;
        process.user_read_in = Some(self.tick);
        let shared = Arc::make_mut(&mut process.shared);
        shared.full_name = full_name(&self.procfs, ids.pid, &name);
        shared.name = name;
        shared.started = started;
        if user.is_some() {
            shared.user = user;
        }
        Some(())
    }

    /// Brings a thread that ran up to date. `sampled_cgroup` is the id in its latest sample.
    pub fn describe(&mut self, key: TaskKey, sampled_cgroup: Option<u64>) -> Option<Arc<Thread>> {
        let ids = self.current_ids(key);
        let entry = self.threads.get_mut(&key)?;
        let was_described = std::mem::replace(&mut entry.is_described, true);
        if !was_described && (!entry.has_ended || entry.name.is_none()) {
            let stat = ids.and_then(|ids| self.procfs.thread_stat(ids));
            if let Some(stat) = &stat {
                self.describe_from(key, stat);
            }
            match (stat, ids) {
                (Some(stat), _) if !stat::has_ended(&stat) => {}
                (None, Some(ids)) if self.is_hidden(ids.pid) => self.name_hidden(key),
                _ => self.mark_ended(key),
            }
        }
        let entry = self.threads.get(&key)?;
        let process = entry.process;
        let live_ids = ids.filter(|_| !entry.has_ended);
        if let Some(ids) = live_ids {
            self.refresh_user(process, ids.pid);
            self.refresh_invocation(process, None);
        }
        if self.with_cgroups {
            self.refresh_cgroup(process, live_ids, sampled_cgroup);
        }
        self.thread(key)
    }

    /// Whether a process exists that `/proc` does not show.
    fn is_hidden(&self, pid: u32) -> bool {
        self.procfs.thread_stat(TaskIds::main_thread(pid)).is_none()
            && clock::process_runtime(pid).is_some()
    }

    /// Calls a thread and its process hidden, unless records have named them.
    fn name_hidden(&mut self, key: TaskKey) {
        let Some(entry) = self.threads.get_mut(&key) else {
            return;
        };
        entry.name.get_or_insert_with(|| HIDDEN_NAME.into());
        entry.shared = None;
        if let Some(process) = self.processes.get_mut(&entry.process)
            && &*process.shared.name == UNKNOWN_NAME
        {
            Arc::make_mut(&mut process.shared).name = HIDDEN_NAME.into();
        }
    }

    fn refresh_user(&mut self, key: TaskKey, pid: u32) -> Option<()> {
        let process = self.processes.get_mut(&key)?;
        if (process.user_read_in).is_some_and(|it| self.tick < it + TICKS_BETWEEN_USER_CHECKS) {
            return Some(());
        }
        process.user_read_in = Some(self.tick);
        let user = Some(self.read_user(pid)?);
        let shared = &mut self.processes.get_mut(&key)?.shared;
        if user != shared.user {
            Arc::make_mut(shared).user = user;
        }
        Some(())
    }

    /// A live process's cgroup comes from `/proc`, and an ended one's from its last sample.
    pub(super) fn refresh_cgroup(
        &mut self,
        key: TaskKey,
        live: Option<TaskIds>,
        sampled: Option<u64>,
    ) {
        let Some(process) = self.processes.get_mut(&key) else {
            return;
        };
        if process.cgroup_read_in == Some(self.tick) {
            return;
        }
        let membership =
            live.and_then(|ids| Membership::of(&self.procfs, ids.pid, || Some(ids.tid)));
        let cgroup = if let Some(membership) = membership {
            process.cgroup_read_in = Some(self.tick);
            process.sampled_cgroup = membership.sampled;
            Some(membership.shown)
        } else if let (Some(id), Some(ids)) = (sampled, &mut self.cgroup_ids)
            && id != CgroupIds::ROOT
        {
            let path = ids.path(id);
            if path.is_some() && path == process.sampled_cgroup {
                // It has not moved, and the path that is shown may be of another hierarchy.
                return;
            }
            path
        } else {
            return;
        };
        if cgroup != process.shared.cgroup {
            Arc::make_mut(&mut process.shared).cgroup = cgroup;
        }
    }

    /// The live threads for which `ran` is false.
    pub fn idle_threads(&mut self, ran: impl Fn(TaskKey) -> bool) -> Vec<Arc<Thread>> {
        let keys: Vec<TaskKey> = (self.threads.iter())
            .filter(|(key, entry)| !entry.has_ended && !ran(**key))
            .map(|(key, _)| *key)
            .collect();
        let mut threads = Vec::with_capacity(keys.len());
        let unread = self.processes.iter();
        let unread = unread.filter(|(_, it)| it.invocation_reads.is_overdue(self.tick));
        for key in Vec::from_iter(unread.map(|(key, _)| *key)) {
            self.refresh_invocation(key, None);
        }
        for key in keys {
            threads.extend(match self.thread(key) {
                Some(it) if self.with_cgroups && it.process.cgroup.is_none() => {
                    self.describe(key, None)
                }
                known => known,
            });
        }
        threads
    }

    /// Reads how the accounting of a thread has changed, which was `busy` in this tick.
    pub fn read_delta(&mut self, key: TaskKey, wanted: ProcFields, busy: Duration) -> ProcCounters {
        let ids = self.current_ids(key);
        let Some(entry) = self.threads.get_mut(&key) else {
            return ProcCounters::default();
        };
        // Its start-up may reach into the tick after its birth.
        entry.born_in.take_if(|born| *born + 1 < self.tick);
        let ids = match ids {
            Some(ids) if !wanted.is_empty() && !entry.has_ended => ids,
            _ => return ProcCounters::default(),
        };
        entry.busy_since_stat += busy;
        let is_stat_due = entry.busy_since_stat >= BUSY_BETWEEN_STATS
            || entry.totals[ProcField::UserTime].is_none();
        let mut totals;
        if is_stat_due && wanted.intersects(ProcFields::IN_STAT) {
            let stat = self.procfs.thread_stat(ids);
            totals = self.procfs.thread_counters(ids, wanted, stat.as_ref());
            entry.busy_since_stat = Duration::ZERO;
        } else {
            totals = self.procfs.thread_counters(ids, wanted, None);
            totals.copy_from(&entry.totals, ProcFields::IN_STAT);
        }
        self.update_totals(key, totals)
    }

    /// After lost records any task may have ended or been renamed unseen. Those that `ran` are read
    /// again, and the others are dropped until they do.
    pub fn resync_after_loss(&mut self, ran: impl Fn(TaskKey) -> bool) {
        let keys: Vec<TaskKey> = self.threads.keys().copied().collect();
        for key in keys {
            if ran(key)
                && let Some(ids) = self.current_ids(key)
                && let Some(stat) = self.procfs.thread_stat(ids)
                && !stat::has_ended(&stat)
                && (self.threads.get(&key)).is_some_and(|it| it.started == stat::started(&stat))
            {
                self.set_name(key, ids, stat::name(&stat));
            } else {
                self.forget(key);
            }
        }
    }
}

//! What `/proc` adds to the table of tasks.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Ids, TaskId, Tasks};
use crate::source::{
    Thread,
    linux::{
        accounting::{Accounts, ProcField},
        cgroups::CgroupIds,
        proc::{self, IN_STAT},
    },
};

/// A process can change its user, and no record tells.
const TICKS_BETWEEN_USER_CHECKS: u64 = 8;
/// User and system time move in steps of 10 ms, so that a `stat` read sooner tells little.
const BUSY_BETWEEN_STATS: Duration = Duration::from_millis(4);

impl Tasks {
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

    /// How the kernel's accounting of a task that was `busy` in this tick has changed.
    pub fn take_accounts(&mut self, id: TaskId, busy: Duration) -> Accounts {
        if let Some(entry) = self.threads.get_mut(&id) {
            // Its start-up may reach into the next tick.
            entry.newborn_in.take_if(|born| *born + 1 < self.tick);
        }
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
}

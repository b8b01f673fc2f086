//! Finds the processes that have a name, without reading every process each tick.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{
    source::{
        Owner, TaskSample, Thread,
        linux::{
            accounting::{Accounts, ProcField},
            lineage::Lineage,
            proc::{self, Proc},
            setup::Setup,
        },
    },
    value::Absence,
};

/// The kernel keeps this many bytes of a name.
const NAME_BYTES: usize = 15;
/// A process mostly takes its name just after its birth. Older ones are asked this seldom.
const TICKS_BETWEEN_CHECKS: u32 = 5;

pub(super) struct Followed {
    pub name: String,
    /// For how many ticks each process has been known.
    ages: FxHashMap<u32, u32>,
}

impl Followed {
    pub fn new(name: String) -> Self {
        Self {
            name,
            ages: FxHashMap::default(),
        }
    }

    /// Whether the latest `find` was the first to see the process.
    pub fn is_newborn(&self, pid: u32) -> bool {
        self.ages.get(&pid) == Some(&0)
    }

    /// To be called once a tick.
    pub fn find(&mut self, proc: &Proc) -> Vec<u32> {
        let older = |pid: u32| {
            (
                pid,
                self.ages.get(&pid).map_or(0, |age| age.wrapping_add(1)),
            )
        };
        self.ages = proc
            .pids()
            .into_iter()
            .filter(|pid| *pid != std::process::id())
            .map(older)
            .collect();
        let kept =
            String::from_utf8_lossy(&self.name.as_bytes()[..self.name.len().min(NAME_BYTES)]);
        let is_due = |pid: u32, age: u32| {
            age < TICKS_BETWEEN_CHECKS || pid.wrapping_add(age).is_multiple_of(TICKS_BETWEEN_CHECKS)
        };
        let has_name = |pid: u32| {
            proc.thread_stat(pid, pid)
                .is_some_and(|stat| stat.comm == kept && !proc::has_ended(&stat))
        };
        self.ages
            .iter()
            .filter(|(pid, age)| is_due(**pid, **age) && has_name(**pid))
            .map(|(pid, _)| *pid)
            .collect()
    }
}

/// The tick in which these processes were found, and had no counters. `/proc` knows what a task has
/// done since its birth, which is the tick's share where `is_all_new` says so.
pub(super) fn first_tick(
    setup: &Setup,
    proc: &Proc,
    namesakes: &[u32],
    is_all_new: impl Fn(u32) -> bool,
    thread: impl Fn(u32) -> Option<Arc<Thread>>,
) -> Vec<TaskSample> {
    let sample = |owner: Owner, accounts: &Accounts| TaskSample {
        owner,
        cpu: None,
        busy_seconds: accounts.busy_seconds(),
        counts: setup.task_counts(Err(Absence::NotCounted), accounts),
    };
    let wanted = setup.stand_ins(true).and(ProcField::Runtime);
    let tasks = Lineage::of(namesakes.iter().copied()).tasks(proc);
    let mut samples = Vec::new();
    for threads in tasks.chunk_by(|(a, _), (b, _)| a == b) {
        let pid = threads[0].0;
        // Read first, so that it exceeds its threads' sum only by what has ended.
        let whole = proc.process_stat(pid).filter(|_| is_all_new(pid));
        let mut rest = whole.as_ref().map(proc::family_accounts);
        for (tid, thread) in threads
            .iter()
            .filter_map(|(_, tid)| Some((*tid, thread(*tid)?)))
        {
            let stat = whole.as_ref().and_then(|_| proc.thread_stat(pid, tid));
            let read = |stat| proc.thread_accounts(pid, tid, wanted, Some(stat));
            let accounts = stat.as_ref().map(read).unwrap_or_default();
            rest = rest.map(|rest| rest.since(&accounts));
            samples.push(sample(Owner::Thread(thread), &accounts));
        }
        let has_run =
            |rest: &Accounts| rest[ProcField::Faults].max(rest[ProcField::Runtime]) > Some(0);
        samples.extend(
            rest.filter(has_run)
                .map(|rest| sample(Owner::ShortLived, &rest)),
        );
    }
    samples
}

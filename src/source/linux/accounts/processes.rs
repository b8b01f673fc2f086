//! Each process's own totals, held against what rows have shown of it.
//!
//! A process's `stat` file includes its ended threads, and apart from those the children that it
//! has waited for. Whatever either exceeds the rows by was done unseen. An ended child's whole life
//! goes to its parent's totals, so the part that rows have shown is credited to the parent.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::source::linux::{
    host::{Host, SystemCalls},
    procfs::{
        ProcCounters, ProcField, ProcFields, Procfs, TaskIds,
        stat::{self, Stat},
    },
};

/// User and system time each move in steps of 10 ms, so their sum can be off by this much.
const TOLERANCE_NANOSECONDS: u64 = 20_000_000;
/// Reused ids could make a circle of parents.
const MAX_ANCESTORS: usize = 64;

/// How much of a process's past belongs to the interval in which it is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CountFrom {
    Birth,
    Now,
}

/// What a poll has found.
#[derive(Debug)]
pub(crate) enum ProcessState {
    /// It has not run since the last poll.
    Idle,
    Ran(Box<Stat>),
    /// It has run, and `/proc` now hides it, so that only its CPU time is known.
    Hidden,
    /// It has been reaped. Its counts are complete if it was last read as a zombie.
    Gone {
        is_complete: bool,
    },
}

/// What the processes that are gone have left behind.
#[derive(Debug, Default)]
pub(crate) struct EndedChildren {
    /// What each parent's children did unseen.
    pub by_parent: Vec<(u32, ProcCounters)>,
    /// The processes that may have had children whose accounting the kernel has dropped.
    pub dropping: Vec<u32>,
    /// Some of their work is in no known process's totals.
    pub any_lost: bool,
    /// Some process has ended, seen or not, and so may have left orphans.
    pub any_ended: bool,
}

/// The accounts of some processes.
#[derive(Debug)]
pub(crate) struct ProcessAccounts {
    procfs: Procfs,
    calls: Arc<dyn SystemCalls>,
    live: FxHashMap<u32, Account>,
    /// Those found gone since the last `ended_children`.
    gone: Vec<(u32, Account)>,
    has_new_zombie: bool,
    /// Those that have run since the last `ended_children`, and ignore their children's ends.
    dropping: Vec<u32>,
}

/// One process's totals.
#[derive(Debug, Default)]
struct Account {
    /// In clock ticks since boot; none until its `stat` has been read.
    started: Option<u64>,
    parent: u32,
    own: ProcCounters,
    /// `own` before the latest poll, if it then had several threads.
    before_with_threads: Option<ProcCounters>,
    has_threads: bool,
    /// The part of `own` that rows have shown, or that came before the first interval.
    own_shown: ProcCounters,
    children: ProcCounters,
    children_shown: ProcCounters,
    is_zombie: bool,
    /// Its `stat` could not be read at the latest poll, so `own` has only its CPU time up to date.
    is_hidden: bool,
}

impl ProcessAccounts {
    pub fn new(host: &Host) -> Self {
        Self {
            procfs: Procfs::new(&host.roots),
            calls: host.calls.clone(),
            live: FxHashMap::default(),
            gone: Vec::new(),
            has_new_zombie: false,
            dropping: Vec::new(),
        }
    }

    pub fn pids(&self) -> Vec<u32> {
        self.live.keys().copied().collect()
    }

    pub fn contains(&self, pid: u32) -> bool {
        self.live.contains_key(&pid)
    }

    /// Whether `/proc` hid the process when it last ran.
    pub fn is_hidden(&self, pid: u32) -> bool {
        self.live.get(&pid).is_some_and(|it| it.is_hidden)
    }

    /// Opens a process's account, and returns its `stat`. None if it is gone or hidden.
    pub fn insert(&mut self, pid: u32, from: CountFrom) -> Option<Stat> {
        let runtime = self.calls.process_runtime(pid)?;
        let stat = self.procfs.process_stat(pid)?;
        let mut account = Account {
            own_shown: ProcCounters::ZERO,
            children_shown: ProcCounters::ZERO,
            ..Account::default()
        };
        account.update(&stat, runtime);
        match from {
            CountFrom::Birth => self.note_state(&stat),
            CountFrom::Now => {
                account.own_shown = account.own;
                account.children_shown = account.children;
            }
        }
        self.live.insert(pid, account);
        Some(stat)
    }

    /// Opens an account from now on without reading a file. The first time that the process runs,
    /// only its CPU time is known.
    pub fn insert_unread(&mut self, pid: u32) {
        let mut own = ProcCounters::default();
        own[ProcField::Runtime] = self.calls.process_runtime(pid);
        let account = Account {
            own,
            own_shown: own,
            ..Account::default()
        };
        self.live.insert(pid, account);
    }

    /// Reads the files of unread processes for at most so long, so that all of what they do next is
    /// known.
    pub fn read_unread(&mut self, budget: Duration) {
        let began = Instant::now();
        for (pid, account) in self.live.iter_mut().filter(|(_, it)| it.started.is_none()) {
            if began.elapsed() >= budget {
                return;
            }
            // One that has run meanwhile keeps that time for its next poll.
            if let Some(stat) = self.procfs.process_stat(*pid)
                && let Some(runtime) = self.calls.process_runtime(*pid)
                && Some(runtime) == account.own[ProcField::Runtime]
            {
                account.update(&stat, runtime);
                account.own_shown = account.own;
            }
        }
    }

    /// Closes the account of a process that should not have had one.
    pub fn remove(&mut self, pid: u32) {
        self.live.remove(&pid);
    }

    /// Asks for a process's CPU time, which is one cheap system call, and reads its `stat` if that
    /// has risen. Its threads must be read after this.
    pub fn poll(&mut self, pid: u32) -> ProcessState {
        let Some(account) = self.live.get_mut(&pid) else {
            return ProcessState::Gone { is_complete: false };
        };
        account.before_with_threads = account.has_threads.then_some(account.own);
        let Some(runtime) = self.calls.process_runtime(pid) else {
            return self.close(pid);
        };
        if Some(runtime) == account.own[ProcField::Runtime] {
            return ProcessState::Idle;
        }
        let stat = self.procfs.process_stat(pid);
        if stat.is_none()
            && Some(runtime) > account.own[ProcField::Runtime]
            && self.calls.process_runtime(pid).is_some()
        {
            account.own[ProcField::Runtime] = Some(runtime);
            account.is_hidden = true;
            return ProcessState::Hidden;
        }
        let Some(stat) = stat.filter(|stat| account.is_of(stat, runtime)) else {
            return self.close(pid);
        };
        account.update(&stat, runtime);
        self.note_state(&stat);
        ProcessState::Ran(Box::new(stat))
    }

    fn note_state(&mut self, stat: &Stat) {
        self.has_new_zombie |= stat::process_has_ended(stat);
        if stat::ignores_children(stat) {
            self.dropping.push(stat.pid as u32);
        }
    }

    fn close(&mut self, pid: u32) -> ProcessState {
        let account = self.live.remove(&pid).unwrap_or_default();
        let is_complete = account.is_zombie;
        self.gone.push((pid, account));
        ProcessState::Gone { is_complete }
    }

    /// Records that a thread's row shows this change in its accounting, unless the change is false.
    ///
    /// It is false where another thread has exec'd: that one takes over the main thread's id and
    /// start time, and brings its own totals.
    pub fn show(&mut self, ids: TaskIds, change: &ProcCounters) -> bool {
        let Some(account) = self.live.get_mut(&ids.pid) else {
            return true;
        };
        if ids.is_main_thread()
            && let Some(before) = account.before_with_threads
            && exceeds(change, &account.own.since(&before))
            // The thread was read later than its process, which may explain that.
            && let Some(runtime) = self.calls.process_runtime(ids.pid)
            && let Some(stat) = self.procfs.process_stat(ids.pid)
            && exceeds(change, &own_totals(&stat, runtime).since(&before))
        {
            return false;
        }
        account.own_shown = account.own_shown.plus(&change.or(&ProcCounters::ZERO));
        true
    }

    /// What a process has done that no row has shown.
    pub fn unshown(&self, pid: u32) -> ProcCounters {
        (self.live.get(&pid)).map_or_else(ProcCounters::default, |it| it.own.since(&it.own_shown))
    }

    /// The same, which counts as shown from now on.
    pub fn take_unshown(&mut self, pid: u32) -> ProcCounters {
        match self.live.get_mut(&pid) {
            Some(account) if account.is_hidden => {
                let mut known = ProcCounters::default();
                known.copy_from(
                    &take(&account.own, &mut account.own_shown),
                    ProcFields::RUNTIME,
                );
                known
            }
            Some(account) => take(&account.own, &mut account.own_shown),
            None => ProcCounters::default(),
        }
    }

    /// As `take_unshown`, once its live threads have been shown, if the rest is more than rounding.
    pub fn take_ended_threads(&mut self, pid: u32) -> Option<ProcCounters> {
        let unshown = self.unshown(pid);
        let ran_hidden = self.is_hidden(pid) && unshown[ProcField::Runtime] > Some(0);
        (ran_hidden || is_work(&unshown)).then(|| self.take_unshown(pid))
    }

    /// Ends an interval, in which every process has been polled.
    pub fn ended_children(&mut self) -> EndedChildren {
        let mut ended = EndedChildren {
            dropping: mem::take(&mut self.dropping),
            any_lost: false,
            any_ended: mem::take(&mut self.has_new_zombie),
            by_parent: Vec::new(),
        };
        let mut is_reliable = true;
        self.close_reaped_since_poll();
        while !self.gone.is_empty() {
            ended.any_ended = true;
            let gone: FxHashMap<u32, Account> = self.gone.drain(..).collect();
            for account in gone.values() {
                // An unread process's whole life is now in the totals of a parent that is unknown.
                is_reliable &= account.started.is_some();
                ended.any_lost |= !self.credit(account, &gone) && !account.is_zombie;
            }
            self.find_new_parents(&gone);
            self.close_reaped_since_poll();
        }
        for (pid, account) in &mut self.live {
            if is_work(&account.children.since(&account.children_shown)) {
                let unseen = take(&account.children, &mut account.children_shown);
                ended.by_parent.push((*pid, unseen));
                ended.any_ended = true;
            }
        }
        if !is_reliable {
            ended.by_parent.clear();
        }
        ended
    }

    /// Finds the children that were alive at their poll, and yet are in their parent's totals.
    fn close_reaped_since_poll(&mut self) {
        let has_reaped = |it: &Account| it.children.since(&it.children_shown).has_faults();
        let parents = self.live.iter().filter(|(_, account)| has_reaped(account));
        let parents: FxHashSet<u32> = parents.map(|(pid, _)| *pid).collect();
        let mut reaped = Vec::new();
        for (pid, account) in &self.live {
            if parents.contains(&account.parent) && self.calls.process_runtime(*pid).is_none() {
                reaped.push(*pid);
            }
        }
        for pid in reaped {
            self.close(pid);
        }
    }

    /// Credits what was shown of an ended process to whoever has waited for it: its parent, or for
    /// an orphan an ancestor. Returns whether the parent has.
    fn credit(&mut self, child: &Account, gone: &FxHashMap<u32, Account>) -> bool {
        let mut left = child
            .own_shown
            .plus(&child.children_shown)
            .or(&ProcCounters::ZERO);
        let mut pid = living_parent(child.parent, gone);
        for generation in 0..MAX_ANCESTORS {
            let Some(account) = self.live.get_mut(&pid) else {
                break;
            };
            // It may have waited since its poll.
            if let Some(stat) = self.procfs.process_stat(pid)
                && account.started == Some(stat.starttime)
            {
                account.children = stat::counters_of_children(&stat);
            }
            let room = account.children.since(&account.children_shown);
            let taken = left.min(&room.plus(&rounding())).or(&ProcCounters::ZERO);
            if room.has_faults() {
                account.children_shown = account.children_shown.plus(&taken);
                left = left.since(&taken);
            }
            if !left.has_faults() {
                return generation == 0;
            }
            // It may have ended since its poll, and its own parent too.
            pid = living_parent(account.parent, gone);
        }
        false
    }

    fn find_new_parents(&mut self, gone: &FxHashMap<u32, Account>) {
        for (pid, account) in &mut self.live {
            if gone.contains_key(&account.parent) {
                account.parent = match self.procfs.thread_stat(TaskIds::main_thread(*pid)) {
                    Some(stat) => stat.ppid as u32,
                    None => living_parent(account.parent, gone),
                };
            }
        }
    }
}

impl Account {
    /// Whether the id has not been reused.
    fn is_of(&self, stat: &Stat, runtime: u64) -> bool {
        match self.started {
            Some(started) => started == stat.starttime,
            None => Some(runtime) > self.own[ProcField::Runtime],
        }
    }

    fn update(&mut self, stat: &Stat, runtime: u64) {
        self.started = Some(stat.starttime);
        self.parent = stat.ppid as u32;
        self.own = own_totals(stat, runtime);
        self.has_threads = stat.num_threads > 1;
        self.children = stat::counters_of_children(stat);
        self.children_shown = self.children_shown.or(&self.children);
        self.is_zombie = stat::process_has_ended(stat);
        self.is_hidden = false;
    }
}

fn own_totals(stat: &Stat, runtime: u64) -> ProcCounters {
    let mut totals = stat::counters(stat);
    totals[ProcField::Runtime] = Some(runtime);
    totals
}

/// What `totals` have beyond what was `shown`, which then has that too. Where more was shown than
/// the totals have yet, that is set against the next interval.
fn take(totals: &ProcCounters, shown: &mut ProcCounters) -> ProcCounters {
    let unshown = totals.since(shown);
    *shown = shown.plus(&unshown).or(totals);
    unshown
}

/// Whether a difference of totals is more than their rounding.
fn is_work(difference: &ProcCounters) -> bool {
    difference.has_faults() || difference[ProcField::Runtime] > Some(TOLERANCE_NANOSECONDS)
}

/// How far a process's totals of its children can fall short of what those were seen to do.
fn rounding() -> ProcCounters {
    let mut rounding = ProcCounters::ZERO;
    rounding[ProcField::Runtime] = Some(TOLERANCE_NANOSECONDS);
    rounding
}

fn exceeds(part: &ProcCounters, whole: &ProcCounters) -> bool {
    let excess = part.since(whole);
    excess.has_faults() || excess[ProcField::Runtime] > Some(0)
}

/// The first process, from this one up, that is not among those `gone`.
fn living_parent(mut pid: u32, gone: &FxHashMap<u32, Account>) -> u32 {
    for _ in 0..MAX_ANCESTORS {
        match gone.get(&pid) {
            Some(account) => pid = account.parent,
            None => break,
        }
    }
    pid
}

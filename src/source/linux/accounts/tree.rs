//! The accounting of some processes and their descendants, as one running total.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use super::{
    orphans::OrphanWatch,
    processes::{CountFrom, ProcessAccounts, ProcessState},
};
use crate::{
    problem::Problem,
    source::linux::{
        host::Host,
        procfs::{ProcCounters, ProcField, ProcessTree, Procfs},
    },
};

/// A process's last counts can be lost, so this bounds the loss.
const POLL_PERIOD: Duration = Duration::from_millis(100);

/// The accounting of running processes between a start and a finish.
#[derive(Debug)]
pub(crate) struct TreeMeter {
    accounting: Arc<Mutex<TreeAccounting>>,
    /// Dropping it ends the thread that polls.
    _polling: Sender<()>,
}

impl TreeMeter {
    /// If there are no counters, it `polls` meanwhile, on a thread of its own. A process may then
    /// be gone at the finish.
    pub fn start(host: &Host, pids: &[u32], polls: bool) -> Self {
        let tree = ProcessTree::of(pids.iter().copied());
        let accounting = Arc::new(Mutex::new(TreeAccounting::start(host, tree)));
        let (sender, stopped) = mpsc::channel();
        if polls {
            let accounting = accounting.clone();
            // Without the thread, less is known of a process that ends, and the total says so.
            let _ = thread::Builder::new()
                .name("accounting".into())
                .spawn(move || {
                    while stopped.recv_timeout(POLL_PERIOD) == Err(RecvTimeoutError::Timeout) {
                        accounting
                            .lock()
                            .unwrap_or_else(PoisonError::into_inner)
                            .poll();
                    }
                });
        }
        Self {
            accounting,
            _polling: sender,
        }
    }

    /// The total, and why it may lack something.
    pub fn finish(self) -> (ProcCounters, Option<Problem>) {
        let mut accounting = self
            .accounting
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        accounting.poll();
        (accounting.total, accounting.problem.take())
    }
}

/// A total of times and faults. Switches and waiting are kept per thread, and end with it.
#[derive(Debug)]
struct TreeAccounting {
    procfs: Procfs,
    tree: ProcessTree,
    accounts: ProcessAccounts,
    orphans: OrphanWatch,
    total: ProcCounters,
    /// Why the total may lack something.
    problem: Option<Problem>,
}

impl TreeAccounting {
    /// Starts from zero.
    fn start(host: &Host, mut tree: ProcessTree) -> Self {
        let procfs = Procfs::new(&host.roots);
        let mut orphans = OrphanWatch::new(host);
        tree.members().iter().for_each(|pid| orphans.add(*pid));
        tree.refresh(&procfs);
        let mut accounts = ProcessAccounts::new(host);
        for pid in tree.members() {
            accounts.insert(*pid, CountFrom::Now);
        }
        let mut total = ProcCounters::ZERO;
        for field in [
            ProcField::RunWait,
            ProcField::Switches,
            ProcField::Migrations,
        ] {
            total[field] = None;
        }
        Self {
            procfs,
            tree,
            accounts,
            orphans,
            total,
            problem: None,
        }
    }

    /// Adds what has happened since the last call. What a process does between the last call and
    /// its end is lost, unless its parent is in the tree.
    fn poll(&mut self) {
        for pid in self.accounts.pids() {
            if let ProcessState::Ran(_) = self.accounts.poll(pid) {
                self.add_unshown(pid);
            }
        }
        let born = self.tree.refresh(&self.procfs);
        for pid in self.tree.members().clone() {
            if !self.accounts.contains(pid) && self.accounts.insert(pid, CountFrom::Birth).is_some()
            {
                self.add_unshown(pid);
            }
        }
        let ended = self.accounts.ended_children();
        for (_, unseen) in &ended.by_parent {
            self.total = self.total.plus(unseen);
        }
        if let Some(problem) = self.orphans.check(&born, ended.any_ended) {
            self.problem = Some(problem);
        } else if ended.any_lost && self.problem.is_none() {
            self.problem = Some(Problem::UnseenDescendants { orphan: None });
        }
    }

    fn add_unshown(&mut self, pid: u32) {
        self.total = self.total.plus(&self.accounts.take_unshown(pid));
    }
}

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
/// The period doubles from this one, so that a short program is seen too.
const FIRST_POLL_PERIOD: Duration = Duration::from_millis(2);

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
                    let mut period = FIRST_POLL_PERIOD;
                    while stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                        period = POLL_PERIOD.min(2 * period);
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

    /// The total since the start.
    pub fn read(&self) -> PolledTotal {
        let mut accounting = self
            .accounting
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        accounting.poll();
        accounting.polled.clone()
    }
}

/// A total of times and faults. Switches and waiting are kept per thread, and end with it.
#[derive(Clone, Debug, Default)]
pub(crate) struct PolledTotal {
    pub total: ProcCounters,
    /// Why the total may lack something.
    pub problem: Option<Problem>,
    /// Some process had the kernel drop its children's accounting.
    pub drops_children: bool,
}

/// The accounts of a tree of processes.
#[derive(Debug)]
struct TreeAccounting {
    procfs: Procfs,
    tree: ProcessTree,
    accounts: ProcessAccounts,
    orphans: OrphanWatch,
    polled: PolledTotal,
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
            ProcField::VoluntarySwitches,
            ProcField::InvoluntarySwitches,
            ProcField::Migrations,
            ProcField::ReadBytes,
            ProcField::WriteBytes,
        ] {
            total[field] = None;
        }
        Self {
            procfs,
            tree,
            accounts,
            orphans,
            polled: PolledTotal {
                total,
                ..PolledTotal::default()
            },
        }
    }

    /// Adds what has happened since the last call. What a process does between the last call and
    /// its end is lost, unless its parent is in the tree.
    fn poll(&mut self) {
        // Listed first: an orphan is taken for a stranger unless its parent's end is known by then.
        let born = self.tree.refresh(&self.procfs);
        for pid in self.accounts.pids() {
            match self.accounts.poll(pid) {
                ProcessState::Ran(_) => self.add_unshown(pid),
                ProcessState::Hidden => self.polled.problem = Some(Problem::HiddenProcesses),
                ProcessState::Idle | ProcessState::Gone { .. } => {}
            }
        }
        for pid in self.tree.members().clone() {
            if !self.accounts.contains(pid) && self.accounts.insert(pid, CountFrom::Birth).is_some()
            {
                self.add_unshown(pid);
            }
        }
        let ended = self.accounts.ended_children();
        for (_, unseen) in &ended.by_parent {
            self.polled.total = self.polled.total.plus(unseen);
        }
        self.polled.drops_children |= !ended.dropping.is_empty();
        if self.polled.drops_children {
            self.polled.problem = Some(Problem::DroppedChildren);
        } else if let Some(problem) = self.orphans.check(&born, ended.any_ended) {
            self.polled.problem = Some(problem);
        } else if ended.any_lost && self.polled.problem.is_none() {
            self.polled.problem = Some(Problem::UnseenDescendants { orphan: None });
        }
    }

    fn add_unshown(&mut self, pid: u32) {
        self.polled.total = self.polled.total.plus(&self.accounts.take_unshown(pid));
    }
}

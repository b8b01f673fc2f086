//! The watched processes, and what their own totals show that their threads' rows do not.

use std::{collections::BTreeMap, sync::Arc};

use super::rows::TickRows;
use crate::{
    problem::Problem,
    source::{
        Owner, Process,
        linux::{
            accounts::{CountFrom, OrphanWatch, ProcessAccounts, ProcessState},
            host::Host,
            open::TaskOpenError,
            procfs::{ProcCounters, stat::Stat},
            tasks::TaskTable,
        },
    },
};

/// How a process's threads and children are counted while they have no rows.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum ProcessCoverage {
    /// By inherited counters.
    Counters,
    /// By its accounting, since it has no counters for this reason.
    Accounting(TaskOpenError),
    /// By counters if a thread with counters created them, and otherwise not at all.
    Mixed,
}

/// One process of the tree.
pub(super) struct WatchedProcess {
    pub description: Arc<Process>,
    pub coverage: ProcessCoverage,
    /// It was taken for an orphan of the tree by its stack and time, which is no proof.
    pub is_adopted: bool,
    /// Where its stack began when it was last seen alive. Each exec picks that at random, and a
    /// fork keeps it.
    stack: u64,
    /// Its CPU time has risen in this tick, or it is gone.
    pub has_changed: bool,
    /// Its ended children have had a row.
    has_children_row: bool,
    /// Set once it has been reaped, to whether its last counts had been read.
    gone: Option<bool>,
}

/// The processes of the tree, with their accounts.
pub(super) struct ProcessSet {
    pub by_pid: BTreeMap<u32, WatchedProcess>,
    pub accounts: ProcessAccounts,
    pub orphans: OrphanWatch,
}

impl WatchedProcess {
    pub fn is_gone(&self) -> bool {
        self.gone.is_some()
    }
}

impl ProcessSet {
    pub fn new(host: &Host) -> Self {
        Self {
            by_pid: BTreeMap::new(),
            accounts: ProcessAccounts::new(host),
            orphans: OrphanWatch::new(host),
        }
    }

    /// Adds a process, unless it is known or gone.
    pub fn insert(
        &mut self,
        tasks: &mut TaskTable,
        pid: u32,
        coverage: ProcessCoverage,
        from: CountFrom,
    ) {
        if !self.by_pid.contains_key(&pid)
            && let Some(stat) = self.accounts.insert(pid, from)
        {
            let process = WatchedProcess {
                description: tasks.describe_process(pid, &stat),
                coverage,
                is_adopted: false,
                stack: stat.startstack,
                has_changed: true,
                has_children_row: false,
                gone: None,
            };
            self.by_pid.insert(pid, process);
        }
    }

    pub fn any_hidden(&self) -> bool {
        self.by_pid.keys().any(|pid| self.accounts.is_hidden(*pid))
    }

    /// Whether a process runs the same exec of a program as one of these. The kernel gives 0 for the
    /// stack of a process that has exited or is off limits.
    pub fn has_fork(&self, stat: &Stat) -> bool {
        let mut processes = self.by_pid.values();
        stat.startstack != 0
            && processes.any(|it| it.stack == stat.startstack && *it.description.name == stat.comm)
    }

    pub fn remove(&mut self, pid: u32) {
        self.by_pid.remove(&pid);
        self.accounts.remove(pid);
    }

    /// Reads the totals of the processes that have run. Their threads are read after this.
    pub fn poll(&mut self, tasks: &mut TaskTable) {
        for (pid, process) in self.by_pid.iter_mut().filter(|(_, it)| !it.is_gone()) {
            let state = self.accounts.poll(*pid);
            process.has_changed = !matches!(state, ProcessState::Idle);
            match state {
                ProcessState::Idle | ProcessState::Hidden => {}
                ProcessState::Ran(stat) => {
                    process.description = tasks.describe_process(*pid, &stat);
                    if stat.startstack != 0 {
                        process.stack = stat.startstack;
                    }
                }
                ProcessState::Gone { is_complete } => process.gone = Some(is_complete),
            }
        }
    }

    /// Adds rows for ended threads and children that no counter has seen, and marks the processes
    /// whose work is in the `short-lived` row. `born` are the new processes outside the tree.
    ///
    /// Returns what the accounting has for ended children which counters should have seen.
    pub fn finish_tick(&mut self, rows: &mut TickRows<'_>, born: &[Stat]) -> ProcCounters {
        for (pid, process) in &mut self.by_pid {
            if let Some(unshown) = self.accounts.take_ended_threads(*pid) {
                if self.accounts.is_hidden(*pid) {
                    rows.warnings.push(Problem::HiddenProcesses);
                }
                let owner = Owner::Process(process.description.clone());
                match &process.coverage {
                    ProcessCoverage::Accounting(why) => {
                        rows.add_accounted(owner, why.absence(), &unshown)
                    }
                    ProcessCoverage::Mixed => rows.note_lost(owner),
                    ProcessCoverage::Counters if rows.short_lived_time > 0 => {
                        rows.note_counted_elsewhere(owner);
                    }
                    ProcessCoverage::Counters => {}
                }
            }
        }
        let ended = self.accounts.ended_children();
        let mut gone_with_counters = false;
        let (mut any_accounted, mut any_refused) = (false, false);
        for process in self.by_pid.values() {
            let has_counters = process.coverage == ProcessCoverage::Counters;
            gone_with_counters |= has_counters && process.is_gone();
            any_accounted |= !has_counters;
            // A followed process that has just been found is about to get counters.
            any_refused |= !has_counters
                && process.coverage != ProcessCoverage::Accounting(TaskOpenError::Ended);
        }
        let mut covered = ProcCounters::ZERO;
        for (pid, unseen) in ended.by_parent {
            let Some(parent) = self.by_pid.get_mut(&pid) else {
                continue;
            };
            let owner = Owner::EndedChildren(parent.description.clone());
            match &parent.coverage {
                ProcessCoverage::Counters => covered = covered.plus(&unseen),
                // A child that had counters would be in two rows.
                ProcessCoverage::Accounting(why) if !gone_with_counters => {
                    rows.add_accounted(owner, why.absence(), &unseen);
                    parent.has_children_row = true;
                }
                ProcessCoverage::Accounting(_) | ProcessCoverage::Mixed => rows.note_lost(owner),
            }
        }
        if any_accounted {
            let lost = (ended.any_lost).then_some(Problem::UnseenDescendants { orphan: None });
            let dropped = (!ended.dropping.is_empty()).then_some(Problem::DroppedChildren);
            if let Some(problem) = self
                .orphans
                .check(born, ended.any_ended)
                .or(dropped)
                .or(lost)
            {
                rows.note_lost(Owner::ShortLived);
                rows.warnings.extend(any_refused.then_some(problem));
            }
        }
        self.remove_gone(rows);
        covered
    }

    fn remove_gone(&mut self, rows: &mut TickRows<'_>) {
        let any_counters =
            (self.by_pid.values()).any(|it| it.coverage == ProcessCoverage::Counters);
        for (_, process) in self.by_pid.extract_if(.., |_, it| it.is_gone()) {
            if process.gone == Some(true) || process.coverage == ProcessCoverage::Counters {
                continue;
            }
            // Its last counts are in its parent's totals, which are not shown if that has counters.
            let mut owners = vec![Owner::Process(process.description.clone())];
            if process.has_children_row {
                owners.push(Owner::EndedChildren(process.description));
            }
            for owner in owners {
                if any_counters {
                    rows.note_lost(owner);
                } else {
                    rows.note_counted_elsewhere(owner);
                }
            }
        }
    }
}

//! The signs that a tree of processes has an orphan which was never seen with its parent.
//!
//! `/proc` does not say whom such a process descends from. It only becomes the child of a *reaper*:
//! init, or an ancestor that has asked for orphans, as a user's systemd has.

use std::collections::BTreeMap;

use crate::{
    problem::Problem,
    source::linux::{
        host::Host,
        procfs::{
            ProcField, Procfs,
            stat::{self, Stat},
        },
    },
};

const INIT: u32 = 1;

/// The possible reapers of some processes, and the possible orphans among their children.
#[derive(Debug)]
pub(crate) struct OrphanWatch {
    host: Host,
    procfs: Procfs,
    /// Each with the faults of the children that it has waited for.
    reapers: BTreeMap<u32, Option<u64>>,
    /// The users of the processes.
    users: Vec<u32>,
    /// Each with its CPU time.
    candidates: BTreeMap<u32, u64>,
    /// One of the processes ended in the last interval. An orphan can show only in the next.
    had_exit: bool,
}

impl OrphanWatch {
    pub fn new(host: &Host) -> Self {
        Self {
            host: host.clone(),
            procfs: Procfs::new(&host.roots),
            reapers: BTreeMap::new(),
            users: Vec::new(),
            candidates: BTreeMap::new(),
            had_exit: false,
        }
    }

    /// Adds a process's reapers. The kernel does not show which ancestors are, so this takes those
    /// outside its session.
    pub fn add(&mut self, pid: u32) {
        let Some(root) = self.procfs.process_stat(pid) else {
            return;
        };
        self.users
            .extend(self.procfs.uid(pid).filter(|it| !self.users.contains(it)));
        self.reapers
            .entry(INIT)
            .or_insert(reaped_faults(&self.procfs, INIT));
        let mut parent = root.ppid as u32;
        while !self.reapers.contains_key(&parent)
            && let Some(ancestor) = self.procfs.process_stat(parent)
        {
            if ancestor.session != root.session {
                self.reapers
                    .insert(parent, reaped_faults(&self.procfs, parent));
            }
            parent = ancestor.ppid as u32;
        }
    }

    /// Whether a process's parent may have got it as an orphan.
    pub fn may_be_orphan(&self, stat: &Stat) -> bool {
        self.reapers.contains_key(&(stat.ppid as u32))
    }

    /// Ends an interval in which these other processes were `born`. Returns why orphans may have
    /// done some of its work, if they may have.
    pub fn check(&mut self, born: &[Stat], had_exit: bool) -> Option<Problem> {
        let may_have_orphans = std::mem::replace(&mut self.had_exit, had_exit) || had_exit;
        let mut problem = None;
        for (pid, faults) in &mut self.reapers {
            let now = reaped_faults(&self.procfs, *pid);
            if std::mem::replace(faults, now) != now && may_have_orphans {
                problem = Some(Problem::UnseenDescendants { orphan: None });
            }
        }
        for stat in born.iter().filter(|_| may_have_orphans) {
            let (pid, user) = (stat.pid as u32, self.procfs.uid(stat.pid as u32));
            if self.may_be_orphan(stat) && user.is_some_and(|it| self.users.contains(&it)) {
                self.candidates.insert(pid, 0);
            }
        }
        self.candidates.retain(|pid, runtime| {
            let now = self.host.calls.process_runtime(*pid);
            if now != Some(*runtime) {
                problem = Some(Problem::UnseenDescendants { orphan: Some(*pid) });
            }
            *runtime = now.unwrap_or(0);
            now.is_some()
        });
        problem
    }
}

fn reaped_faults(procfs: &Procfs, pid: u32) -> Option<u64> {
    stat::counters_of_children(&procfs.process_stat(pid)?)[ProcField::Faults]
}

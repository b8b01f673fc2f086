//! One watched thread.

use std::sync::Arc;

use rustix::io::Errno;

use super::offspring::{Difference, share_out};
use crate::{
    plan::GroupPlan,
    problem::Problem,
    source::{
        Process, Thread,
        linux::{
            accounting::{Accounts, ProcField, Wanted},
            counters::{Counters, Observed},
            group::{Attach, Group},
            lineage::TaskIds,
            proc,
            proc::Proc,
            setup::Setup,
        },
    },
    value::Absence,
};

/// Why a thread has no counters.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Lack {
    Descriptors,
    Refused(Problem),
}

impl Lack {
    fn absence(&self) -> Absence {
        match self {
            Self::Descriptors => Absence::NotCounted,
            Self::Refused(problem) => problem.absence(),
        }
    }
}

/// How to open a thread's counters.
pub(super) struct Outfit<'a> {
    pub setup: &'a Setup,
    /// The groups that it gets for itself alone, beside the inherited ones.
    pub own_groups: &'a [GroupPlan],
    pub from_exec: bool,
    /// Descriptors left.
    pub room: usize,
}

impl Outfit<'_> {
    /// The error is none for a thread that has ended.
    fn open(&mut self, (pid, tid): TaskIds, inherit: bool) -> Result<Counters, Option<Lack>> {
        let attach = Attach::Task {
            tid,
            inherit,
            from_exec: self.from_exec,
        };
        let opened = match inherit {
            true => Counters::open(self.setup, self.setup.task_groups(), attach),
            false => Counters::open(self.setup, self.own_groups, attach),
        };
        let counters = opened.map_err(|refused| match refused.errno {
            Errno::SRCH => None,
            Errno::MFILE => Some(Lack::Descriptors),
            Errno::ACCESS => Some(Lack::Refused(Problem::ForeignTask {
                access: self.setup.machine.access,
                pid,
            })),
            _ => Some(Lack::Refused(refused.problem)),
        })?;
        self.room = self.room.saturating_sub(counters.descriptors());
        Ok(counters)
    }

    pub fn descriptors_each(&self, inherit: bool) -> usize {
        let size = |group: &GroupPlan| group.members.len();
        let inherited = if inherit {
            self.setup.task_groups().map(size).sum()
        } else {
            0
        };
        inherited + self.own_groups.iter().map(size).sum::<usize>()
    }
}

pub(super) struct Member {
    pub thread: Arc<Thread>,
    pub ended: bool,
    /// These count the thread with all that it creates, and so outlive it. A thread born later has
    /// none: it is within its creator's.
    inherited: Option<Counters>,
    own: Result<Counters, Lack>,
    offspring: Difference,
    totals: Accounts,
    /// It was exiting when last seen. Its counters may have stopped before it was gone.
    exiting: bool,
    /// Its counters were known to be attached while its process had this name and user.
    attached_as: Option<Arc<Process>>,
}

/// A member's tick.
pub(super) struct Turnout {
    pub own: Result<Observed, Absence>,
    pub with_offspring: Option<Observed>,
    pub accounts: Accounts,
}

impl Turnout {
    pub fn ran(&self) -> bool {
        self.own
            .as_ref()
            .map_or(self.accounts[ProcField::Runtime] > Some(0), |own| {
                own.time > 0
            })
    }
}

impl Member {
    /// With disabled counters. None if the thread has ended.
    pub fn open(
        outfit: &mut Outfit<'_>,
        proc: &Proc,
        process: &Arc<Process>,
        tid: u32,
        inherit: bool,
    ) -> Option<Self> {
        let ids = (process.pid, tid);
        let stat = proc
            .thread_stat(process.pid, tid)
            .filter(|stat| !proc::has_ended(stat))?;
        let opened = match &outfit.setup.blocked {
            Some(problem) => Err(Some(Lack::Refused(problem.clone()))),
            None if outfit.room < outfit.descriptors_each(inherit) => Err(Some(Lack::Descriptors)),
            None => inherit
                .then(|| outfit.open(ids, true))
                .transpose()
                .and_then(|inherited| Ok((inherited, outfit.open(ids, false)?))),
        };
        let (inherited, own) = match opened {
            Ok((inherited, own)) => (inherited, Ok(own)),
            Err(lack) => (None, Err(lack?)),
        };
        let mut member = Self {
            thread: Arc::new(proc::thread(&stat, process)),
            ended: false,
            inherited,
            own,
            offspring: Difference::default(),
            totals: Accounts::default(),
            exiting: false,
            attached_as: None,
        };
        member.totals =
            proc.thread_accounts(process.pid, tid, member.wanted(outfit.setup), Some(&stat));
        Some(member)
    }

    /// For one born under a thread without counters, which nothing has accounted for so far.
    pub fn count_from_birth(&mut self) {
        self.totals = Accounts::ZERO;
    }

    fn wanted(&self, setup: &Setup) -> Wanted {
        match self.own {
            Ok(_) => setup.stand_ins(false),
            Err(_) => setup.stand_ins(true).and(ProcField::Runtime),
        }
    }

    pub fn lack(&self) -> Option<&Lack> {
        self.own.as_ref().err().filter(|_| !self.ended)
    }

    pub fn has_inherited(&self) -> bool {
        self.inherited.is_some()
    }

    /// Its own counters start first and are read last, so they never seem to fall short of the
    /// inherited ones for that reason.
    pub fn enable(&mut self) {
        self.own
            .iter_mut()
            .chain(&mut self.inherited)
            .for_each(Counters::enable);
    }

    pub fn disable(&mut self) {
        self.inherited
            .iter_mut()
            .chain(&mut self.own)
            .for_each(Counters::disable);
    }

    /// `process` gives the thread's process as it is now.
    pub fn take(
        &mut self,
        setup: &Setup,
        proc: &mut Proc,
        process: impl FnOnce(&mut Proc) -> Option<Arc<Process>>,
    ) -> Turnout {
        let with_offspring = self
            .inherited
            .as_mut()
            .and_then(|counters| counters.take(setup));
        let mut own = match &mut self.own {
            _ if self.ended => Ok(Observed::nothing(setup)),
            Ok(counters) => counters.take(setup).ok_or(Absence::NotCounted),
            Err(lack) => Err(lack.absence()),
        };
        let mut accounts = Accounts::ZERO;
        if !self.ended && (self.exiting || !own.as_ref().is_ok_and(|own| own.time == 0)) {
            accounts = self.refresh(setup, proc, process);
            if self.was_detached(setup) {
                let (pid, tid) = (self.thread.process.pid, self.thread.tid);
                self.own = Err(Lack::Refused(Problem::PrivilegedExec));
                let stat = proc.thread_stat(pid, tid);
                self.totals = proc.thread_accounts(pid, tid, self.wanted(setup), stat.as_ref());
                own = Err(Absence::NotCounted);
            }
        }
        if let (true, Ok(own), Ok(counters)) = (self.ended, &mut own, &mut self.own) {
            // It may have run on between that reading and its end.
            counters.take(setup).inspect(|last| own.extend(last));
            self.own = Err(Lack::Descriptors);
        }
        if let (Ok(own), Some(with_offspring)) = (&mut own, &with_offspring) {
            let offspring_ran = self.offspring.rest(with_offspring, own).is_some();
            share_out(own, with_offspring, offspring_ran);
        }
        Turnout {
            own,
            with_offspring,
            accounts,
        }
    }

    /// The kernel silently takes the counters off a program that gains privileges at exec, and
    /// from then on refuses new ones.
    fn was_detached(&mut self, setup: &Setup) -> bool {
        let process = &self.thread.process;
        let unchanged =
            |known: &Arc<Process>| (&known.name, &known.user) == (&process.name, &process.user);
        if self.own.is_err()
            || self.ended
            || self.exiting
            || self.thread.tid != process.pid
            || self.attached_as.as_ref().is_some_and(unchanged)
        {
            return false;
        }
        self.attached_as = Some(process.clone());
        let attach = Attach::Task {
            tid: process.pid,
            inherit: false,
            from_exec: false,
        };
        Group::open(&[&setup.plan.counters[0]], attach)
            .is_err_and(|refusal| refusal.errno == Errno::ACCESS)
    }

    fn refresh(
        &mut self,
        setup: &Setup,
        proc: &mut Proc,
        process: impl FnOnce(&mut Proc) -> Option<Arc<Process>>,
    ) -> Accounts {
        let (pid, tid) = (self.thread.process.pid, self.thread.tid);
        let stat = proc
            .thread_stat(pid, tid)
            .filter(|stat| proc::started(stat) == self.thread.started);
        self.ended = stat.as_ref().is_none_or(proc::has_ended);
        let Some(stat) = stat else {
            return Accounts::default();
        };
        self.exiting = proc::is_exiting(&stat);
        let totals = proc.thread_accounts(pid, tid, self.wanted(setup), Some(&stat));
        let process = process(proc).unwrap_or_else(|| self.thread.process.clone());
        self.thread = Arc::new(proc::thread(&stat, &process));
        totals.since(&std::mem::replace(&mut self.totals, totals))
    }
}

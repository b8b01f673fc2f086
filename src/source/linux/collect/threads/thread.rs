//! The counters of one watched thread.

use rustix::io::Errno;

use super::remainder::{Remainder, share_out};
use crate::{
    plan::GroupPlan,
    problem::Problem,
    source::{
        Process,
        linux::{
            open::{Counters, OpenPlan, TaskMode, TaskOpenError, TaskOpener},
            perf::{Attach, CounterDeltas},
            procfs::{ProcCounters, ProcField, ProcFields, TaskIds, stat},
            tasks::{Task, TaskTable},
        },
    },
    value::Absence,
};

/// Opens the counters of several threads alike.
pub(super) struct ThreadOpener<'a> {
    plan: &'a OpenPlan,
    /// The groups that a thread gets for itself alone.
    own_groups: &'a [GroupPlan],
    /// With `inherit`, each thread also gets inherited counters of all the plan's groups.
    mode: TaskMode,
    descriptors_each: usize,
    opener: TaskOpener,
}

/// A watched thread, with its counters.
pub(super) struct WatchedThread {
    pub task: Task,
    pub has_ended: bool,
    /// These count the thread with all that it creates, and so outlive it. A thread born later has
    /// none: it is within its creator's.
    inherited: Option<Counters>,
    own: Result<Counters, TaskOpenError>,
    /// What the inherited counters have beyond its own.
    descendants: Remainder,
    /// It was exiting when last seen, so its counters may have stopped before it was gone.
    is_exiting: bool,
    /// Its process as it was when the counters were last known to be attached.
    attached_as: Option<std::sync::Arc<Process>>,
}

/// One thread's tick.
pub(super) struct ThreadDeltas {
    pub own: Result<CounterDeltas, Absence>,
    pub inherited: Option<CounterDeltas>,
    pub accounted: ProcCounters,
}

impl ThreadDeltas {
    pub fn has_run(&self) -> bool {
        match &self.own {
            Ok(own) => own.time > 0,
            Err(_) => self.accounted[ProcField::Runtime] > Some(0),
        }
    }
}

impl<'a> ThreadOpener<'a> {
    /// Reserves descriptors for this many threads.
    pub fn new(
        plan: &'a OpenPlan,
        own_groups: &'a [GroupPlan],
        mode: TaskMode,
        threads: usize,
    ) -> Self {
        let mut descriptors_each = TaskOpener::descriptors_for(own_groups);
        if mode.inherit {
            descriptors_each += TaskOpener::descriptors_for(plan.task_groups());
        }
        Self {
            plan,
            own_groups,
            mode,
            descriptors_each,
            opener: TaskOpener::reserve(plan, threads * descriptors_each),
        }
    }

    /// Adds a thread to the table, with disabled counters. None if it has ended.
    pub fn open(&mut self, tasks: &mut TaskTable, ids: TaskIds) -> Option<WatchedThread> {
        let process = tasks.read_process(ids.pid)?;
        let stat = (tasks.procfs().thread_stat(ids)).filter(|it| !stat::has_ended(it))?;
        let (inherited, own) = match self.open_counters(ids) {
            Ok((inherited, own)) => (inherited, Ok(own)),
            Err(TaskOpenError::Ended) => return None,
            Err(error) => (None, Err(error)),
        };
        let thread = WatchedThread {
            task: tasks.observe(&stat, &process),
            has_ended: false,
            inherited,
            own,
            descendants: Remainder::default(),
            is_exiting: false,
            attached_as: None,
        };
        let wanted = thread.proc_fields(self.plan);
        let totals = tasks.procfs().thread_counters(ids, wanted, Some(&stat));
        tasks.update_totals(thread.task.key, totals);
        Some(thread)
    }

    /// The inherited counters, if any, and the thread's own. It gets both or neither.
    fn open_counters(
        &mut self,
        ids: TaskIds,
    ) -> Result<(Option<Counters>, Counters), TaskOpenError> {
        let plan = self.plan;
        if plan.blocked.is_none() && self.opener.descriptors_left() < self.descriptors_each {
            return Err(TaskOpenError::OutOfDescriptors);
        }
        let mut inherited = None;
        if self.mode.inherit {
            inherited = Some(self.opener.open(plan, plan.task_groups(), ids, self.mode)?);
        }
        let alone = TaskMode {
            inherit: false,
            ..self.mode
        };
        let own = self.opener.open(plan, self.own_groups, ids, alone)?;
        Ok((inherited, own))
    }
}

impl WatchedThread {
    fn proc_fields(&self, plan: &OpenPlan) -> ProcFields {
        match self.own {
            Ok(_) => plan.resolver.proc_fields(),
            Err(_) => plan.resolver.fallback_fields() | ProcFields::RUNTIME,
        }
    }

    /// Why a live thread has no counters.
    pub fn open_error(&self) -> Option<&TaskOpenError> {
        match &self.own {
            Err(error) if !self.has_ended => Some(error),
            _ => None,
        }
    }

    pub fn has_inherited(&self) -> bool {
        self.inherited.is_some()
    }

    /// Its own counters start first and are read last, so that the order never makes them fall short
    /// of the inherited ones.
    pub fn enable(&mut self) {
        (self.own.iter_mut().chain(&mut self.inherited)).for_each(Counters::enable);
    }

    pub fn disable(&mut self) {
        (self.inherited.iter_mut().chain(&mut self.own)).for_each(Counters::disable);
    }

    /// What the thread did since the last call. `/proc` is read only if it may have run.
    pub fn read_delta(&mut self, plan: &OpenPlan, tasks: &mut TaskTable) -> ThreadDeltas {
        let inherited = (self.inherited.as_mut()).and_then(|it| it.read_delta(plan).ok());
        let mut own = match &mut self.own {
            _ if self.has_ended => Ok(CounterDeltas::empty(&plan.layout)),
            Ok(counters) => counters.read_delta(plan),
            Err(error) => Err(error.absence()),
        };
        let has_slept = own.as_ref().is_ok_and(|own| own.time == 0);
        let mut accounted = ProcCounters::ZERO;
        if !self.has_ended && (self.is_exiting || !has_slept) {
            accounted = self.refresh(plan, tasks);
            if self.was_detached(plan) {
                self.fall_back_to_proc(plan, tasks);
                own = Err(Absence::NotCounted);
            }
        }
        if self.has_ended
            && let (Ok(own), Ok(counters)) = (&mut own, &mut self.own)
        {
            // It may have run on between that reading and its end.
            if let Ok(last) = counters.read_delta(plan) {
                own.add(&last);
            }
            self.own = Err(TaskOpenError::Ended);
        }
        if let (Ok(own), Some(inherited)) = (&mut own, &inherited) {
            let descendants_ran = self.descendants.next(inherited, own).is_some();
            share_out(own, inherited, descendants_ran);
        }
        ThreadDeltas {
            own,
            inherited,
            accounted,
        }
    }

    /// Reads the thread's name, state and accounting, and returns the change in the last.
    fn refresh(&mut self, plan: &OpenPlan, tasks: &mut TaskTable) -> ProcCounters {
        let ids = self.task.ids();
        let stat = tasks.procfs().thread_stat(ids);
        let Some(stat) = stat.filter(|it| stat::started(it) == self.task.thread.started) else {
            self.has_ended = true;
            return ProcCounters::default();
        };
        self.has_ended = stat::has_ended(&stat);
        self.is_exiting = stat::is_exiting(&stat);
        let totals = (tasks.procfs()).thread_counters(ids, self.proc_fields(plan), Some(&stat));
        let process = tasks.read_process(ids.pid);
        let process = process.unwrap_or_else(|| self.task.thread.process.clone());
        self.task = tasks.observe(&stat, &process);
        tasks.update_totals(self.task.key, totals)
    }

    /// Whether the kernel has taken the counters off. It does so silently when a program gains
    /// privileges at exec, and from then on refuses new ones. So after each change of the process's
    /// name or user, this tries to open one.
    fn was_detached(&mut self, plan: &OpenPlan) -> bool {
        let process = &self.task.thread.process;
        let is_unchanged = (self.attached_as.as_ref())
            .is_some_and(|known| known.name == process.name && known.user == process.user);
        let is_running = self.own.is_ok() && !self.has_ended && !self.is_exiting;
        if is_unchanged || !is_running || !self.task.ids().is_main_thread() {
            return false;
        }
        self.attached_as = Some(process.clone());
        let attach = Attach::Task {
            tid: process.pid,
            inherit: false,
            from_exec: false,
        };
        plan.software_leader().is_some_and(|clock| {
            (plan.host.calls.open_group(&[clock], attach))
                .is_err_and(|it| it.errno == Errno::ACCESS)
        })
    }

    fn fall_back_to_proc(&mut self, plan: &OpenPlan, tasks: &mut TaskTable) {
        self.own = Err(TaskOpenError::Refused(Problem::PrivilegedExec));
        let (ids, procfs) = (self.task.ids(), tasks.procfs());
        let stat = procfs.thread_stat(ids);
        let totals = procfs.thread_counters(ids, self.proc_fields(plan), stat.as_ref());
        tasks.update_totals(self.task.key, totals);
    }
}

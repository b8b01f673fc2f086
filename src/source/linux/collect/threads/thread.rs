//! The counters of one watched thread.

use std::sync::Arc;

use super::remainder::{Remainder, share_out};
use crate::{
    plan::GroupPlan,
    problem::Problem,
    source::{
        Process,
        linux::{
            accounts::CountFrom,
            open::{Counters, OpenPlan, TaskMode, TaskOpenError, TaskOpener},
            perf::CounterDeltas,
            procfs::{ProcCounters, ProcField, ProcFields, TaskIds, stat},
            tasks::{Task, TaskTable},
        },
    },
    value::Absence,
};

/// For a thread's own counters alone, from now on.
pub(super) const ALONE: TaskMode = TaskMode {
    inherit: false,
    from_exec: false,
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

/// A thread's counters.
pub(super) struct CounterPair {
    /// These count the thread with all that it creates, and so outlive it. A thread born later has
    /// none: it is within its creator's.
    pub inherited: Option<Counters>,
    pub own: Result<Counters, TaskOpenError>,
}

/// A watched thread, with its counters.
pub(super) struct WatchedThread {
    pub task: Task,
    pub counters: CounterPair,
    /// What the inherited counters have beyond its own.
    descendants: Remainder,
    /// It is new or was exiting, so it may be gone although its counters have not moved.
    may_be_gone: bool,
    /// Its own counters have counted something.
    has_counted: bool,
    /// Its process as it was when this user was last known to be allowed to count it.
    allowed_as: Option<Arc<Process>>,
}

/// One thread's tick.
pub(super) struct ThreadDeltas {
    pub own: Result<CounterDeltas, Absence>,
    pub inherited: Option<CounterDeltas>,
    pub accounted: ProcCounters,
    pub attachment: Attachment,
}

/// Whether a thread's own counters saw all of its tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attachment {
    Whole,
    /// It has become off limits, as by a setuid exec, which takes the counters off. So does a
    /// `prctl` that leaves them on.
    OffLimits,
    /// Another thread has exec'd and taken its id. That one has counters from now on.
    Replaced,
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

    /// Opens a thread's counters, disabled. It gets both sets or neither.
    pub fn open(&mut self, ids: TaskIds) -> CounterPair {
        self.open_both(ids).unwrap_or_else(CounterPair::none)
    }

    fn open_both(&mut self, ids: TaskIds) -> Result<CounterPair, TaskOpenError> {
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
        let own = Ok(self.opener.open(plan, self.own_groups, ids, alone)?);
        Ok(CounterPair { inherited, own })
    }
}

impl CounterPair {
    pub fn none(why: TaskOpenError) -> Self {
        Self {
            inherited: None,
            own: Err(why),
        }
    }

    /// The own counters start first and are read last, so that the order never makes them fall
    /// short of the inherited ones.
    pub fn enable(&mut self) {
        (self.own.iter_mut().chain(&mut self.inherited)).for_each(Counters::enable);
    }

    pub fn disable(&mut self) {
        (self.inherited.iter_mut().chain(&mut self.own)).for_each(Counters::disable);
    }
}

impl WatchedThread {
    /// Adds a thread to the table. None if it has ended.
    pub fn new(
        plan: &OpenPlan,
        tasks: &mut TaskTable,
        ids: TaskIds,
        counters: CounterPair,
        from: CountFrom,
    ) -> Option<Self> {
        let process = tasks.read_process(ids.pid)?;
        let stat = (tasks.procfs().thread_stat(ids)).filter(|it| !stat::has_ended(it))?;
        let thread = Self {
            task: tasks.observe(&stat, &process),
            counters,
            descendants: Remainder::default(),
            may_be_gone: true,
            has_counted: false,
            allowed_as: None,
        };
        let totals = match from {
            CountFrom::Birth => ProcCounters::ZERO,
            CountFrom::Now => {
                (tasks.procfs()).thread_counters(ids, thread.proc_fields(plan), Some(&stat))
            }
        };
        tasks.update_totals(thread.task.key, totals);
        Some(thread)
    }

    /// Takes new counters in place of those that it had.
    pub fn replace_counters(&mut self, counters: CounterPair) {
        self.counters = counters;
        self.descendants = Remainder::default();
        self.may_be_gone = true;
        self.has_counted = false;
    }

    fn proc_fields(&self, plan: &OpenPlan) -> ProcFields {
        let for_events = match self.counters.own {
            Ok(_) => plan.resolver.proc_fields(),
            Err(_) => plan.resolver.fallback_fields(),
        };
        for_events | ProcFields::RUNTIME
    }

    pub fn has_ended(&self) -> bool {
        self.task.thread.has_ended
    }

    /// Why a live thread has no counters.
    pub fn open_error(&self) -> Option<&TaskOpenError> {
        match &self.counters.own {
            Err(error) if !self.has_ended() => Some(error),
            _ => None,
        }
    }

    /// What the thread did since the last call. `/proc` is read only if it may have run, which
    /// takes a process that `has_run`.
    pub fn read_delta(
        &mut self,
        plan: &OpenPlan,
        own_groups: &[GroupPlan],
        tasks: &mut TaskTable,
        has_run: bool,
    ) -> ThreadDeltas {
        let inherited = (self.counters.inherited.as_mut()).and_then(|it| it.read_delta(plan).ok());
        let mut deltas = ThreadDeltas {
            own: match &mut self.counters.own {
                Ok(counters) => counters.read_delta(plan),
                Err(error) => Err(error.absence()),
            },
            inherited,
            accounted: ProcCounters::ZERO,
            attachment: Attachment::Whole,
        };
        let may_have_run = match &deltas.own {
            // An exec can take the counters off, and leaves only the main thread.
            Ok(own) => own.time > 0 || (has_run && self.task.ids().is_main_thread()),
            Err(_) => has_run,
        };
        if may_have_run || self.may_be_gone {
            let is_exiting = self.refresh(plan, tasks, &mut deltas.accounted);
            self.may_be_gone = is_exiting;
            if !is_exiting && self.task.ids().is_main_thread() {
                self.check_attachment(plan, own_groups, &mut deltas);
            }
        }
        if let Ok(own) = &mut deltas.own {
            if self.has_ended()
                && let Ok(counters) = &mut self.counters.own
                && let Ok(last) = counters.read_delta(plan)
            {
                // It may have run on between that reading and its end.
                own.add(&last);
            }
            self.has_counted |= own.time > 0;
            if let Some(inherited) = &deltas.inherited {
                let descendants_ran = self.descendants.next(inherited, own).is_some();
                share_out(own, inherited, descendants_ran);
            }
        }
        deltas
    }

    /// Reads the thread's name and state, and the change in its accounting. Returns whether it is
    /// exiting or has ended.
    fn refresh(
        &mut self,
        plan: &OpenPlan,
        tasks: &mut TaskTable,
        change: &mut ProcCounters,
    ) -> bool {
        let ids = self.task.ids();
        let stat = tasks.procfs().thread_stat(ids);
        let Some(stat) = stat.filter(|it| stat::started(it) == self.task.thread.started) else {
            Arc::make_mut(&mut self.task.thread).has_ended = true;
            *change = ProcCounters::default();
            return true;
        };
        let totals = (tasks.procfs()).thread_counters(ids, self.proc_fields(plan), Some(&stat));
        let process = tasks.read_process(ids.pid);
        let process = process.unwrap_or_else(|| self.task.thread.process.clone());
        self.task = tasks.observe(&stat, &process);
        *change = tasks.update_totals(self.task.key, totals);
        stat::is_exiting(&stat)
    }

    /// Finds out whether the kernel has taken the counters off. If so, or if the process has changed
    /// its name or user, trying to open them again tells why.
    fn check_attachment(
        &mut self,
        plan: &OpenPlan,
        own_groups: &[GroupPlan],
        deltas: &mut ThreadDeltas,
    ) {
        let (Ok(counters), Ok(own)) = (&mut self.counters.own, &mut deltas.own) else {
            return;
        };
        let is_detached = counters.are_detached(plan, own, deltas.accounted[ProcField::Runtime]);
        let process = &self.task.thread.process;
        let is_unchanged = (self.allowed_as.replace(process.clone()))
            .is_some_and(|known| known.name == process.name && known.user == process.user);
        if is_unchanged && !is_detached {
            return;
        }
        let groups = if is_detached {
            own_groups
        } else {
            &own_groups[..1]
        };
        match ThreadOpener::new(plan, groups, ALONE, 1)
            .open(self.task.ids())
            .own
        {
            Err(TaskOpenError::Refused(Problem::ForeignTask { .. })) => {
                deltas.attachment = Attachment::OffLimits;
                if is_detached {
                    self.counters.own = Err(TaskOpenError::Refused(Problem::PrivilegedExec));
                }
            }
            // Counters that have never counted were only enabled late.
            mut reopened if is_detached && (self.has_counted || own.time > 0) => {
                reopened.iter_mut().for_each(Counters::enable);
                self.counters.own = reopened;
                deltas.attachment = Attachment::Replaced;
            }
            _ => {}
        }
    }
}

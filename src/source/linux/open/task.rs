//! Opens counters on threads, within the limit on open files.

use rustix::io::Errno;

use super::{counters::Counters, plan::OpenPlan};
use crate::{
    plan::GroupPlan,
    problem::Problem,
    source::linux::{perf::Attach, procfs::TaskIds},
    value::Absence,
};

/// How counters are attached to a thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TaskMode {
    /// They also count the threads and children that it creates from now on.
    pub inherit: bool,
    /// They enable themselves at its next exec.
    pub from_exec: bool,
}

/// Why a thread got no counters.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TaskOpenError {
    Ended,
    OutOfDescriptors,
    Refused(Problem),
}

impl TaskOpenError {
    /// What the thread's counts show instead.
    pub fn absence(&self) -> Absence {
        match self {
            Self::Ended | Self::OutOfDescriptors => Absence::NotCounted,
            Self::Refused(problem) => problem.absence(),
        }
    }
}

/// A budget of descriptors, from which threads get their counters.
#[derive(Debug, Default)]
pub(crate) struct TaskOpener {
    descriptors_left: usize,
}

impl TaskOpener {
    /// Raises the soft limit on open files if `descriptors` more need that.
    pub fn reserve(plan: &OpenPlan, descriptors: usize) -> Self {
        Self {
            descriptors_left: plan.host.calls.reserve_descriptors(descriptors),
        }
    }

    /// The most descriptors that these groups take on one thread.
    pub fn descriptors_for<'a>(groups: impl IntoIterator<Item = &'a GroupPlan>) -> usize {
        groups.into_iter().map(|group| group.members.len()).sum()
    }

    pub fn descriptors_left(&self) -> usize {
        self.descriptors_left
    }

    /// Opens the groups on a thread, disabled.
    pub fn open<'a>(
        &mut self,
        plan: &OpenPlan,
        groups: impl IntoIterator<Item = &'a GroupPlan> + Clone,
        TaskIds { pid, tid }: TaskIds,
        TaskMode { inherit, from_exec }: TaskMode,
    ) -> Result<Counters, TaskOpenError> {
        if let Some(problem) = &plan.blocked {
            return Err(TaskOpenError::Refused(problem.clone()));
        }
        if self.descriptors_left < Self::descriptors_for(groups.clone()) {
            return Err(TaskOpenError::OutOfDescriptors);
        }
        let attach = Attach::Task {
            tid,
            inherit,
            from_exec,
        };
        let counters = Counters::open(plan, groups, attach).map_err(|error| match error.errno {
            Errno::SRCH => TaskOpenError::Ended,
            Errno::MFILE => TaskOpenError::OutOfDescriptors,
            // The events passed their trials, so it is the task that is off limits. pmtop's own
            // child never is.
            Errno::ACCESS if !from_exec => TaskOpenError::Refused(Problem::ForeignTask {
                access: plan.machine().access,
                pid,
            }),
            _ => TaskOpenError::Refused(error.problem),
        })?;
        self.descriptors_left -= counters.descriptors();
        Ok(counters)
    }
}

//! Groups that another program opens on its own threads, as marked regions do.

use std::sync::Arc;

use super::{
    accounting::Accounts,
    counters,
    group::Reading,
    setup::{Setup, Terms},
};
use crate::{
    machine::Machine,
    registry::Encoding,
    source::{Bundle, CountedEvent, Counts},
    value::Value,
};

#[derive(Debug)]
pub(crate) struct RemoteGroups(Setup);

impl RemoteGroups {
    /// Planned and tried with the calling thread's privileges.
    pub fn plan(machine: Arc<Machine>, bundles: &[Bundle]) -> Self {
        Self(Setup::new(machine, bundles, Terms::OWN_TASKS))
    }

    /// Each with its leader first. The first is led by `task-clock`; there is none where nothing
    /// can be counted.
    pub fn groups(&self) -> Vec<Vec<&Encoding>> {
        self.0
            .task_groups()
            .map(|group| self.0.plan.encodings(&group.members))
            .collect()
    }

    pub fn events(&self) -> Vec<CountedEvent> {
        self.0.counted_events()
    }

    /// The busy seconds, and a value for each of `events`, from the summed changes of each group.
    pub fn counts(&self, changes: &[Reading]) -> (Value, Counts) {
        let unknown = Accounts::default();
        if let Some(problem) = &self.0.blocked {
            return (
                Value::Absent(problem.absence),
                self.0.task_counts(Err(problem.absence), &unknown),
            );
        }
        let observed = counters::observe_task_totals(&self.0, changes);
        (
            observed.seconds(),
            self.0.task_counts(Ok(&observed), &unknown),
        )
    }
}

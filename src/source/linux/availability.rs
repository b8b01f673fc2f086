//! Which events this user can count on this machine, for `list` and the formula editor.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use super::{
    accounting::ProcField,
    trials::{self, Reach, TrialScope},
};
use crate::{
    machine::Machine,
    plan::software,
    problem::Problem,
    registry::{Availability, Counting, Encoding, Event, Mode},
};

/// Availability in at least one kind of row, found by opening each event once.
#[derive(Debug)]
pub(crate) struct Trials {
    machine: Arc<Machine>,
    /// Those that a trial may interrupt.
    cpus: Vec<u32>,
    known: Mutex<HashMap<Arc<str>, Result<(), Problem>>>,
}

impl Trials {
    pub fn new(machine: Arc<Machine>) -> Self {
        Self {
            cpus: machine.housekeeping_cpus().collect(),
            machine,
            known: Mutex::default(),
        }
    }

    fn try_encoding(&self, encoding: &Encoding) -> Result<(), Problem> {
        let scope = TrialScope {
            reach: Reach::OwnTasks,
            cpus: &self.cpus,
        };
        let attach = scope.attach(&self.machine, encoding)?;
        trials::grant(&self.machine, encoding, attach).map(drop)
    }

    fn try_event(&self, event: &Event) -> Result<(), Problem> {
        // One core type is enough, but every uncore instance is needed for a true sum.
        let answers = event.encodings().iter().map(|it| self.try_encoding(it));
        if event.is_per_package() {
            answers.collect()
        } else {
            answers.reduce(Result::or).unwrap_or(Ok(()))
        }
    }

    /// Tracepoints are thousands, and opening or closing one patches the kernel's code. They need
    /// kernel mode and no more, which a clock can ask for without that.
    fn try_tracepoints(&self) -> Result<(), Problem> {
        self.try_encoding(&Encoding {
            mode: Mode::Kernel,
            ..Encoding::software(software::TASK_CLOCK)
        })
    }

    fn remembered(
        &self,
        key: &str,
        trial: impl FnOnce() -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = known.get(key) {
            return answer.clone();
        }
        let answer = trial();
        known.insert(key.into(), answer.clone());
        answer
    }
}

impl Availability for Trials {
    fn of(&self, event: &Event) -> Result<(), Problem> {
        /// No event has an empty key.
        const ALL_TRACEPOINTS: &str = "";
        let is_tracepoint = |it: &Encoding| it.type_id == Encoding::TYPE_TRACEPOINT;
        match &event.counting {
            Counting::Missing(problem) => Err(problem.clone()),
            Counting::Powercap(name) => trials::powercap(&self.machine, name),
            Counting::Accounting(_) => Ok(()),
            Counting::Perf { .. } if ProcField::standing_in_for(event).is_some() => Ok(()),
            Counting::Perf { encodings, .. } if encodings.iter().any(is_tracepoint) => {
                self.remembered(ALL_TRACEPOINTS, || self.try_tracepoints())
            }
            Counting::Perf { .. } => self.remembered(&event.key, || self.try_event(event)),
        }
    }
}

//! Which events this user can count on this machine, for `list` and the formula editor.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use super::trials::{self, CountOn, TrialScope};
use crate::{
    plan::software,
    problem::{BpfObstacle, Problem},
    registry::{Availability, Counting, Encoding, Event, KernelStat, Mode},
    source::linux::{host::Host, procfs::ProcField},
};

/// The key under which the answer for all tracepoints is kept. No event has an empty key.
const ALL_TRACEPOINTS: &str = "";

/// Whether events can be counted in at least one kind of row, found by opening each once.
#[derive(Debug)]
pub(crate) struct TrialCache {
    host: Host,
    /// The CPUs that a trial may interrupt.
    cpus: Vec<u32>,
    known: Mutex<HashMap<Arc<str>, Result<(), Problem>>>,
}

impl TrialCache {
    pub fn new(host: &Host) -> Self {
        Self {
            host: host.clone(),
            cpus: host.machine.housekeeping_cpus().collect(),
            known: Mutex::default(),
        }
    }

    fn try_encoding(&self, encoding: &Encoding) -> Result<(), Problem> {
        let scope = TrialScope {
            on: CountOn::Tasks,
            cpus: &self.cpus,
        };
        scope.try_open(&self.host, encoding).map(drop)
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

    fn cached(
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

impl Availability for TrialCache {
    fn of(&self, event: &Event) -> Result<(), Problem> {
        match &event.counting {
            Counting::Missing(problem) => Err(problem.clone()),
            Counting::Powercap(name) => trials::try_powercap(&self.host.machine, name),
            Counting::Accounting(KernelStat::IoWait | KernelStat::FutexWait) => {
                match BpfObstacle::of_access(&self.host.machine.access) {
                    Some(obstacle) => Err(Problem::UntimedWait(Some(obstacle))),
                    None => Ok(()),
                }
            }
            Counting::Accounting(_) => Ok(()),
            Counting::Perf { .. } if ProcField::of(event).is_some() => Ok(()),
            Counting::Perf { encodings, .. }
                if encodings
                    .iter()
                    .any(|it| it.type_id == Encoding::TYPE_TRACEPOINT) =>
            {
                self.cached(ALL_TRACEPOINTS, || self.try_tracepoints())
            }
            Counting::Perf { .. } => self.cached(&event.key, || self.try_event(event)),
        }
    }
}

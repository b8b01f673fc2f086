//! The open groups of one task or CPU.

use rustix::io::Errno;

use super::{errors::explain, plan::OpenPlan};
use crate::{
    plan::{CounterId, GroupPlan},
    problem::Problem,
    source::linux::perf::{Attach, CounterDeltas, CounterGroup, GroupState, Reading, core_type_of},
    value::Absence,
};

/// A running thread's accounting lags its counters by up to a scheduler tick.
const MAX_ACCOUNTING_LAG_NANOSECONDS: u64 = 10_000_000;

/// Some of a plan's groups, open on one task or CPU, and read as changes since the last reading.
#[derive(Debug)]
pub(crate) struct Counters {
    attach: Attach,
    groups: Vec<Box<dyn CounterGroup>>,
    states: Vec<GroupState>,
}

/// Why a group did not open.
#[derive(Debug)]
pub(crate) struct CountersError {
    pub errno: Errno,
    pub problem: Problem,
}

impl Counters {
    /// Opens the groups, disabled.
    pub fn open<'a>(
        plan: &OpenPlan,
        groups: impl IntoIterator<Item = &'a GroupPlan>,
        attach: Attach,
    ) -> Result<Self, CountersError> {
        let mut counters = Self {
            attach,
            groups: Vec::new(),
            states: Vec::new(),
        };
        for group in groups {
            let state =
                GroupState::new(plan.machine(), &plan.layout, group).without_clock(&plan.layout);
            let members: Vec<CounterId> = state.counters().collect();
            let encodings = plan.layout.encodings(&members);
            match plan.host.calls.open_group(&encodings, attach) {
                Ok(group) => counters.groups.push(group),
                Err(error) => {
                    return Err(CountersError {
                        errno: error.errno,
                        problem: explain(&plan.host, encodings[error.member], attach, error.errno),
                    });
                }
            }
            counters.states.push(state);
        }
        Ok(counters)
    }

    pub fn descriptors(&self) -> usize {
        self.states.iter().map(|it| it.counters().len()).sum()
    }

    /// A group that fails here shows as `not-counted` when it is read.
    pub fn enable(&mut self) {
        for group in &mut self.groups {
            let _ = group.enable();
        }
    }

    pub fn disable(&mut self) {
        for group in self.groups.iter_mut().rev() {
            let _ = group.disable();
        }
    }

    /// What was counted since the last call; `not-counted` if a group can no longer be read.
    pub fn read_delta(&mut self, plan: &OpenPlan) -> Result<CounterDeltas, Absence> {
        let mut readings: Vec<Reading> = self.states.iter().map(|state| state.last).collect();
        for (group, reading) in self.groups.iter().zip(&mut readings) {
            group.read(reading).map_err(|_| Absence::NotCounted)?;
        }
        let cpu = match self.attach {
            Attach::Cpu(cpu) | Attach::Cgroup { cpu, .. } => Some(cpu),
            Attach::CallingThread | Attach::Task { .. } => None,
        };
        let is_hybrid_task = cpu.is_none() && plan.machine().is_hybrid();
        let counters = plan.layout.counters.len();
        let mut deltas = CounterDeltas::between(&self.states, &readings, counters, is_hybrid_task);
        if let Some(cpu) = cpu {
            deltas.core_types = core_type_of(plan.machine(), cpu);
        }
        for (state, reading) in self.states.iter_mut().zip(readings) {
            state.last = reading;
        }
        Ok(deltas)
    }

    /// Whether the kernel has taken the counters off their thread, which it does silently at some
    /// execs. `runtime` is the thread's accounted time, read after `deltas`. If the thread has run on
    /// since those, this adds to them.
    pub fn are_detached(
        &mut self,
        plan: &OpenPlan,
        deltas: &mut CounterDeltas,
        runtime: Option<u64>,
    ) -> bool {
        let Some(runtime) = runtime.filter(|runtime| *runtime > 2 * deltas.time) else {
            return false;
        };
        if let Ok(more) = self.read_delta(plan) {
            deltas.add(&more);
        }
        deltas.time == 0 || runtime > 2 * deltas.time + MAX_ACCOUNTING_LAG_NANOSECONDS
    }
}

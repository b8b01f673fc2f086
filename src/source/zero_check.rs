//! Hardware events that count nothing because a hypervisor filters them.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{CountedEvent, Owner, Tick, Totals};
use crate::{
    machine::{Machine, PmuKind},
    problem::Problem,
    registry::{Counting, Event},
    value::{Note, Value},
};

/// Finds the hardware events that have never left 0 in a virtual machine. A hypervisor can filter
/// events, which then open and run as usual, and count nothing.
#[derive(Debug, Default)]
pub(crate) struct ZeroCheck {
    /// The keys of the events that have counted something.
    proven: FxHashSet<Arc<str>>,
}

impl ZeroCheck {
    /// Notes the zeros of such events as `suspect`, wherever instructions ran.
    pub fn check_tick(&mut self, machine: &Machine, tick: &mut Tick) {
        let mut silent = Vec::new();
        for (at, CountedEvent { event, .. }) in tick.events.iter().enumerate() {
            if !self.is_unproven(machine, event) {
                continue;
            }
            let tasks = (tick.tasks.iter_mut())
                .filter(|task| task.busy_seconds != Value::ZERO || task.owner == Owner::Idle);
            let mut counts: Vec<&mut Value> = (tasks.map(|task| &mut task.counts[at]))
                .chain(tick.cpus.iter_mut().map(|cpu| &mut cpu.counts[at]))
                .chain(tick.total.iter_mut().map(|total| &mut total.counts[at]))
                .collect();
            if self.check(event, &mut counts) {
                silent.push(event.key.to_string());
            }
        }
        if !silent.is_empty() {
            tick.status.warnings.push(Problem::NeverCounted(silent));
        }
    }

    /// The same for totals.
    pub fn check_totals(&mut self, machine: &Machine, totals: &mut Totals) {
        if totals.busy_seconds == Value::ZERO {
            return;
        }
        for (counted, count) in totals.events.iter_mut().zip(&mut totals.counts) {
            if self.is_unproven(machine, &counted.event) && self.check(&counted.event, &mut [count])
            {
                counted.problem = Some(Problem::NeverCounted(Vec::new()));
            }
        }
    }

    fn is_unproven(&self, machine: &Machine, event: &Event) -> bool {
        let on_cores = event.encodings().iter().any(|it| it.kind == PmuKind::Core);
        // An event of one core type has a true zero on the others.
        let on_some_cores = machine.is_hybrid()
            && matches!(
                event.counting,
                Counting::Perf {
                    names_its_pmu: true,
                    ..
                }
            );
        machine.hypervisor.is_some()
            && on_cores
            && !on_some_cores
            && !self.proven.contains(&event.key)
    }

    /// Whether any of the counts was noted.
    fn check(&mut self, event: &Event, counts: &mut [&mut Value]) -> bool {
        if counts.iter().any(|count| count.number() > Some(0.0)) {
            self.proven.insert(event.key.clone());
            return false;
        }
        for count in counts.iter_mut() {
            **count = count.noted(Note::Suspect);
        }
        counts.iter().any(|count| count.number().is_some())
    }
}

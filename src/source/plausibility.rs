//! Counts that are too small to be true, as some virtual PMUs give.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{CountedEvent, Owner, Tick, Totals};
use crate::{
    machine::{Machine, PmuKind},
    problem::Problem,
    registry::{Counting, Encoding, Event, Mode},
    value::{Note, Value},
};

/// The least busy time over which a count can be doubted, and the least credible count a second.
const SUSPECT_AFTER_SECONDS: f64 = 0.1;
const LEAST_CREDIBLE_RATE: f64 = 1e6;

/// Instructions or cycles in both modes and on every core type, which any busy time must raise.
pub(crate) fn measures_progress(event: &Event) -> bool {
    const CYCLES_AND_INSTRUCTIONS: [u32; 2] = [0, 1];
    let Counting::Perf {
        encodings,
        names_its_pmu: false,
    } = &event.counting
    else {
        return false;
    };
    encodings.first().is_some_and(|encoding| {
        let generic = encoding.type_id == Encoding::TYPE_HARDWARE
            && CYCLES_AND_INSTRUCTIONS.contains(&(encoding.config as u32));
        encoding.mode == Mode::Both
            && (generic || ["cycles", "instructions"].contains(&&*event.key))
    })
}

/// The count of such an event, noted `suspect` if it is too small for the busy time.
pub(crate) fn doubted(count: Value, busy_seconds: Value) -> Value {
    let too_small = count
        .number()
        .zip(busy_seconds.number())
        .is_some_and(|(count, busy)| {
            busy >= SUSPECT_AFTER_SECONDS && count < busy * LEAST_CREDIBLE_RATE
        });
    if too_small && !count.has(Note::UserOnly) {
        count.noted(Note::Suspect)
    } else {
        count
    }
}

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
                .chain(tick.whole.iter_mut().map(|whole| &mut whole.counts[at]))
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

//! From counters' deltas and the kernel's accounting to one value for each wanted event. Pure.

use std::sync::Arc;

use super::trials::AcceptedEncoding;
use crate::{
    machine::{CpuId, Machine, PmuKind},
    plan::{CounterId, Plan},
    problem::Problem,
    registry::{Counting, Event},
    source::{
        CountedEvent, Counts,
        cross_check::Work,
        linux::{
            perf::CounterDeltas,
            procfs::{ProcCounters, ProcField, ProcFields},
        },
    },
    value::{Absence, Note, Value},
};

/// The outcome of the trial of one of an event's encodings.
pub(super) type TrialResult = Result<AcceptedEncoding, Problem>;

/// How each wanted event gets its value. Their order is that of a tick's events and counts.
#[derive(Debug)]
pub(crate) struct Resolver {
    pub mappings: Vec<EventMapping>,
    /// This user may read every task's storage traffic, also where it has no counters.
    pub(super) reads_any_io: bool,
}

/// How one event gets its value.
#[derive(Debug)]
pub(crate) struct EventMapping {
    pub event: Arc<Event>,
    /// The counters to add up, each with its scale. Empty if it has none.
    pub parts: Vec<(CounterId, f64)>,
    /// A bit for each core PMU that lacks the event.
    lacking_core_types: u32,
    is_user_only: bool,
    /// What `/proc` has of it, for where it has no counter.
    proc_fallback: Option<ProcField>,
    pub problem: Option<Problem>,
}

impl Resolver {
    /// Takes `io-wait` and `futex-wait` from the accounting too, for a collector that adds them to it.
    pub fn time_waits(&mut self) {
        for mapping in &mut self.mappings {
            if let Some(field) = ProcField::of(&mapping.event).filter(|it| it.is_wait()) {
                mapping.proc_fallback = Some(field);
                mapping.problem = None;
            }
        }
    }

    /// Notes `partial` those of a task's counts that are these fields.
    pub fn note_partial(&self, fields: ProcFields, counts: &mut [Value]) {
        for (mapping, count) in self.mappings.iter().zip(counts) {
            if mapping
                .proc_fallback
                .is_some_and(|it| fields.contains(it.into()))
            {
                *count = count.noted(Note::Partial);
            }
        }
    }

    /// Withholds `read-bytes` and `write-bytes`, for a kernel that does not keep them.
    pub(super) fn withhold_io(&mut self) {
        for mapping in &mut self.mappings {
            if mapping.proc_fallback.take_if(|it| it.is_io()).is_some() {
                mapping.problem = Some(Problem::NoIoAccounting);
            }
        }
    }

    /// Makes `run-wait` `unsupported` among these counts.
    pub fn withhold_run_wait(&self, counts: &mut [Value]) {
        for (mapping, count) in self.mappings.iter().zip(counts) {
            if mapping.proc_fallback == Some(ProcField::RunWait) {
                *count = Value::Absent(Absence::Unsupported);
            }
        }
    }

    /// The fields of the accounting that are needed beside the counters.
    pub fn proc_fields(&self) -> ProcFields {
        let uncounted = self.mappings.iter().filter(|it| it.parts.is_empty());
        (uncounted
            .filter_map(|it| it.proc_fallback)
            .map(ProcFields::from))
        .collect()
    }

    /// The fields of the accounting that are needed for a task that has no counters.
    pub fn fallback_fields(&self) -> ProcFields {
        let fields = self.mappings.iter().filter_map(|it| it.proc_fallback);
        fields.map(ProcFields::from).collect()
    }

    /// A task's counts. `deltas` is an error for a task that has no counters.
    pub fn task_counts(
        &self,
        deltas: Result<&CounterDeltas, Absence>,
        accounted: &ProcCounters,
    ) -> Counts {
        let values = self.mappings.iter().map(|it| match it.proc_fallback {
            Some(ProcField::StealTime) => Value::Absent(Absence::Unsupported),
            Some(field)
                if field.is_io()
                    && !self.reads_any_io
                    && matches!(deltas, Err(Absence::PermissionDenied)) =>
            {
                it.value(deltas, accounted, Absence::PermissionDenied)
            }
            _ => it.value(deltas, accounted, Absence::NotCounted),
        });
        values.collect()
    }

    /// A CPU's counts. `deltas` is an error for a CPU that has no counters.
    pub fn cpu_counts(
        &self,
        deltas: Result<&CounterDeltas, Absence>,
        accounted: &ProcCounters,
    ) -> Counts {
        // On a CPU the clock events run while it idles, so its busy time is no fallback for them.
        let mut accounted = *accounted;
        accounted[ProcField::Runtime] = None;
        let values = self.mappings.iter().map(|it| {
            let unknown = match deltas {
                Err(absence) if !it.event.encodings().is_empty() => absence,
                _ => Absence::Unsupported,
            };
            it.value(deltas, &accounted, unknown)
        });
        values.collect()
    }

    /// Notes `partial` those of a task's counts that came from the accounting.
    pub fn note_accounting_partial(&self, counts: &mut [Value]) {
        for (mapping, count) in self.mappings.iter().zip(counts) {
            if mapping.event.encodings().is_empty() || count.has(Note::FromProc) {
                *count = count.noted(Note::Partial);
            }
        }
    }

    /// What counters have seen in some rows, as far as the accounting has it too.
    pub fn counted_work<'a>(&self, rows: impl IntoIterator<Item = (Value, &'a [Value])>) -> Work {
        let faults = self.mappings.iter().position(|it| {
            let is_faults = matches!(
                it.proc_fallback,
                Some(ProcField::Faults | ProcField::MinorFaults)
            );
            is_faults && !it.parts.is_empty()
        });
        let mut work = Work {
            seconds: 0.0,
            faults: faults.map(|_| 0.0),
        };
        for (busy_seconds, counts) in rows {
            // What is unknown cannot be said to fall short.
            work.seconds += busy_seconds.number().unwrap_or(f64::INFINITY);
            let count = faults.and_then(|at| counts[at].number());
            work.faults = work.faults.zip(count).map(|(sum, count)| sum + count);
        }
        work
    }

    /// The counts of a task that did not run.
    pub fn idle_counts(&self, plan: &Plan) -> Counts {
        self.task_counts(Ok(&CounterDeltas::empty(plan)), &ProcCounters::ZERO)
    }

    pub fn counted_events(&self, plan: &Plan) -> Vec<CountedEvent> {
        (self.mappings.iter().zip(self.idle_counts(plan)))
            .map(|(mapping, idle_value)| CountedEvent {
                event: mapping.event.clone(),
                idle_value,
                problem: mapping.problem.clone(),
            })
            .collect()
    }
}

impl EventMapping {
    /// `trials` has one result for each encoding that was tried, and `refused` has the plan's
    /// counters that did not open in their groups.
    pub(super) fn new(
        machine: &Machine,
        plan: &Plan,
        refused: &[(CounterId, Problem)],
        event: &Arc<Event>,
        trials: &[TrialResult],
    ) -> Self {
        let mut mapping = Self {
            event: event.clone(),
            parts: Vec::new(),
            lacking_core_types: 0,
            is_user_only: false,
            proc_fallback: ProcField::of(event),
            problem: match &event.counting {
                Counting::Missing(problem) => Some(problem.clone()),
                _ => trials.iter().find_map(|it| it.as_ref().err().cloned()),
            },
        };
        if mapping.proc_fallback.take_if(|it| it.is_wait()).is_some() {
            mapping.problem = Some(Problem::untimed_wait(machine));
        }
        for accepted in trials.iter().flatten() {
            let Some(counter) = plan.find(&accepted.encoding) else {
                continue;
            };
            match refused.iter().find(|(refused, _)| *refused == counter) {
                Some((_, problem)) => mapping.problem = Some(problem.clone()),
                None => mapping.parts.push((counter, accepted.encoding.scale)),
            }
        }
        if event.is_per_package() && mapping.problem.is_some() {
            // Only some of an uncore PMU's instances would give too small a sum.
            mapping.parts.clear();
        }
        if let Some(problem) = trials.iter().flatten().find_map(|it| it.user_only.as_ref()) {
            mapping.is_user_only = true;
            mapping.problem.get_or_insert_with(|| problem.clone());
        }
        // Apple's PMU always needs `exclude_guest`, whether or not a guest is running.
        if trials.iter().flatten().any(|it| it.encoding.exclude_guest)
            && !machine.cpu_id.as_ref().is_some_and(CpuId::is_apple)
        {
            mapping.problem.get_or_insert(Problem::GuestsExcluded);
        }
        if machine.is_hybrid() {
            mapping.find_lacking_core_types(machine, plan);
        }
        mapping
    }

    /// An event that does not name its PMU is meant for every core type.
    fn find_lacking_core_types(&mut self, machine: &Machine, plan: &Plan) {
        let counters = self.parts.iter().map(|(id, _)| &plan.counters[*id]);
        let names_no_pmu = matches!(
            self.event.counting,
            Counting::Perf {
                names_its_pmu: false,
                ..
            }
        );
        if !names_no_pmu || !counters.clone().any(|it| it.kind == PmuKind::Core) {
            return;
        }
        for (index, pmu) in machine.core_pmus().enumerate() {
            if !counters.clone().any(|counter| counter.pmu == pmu.name) {
                self.lacking_core_types |= 1 << index;
                self.problem.get_or_insert_with(|| Problem::NotOnCoreType {
                    pmu: pmu.name.clone(),
                });
            }
        }
    }

    /// `unknown` is the absence for a field of the accounting that could not be read.
    fn value(
        &self,
        deltas: Result<&CounterDeltas, Absence>,
        accounted: &ProcCounters,
        unknown: Absence,
    ) -> Value {
        if self.event.is_per_package() {
            return Value::Absent(Absence::Unsupported);
        }
        if let Ok(deltas) = deltas {
            if deltas.core_types & self.lacking_core_types != 0 {
                return Value::Absent(Absence::Unsupported);
            }
            if !self.parts.is_empty() {
                return self.sum_parts(deltas).unwrap_or(self.noted(Value::ZERO));
            }
        }
        if let Some(field) = self.proc_fallback {
            return match accounted[field] {
                Some(count) if self.event.encodings().is_empty() => Value::exact(count as f64),
                Some(count) => Value::exact(count as f64).noted(Note::FromProc),
                None => Value::Absent(unknown),
            };
        }
        match deltas {
            Err(absence) if !self.parts.is_empty() => Value::Absent(absence),
            _ => Value::Absent(self.absence()),
        }
    }

    /// Why an event without counters has no value.
    pub fn absence(&self) -> Absence {
        (self.problem.as_ref()).map_or(Absence::Unsupported, Problem::absence)
    }

    /// The scaled sum of its counters; none if `deltas` has none of them.
    pub fn sum_parts(&self, deltas: &CounterDeltas) -> Option<Value> {
        let parts = (self.parts.iter())
            .filter_map(|(id, scale)| Some(deltas.values[*id]?.map(|count| count * scale)));
        let sum = parts.reduce(|sum, part| sum.zip(part, |a, b| a + b))?;
        Some(self.noted(sum))
    }

    fn noted(&self, value: Value) -> Value {
        if self.is_user_only {
            value.noted(Note::UserOnly)
        } else {
            value
        }
    }
}

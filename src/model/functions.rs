//! Shares counted totals out among functions, by their samples.
//!
//! A function's count of an event is the total times its part of that event's periods. So rows add
//! up to the total, also where samples were lost or multiplexed, and formulas come after.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    filter::{function_mentions, task_mentions},
    grouping::{CpuLookup, Grouping},
    kind::By,
    parts::{part_of_total, weight},
    row::{Identity, NOT_COUNTED, Row, RowKey, SampleSupport, SpecialRow, UNSUPPORTED},
    table::Table,
};
use crate::{
    plan::software,
    registry::{Event, KernelStat},
    source::{
        CallStack, Function, Owner, Profile, SampleDetail, SampleWeight, SampledEvent, TaskCounts,
        Tick,
    },
    value::{Note, Sum, Value},
};

/// Which samples stand for a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SampleSource {
    /// Those of the profile's event with this index.
    Event(usize),
    /// Those of the clock that were taken in kernel mode, or that were not.
    Mode { in_kernel: bool },
}

/// The samples and counted totals of the tasks in a grouping, over some ticks with the same events.
#[derive(Debug)]
pub(crate) struct FunctionSums {
    /// The newest tick, without its tasks.
    latest: Tick,
    seconds: f64,
    is_uneven: bool,
    sampled: Vec<SampledEvent>,
    /// The source of each event's samples, and last of busy time's.
    sources: Vec<Option<SampleSource>>,
    /// The counts, in that order, of tasks that were sampled, of the others, and of the idle task.
    covered: Vec<Sum>,
    uncovered: Vec<Sum>,
    idle: Vec<Sum>,
    /// All samples of each source, also those that a filter leaves out.
    all: Vec<SampleWeight>,
    stacks: IndexMap<LabelledStack, Vec<SampleWeight>, FxBuildHasher>,
}

/// A stack with the label of the process that had it.
type LabelledStack = (Option<Arc<str>>, Arc<CallStack>);

/// A stack's part of one count.
#[derive(Clone, Debug)]
pub(crate) struct WeightedStack {
    pub process: Option<Arc<str>>,
    pub stack: Arc<CallStack>,
    pub count: f64,
}

fn source_of(event: &Event, sampled: &[SampledEvent]) -> Option<SampleSource> {
    if !event.can_be_sampled() {
        None
    } else if event.encodings().is_empty() {
        let in_kernel = event.is(KernelStat::SystemTime);
        Some(SampleSource::Mode { in_kernel })
    } else if event.encodings().iter().all(software::is_clock) {
        Some(SampleSource::Event(Profile::CLOCK))
    } else {
        let index = sampled.iter().position(|it| it.key == event.key);
        index.map(SampleSource::Event)
    }
}

impl SampleSource {
    fn index(self) -> usize {
        match self {
            Self::Event(index) => index,
            Self::Mode { .. } => Profile::CLOCK,
        }
    }
}

impl FunctionSums {
    /// The sums of one tick. Earlier ones can be added.
    pub fn of(tick: &Tick, grouping: &Grouping) -> Self {
        let sampled = tick
            .profile
            .as_ref()
            .map_or(Vec::new(), |it| it.events.clone());
        let mut sources =
            Vec::from_iter(tick.events.iter().map(|it| source_of(&it.event, &sampled)));
        sources.push(Some(SampleSource::Event(Profile::CLOCK)));
        let zeros = vec![Sum::default(); sources.len()];
        let mut sums = Self {
            latest: tick.without_rows(),
            seconds: 0.0,
            is_uneven: false,
            sampled,
            covered: zeros.clone(),
            uncovered: zeros.clone(),
            idle: zeros,
            all: vec![SampleWeight::default(); sources.len()],
            sources,
            stacks: IndexMap::default(),
        };
        sums.add(tick, grouping);
        sums
    }

    /// Whether a tick has counted and sampled the same events, of the same processes.
    pub fn can_add(&self, tick: &Tick) -> bool {
        let keys = |tick: &Tick| Vec::from_iter(tick.events.iter().map(|it| it.event.key.clone()));
        tick.profile
            .as_ref()
            .is_some_and(|it| it.events == self.sampled)
            && keys(tick) == keys(&self.latest)
    }

    pub fn add(&mut self, tick: &Tick, grouping: &Grouping) {
        self.seconds += tick.seconds;
        let cpus: CpuLookup = tick.cpus.iter().map(|it| it.cpu).collect();
        for task in tick
            .tasks
            .iter()
            .filter(|it| grouping.includes(&it.owner, cpus.find(it.cpu)))
        {
            let sums = match &tick.profile {
                _ if task.owner == Owner::Idle => &mut self.idle,
                Some(profile) if profile.covers(&task.owner) => &mut self.covered,
                _ => &mut self.uncovered,
            };
            add_task(sums, task, tick);
        }
        let Some(profile) = &tick.profile else {
            return;
        };
        self.is_uneven |= profile.is_uneven;
        let filter = grouping.sample_filter.as_ref();
        let mut mentioned = FxHashMap::default();
        for samples in &profile.stacks {
            let (owner, stack) = (&samples.owner, &samples.stack);
            if !profile.covers(owner) || !grouping.includes(owner, cpus.find(Some(samples.cpu))) {
                continue;
            }
            let is_kept = filter.is_none_or(|filter| {
                let of_task = mentioned.entry(RowKey::of_owner(owner));
                *of_task.or_insert_with(|| task_mentions(owner, filter))
                    || function_mentions(&stack.frames[0], &filter.text)
            });
            let label = owner.process().map(|it| it.label().clone());
            let zeros = || vec![SampleWeight::default(); self.sources.len()];
            let mut kept = is_kept.then(|| {
                self.stacks
                    .entry((label, stack.clone()))
                    .or_insert_with(zeros)
            });
            for (at, source) in self.sources.iter().enumerate() {
                let applies = match *source {
                    Some(SampleSource::Mode { in_kernel }) if in_kernel != stack.in_kernel => false,
                    source => source.is_some_and(|it| it.index() == samples.event),
                };
                if applies {
                    self.all[at] += samples.weight;
                    kept.iter_mut().for_each(|it| it[at] += samples.weight);
                }
            }
        }
    }

    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// How much is known of each sample of the newest tick.
    pub fn detail(&self) -> Option<SampleDetail> {
        Some(self.latest.profile.as_ref()?.detail)
    }

    /// The part of the count with index `at` that all samples together stand for.
    fn sampled_total(&self, at: usize) -> Value {
        let Some(source) = self.sources[at] else {
            return UNSUPPORTED;
        };
        let Some(event) = self.sampled.get(source.index()) else {
            return NOT_COUNTED;
        };
        if let Some(absence) = event.absence {
            return Value::Absent(absence);
        }
        let mut total = self.covered[at].value();
        if event.is_user_only {
            total = total.noted(Note::UserOnly);
        }
        // The clock's periods are time. That of the kernel must not go to the functions outside it.
        if event.is_user_only && source.index() == Profile::CLOCK {
            let seconds_each = if at + 1 == self.sources.len() {
                1e-9
            } else {
                1.0
            };
            return total.map(|it| it.min(self.all[at].sum * seconds_each));
        }
        total.map(|it| if self.all[at].samples == 0 { 0.0 } else { it })
    }

    fn share(&self, at: usize, weight: SampleWeight) -> f64 {
        if weight.samples == 0 {
            0.0
        } else {
            weight.sum / self.all[at].sum
        }
    }

    /// Each stack with its part of an event, or of busy time in nanoseconds.
    pub fn stacks(&self, event: Option<&Event>) -> Vec<WeightedStack> {
        let mut events = self.latest.events.iter();
        let at = event.and_then(|event| events.position(|it| it.event.key == event.key));
        let (at, scale) = at.map_or((self.sources.len() - 1, 1e9), |at| (at, 1.0));
        let total = self.sampled_total(at).number().unwrap_or(0.0) * scale;
        let mut stacks = Vec::new();
        for ((process, stack), weights) in self.stacks.iter().filter(|(_, it)| it[at].samples > 0) {
            stacks.push(WeightedStack {
                process: process.clone(),
                stack: stack.clone(),
                count: total * self.share(at, weights[at]),
            });
        }
        stacks
    }

    pub fn table(&self, grouping: &Grouping, cache_line_bytes: Option<u32>) -> Table {
        let mut by_function =
            IndexMap::<&Arc<Function>, Vec<SampleWeight>, FxBuildHasher>::default();
        let nothing = vec![SampleWeight::default(); self.sources.len()];
        for ((_, stack), weights) in &self.stacks {
            let sums = by_function
                .entry(&stack.frames[0])
                .or_insert_with(|| nothing.clone());
            sums.iter_mut()
                .zip(weights)
                .for_each(|(sum, weight)| *sum += *weight);
        }
        let totals = Vec::from_iter((0..self.sources.len()).map(|at| self.sampled_total(at)));
        let mut rows = Vec::with_capacity(by_function.len() + 2);
        for (function, weights) in by_function {
            let mut row = self.sampled_row(&totals, &weights);
            row.key = RowKey::Function(function.clone());
            row.identity = Identity::Function(function.clone());
            rows.push(row);
        }
        let of_tasks = |at: usize| {
            self.covered[at]
                .value()
                .zip(self.uncovered[at].value(), |a, b| a + b)
        };
        let rest = |at: usize| match totals[at].number() {
            Some(sampled) => of_tasks(at).map(|all| (all - sampled).max(0.0)),
            None if self.sources[at].is_some() => of_tasks(at),
            None => UNSUPPORTED,
        };
        let idle = |at: usize| self.sources[at].map_or(UNSUPPORTED, |_| self.idle[at].value());
        let special = [
            self.special_row(SpecialRow::Unattributed, rest),
            self.special_row(SpecialRow::Idle, idle),
        ];
        rows.extend(special.into_iter().filter(Row::ran));
        let total = |at: usize| match self.latest.events.get(at) {
            Some(counted) if counted.idle_value.absence().is_some() => counted.idle_value,
            _ => of_tasks(at).zip(self.idle[at].value(), |a, b| a + b),
        };
        let mut table = Table {
            time: self.latest.time,
            seconds: self.seconds,
            by: By::Function,
            events: self.latest.events.clone(),
            status: self.latest.status.clone(),
            index: (rows
                .iter()
                .enumerate()
                .map(|(at, row)| (row.key.clone(), at)))
            .collect(),
            rows,
            total: self.special_row(SpecialRow::Total, total),
            cumulative: false,
            strict: grouping.strict,
            cache_line_bytes,
            unlisted: self.sampled_row(&totals, &nothing),
            memory: None,
            throttled_tasks: FxHashMap::default(),
        };
        if grouping.strict {
            table.withhold_estimates();
        }
        table
    }

    fn sampled_row(&self, totals: &[Value], weights: &[SampleWeight]) -> Row {
        let value = |at: usize| {
            let part = totals[at].map(|total| total * self.share(at, weights[at]));
            let part = part.noted(Note::Sampled);
            if self.is_uneven {
                part.noted(Note::Estimated)
            } else {
                part
            }
        };
        let support = weights
            .iter()
            .zip(&self.all)
            .map(|(weight, all)| SampleSupport {
                samples: weight.samples,
                error: weight.error_of_share(*all),
            });
        Row {
            support: Some(support.collect()),
            ..self.special_row(SpecialRow::Unattributed, value)
        }
    }

    /// `value` gives each count by its index, and then the busy time.
    fn special_row(&self, row: SpecialRow, value: impl Fn(usize) -> Value) -> Row {
        let events = self.latest.events.len();
        Row {
            key: RowKey::Special(row),
            identity: Identity::Special(row),
            busy_seconds: value(events),
            cpus: self.latest.online_cpus,
            counts: (0..events).map(value).collect(),
            has_ended: false,
            is_asleep: false,
            support: None,
        }
    }
}

/// Adds a task's counts, and last its busy time.
fn add_task(sums: &mut [Sum], task: &TaskCounts, tick: &Tick) {
    for (at, counted) in tick.events.iter().enumerate() {
        if let Some((count, weight)) = part_of_total(task, at, counted.idle_value) {
            sums[at].add(count, weight);
        }
    }
    sums[tick.events.len()].add(task.busy_seconds, weight(task));
}

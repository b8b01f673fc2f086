//! What has been taken from the kernel's maps in one tick, added up by task and CPU. Pure.

use rustc_hash::FxHashMap;

use crate::source::linux::bpf::programs::layout::{
    Accounting, CpuTotals, RawIdentity, RawSums, SumsKey, TaskSums,
};

/// One of the kernel's tasks under one id. An exec from a thread makes two of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TaskInstance {
    pub instance: u64,
    pub tid: u32,
}

/// The end and the length of a tick, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct TickSpan {
    pub end: u64,
    pub length: u64,
}

/// Nanoseconds on one CPU, and what was counted in them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Sums {
    pub time: u64,
    pub switches: u64,
    values: Vec<u64>,
}

/// A task that has run.
#[derive(Clone, Debug)]
pub(super) struct SummedTask {
    /// The latest that is known, as are `last`, `left_at` and `is_queued`.
    pub identity: RawIdentity,
    pub first: Accounting,
    pub last: Accounting,
    first_left_at: u64,
    pub left_at: u64,
    pub is_queued: bool,
    /// Nanoseconds that `on_cpus` lacks.
    pub missed_time: u64,
    /// With the id of each CPU.
    pub on_cpus: Vec<(u32, Sums)>,
}

/// The tasks that have run since the tick began.
#[derive(Debug, Default)]
pub(super) struct SummedTasks(FxHashMap<TaskInstance, SummedTask>);

/// How one CPU's totals have changed.
#[derive(Clone, Debug, Default)]
pub(super) struct CpuSums {
    pub lost_tasks: u64,
    pub lost_waits: u64,
    pub missed_time: u64,
    pub all: Sums,
    pub others: Sums,
    pub unattributed: Sums,
}

impl Sums {
    fn of(raw: &RawSums, counters: usize) -> Self {
        Self {
            time: raw.time,
            switches: raw.switches,
            values: raw.values[..counters].to_vec(),
        }
    }

    /// The count of the CPU's counter with this index.
    pub fn value(&self, index: usize) -> u64 {
        self.values.get(index).copied().unwrap_or(0)
    }

    fn zip(&self, other: &Self, combine: fn(u64, u64) -> u64) -> Self {
        let values = self.values.iter().zip(&other.values);
        Self {
            time: combine(self.time, other.time),
            switches: combine(self.switches, other.switches),
            values: values.map(|(a, b)| combine(*a, *b)).collect(),
        }
    }

    pub fn less(&self, other: &Self) -> Self {
        self.zip(other, u64::wrapping_sub)
    }
}

impl SummedTask {
    /// Its nanoseconds on all CPUs.
    pub fn time(&self) -> u64 {
        self.on_cpus.iter().map(|(_, sums)| sums.time).sum()
    }
}

impl SummedTasks {
    /// Takes an entry of the map, whose sums have so many `counters`.
    pub fn add(&mut self, key: &SumsKey, entry: &TaskSums, counters: usize) {
        let instance = TaskInstance {
            instance: key.instance,
            tid: key.tid,
        };
        let task = self.0.entry(instance).or_insert_with(|| SummedTask {
            identity: entry.identity,
            first: entry.first,
            last: entry.last,
            first_left_at: entry.left_at,
            left_at: 0,
            is_queued: false,
            missed_time: 0,
            on_cpus: Vec::with_capacity(1),
        });
        task.missed_time += entry.missed_time;
        // A task can go back to a CPU, so `left_at` only orders entries that a flush has split.
        if (switches(&entry.first), entry.left_at) < (switches(&task.first), task.first_left_at) {
            (task.first, task.first_left_at) = (entry.first, entry.left_at);
        }
        let former_tid = task.identity.former_tid.max(entry.identity.former_tid);
        if entry.left_at >= task.left_at {
            task.identity = entry.identity;
            task.last = entry.last;
            task.left_at = entry.left_at;
            task.is_queued = entry.is_queued != 0;
        }
        task.identity.former_tid = former_tid;
        let (cpu, sums) = (u32::from(key.cpu), Sums::of(&entry.sums, counters));
        match task.on_cpus.iter_mut().find(|(known, _)| *known == cpu) {
            Some((_, known)) => *known = known.zip(&sums, u64::wrapping_add),
            None => task.on_cpus.push((cpu, sums)),
        }
    }

    /// Empties it. Parents come before their children, and of two with one id the later comes last.
    pub fn take_in_order(&mut self) -> Vec<(TaskInstance, SummedTask)> {
        let mut tasks = Vec::from_iter(std::mem::take(&mut self.0));
        tasks.sort_unstable_by_key(|(_, it)| {
            (it.identity.started, it.identity.has_ended == 0, it.left_at)
        });
        tasks
    }
}

impl CpuSums {
    pub fn between(before: &CpuTotals, now: &CpuTotals, counters: usize) -> Self {
        let change = |before, now| Sums::of(now, counters).less(&Sums::of(before, counters));
        Self {
            lost_tasks: now.lost_tasks - before.lost_tasks,
            lost_waits: now.lost_waits - before.lost_waits,
            missed_time: now.missed_time - before.missed_time,
            all: change(&before.reading, &now.reading),
            others: change(&before.others, &now.others),
            unattributed: change(&before.unattributed, &now.unattributed),
        }
    }
}

/// How often a task has left a CPU.
pub(super) fn switches(accounting: &Accounting) -> u64 {
    accounting.voluntary + accounting.involuntary
}

//! Gives `rss` and `swap` to rows. They are sizes of processes, and no sums of tasks' counts.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    grouping::Grouping,
    row::{NOT_COUNTED, Row, RowKey, SpecialRow, TaskIdentity, UNSUPPORTED},
};
use crate::{
    registry::KernelStat,
    source::{MemorySizes, Owner, ProcessMemory, Tick},
    value::{Note, Sum, Value},
};

/// `rss` and `swap`, in that order.
type Sizes<T> = [T; 2];

/// The sizes of a table's rows, and of those that it lacks.
#[derive(Clone, Debug)]
pub(super) struct RowMemory {
    /// The indices of the two among the table's events.
    indices: Sizes<Option<usize>>,
    sizes: Arc<MemorySizes>,
    /// The sums for rows of several processes, each of which counts once.
    of_groups: FxHashMap<RowKey, Sizes<Sum>>,
    /// The total has a sum. That of a whole machine would count shared pages many times over.
    has_total: bool,
}

impl RowMemory {
    /// None if the tick has no sizes.
    pub fn new(tick: &Tick, grouping: &Grouping, is_machine: bool) -> Option<Self> {
        let sizes = tick.memory.clone()?;
        let has_total = !is_machine || grouping.cgroup.is_some();
        let has_groups = grouping.by.sums_processes();
        let mut of_groups = FxHashMap::<RowKey, Sizes<Sum>>::default();
        for memory in sizes.processes.iter().filter(|_| has_total || has_groups) {
            let owner = Owner::Process(memory.process.clone());
            let total = (has_total && grouping.in_scope(&owner)).then_some(RowKey::TOTAL);
            let group = has_groups.then(|| grouping.key_of(&owner, None)).flatten();
            for key in total.into_iter().chain(group) {
                let sums = of_groups.entry(key).or_default();
                for (sum, size) in sums.iter_mut().zip(values(memory)) {
                    sum.add(size, 1.0);
                }
            }
        }
        Some(Self {
            indices: [KernelStat::Rss, KernelStat::Swap].map(|stat| tick.index_of(stat)),
            sizes,
            of_groups,
            has_total,
        })
    }

    pub fn fill_in(&self, row: &mut Row) {
        row.is_asleep = !row.ran();
        for (index, size) in self.indices.into_iter().zip(self.sizes_of(row)) {
            if let Some(at) = index {
                row.counts[at] = size;
            }
        }
    }

    fn sizes_of(&self, row: &Row) -> Sizes<Value> {
        match &row.key {
            RowKey::Process(process) => self.of_process(*process),
            RowKey::Thread(_) => match row.identity.process() {
                Some(process) => self.of_process((&**process).into()),
                None => [NOT_COUNTED; 2],
            },
            RowKey::Name(_) | RowKey::Label(_) | RowKey::Cgroup(_) => self.of_group(&row.key),
            RowKey::Special(SpecialRow::Total) if self.has_total => self.of_group(&row.key),
            // These have ended.
            RowKey::EndedChildren(_) | RowKey::Special(SpecialRow::ShortLived) => [Value::ZERO; 2],
            RowKey::Cpu(_)
            | RowKey::Core { .. }
            | RowKey::Socket(_)
            | RowKey::Node(_)
            | RowKey::Function(_)
            | RowKey::Special(_) => [UNSUPPORTED; 2],
        }
    }

    fn of_process(&self, process: TaskIdentity) -> Sizes<Value> {
        let all = &self.sizes.processes;
        match all.binary_search_by_key(&process.id, |it| it.process.pid) {
            Ok(at) if all[at].process.started == process.started => values(&all[at]),
            // It has ended.
            Ok(_) => [Value::ZERO; 2],
            Err(_) if self.sizes.is_complete => [Value::ZERO; 2],
            Err(_) => [NOT_COUNTED; 2],
        }
    }

    fn of_group(&self, key: &RowKey) -> Sizes<Value> {
        let sums = self.of_groups.get(key).copied().unwrap_or_default();
        sums.map(|sum| match sum.value() {
            value if self.sizes.is_complete => value,
            value => value.noted(Note::Partial),
        })
    }
}

fn values(memory: &ProcessMemory) -> Sizes<Value> {
    [memory.rss, memory.swap].map(|bytes| bytes.map_or(NOT_COUNTED, |it| Value::exact(it as f64)))
}

//! Recent ticks as raw counts, so that a new formula or another grouping has a past too.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Grouping, RowKey, Table, packed::Packed};
use crate::{machine::Machine, registry::Quantity, source::Tick, value::Value};

/// More than any chart is wide.
const MOST_TICKS: usize = 600;

/// Ticks are numbered as they are pushed, and the oldest are forgotten to stay within a budget.
#[derive(Clone, Debug)]
pub(crate) struct History {
    ticks: VecDeque<(Arc<Packed>, usize)>,
    first: u64,
    bytes: usize,
    budget: usize,
    cache_line_bytes: Option<u32>,
}

impl History {
    /// In bytes.
    pub const BUDGET: usize = 2 << 20;

    pub fn new(machine: &Machine) -> Self {
        Self::with_budget(machine, Self::BUDGET)
    }

    pub fn with_budget(machine: &Machine, budget: usize) -> Self {
        Self {
            ticks: VecDeque::new(),
            first: 0,
            bytes: 0,
            budget,
            cache_line_bytes: machine.cache_line_bytes,
        }
    }

    /// Gives the tick's number. The newest tick is kept even if it is over the budget alone.
    pub fn push(&mut self, tick: &Tick) -> u64 {
        let packed = Packed::new(tick);
        let bytes = packed.bytes();
        while (self.bytes + bytes > self.budget || self.ticks.len() >= MOST_TICKS)
            && let Some((_, freed)) = self.ticks.pop_front()
        {
            self.bytes -= freed;
            self.first += 1;
        }
        self.bytes += bytes;
        self.ticks.push_back((Arc::new(packed), bytes));
        self.kept().end - 1
    }

    /// The numbers of the ticks that are kept.
    pub fn kept(&self) -> Range<u64> {
        self.first..self.first + self.ticks.len() as u64
    }

    /// A tick's length; zero if it is not kept.
    pub fn seconds(&self, number: u64) -> f64 {
        self.get(number).map_or(0.0, |tick| tick.rest.seconds)
    }

    /// The numbers of at most `count` kept ticks, of which `last` is the last.
    pub fn ending_at(&self, last: u64, count: usize) -> Range<u64> {
        let end = last.saturating_add(1).clamp(self.first, self.kept().end);
        end.saturating_sub(count as u64).max(self.first)..end
    }

    /// A past tick's table, without the tasks that did not run.
    pub fn table(&self, number: u64, grouping: &Grouping) -> Option<Table> {
        let packed = self.get(number)?;
        Some(self.roll_up(packed, &packed.unpack(true, |_, _| true), grouping))
    }

    /// A past tick's table, of which only these rows are right.
    pub(super) fn rows(
        &self,
        number: u64,
        grouping: &Grouping,
        keys: &FxHashSet<&RowKey>,
    ) -> Option<Table> {
        let packed = self.get(number)?;
        let all = keys.contains(&RowKey::Total);
        let with_cpus = all || grouping.by.is_topology() || grouping.needs_cpus_of_tasks();
        let tick = packed.unpack(with_cpus, |owner, cpu| {
            let in_a_row = || {
                grouping
                    .key_of(owner, cpu)
                    .is_some_and(|key| keys.contains(&key))
            };
            all || (grouping.needs_tasks() && in_a_row())
        });
        Some(self.roll_up(packed, &tick, grouping))
    }

    /// A history of these ticks alone, which shares their memory.
    pub(super) fn part(&self, ticks: Range<u64>) -> Self {
        let kept = self.kept().zip(&self.ticks);
        let part = kept.filter(|(number, _)| ticks.contains(number));
        let part: VecDeque<_> = part.map(|(_, tick)| tick.clone()).collect();
        Self {
            first: ticks.start.max(self.first),
            bytes: part.iter().map(|(_, bytes)| bytes).sum(),
            ticks: part,
            ..*self
        }
    }

    pub(super) fn get(&self, number: u64) -> Option<&Packed> {
        let at = usize::try_from(number.checked_sub(self.first)?).ok()?;
        Some(&self.ticks.get(at)?.0)
    }

    fn roll_up(&self, packed: &Packed, tick: &Tick, grouping: &Grouping) -> Table {
        Table::roll_up_part(tick, grouping, self.cache_line_bytes, packed.coverage)
    }
}

/// The series of one quantity for the rows on screen, of which a new tick costs one value each.
#[derive(Clone, Debug, Default)]
pub(crate) struct ColumnSeries {
    of: Option<(Grouping, String, Option<String>)>,
    ticks: Range<u64>,
    rows: FxHashMap<RowKey, Vec<Value>>,
}

impl ColumnSeries {
    /// Makes `get` answer for exactly these rows and ticks.
    pub fn update<'a>(
        &mut self,
        history: &History,
        ticks: Range<u64>,
        grouping: &Grouping,
        quantity: &Quantity,
        keys: impl IntoIterator<Item = &'a RowKey>,
    ) {
        let kept = history.kept();
        let start = ticks.start.clamp(kept.start, kept.end);
        let ticks = start..ticks.end.clamp(start, kept.end);
        let of = (
            grouping.clone(),
            quantity.name.to_string(),
            quantity.formula.clone(),
        );
        let goes_on = (self.ticks.start..=self.ticks.end).contains(&ticks.start);
        if self.of.as_ref() != Some(&of) || !goes_on {
            self.rows.clear();
        }
        let all: FxHashSet<_> = keys.into_iter().collect();
        self.rows.retain(|key, values| {
            values.drain(..(ticks.start - self.ticks.start) as usize);
            values.truncate((ticks.end - ticks.start) as usize);
            all.contains(key)
        });
        let new = (all.iter().copied())
            .filter(|key| !self.rows.contains_key(key))
            .collect();
        for number in ticks.clone() {
            let known = goes_on && number < self.ticks.end;
            let keys: &FxHashSet<_> = if known { &new } else { &all };
            if !keys.is_empty()
                && let Some(table) = history.rows(number, grouping, keys)
            {
                let column = table.column(quantity);
                for key in keys {
                    let value = column.value(&table.counts_of(key));
                    self.rows.entry((*key).clone()).or_default().push(value);
                }
            }
        }
        (self.of, self.ticks) = (Some(of), ticks);
    }

    /// Oldest first.
    pub fn get(&self, key: &RowKey) -> &[Value] {
        self.rows.get(key).map_or(&[], Vec::as_slice)
    }
}

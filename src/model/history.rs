//! Recent ticks as raw counts, so that a new formula or another grouping has a past too.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::SystemTime};

use rustc_hash::FxHashSet;

use super::{
    functions::FunctionSums, grouping::Grouping, kind::By, packed::PackedTick, row::RowKey,
    table::Table,
};
use crate::{
    machine::Machine,
    source::{Profile, SampleDetail, Tick},
};

/// The most ticks that are kept, which is more than any chart is wide.
const MAX_TICKS: usize = 600;
/// A tick of which no more than this many would fit, as when thousands of threads start, is kept for
/// only so many more. Otherwise it would hold that memory for minutes.
const MAX_TICKS_AFTER_BURST: usize = 45;
/// The seconds over which the screen shows functions, so that their figures hold still.
const FUNCTION_WINDOW: f64 = 10.0;

/// The latest ticks, packed. They are numbered as they are pushed, and the oldest are dropped to
/// stay within a budget of memory.
#[derive(Clone, Debug)]
pub(crate) struct History {
    /// Each tick with its size in bytes.
    ticks: VecDeque<(Arc<PackedTick>, usize)>,
    /// The number of the oldest tick.
    first: u64,
    bytes: usize,
    budget: usize,
    cache_line_bytes: Option<u32>,
}

impl History {
    /// The default budget, in bytes.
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

    /// Adds a tick and returns its number. The newest tick is kept even if it exceeds the budget.
    pub fn push(&mut self, tick: &Tick) -> u64 {
        let packed = PackedTick::new(tick);
        let bytes = packed.bytes();
        // Functions are shown over several ticks, which all have to fit.
        let budget = if tick.profile.is_some() {
            8 * self.budget
        } else {
            self.budget
        };
        let aged = self.ticks.iter().rev().nth(MAX_TICKS_AFTER_BURST);
        let max_ticks = match aged {
            Some((_, bytes)) if *bytes > budget / MAX_TICKS_AFTER_BURST => {
                MAX_TICKS_AFTER_BURST + 1
            }
            _ => MAX_TICKS,
        };
        while (self.bytes + bytes > budget || self.ticks.len() >= max_ticks)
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

    /// When a tick ended, if it is kept.
    pub fn time(&self, number: u64) -> Option<SystemTime> {
        Some(self.get(number)?.rest.time)
    }

    /// Every kept tick, the oldest first and without the tasks that did not run.
    pub fn ticks(&self) -> impl Iterator<Item = Tick> {
        (self.ticks.iter()).map(|(packed, _)| packed.unpack(true, |_, _| true))
    }

    /// The numbers of at most `count` kept ticks, of which `last` is the last.
    pub fn ending_at(&self, last: u64, count: usize) -> Range<u64> {
        let end = last.saturating_add(1).clamp(self.first, self.kept().end);
        end.saturating_sub(count as u64).max(self.first)..end
    }

    /// A past tick, without the tasks that did not run. None if it lacks what a grouping needs.
    pub fn tick(&self, number: u64, grouping: &Grouping) -> Option<Tick> {
        let packed = self.get(number)?;
        let has_all =
            packed.contents.tasks && (packed.contents.cgroups || !grouping.needs_cgroups());
        has_all.then(|| packed.unpack(true, |_, _| true))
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
        let with_total = keys.contains(&RowKey::TOTAL) || grouping.by == By::Function;
        let with_cpus = with_total || grouping.by.is_topology() || grouping.needs_cpus_of_tasks();
        let tick = packed.unpack(with_cpus, |owner, cpu| {
            with_total
                || (grouping.needs_tasks()
                    && grouping
                        .key_of(owner, cpu)
                        .is_some_and(|key| keys.contains(&key)))
        });
        Some(self.roll_up(packed, &tick, grouping))
    }

    /// The functions of the newest of these ticks, as far back as samples have this detail and the
    /// same events, and for at most `FUNCTION_WINDOW`. None if the newest has no such samples.
    pub fn functions(
        &self,
        ticks: Range<u64>,
        grouping: &Grouping,
        detail: SampleDetail,
    ) -> Option<FunctionSums> {
        let mut sums: Option<FunctionSums> = None;
        for packed in ticks.rev().map_while(|number| self.get(number)) {
            let is_sampled = |it: &Arc<Profile>| it.detail >= detail && grouping.is_sampled_by(it);
            if !packed.rest.profile.as_ref().is_some_and(is_sampled) {
                break;
            }
            let tick = packed.unpack(true, |owner, cpu| grouping.includes(owner, cpu));
            match &mut sums {
                None => sums = Some(FunctionSums::of(&tick, grouping)),
                Some(sums)
                    if sums.can_add(&tick)
                        && sums.seconds() + tick.seconds / 2.0 <= FUNCTION_WINDOW =>
                {
                    sums.add(&tick, grouping)
                }
                Some(_) => break,
            }
        }
        sums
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

    pub(super) fn get(&self, number: u64) -> Option<&PackedTick> {
        let at = usize::try_from(number.checked_sub(self.first)?).ok()?;
        Some(&self.ticks.get(at)?.0)
    }

    fn roll_up(&self, packed: &PackedTick, tick: &Tick, grouping: &Grouping) -> Table {
        Table::roll_up_part(tick, grouping, self.cache_line_bytes, packed.contents)
    }
}

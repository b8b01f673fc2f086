//! The totals of a run or of a part of a recording, for one kind of row.

use super::{
    functions::FunctionSums, grouping::Grouping, kind::By, table::Table, totals::RunningTotals,
};
use crate::{machine::Machine, source::Tick};

/// Room for some 100,000 tasks, beyond which the least busy are added to coarser rows.
const BUDGET: usize = 64 << 20;

/// The sum of the ticks that have been added.
#[derive(Debug)]
pub(crate) struct RangeTotals {
    grouping: Grouping,
    cache_line_bytes: Option<u32>,
    counts: RunningTotals,
    functions: Option<FunctionSums>,
    /// The seconds of the ticks that had no samples, or others than the first.
    pub unsampled_seconds: f64,
}

impl RangeTotals {
    /// None for a grouping that needs to know on which CPU each task ran.
    pub fn new(grouping: &Grouping, machine: &Machine) -> Option<Self> {
        (!grouping.needs_cpus_of_tasks() || grouping.by == By::Function).then(|| Self {
            grouping: grouping.clone(),
            cache_line_bytes: machine.cache_line_bytes,
            counts: RunningTotals::with_budget(machine, BUDGET),
            functions: None,
            unsampled_seconds: 0.0,
        })
    }

    pub fn add(&mut self, tick: &Tick) {
        match &mut self.functions {
            _ if self.grouping.by != By::Function => self.counts.add(tick),
            None if tick.profile.is_some() => {
                self.functions = Some(FunctionSums::of(tick, &self.grouping))
            }
            Some(sums) if sums.can_add(tick) => sums.add(tick, &self.grouping),
            None | Some(_) => self.unsampled_seconds += tick.seconds,
        }
    }

    /// The table, in which events are totals. There is none before the first tick.
    pub fn table(&self) -> Option<Table> {
        let mut table = match &self.functions {
            Some(sums) => sums.table(&self.grouping, self.cache_line_bytes),
            None => self.counts.table(&self.grouping)?,
        };
        table.cumulative = true;
        Some(table)
    }
}

//! All that some ticks say of one row. Counts are summed first, and formulas come after.

use std::{path::Path, sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use super::{
    neighbours::Neighbours,
    samples::SampleSums,
    time::TimeSums,
    window::{Window, has_counted},
};
use crate::{
    machine::Machine,
    model::{By, Grouping, Table, is_rate},
    registry::{Context, NodeTree},
    source::{Process, Throttling, Tick},
    value::{Absence, Value},
};

/// Neighbours are looked for in a tick in which the row has waited for this share of it.
const MIN_SHARE_QUEUED: f64 = 0.02;
/// The most processes of which the time is kept apart.
const MAX_PROCESSES: usize = 256;

/// One row's sums. Those of other ticks or of other rows can be added.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowEvidence {
    pub(super) time: TimeSums,
    pub(super) samples: SampleSums,
    pub(super) neighbours: Neighbours,
    /// The CPU limit that has held it back for longest in any tick.
    pub(super) limit: Option<Throttling>,
    /// For each of the tree's quantities, the sums of the ticks that had all its events.
    inputs: FxHashMap<usize, Result<InputSums, Absence>>,
    /// Its processes with their busy time, by their ids.
    processes: FxHashMap<u32, (Arc<Process>, f64)>,
}

/// The counts of a quantity's events, and the row's busy time while they were counted.
#[derive(Clone, Debug)]
struct InputSums {
    counts: Vec<Value>,
    busy_seconds: Value,
}

impl RowEvidence {
    /// `part` has the row's tasks and samples, and `whole` is the tick that they are from.
    pub fn of(part: &Tick, whole: &Tick, tree: &NodeTree, machine: &Machine) -> Self {
        let mut evidence = Self::default();
        if part.tasks.is_empty() {
            return evidence;
        }
        let table = Table::roll_up(part, &Grouping::by(By::Thread), machine);
        evidence.time = TimeSums::of(&table);
        for row in &table.rows {
            if let Some(process) = row.identity.process() {
                evidence.add_process(process, row.busy_seconds.number().unwrap_or(0.0));
            }
        }
        if let [row] = &table.rows[..]
            && let Some(process) = row.identity.process()
            && evidence.time.has_futex_waits()
        {
            let tasks = whole.tasks.iter();
            let tasks = tasks.filter(|it| it.owner.process().map(|it| it.pid) == Some(process.pid));
            let of_process = whole.with_only(tasks.cloned().collect(), Vec::new());
            let threads = Table::roll_up(&of_process, &Grouping::by(By::Thread), machine);
            evidence.time.take_work_of(&TimeSums::of(&threads));
        }
        for (at, quantity) in tree.quantities.iter().enumerate() {
            if has_counted(part, quantity) {
                let inputs = table.column(quantity).breakdown(&table.total).inputs;
                let counts = Vec::from_iter(inputs.into_iter().map(|(_, count)| count));
                let busy_seconds = table.total.busy_seconds;
                let absence = counts.iter().filter_map(|it| it.absence()).min();
                evidence.inputs.insert(
                    at,
                    absence.map_or(
                        Ok(InputSums {
                            counts,
                            busy_seconds,
                        }),
                        Err,
                    ),
                );
            }
        }
        if let Some(profile) = &part.profile {
            evidence.samples = SampleSums::of(profile, tree);
        }
        if evidence.time.queued_seconds() > MIN_SHARE_QUEUED * part.seconds {
            evidence.neighbours = Neighbours::of(part, whole);
        }
        if evidence.time.throttled_seconds() > 0.0 {
            evidence.limit = tightest_limit(part);
        }
        evidence
    }

    pub fn add(&mut self, other: &Self) {
        self.time.add(&other.time);
        self.samples.add(&other.samples);
        self.neighbours.add(&other.neighbours);
        if other.limit.as_ref().map(|it| it.time) > self.limit.as_ref().map(|it| it.time) {
            self.limit.clone_from(&other.limit);
        }
        for (process, seconds) in other.processes.values() {
            self.add_process(process, *seconds);
        }
        for (at, more) in &other.inputs {
            match (self.inputs.get_mut(at), more) {
                (Some(Ok(sums)), Ok(more)) => {
                    let pairs = sums.counts.iter_mut().zip(&more.counts);
                    for (sum, count) in pairs.chain([(&mut sums.busy_seconds, &more.busy_seconds)])
                    {
                        *sum = sum.zip(*count, |a, b| a + b);
                    }
                }
                (Some(Ok(_)), Err(_)) => {}
                (Some(Err(_)) | None, _) => drop(self.inputs.insert(*at, more.clone())),
            }
        }
    }

    fn add_process(&mut self, process: &Arc<Process>, seconds: f64) {
        if let Some(known) = self.processes.get_mut(&process.pid) {
            *known = (process.clone(), known.1 + seconds);
        } else if self.processes.len() < MAX_PROCESSES {
            self.processes
                .insert(process.pid, (process.clone(), seconds));
        }
    }

    pub fn has_processes(&self) -> bool {
        !self.processes.is_empty()
    }

    /// Its only process, or the one that has done nearly all of its work.
    pub fn main_process(&self) -> Option<&Arc<Process>> {
        let (process, seconds) = self.processes.values().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let all = self.time.busy_seconds().number().unwrap_or(0.0);
        let is_alone = self.processes.len() == 1 && all == 0.0;
        (is_alone || *seconds > 0.8 * all).then_some(process)
    }

    /// The value of one of the tree's quantities, over the ticks that have counted it.
    pub(super) fn value(
        &self,
        at: usize,
        tree: &NodeTree,
        window: &Window,
        machine: &Machine,
    ) -> Value {
        let (quantity, seconds) = (&tree.quantities[at], window.counted_seconds(at));
        let idle = InputSums {
            counts: vec![Value::ZERO; quantity.inputs.len()],
            busy_seconds: Value::ZERO,
        };
        let sums = match self.inputs.get(&at) {
            Some(Ok(sums)) => sums,
            Some(Err(absence)) => return Value::Absent(*absence),
            None if seconds == 0.0 => return Value::Absent(Absence::NotCounted),
            None => &idle,
        };
        let context = Context {
            seconds,
            busy_seconds: sums.busy_seconds,
            cpus: machine.cpus.len() as f64,
            cache_line_bytes: machine.cache_line_bytes,
            calls: None,
        };
        let value = quantity.evaluate(&|input| sums.counts[input], &context);
        if is_rate(quantity) {
            value.map(|it| it / seconds)
        } else {
            value
        }
    }
}

/// Of the limits above a tick's tasks, the one that held them back for longest.
fn tightest_limit(tick: &Tick) -> Option<Throttling> {
    let cgroups = Vec::from_iter(tick.tasks.iter().filter_map(|it| it.owner.cgroup()));
    let held = Vec::from_iter(
        tick.throttling
            .iter()
            .filter(|it| it.time > Some(Duration::ZERO)),
    );
    let is_above = |limit: &Throttling| {
        cgroups
            .iter()
            .any(|it| Path::new(&***it).starts_with(&*limit.cgroup))
    };
    // A recording may lack the tasks' cgroups.
    let is_only = cgroups.is_empty() && held.len() == 1;
    let limits = held.into_iter().filter(|it| is_only || is_above(it));
    limits.max_by_key(|it| it.time).cloned()
}

//! Counts since the start, within a fixed budget.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    mem::size_of,
    sync::Arc,
    time::{Duration, SystemTime},
};

use indexmap::{IndexMap, map::Entry};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{
    grouping::Grouping,
    kind::By,
    packed::DESCRIPTION_BYTES,
    parts::weight,
    roll_up::{TickContents, add_counts, total},
    row::{NOT_COUNTED, RowKey, ran},
    table::Table,
};
use crate::{
    machine::{Cpu, Machine},
    source::{
        CountedEvent, Counts, CpuCounts, MemorySizes, Owner, SocketCounts, TaskCounts, Throttling,
        Tick, TickStatus, TotalCounts, UnattributedOwner, reconcile::MissingCounts,
    },
    value::{Note, Sum, Value},
};

/// The sum of every tick so far.
///
/// Past the budget, the threads that were busy least are folded into their processes, and then
/// such processes into the short-lived row, so that the rows still add up. An event that was
/// counted for only some of the ticks is scaled, and marked as an estimate.
#[derive(Clone, Debug)]
pub(crate) struct RunningTotals {
    time: SystemTime,
    seconds: f64,
    online_cpus: u32,
    status: TickStatus,
    /// The latest tick's events, in whose order every accumulator has its counts.
    events: Arc<[CountedEvent]>,
    cpus: BTreeMap<u32, (Cpu, Accumulator)>,
    sockets: BTreeMap<u32, Accumulator>,
    /// The sum of each tick's own total.
    total: Accumulator,
    tasks: IndexMap<RowKey, (Owner, Accumulator), FxBuildHasher>,
    throttling: BTreeMap<Arc<str>, Option<Duration>>,
    /// The latest, since sizes have no sum over time.
    memory: Option<Arc<MemorySizes>>,
    /// For how long tasks were collected.
    task_seconds: f64,
    /// When tasks were last folded away.
    folded: Option<SystemTime>,
    budget: usize,
    cache_line_bytes: Option<u32>,
}

/// The sums of one CPU's, socket's or task's counts over the ticks.
#[derive(Clone, Debug, Default)]
struct Accumulator {
    /// The sum of the parts' weights: a task's busy time, or a CPU's intervals.
    time: f64,
    busy_seconds: Sum,
    counts: Vec<Sum>,
    /// Whether the task may have had earlier counts that were folded away.
    partial: bool,
}

impl RunningTotals {
    /// The default budget, in bytes.
    pub const BUDGET: usize = 1 << 20;
    /// For a launched command, whose totals should have every compiler of a large build.
    pub const BUDGET_OF_COMMAND: usize = 32 << 20;
    const MAX_THROTTLED_CGROUPS: usize = 4096;

    pub fn new(machine: &Machine) -> Self {
        Self::with_budget(machine, Self::BUDGET)
    }

    pub fn with_budget(machine: &Machine, budget: usize) -> Self {
        Self {
            time: SystemTime::UNIX_EPOCH,
            seconds: 0.0,
            online_cpus: 0,
            status: TickStatus::default(),
            events: Arc::new([]),
            cpus: BTreeMap::new(),
            sockets: BTreeMap::new(),
            total: Accumulator::default(),
            tasks: IndexMap::default(),
            throttling: BTreeMap::new(),
            memory: None,
            task_seconds: 0.0,
            folded: None,
            budget,
            cache_line_bytes: machine.cache_line_bytes,
        }
    }

    /// Forgets every tick.
    pub fn restart(&mut self, machine: &Machine) {
        *self = Self::with_budget(machine, self.budget);
    }

    pub fn add(&mut self, tick: &Tick) {
        if !Arc::ptr_eq(&self.events, &tick.events) {
            self.change_events(&tick.events);
        }
        self.time = tick.time;
        self.online_cpus = tick.online_cpus;
        self.memory.clone_from(&tick.memory);
        let unattributed = self.status.unattributed.max(tick.status.unattributed);
        self.status.clone_from(&tick.status);
        self.status.unattributed = unattributed;
        self.seconds += tick.seconds;
        let contents = TickContents::of(tick);
        if contents.tasks {
            self.task_seconds += tick.seconds;
        }
        let total = total(tick, &Grouping::default(), contents);
        self.total
            .add(total.busy_seconds, &total.counts, tick.seconds);
        for part in &tick.cpus {
            let entry = self.cpus.entry(part.cpu.id);
            let (_, sums) = entry.or_insert_with(|| (part.cpu, Accumulator::default()));
            sums.add(part.busy_seconds, &part.counts, tick.seconds);
        }
        for part in &tick.sockets {
            let sums = self.sockets.entry(part.socket).or_default();
            sums.add(Value::ZERO, &part.counts, tick.seconds);
        }
        for task in &tick.tasks {
            if ran(task.busy_seconds, &task.counts) {
                let sums = self.sums_of(&task.owner);
                sums.add(task.busy_seconds, &task.counts, weight(task));
            }
        }
        for limit in &tick.throttling {
            let entry = self.throttling.entry(limit.cgroup.clone());
            let time = entry.or_insert(Some(Duration::ZERO));
            *time = time.zip(limit.time).map(|(a, b)| a.saturating_add(b));
        }
        if self.throttling.len() > Self::MAX_THROTTLED_CGROUPS {
            self.throttling
                .retain(|_, time| *time > Some(Duration::ZERO));
        }
        self.fold();
    }

    /// The totals as a table. There is none before the first tick, nor for functions, nor for a grouping
    /// that needs to know on which CPU each task ran.
    pub fn table(&self, grouping: &Grouping) -> Option<Table> {
        if self.seconds == 0.0 || grouping.needs_cpus_of_tasks() || grouping.by == By::Function {
            return None;
        }
        let mut tick = self.as_tick();
        if tick.status.unattributed == UnattributedOwner::AnyTask {
            // Also the tasks that had no row in the ticks which lost counts.
            MissingCounts::unattributed(&tick).mark_tasks(&mut tick.tasks);
        }
        let contents = TickContents::of(&tick);
        let mut table = Table::roll_up_part(&tick, grouping, self.cache_line_bytes, contents);
        table.cumulative = true;
        Some(table)
    }

    /// The totals as one long tick.
    fn as_tick(&self) -> Tick {
        let cpus = self.cpus.values().map(|(cpu, sums)| CpuCounts {
            cpu: *cpu,
            busy_seconds: sums.busy_seconds.value(),
            counts: self.counts(sums),
        });
        let tasks = self
            .tasks
            .values()
            .map(|(owner, sums)| self.task(owner, sums));
        let sockets = self.sockets.iter().map(|(socket, sums)| SocketCounts {
            socket: *socket,
            counts: self.counts(sums),
        });
        let throttling = self.throttling.iter().map(|(cgroup, time)| Throttling {
            cgroup: cgroup.clone(),
            time: *time,
            limit: None,
        });
        Tick {
            time: self.time,
            seconds: self.seconds,
            online_cpus: self.online_cpus,
            events: self.events.clone(),
            cpus: cpus.collect(),
            tasks: tasks.chain(self.sleepers()).collect(),
            profile: None,
            total: Some(TotalCounts {
                busy_seconds: self.total.busy_seconds.value(),
                counts: self.counts(&self.total),
            }),
            sockets: sockets.collect(),
            throttling: throttling.collect(),
            memory: self.memory.clone(),
            status: self.status.clone(),
        }
    }

    /// Rows for the processes that have a size, and have never run.
    fn sleepers(&self) -> Vec<TaskCounts> {
        let Some(memory) = &self.memory else {
            return Vec::new();
        };
        let known = self.tasks.values().filter_map(|(owner, _)| owner.process());
        let known = FxHashSet::from_iter(known.map(|it| (it.pid, it.started)));
        let nothing = Accumulator {
            counts: self
                .events
                .iter()
                .map(|it| Sum::of(it.idle_value))
                .collect(),
            partial: self.folded.is_some(),
            ..Accumulator::default()
        };
        let processes = memory.processes.iter().map(|it| &it.process);
        let unknown = processes.filter(|it| !known.contains(&(it.pid, it.started)));
        unknown
            .map(|it| self.task(&Owner::Process(it.clone()), &nothing))
            .collect()
    }

    /// Each event's total. A gauge has none, since the sum of its readings means nothing.
    fn counts(&self, sums: &Accumulator) -> Counts {
        let counts = sums.counts.iter().zip(&*self.events).map(|(sum, counted)| {
            if counted.event.is_gauge() {
                NOT_COUNTED
            } else {
                sum.value()
            }
        });
        counts.collect()
    }

    /// A task's totals, scaled up if tasks were collected for only part of the time.
    fn task(&self, owner: &Owner, sums: &Accumulator) -> TaskCounts {
        // `Value::scaled` takes whole times, so the share is given in units of 2^-40.
        const ENABLED: u64 = 1 << 40;
        let running = (self.task_seconds / self.seconds * ENABLED as f64) as u64;
        let mut factor = Value::scaled(1.0, ENABLED, running);
        if sums.partial {
            factor = factor.noted(Note::Partial);
        }
        let mut counts = self.counts(sums);
        for count in &mut counts {
            *count = count.zip(factor, |a, b| a * b);
        }
        TaskCounts {
            owner: owner.clone(),
            cpu: None,
            busy_seconds: sums.busy_seconds.value().zip(factor, |a, b| a * b),
            counts,
        }
    }

    /// Reorders every accumulator for new events. An added event was not counted until now.
    fn change_events(&mut self, events: &Arc<[CountedEvent]>) {
        let old_indices: Vec<_> = events
            .iter()
            .map(|new| {
                self.events
                    .iter()
                    .position(|old| old.event.key == new.event.key)
            })
            .collect();
        let all_sums = (self.cpus.values_mut().map(|(_, sums)| sums))
            .chain(self.sockets.values_mut())
            .chain([&mut self.total])
            .chain(self.tasks.values_mut().map(|(_, sums)| sums));
        for sums in all_sums {
            let missed = if self.seconds > 0.0 {
                Sum::beginning_after(sums.time)
            } else {
                Sum::default()
            };
            let counts = old_indices
                .iter()
                .map(|old| old.map_or(missed, |at| sums.counts[at]));
            sums.counts = counts.collect();
        }
        self.events = events.clone();
    }

    fn sums_of(&mut self, owner: &Owner) -> &mut Accumulator {
        let key = RowKey::of_owner(owner);
        let partial = key
            .task()
            .is_some_and(|task| Some(task.started) < self.folded);
        match self.tasks.entry(key) {
            Entry::Vacant(entry) => {
                let sums = Accumulator {
                    partial,
                    ..Accumulator::default()
                };
                &mut entry.insert((owner.clone(), sums)).1
            }
            Entry::Occupied(entry) => {
                let (known, sums) = entry.into_mut();
                // The latest name counts, but a cgroup is not forgotten when cgroups are no longer read.
                if owner.cgroup().is_some() || known.cgroup().is_none() {
                    known.clone_from(owner);
                }
                sums
            }
        }
    }

    /// Keeps the tasks within the budget, by adding the least busy ones to coarser rows.
    fn fold(&mut self) {
        let bytes_per_task = size_of::<(RowKey, Owner, Accumulator)>()
            + self.events.len() * size_of::<Sum>()
            + DESCRIPTION_BYTES;
        let max_tasks = (self.budget / bytes_per_task).max(8);
        if self.tasks.len() <= max_tasks {
            return;
        }
        // Well below the limit, so that folding is rare.
        let kept = max_tasks * 3 / 4;
        while self.tasks.len() > kept {
            self.fold_all_but(kept);
        }
        self.tasks.shrink_to(max_tasks);
        self.folded = Some(self.time);
    }

    /// Adds all but so many rows to coarser ones, which may be new.
    fn fold_all_but(&mut self, kept: usize) {
        let mut rows = std::mem::take(&mut self.tasks);
        let mut ranks = Vec::with_capacity(rows.len());
        for (at, (key, (_, sums))) in rows.iter().enumerate() {
            let is_special = matches!(key, RowKey::Special(_));
            ranks.push((if is_special { f64::INFINITY } else { sums.time }, at));
        }
        // A process's own row outlasts its threads', whose sum would otherwise pass for the whole.
        for (owner, sums) in rows.values() {
            if let Owner::Thread(thread) = owner
                && let Some(at) = rows.get_index_of(&RowKey::Process((&*thread.process).into()))
            {
                ranks[at].0 = ranks[at].0.max(sums.time.next_up());
            }
        }
        ranks.select_nth_unstable_by(kept, |a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        ranks.truncate(kept);
        // From the last, since a removal moves the last row.
        ranks.sort_unstable_by_key(|(_, at)| Reverse(*at));
        self.tasks = (ranks
            .iter()
            .filter_map(|(_, at)| rows.swap_remove_index(*at)))
        .collect();
        let mut counts = Vec::new();
        for (owner, sums) in rows.into_values() {
            let coarser = match owner {
                Owner::Thread(thread) => Owner::Process(thread.process.clone()),
                Owner::Process(_)
                | Owner::EndedChildren(_)
                | Owner::Idle
                | Owner::Unattributed
                | Owner::ShortLived => Owner::ShortLived,
            };
            counts.clear();
            counts.extend(sums.counts.iter().map(Sum::value));
            self.sums_of(&coarser)
                .add(sums.busy_seconds.value(), &counts, sums.time);
        }
    }
}

impl Accumulator {
    fn add(&mut self, busy_seconds: Value, counts: &[Value], time: f64) {
        self.time += time;
        self.busy_seconds.add(busy_seconds, time);
        if self.counts.is_empty() {
            self.counts = vec![Sum::default(); counts.len()];
        }
        add_counts(&mut self.counts, counts, time);
    }
}

//! Sums the counts of a tick's CPUs or tasks into rows, in linear time.

use std::{collections::hash_map::Entry, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    cgroup,
    functions::FunctionSums,
    grouping::{CpuLookup, Grouping},
    kind::By,
    memory::RowMemory,
    parts::{part_of_total, weight},
    row::{Identity, NOT_COUNTED, Row, RowKey, SpecialRow, TaskIdentity, UNSUPPORTED},
    table::Table,
};
use crate::{
    machine::{Cpu, Machine},
    registry::KernelStat,
    source::{Counts, Owner, Tick},
    value::{Note, Sum, Value},
};

impl Table {
    /// Sums a tick into the rows of a grouping, and their total.
    pub fn roll_up(tick: &Tick, grouping: &Grouping, machine: &Machine) -> Self {
        let contents = TickContents::of(tick);
        Self::roll_up_part(tick, grouping, machine.cache_line_bytes, contents)
    }

    /// As `roll_up`, for a tick whose tasks were thinned out, so that it no longer shows what was
    /// collected.
    pub(super) fn roll_up_part(
        tick: &Tick,
        grouping: &Grouping,
        cache_line_bytes: Option<u32>,
        contents: TickContents,
    ) -> Self {
        if grouping.by == By::Function {
            return FunctionSums::of(tick, grouping).table(grouping, cache_line_bytes);
        }
        let mut sums = RowSums::default();
        if grouping.by.is_topology() {
            sums.add_cpus(tick, grouping);
        }
        if grouping.needs_tasks() && (contents.cgroups || !grouping.needs_cgroups()) {
            sums.add_tasks(tick, grouping);
        }
        let unlisted = unlisted(tick, grouping, contents);
        let mut table = Self {
            time: tick.time,
            seconds: tick.seconds,
            by: grouping.by,
            events: tick.events.clone(),
            status: tick.status.clone(),
            rows: (sums.list.into_iter())
                .map(|group| group.finish(&unlisted))
                .collect(),
            total: total(tick, grouping, contents),
            cumulative: false,
            strict: grouping.strict,
            cache_line_bytes,
            index: sums.index,
            unlisted,
            memory: None,
            throttled_tasks: FxHashMap::default(),
        };
        if grouping.by.is_topology() {
            // A CPU that is not listed was offline.
            table.unlisted.mark_not_counted();
        }
        table.note_quality(tick, grouping);
        for (at, counted) in tick.events.iter().enumerate() {
            if counted.event.is_per_package() {
                table.fill_in_packages(at, tick, grouping);
            } else if counted.event.is(KernelStat::ThrottledTime) {
                table.fill_in_throttling(at, tick, grouping, contents);
            }
        }
        if grouping.strict {
            table.withhold_estimates();
        }
        if let Some(memory) = RowMemory::new(tick, grouping, contents.cpus) {
            table.each_row().for_each(|row| memory.fill_in(row));
            table.memory = Some(memory);
        }
        table
    }

    /// Gives the counts of event `at`, an energy or uncore event, to the sockets and the total.
    /// Where it is also counted for each core, as AMD's energy is, cores and nodes keep their sums.
    fn fill_in_packages(&mut self, at: usize, tick: &Tick, grouping: &Grouping) {
        let in_part = tick.cpus.len() < tick.online_cpus as usize || grouping.cgroup.is_some();
        let problem = tick.events[at].problem.as_ref();
        let unread = problem.map_or(UNSUPPORTED, |problem| Value::Absent(problem.absence()));
        let is_per_core =
            !grouping.needs_tasks() && tick.cpus.iter().any(|it| it.counts[at] != UNSUPPORTED);
        // A core's count belongs to none of its hardware threads, unless it has only one.
        let is_per_cpu = is_per_core && !has_sibling_cpus(tick);
        self.unlisted.counts[at] = UNSUPPORTED;
        for row in self.each_row() {
            let socket = match row.key {
                RowKey::Special(SpecialRow::Total) => None,
                RowKey::Socket(socket) => Some(socket),
                RowKey::Core { .. } | RowKey::Node(_) if is_per_core => continue,
                RowKey::Cpu(_) if is_per_cpu => continue,
                RowKey::Process(_)
                | RowKey::Thread(_)
                | RowKey::Name(_)
                | RowKey::Label(_)
                | RowKey::Cgroup(_)
                | RowKey::Cpu(_)
                | RowKey::Core { .. }
                | RowKey::Node(_)
                | RowKey::Function(_)
                | RowKey::EndedChildren(_)
                | RowKey::Special(_) => {
                    row.counts[at] = UNSUPPORTED;
                    continue;
                }
            };
            let parts = (tick.sockets.iter())
                .filter(|part| socket.is_none_or(|socket| socket == part.socket))
                .map(|part| (part.counts[at], 1.0));
            let count = sum(parts).unwrap_or(unread);
            row.counts[at] = if in_part {
                count.noted(Note::MachineWide)
            } else {
                count
            };
        }
    }

    /// Gives `throttled-time` to the cgroups and the total. A row has the time of the CPU limits at
    /// or beneath it, or else of the nearest limit above it.
    fn fill_in_throttling(
        &mut self,
        at: usize,
        tick: &Tick,
        grouping: &Grouping,
        contents: TickContents,
    ) {
        if !contents.cgroups && tick.throttling.is_empty() {
            return;
        }
        let top = grouping.cgroup.as_deref().unwrap_or("/");
        let mut of_cgroups = FxHashMap::<&str, f64>::default();
        let mut of_rows = FxHashMap::<Arc<str>, f64>::default();
        // The rows with a cgroup whose files cannot be reached.
        let mut unreadable = FxHashSet::default();
        for limit in &tick.throttling {
            let Some(time) = limit.time else {
                if cgroup::contains(top, &limit.cgroup) {
                    let row = RowKey::Cgroup(grouping.cgroup_row(&limit.cgroup));
                    unreadable.extend([row, RowKey::TOTAL]);
                }
                continue;
            };
            let nanoseconds = time.as_nanos() as f64;
            of_cgroups.insert(&limit.cgroup, nanoseconds);
            if cgroup::contains(top, &limit.cgroup) {
                *of_rows
                    .entry(grouping.cgroup_row(&limit.cgroup))
                    .or_default() += nanoseconds;
            }
        }
        let unthrottled = match &tick.events[at].problem {
            Some(problem) if tick.throttling.is_empty() => Value::Absent(problem.absence()),
            _ => Value::ZERO,
        };
        if grouping.by == By::Cgroup {
            self.unlisted.counts[at] = unthrottled;
        }
        let mut of_tasks = FxHashMap::default();
        for row in self.each_row() {
            let (beneath, path) = if let RowKey::Cgroup(path) = &row.key {
                (of_rows.get(path).copied(), &**path)
            } else if row.key == RowKey::TOTAL {
                (of_rows.values().copied().reduce(|a, b| a + b), top)
            } else {
                continue;
            };
            let time = beneath.or_else(|| of_nearest_ancestor(&of_cgroups, path));
            of_tasks.insert(row.key.clone(), row.counts[at]);
            let is_whole = !unreadable.contains(&row.key);
            row.counts[at] = match time {
                Some(time) if is_whole => Value::exact(time),
                Some(time) => Value::exact(time).noted(Note::Partial),
                None if is_whole => unthrottled,
                None => NOT_COUNTED,
            };
        }
        self.throttled_tasks = of_tasks;
    }
}

/// Whether any two of a tick's CPUs are hardware threads of one core.
fn has_sibling_cpus(tick: &Tick) -> bool {
    let cores: FxHashSet<_> = tick
        .cpus
        .iter()
        .map(|it| (it.cpu.socket, it.cpu.core))
        .collect();
    cores.len() < tick.cpus.len()
}

fn of_nearest_ancestor(times: &FxHashMap<&str, f64>, path: &str) -> Option<f64> {
    let mut levels = (0..cgroup::levels(path)).rev();
    levels.find_map(|levels| times.get(cgroup::truncate(path, levels)).copied())
}

/// What was collected in a tick, which tells "did not run" from "not counted".
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TickContents {
    pub cpus: bool,
    pub tasks: bool,
    pub cgroups: bool,
}

impl TickContents {
    pub fn of(tick: &Tick) -> Self {
        // A machine whose tasks are collected always has one, if only the idle task.
        let tasks = !tick.tasks.is_empty() || tick.cpus.is_empty();
        let mut processes = tick
            .tasks
            .iter()
            .filter_map(|task| task.owner.process())
            .peekable();
        let cgroups = processes.peek().is_none() || processes.any(|it| it.cgroup.is_some());
        Self {
            cpus: !tick.cpus.is_empty(),
            tasks,
            cgroups: tasks && cgroups,
        }
    }
}

/// The counts of a task that the tick does not list: it did not run, or tasks were not collected.
fn unlisted(tick: &Tick, grouping: &Grouping, contents: TickContents) -> Row {
    let mut row = Row {
        key: RowKey::Special(SpecialRow::Unattributed),
        identity: Identity::Special(SpecialRow::Unattributed),
        busy_seconds: Value::ZERO,
        cpus: tick.online_cpus,
        counts: tick
            .events
            .iter()
            .map(|counted| counted.idle_value)
            .collect(),
        has_ended: false,
        is_asleep: false,
        support: None,
    };
    if !contents.tasks || (grouping.needs_cgroups() && !contents.cgroups) {
        row.mark_not_counted();
    }
    row
}

/// The total row: the source's own total if it has one, else the sum of the CPUs, else of the
/// tasks.
pub(super) fn total(tick: &Tick, grouping: &Grouping, contents: TickContents) -> Row {
    let mut row = unlisted(tick, grouping, contents);
    row.key = RowKey::TOTAL;
    row.identity = Identity::Special(SpecialRow::Total);
    let of_cpus = !tick.cpus.is_empty() && grouping.cgroup.is_none();
    if of_cpus {
        row.cpus = tick.cpus.len() as u32;
    }
    // The source's own total is of every task, and so of no use for a cgroup.
    let known = tick.total.as_ref().filter(|_| grouping.cgroup.is_none());
    let tasks = (tick.tasks.iter()).filter(|task| grouping.in_scope(&task.owner));
    let busy_seconds = match known {
        Some(known) => Some(known.busy_seconds),
        None if of_cpus => sum(tick.cpus.iter().map(|cpu| (cpu.busy_seconds, 1.0))),
        None => sum(tasks.clone().map(|task| (task.busy_seconds, 1.0))),
    };
    row.busy_seconds = busy_seconds.unwrap_or(row.busy_seconds);
    for (at, count) in row.counts.iter_mut().enumerate() {
        let idle_value = *count;
        let of_tasks = (tasks.clone()).filter_map(|task| part_of_total(task, at, idle_value));
        let of_machine = match known {
            Some(known) => Some(known.counts[at]),
            None if of_cpus => sum(tick.cpus.iter().map(|cpu| (cpu.counts[at], 1.0))),
            None => None,
        };
        *count = match of_machine {
            None => sum(of_tasks).unwrap_or(idle_value),
            // Without `/proc/schedstat`, waiting is known only from the tasks.
            Some(UNSUPPORTED) => sum(of_tasks).unwrap_or(UNSUPPORTED),
            Some(count) => count,
        };
    }
    row
}

/// The sum of values with their weights, if there are any.
fn sum(parts: impl Iterator<Item = (Value, f64)>) -> Option<Value> {
    let mut sum = None;
    for (part, time) in parts {
        sum.get_or_insert_with(Sum::default).add(part, time);
    }
    sum.as_ref().map(Sum::value)
}

/// The rows of a table while they are being summed.
#[derive(Default)]
struct RowSums<'a> {
    list: Vec<RowSum<'a>>,
    index: FxHashMap<RowKey, usize>,
}

struct RowSum<'a> {
    key: RowKey,
    identity: Identity,
    cpus: u32,
    busy_seconds: Sum,
    counts: CountsSoFar<'a>,
    has_ended: bool,
    /// A process outlives its main thread while it has one.
    has_other_thread: bool,
}

/// A row's counts so far. Most rows have one part, and so need no sums.
enum CountsSoFar<'a> {
    Empty,
    /// The counts of the only part, and its weight.
    One(&'a Counts, f64),
    Many(Box<[Sum]>),
}

impl<'a> RowSums<'a> {
    /// The row that gets an owner's counts on a CPU. If it is new, it starts with `cpus` CPUs.
    fn row(
        &mut self,
        key: RowKey,
        owner: &Owner,
        cpu: Option<Cpu>,
        cpus: u32,
    ) -> Option<&mut RowSum<'a>> {
        let at = match self.index.entry(key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.list.push(RowSum {
                    key: entry.key().clone(),
                    identity: identity(entry.key(), owner, cpu)?,
                    cpus,
                    busy_seconds: Sum::default(),
                    counts: CountsSoFar::Empty,
                    has_ended: false,
                    has_other_thread: false,
                });
                *entry.insert(self.list.len() - 1)
            }
        };
        Some(&mut self.list[at])
    }

    /// Makes a row for each part of the machine, with the CPUs' counts unless the tasks' are
    /// wanted.
    fn add_cpus(&mut self, tick: &'a Tick, grouping: &Grouping) {
        // A CPU's own counts belong to no task.
        let owner = Owner::Unattributed;
        for part in &tick.cpus {
            let cpu = Some(part.cpu);
            if let Some(key) = grouping.key_by(grouping.by, &owner, cpu)
                && let Some(row) = self.row(key, &owner, cpu, 0)
            {
                row.cpus += 1;
                if !grouping.needs_tasks() {
                    row.add(part.busy_seconds, &part.counts, 1.0);
                }
            }
        }
    }

    fn add_tasks(&mut self, tick: &'a Tick, grouping: &Grouping) {
        let cpus: CpuLookup = tick.cpus.iter().map(|part| part.cpu).collect();
        let mut seen_processes = FxHashSet::<TaskIdentity>::default();
        if grouping.by == By::Thread {
            self.list.reserve(tick.tasks.len());
            self.index.reserve(tick.tasks.len());
        }
        for task in &tick.tasks {
            let cpu = cpus.find(task.cpu);
            let Some(key) = grouping.key_of(&task.owner, cpu) else {
                continue;
            };
            let Some(row) = self.row(key, &task.owner, cpu, tick.online_cpus) else {
                continue;
            };
            row.add(task.busy_seconds, &task.counts, weight(task));
            if let Owner::Thread(thread) = &task.owner {
                if row.key.task().is_some_and(|it| it.id == thread.tid) {
                    row.has_ended = thread.has_ended;
                } else {
                    row.has_other_thread |= !thread.has_ended;
                }
            }
            if let Identity::Name {
                user, processes, ..
            } = &mut row.identity
                && let Some(process) = task.owner.process()
                && seen_processes.insert((&**process).into())
            {
                *processes += 1;
                if *user != process.user {
                    *user = None;
                }
            }
        }
    }
}

/// The identity of a new row, from the owner and the CPU that gave it its key.
fn identity(key: &RowKey, owner: &Owner, cpu: Option<Cpu>) -> Option<Identity> {
    let identity = match key {
        RowKey::Process(_) => Identity::Process(owner.process()?.clone()),
        RowKey::Thread(_) => {
            let Owner::Thread(thread) = owner else {
                return None;
            };
            Identity::Thread(thread.clone())
        }
        RowKey::Name(name) | RowKey::Label(name) => Identity::Name {
            name: name.clone(),
            user: owner.process()?.user.clone(),
            processes: 0,
        },
        RowKey::Cgroup(path) => Identity::Cgroup(path.clone()),
        RowKey::Cpu(_) => Identity::Cpu(cpu?),
        &RowKey::Core { socket, core } => Identity::Core { socket, core },
        RowKey::Socket(socket) => Identity::Socket(*socket),
        RowKey::Node(node) => Identity::Node(*node),
        RowKey::Function(function) => Identity::Function(function.clone()),
        RowKey::EndedChildren(_) => {
            let Owner::EndedChildren(parent) = owner else {
                return None;
            };
            Identity::EndedChildren(parent.clone())
        }
        RowKey::Special(row) => Identity::Special(*row),
    };
    Some(identity)
}

/// Adds each event's count to its sum.
pub(super) fn add_counts(sums: &mut [Sum], counts: &[Value], weight: f64) {
    for (sum, count) in sums.iter_mut().zip(counts) {
        sum.add(*count, weight);
    }
}

impl<'a> RowSum<'a> {
    fn add(&mut self, busy_seconds: Value, counts: &'a Counts, weight: f64) {
        self.busy_seconds.add(busy_seconds, 1.0);
        match &mut self.counts {
            CountsSoFar::Empty => self.counts = CountsSoFar::One(counts, weight),
            CountsSoFar::One(first, first_weight) => {
                let mut sums: Box<[Sum]> = vec![Sum::default(); counts.len()].into();
                add_counts(&mut sums, first, *first_weight);
                add_counts(&mut sums, counts, weight);
                self.counts = CountsSoFar::Many(sums);
            }
            CountsSoFar::Many(sums) => add_counts(sums, counts, weight),
        }
    }

    fn finish(self, unlisted: &Row) -> Row {
        let (busy_seconds, counts) = match self.counts {
            CountsSoFar::Empty => (unlisted.busy_seconds, unlisted.counts.clone()),
            CountsSoFar::One(counts, _) => (self.busy_seconds.value(), counts.clone()),
            CountsSoFar::Many(sums) => (
                self.busy_seconds.value(),
                sums.iter().map(Sum::value).collect(),
            ),
        };
        Row {
            key: self.key,
            identity: self.identity,
            busy_seconds,
            cpus: self.cpus,
            counts,
            has_ended: self.has_ended && !self.has_other_thread,
            is_asleep: false,
            support: None,
        }
    }
}

//! Sums a tick's samples into rows, at a cost linear in the samples.

use std::{collections::hash_map::Entry, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    By, Grouping, Identity, NOT_COUNTED, Row, RowKey, Table, TaskId, UNSUPPORTED, cgroup,
    grouping::{Places, process_of},
};
use crate::{
    machine::Machine,
    registry::{Account, Counting},
    source::{Counts, Owner, TaskSample, Throttling, Tick, plausibility},
    value::{Note, Sum, Value},
};

impl Table {
    pub fn roll_up(tick: &Tick, grouping: &Grouping, machine: &Machine) -> Self {
        let coverage = Coverage::of(tick);
        Self::roll_up_part(tick, grouping, machine.cache_line_bytes, coverage)
    }

    /// For a tick from which tasks were left out, so that it cannot itself tell its `coverage`.
    pub(super) fn roll_up_part(
        tick: &Tick,
        grouping: &Grouping,
        cache_line_bytes: Option<u32>,
        coverage: Coverage,
    ) -> Self {
        let mut groups = Groups::default();
        if grouping.by.is_topology() {
            groups.add_places(tick, grouping);
        }
        if grouping.needs_tasks() {
            groups.add_tasks(tick, grouping);
        }
        let unlisted = unlisted(tick, grouping, coverage);
        let mut table = Self {
            time: tick.time,
            seconds: tick.seconds,
            by: grouping.by,
            events: tick.events.clone(),
            status: tick.status.clone(),
            rows: (groups.list.into_iter())
                .map(|group| group.finish(&unlisted))
                .collect(),
            total: total(tick, grouping, coverage),
            cumulative: false,
            cache_line_bytes,
            index: groups.index,
            unlisted,
        };
        if grouping.by.is_topology() {
            // A CPU that is not listed was offline.
            table.unlisted.busy_seconds = NOT_COUNTED;
            table.unlisted.counts.fill(NOT_COUNTED);
        }
        for (at, counted) in tick.events.iter().enumerate() {
            if counted.event.is_per_package() {
                table.fill_in_packages(at, tick, grouping);
            } else if counted.event.counting == Counting::Accounting(Account::ThrottledTime) {
                table.fill_in_throttling(at, tick, grouping, coverage);
            } else if plausibility::measures_progress(&counted.event) {
                table.each_row().for_each(|row| doubt(row, at));
            }
        }
        if grouping.strict {
            for row in table.each_row() {
                row.busy_seconds = row.busy_seconds.strict();
                row.counts
                    .iter_mut()
                    .for_each(|count| *count = count.strict());
            }
        }
        table
    }

    fn each_row(&mut self) -> impl Iterator<Item = &mut Row> {
        self.rows.iter_mut().chain([&mut self.total])
    }

    fn fill_in_packages(&mut self, at: usize, tick: &Tick, grouping: &Grouping) {
        let in_part = tick.cpus.len() < tick.online_cpus as usize || grouping.cgroup.is_some();
        let problem = tick.events[at].problem.as_ref();
        let unread = problem.map_or(UNSUPPORTED, |problem| Value::Absent(problem.absence()));
        let is_per_core =
            !grouping.needs_tasks() && tick.cpus.iter().any(|it| it.counts[at] != UNSUPPORTED);
        let cores: FxHashSet<_> = (tick.cpus.iter())
            .filter(|_| is_per_core)
            .map(|it| (it.cpu.socket, it.cpu.core))
            .collect();
        let has_siblings = cores.len() < tick.cpus.len();
        self.unlisted.counts[at] = UNSUPPORTED;
        for row in self.each_row() {
            let socket = match row.key {
                RowKey::Total => None,
                RowKey::Socket(socket) => Some(socket),
                RowKey::Core { .. } | RowKey::Node(_) if is_per_core => continue,
                // A core's count is no single thread's.
                RowKey::Cpu(_) if is_per_core && !has_siblings => continue,
                _ => {
                    row.counts[at] = UNSUPPORTED;
                    continue;
                }
            };
            let parts = (tick.sockets.iter())
                .filter(|sample| socket.is_none_or(|socket| socket == sample.socket))
                .map(|sample| (sample.counts[at], 1.0));
            let count = sum(parts).unwrap_or(unread);
            row.counts[at] = if in_part {
                count.noted(Note::MachineWide)
            } else {
                count
            };
        }
    }

    /// A row has the time of the limits at or beneath it, or else of the nearest limit above it.
    fn fill_in_throttling(
        &mut self,
        at: usize,
        tick: &Tick,
        grouping: &Grouping,
        coverage: Coverage,
    ) {
        if !coverage.cgroups {
            return;
        }
        let nanoseconds = |limit: &Throttling| limit.time.as_nanos() as f64;
        let top = grouping.cgroup.as_deref().unwrap_or("/");
        let mut own = FxHashMap::<&str, f64>::default();
        let mut of_rows = FxHashMap::<Arc<str>, f64>::default();
        for limit in &tick.throttling {
            own.insert(&limit.cgroup, nanoseconds(limit));
            if cgroup::contains(top, &limit.cgroup) {
                *of_rows
                    .entry(grouping.cgroup_row(&limit.cgroup))
                    .or_default() += nanoseconds(limit);
            }
        }
        let above = |path: &str| {
            (0..cgroup::levels(path))
                .rev()
                .find_map(|levels| own.get(cgroup::truncate(path, levels)).copied())
        };
        let unthrottled = match &tick.events[at].problem {
            Some(problem) if tick.throttling.is_empty() => Value::Absent(problem.absence()),
            _ => Value::ZERO,
        };
        if grouping.by == By::Cgroup {
            self.unlisted.counts[at] = unthrottled;
        }
        for row in self.each_row() {
            let time = match &row.key {
                RowKey::Cgroup(path) => of_rows.get(path).copied().or_else(|| above(path)),
                RowKey::Total => (of_rows.values().copied())
                    .reduce(|a, b| a + b)
                    .or_else(|| above(top)),
                _ => continue,
            };
            row.counts[at] = time.map_or(unthrottled, Value::exact);
        }
    }
}

/// What was looked for in a tick, which tells "did not run" from "not counted".
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Coverage {
    pub tasks: bool,
    pub cgroups: bool,
}

impl Coverage {
    pub fn of(tick: &Tick) -> Self {
        // A sampled machine always has a task, if only the idle one.
        let tasks = !tick.tasks.is_empty() || tick.cpus.is_empty();
        let mut processes = (tick.tasks.iter())
            .filter_map(|task| process_of(&task.owner))
            .peekable();
        let cgroups = processes.peek().is_none() || processes.any(|p| p.cgroup.is_some());
        Self {
            tasks,
            cgroups: tasks && cgroups,
        }
    }
}

fn unlisted(tick: &Tick, grouping: &Grouping, coverage: Coverage) -> Row {
    let looked_for = coverage.tasks && (coverage.cgroups || !grouping.needs_cgroups());
    let if_looked_for = |value| if looked_for { value } else { NOT_COUNTED };
    Row {
        key: RowKey::Unattributed,
        identity: Identity::Unattributed,
        busy_seconds: if_looked_for(Value::ZERO),
        cpus: tick.online_cpus,
        counts: (tick.events.iter())
            .map(|counted| if_looked_for(counted.resting))
            .collect(),
    }
}

pub(super) fn total(tick: &Tick, grouping: &Grouping, coverage: Coverage) -> Row {
    let unlisted = unlisted(tick, grouping, coverage);
    let of_cpus = !tick.cpus.is_empty() && grouping.cgroup.is_none();
    let tasks = || {
        tick.tasks
            .iter()
            .filter(|task| grouping.in_scope(&task.owner))
    };
    let over_tasks = |at: usize| {
        sum(tasks().filter_map(|task| {
            // A row that is no task lacks the kernel's accounting of tasks, but the total has it.
            let count = match (&task.owner, task.counts[at]) {
                (Owner::Idle | Owner::Unattributed, UNSUPPORTED) => return None,
                (Owner::ShortLived, UNSUPPORTED) if weight(task) == 0.0 => return None,
                (Owner::ShortLived, UNSUPPORTED) if unlisted.counts[at] != UNSUPPORTED => {
                    NOT_COUNTED
                }
                (_, count) => count,
            };
            Some((count, weight(task)))
        }))
    };
    let whole = tick.whole.as_ref().filter(|_| grouping.cgroup.is_none());
    let count = |at: usize| {
        if let Some(whole) = whole {
            return whole.counts[at];
        }
        if !of_cpus {
            return over_tasks(at).unwrap_or(unlisted.counts[at]);
        }
        match sum(tick.cpus.iter().map(|cpu| (cpu.counts[at], 1.0))) {
            None | Some(UNSUPPORTED) => over_tasks(at).unwrap_or(UNSUPPORTED),
            Some(count) => count,
        }
    };
    let busy_seconds = if let Some(whole) = whole {
        Some(whole.busy_seconds)
    } else if of_cpus {
        sum(tick.cpus.iter().map(|cpu| (cpu.busy_seconds, 1.0)))
    } else {
        sum(tasks().map(|task| (task.busy_seconds, 1.0)))
    };
    Row {
        key: RowKey::Total,
        identity: Identity::Total,
        busy_seconds: busy_seconds.unwrap_or(unlisted.busy_seconds),
        cpus: if of_cpus {
            tick.cpus.len() as u32
        } else {
            tick.online_cpus
        },
        counts: (0..tick.events.len()).map(count).collect(),
    }
}

/// None if there are no parts.
fn sum(parts: impl Iterator<Item = (Value, f64)>) -> Option<Value> {
    let mut sum = None;
    for (part, time) in parts {
        sum.get_or_insert_with(Sum::default).add(part, time);
    }
    sum.as_ref().map(Sum::value)
}

pub(super) fn weight(task: &TaskSample) -> f64 {
    task.busy_seconds.number().unwrap_or(0.0)
}

fn doubt(row: &mut Row, at: usize) {
    row.counts[at] = plausibility::doubted(row.counts[at], row.busy_seconds);
}

#[derive(Default)]
struct Groups<'a> {
    list: Vec<Group<'a>>,
    index: FxHashMap<RowKey, usize>,
}

struct Group<'a> {
    key: RowKey,
    identity: Identity,
    cpus: u32,
    busy_seconds: Sum,
    counts: Tally<'a>,
}

/// Most rows have one sample, and need no sums.
enum Tally<'a> {
    Empty,
    One(&'a Counts, f64),
    Many(Box<[Sum]>),
}

impl<'a> Groups<'a> {
    fn entry(&mut self, key: RowKey, new: impl FnOnce(&RowKey) -> (Identity, u32)) -> usize {
        match self.index.entry(key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let (identity, cpus) = new(entry.key());
                self.list.push(Group {
                    key: entry.key().clone(),
                    identity,
                    cpus,
                    busy_seconds: Sum::default(),
                    counts: Tally::Empty,
                });
                *entry.insert(self.list.len() - 1)
            }
        }
    }

    fn add_places(&mut self, tick: &'a Tick, grouping: &Grouping) {
        for sample in &tick.cpus {
            let (key, identity) = grouping.by.place(sample.cpu);
            let at = self.entry(key, |_| (identity, 0));
            self.list[at].cpus += 1;
            if !grouping.needs_tasks() {
                self.list[at].add(sample.busy_seconds, &sample.counts, 1.0);
            }
        }
    }

    fn add_tasks(&mut self, tick: &'a Tick, grouping: &Grouping) {
        let places = Places::of(&tick.cpus);
        let mut named = FxHashSet::<TaskId>::default();
        for task in &tick.tasks {
            let Some(key) = grouping.key_of(&task.owner, places.find(task.cpu)) else {
                continue;
            };
            let at = self.entry(key, |key| (identity(key, &task.owner), tick.online_cpus));
            let group = &mut self.list[at];
            group.add(task.busy_seconds, &task.counts, weight(task));
            if let Identity::Name {
                user, processes, ..
            } = &mut group.identity
                && let Some(process) = process_of(&task.owner)
                && named.insert((&**process).into())
            {
                *processes += 1;
                user.take_if(|user| Some(&*user) != process.user.as_ref());
            }
        }
    }
}

fn identity(key: &RowKey, owner: &Owner) -> Identity {
    match (key, owner, process_of(owner)) {
        (RowKey::Thread(_), Owner::Thread(thread), _) => Identity::Thread(thread.clone()),
        (RowKey::Process(_), _, Some(process)) => Identity::Process(process.clone()),
        (RowKey::Name(name), _, Some(process)) => Identity::Name {
            name: name.clone(),
            user: process.user.clone(),
            processes: 0,
        },
        (RowKey::Cgroup(path), ..) => Identity::Cgroup(path.clone()),
        (RowKey::Idle, ..) => Identity::Idle,
        (RowKey::ShortLived, ..) => Identity::ShortLived,
        _ => Identity::Unattributed,
    }
}

impl<'a> Group<'a> {
    fn add(&mut self, busy_seconds: Value, counts: &'a Counts, time: f64) {
        fn add_to(sums: &mut [Sum], counts: &Counts, time: f64) {
            for (sum, count) in sums.iter_mut().zip(counts) {
                sum.add(*count, time);
            }
        }
        self.busy_seconds.add(busy_seconds, 1.0);
        match &mut self.counts {
            Tally::Empty => self.counts = Tally::One(counts, time),
            Tally::One(first, first_time) => {
                let mut sums: Box<[Sum]> = vec![Sum::default(); counts.len()].into();
                add_to(&mut sums, first, *first_time);
                add_to(&mut sums, counts, time);
                self.counts = Tally::Many(sums);
            }
            Tally::Many(sums) => add_to(sums, counts, time),
        }
    }

    fn finish(self, unlisted: &Row) -> Row {
        let (busy_seconds, counts) = match self.counts {
            Tally::Empty => (unlisted.busy_seconds, unlisted.counts.clone()),
            Tally::One(counts, _) => (self.busy_seconds.value(), counts.clone()),
            Tally::Many(sums) => (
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
        }
    }
}

//! Counts since the start, within a fixed budget.

use std::{
    collections::BTreeMap,
    mem::size_of,
    sync::Arc,
    time::{Duration, SystemTime},
};

use rustc_hash::FxHashMap;

use super::{
    Grouping, NOT_COUNTED, RowKey, Table,
    grouping::process_of,
    packed::DESCRIPTION_BYTES,
    roll_up::{Coverage, total, weight},
    row::ran,
};
use crate::{
    machine::{Cpu, Machine},
    source::{
        CountedEvent, Counts, CpuSample, Owner, SocketSample, Status, TaskSample, Throttling, Tick,
        Whole,
    },
    value::{Note, Sum, Value},
};

/// The sum of every tick so far.
///
/// Past the budget, the threads that were busy least are folded into their processes, and then
/// such processes into the short-lived row, so that the rows still add up. An event that was
/// counted for only some of the ticks is scaled, and marked as an estimate.
#[derive(Clone, Debug)]
pub(crate) struct Totals {
    time: SystemTime,
    seconds: f64,
    online_cpus: u32,
    status: Status,
    /// Those of the latest tick.
    events: Arc<[CountedEvent]>,
    cpus: BTreeMap<u32, (Cpu, Account)>,
    sockets: BTreeMap<u32, Account>,
    /// The sum of each tick's own total.
    whole: Account,
    tasks: FxHashMap<RowKey, (Owner, Account)>,
    throttling: BTreeMap<Arc<str>, Duration>,
    /// For how long tasks were looked for.
    task_seconds: f64,
    /// When tasks were last folded away.
    folded: Option<SystemTime>,
    budget: usize,
    cache_line_bytes: Option<u32>,
}

#[derive(Clone, Debug, Default)]
struct Account {
    /// What the parts stood for: a task's busy time, or a CPU's interval.
    time: f64,
    busy_seconds: Sum,
    counts: Vec<Sum>,
    /// The task may have had earlier counts that were folded away.
    partial: bool,
}

impl Totals {
    /// In bytes.
    pub const BUDGET: usize = 1 << 20;
    const MOST_LIMITS: usize = 4096;

    pub fn new(machine: &Machine) -> Self {
        Self::with_budget(machine, Self::BUDGET)
    }

    pub fn with_budget(machine: &Machine, budget: usize) -> Self {
        Self {
            time: SystemTime::UNIX_EPOCH,
            seconds: 0.0,
            online_cpus: 0,
            status: Status::default(),
            events: Arc::new([]),
            cpus: BTreeMap::new(),
            sockets: BTreeMap::new(),
            whole: Account::default(),
            tasks: FxHashMap::default(),
            throttling: BTreeMap::new(),
            task_seconds: 0.0,
            folded: None,
            budget,
            cache_line_bytes: machine.cache_line_bytes,
        }
    }

    pub fn add(&mut self, tick: &Tick) {
        if !Arc::ptr_eq(&self.events, &tick.events) {
            self.change_events(&tick.events);
        }
        (self.time, self.online_cpus) = (tick.time, tick.online_cpus);
        self.status.clone_from(&tick.status);
        self.seconds += tick.seconds;
        if Coverage::of(tick).tasks {
            self.task_seconds += tick.seconds;
        }
        let total = total(tick, &Grouping::default(), Coverage::of(tick));
        (self.whole).add(total.busy_seconds, &total.counts, tick.seconds);
        for sample in &tick.cpus {
            let new = || (sample.cpu, Account::default());
            let (_, account) = self.cpus.entry(sample.cpu.id).or_insert_with(new);
            account.add(sample.busy_seconds, &sample.counts, tick.seconds);
        }
        for sample in &tick.sockets {
            let account = self.sockets.entry(sample.socket).or_default();
            account.add(Value::ZERO, &sample.counts, tick.seconds);
        }
        for task in (tick.tasks.iter()).filter(|task| ran(task.busy_seconds, &task.counts)) {
            self.account(&task.owner)
                .add(task.busy_seconds, &task.counts, weight(task));
        }
        for limit in &tick.throttling {
            let time = self.throttling.entry(limit.cgroup.clone()).or_default();
            *time = time.saturating_add(limit.time);
        }
        if self.throttling.len() > Self::MOST_LIMITS {
            self.throttling.retain(|_, time| !time.is_zero());
        }
        self.fold();
    }

    /// None before the first tick, and for a grouping that `needs_cpus_of_tasks`.
    pub fn table(&self, grouping: &Grouping) -> Option<Table> {
        if self.seconds == 0.0 || grouping.needs_cpus_of_tasks() {
            return None;
        }
        let tick = self.as_tick();
        let coverage = Coverage::of(&tick);
        let mut table = Table::roll_up_part(&tick, grouping, self.cache_line_bytes, coverage);
        table.cumulative = true;
        Some(table)
    }

    fn as_tick(&self) -> Tick {
        let share = self.task_seconds / self.seconds;
        let whole_time = Value::scaled(1.0, 1 << 40, (share * (1u64 << 40) as f64) as u64);
        let counts = |account: &Account| -> Counts {
            let counts = account.counts.iter().zip(&*self.events);
            counts
                .map(|(sum, counted)| {
                    let is_gauge = counted.event.is_gauge();
                    if is_gauge { NOT_COUNTED } else { sum.value() }
                })
                .collect()
        };
        let task = |(owner, account): &(Owner, Account)| {
            let scaled = |value: Value| match value.zip(whole_time, |a, b| a * b) {
                value if account.partial => value.noted(Note::Estimated),
                value => value,
            };
            TaskSample {
                owner: owner.clone(),
                cpu: None,
                busy_seconds: scaled(account.busy_seconds.value()),
                counts: counts(account).into_iter().map(scaled).collect(),
            }
        };
        let cpu = |(cpu, account): &(Cpu, Account)| CpuSample {
            cpu: *cpu,
            busy_seconds: account.busy_seconds.value(),
            counts: counts(account),
        };
        let socket = |(socket, account): (&u32, &Account)| SocketSample {
            socket: *socket,
            counts: counts(account),
        };
        let limit = |(cgroup, time): (&Arc<str>, &Duration)| Throttling {
            cgroup: cgroup.clone(),
            time: *time,
        };
        Tick {
            time: self.time,
            seconds: self.seconds,
            online_cpus: self.online_cpus,
            events: self.events.clone(),
            cpus: self.cpus.values().map(cpu).collect(),
            tasks: self.tasks.values().map(task).collect(),
            whole: Some(Whole {
                busy_seconds: self.whole.busy_seconds.value(),
                counts: counts(&self.whole),
            }),
            sockets: self.sockets.iter().map(socket).collect(),
            throttling: self.throttling.iter().map(limit).collect(),
            status: self.status.clone(),
        }
    }

    fn change_events(&mut self, events: &Arc<[CountedEvent]>) {
        let place = |new: &CountedEvent| {
            (self.events.iter()).position(|old| old.event.key == new.event.key)
        };
        let places: Vec<_> = events.iter().map(place).collect();
        let accounts = (self.cpus.values_mut().map(|(_, account)| account))
            .chain(self.sockets.values_mut())
            .chain([&mut self.whole])
            .chain(self.tasks.values_mut().map(|(_, account)| account));
        for account in accounts {
            let mut missed = Sum::default();
            if self.seconds > 0.0 {
                missed.add(NOT_COUNTED, account.time);
            }
            let carried = |place: &Option<usize>| place.map_or(missed, |at| account.counts[at]);
            account.counts = places.iter().map(carried).collect();
        }
        self.events = events.clone();
    }

    fn account(&mut self, owner: &Owner) -> &mut Account {
        let (key, started) = match owner {
            Owner::Thread(thread) => (RowKey::Thread((&**thread).into()), Some(thread.started)),
            Owner::Process(process) => {
                (RowKey::Process((&**process).into()), Some(process.started))
            }
            Owner::Idle => (RowKey::Idle, None),
            Owner::Unattributed => (RowKey::Unattributed, None),
            Owner::ShortLived => (RowKey::ShortLived, None),
        };
        let partial = started.is_some() && started < self.folded;
        let (known, account) = self.tasks.entry(key).or_insert_with(|| {
            let account = Account {
                partial,
                ..Account::default()
            };
            (owner.clone(), account)
        });
        // The latest name counts, but a cgroup is not forgotten when cgroups are no longer read.
        let cgroup = |owner| process_of(owner).is_some_and(|process| process.cgroup.is_some());
        if cgroup(owner) || !cgroup(known) {
            known.clone_from(owner);
        }
        account
    }

    fn fold(&mut self) {
        let each = size_of::<(RowKey, Owner, Account)>()
            + self.events.len() * size_of::<Sum>()
            + DESCRIPTION_BYTES;
        let most = (self.budget / each).max(8);
        if self.tasks.len() <= most {
            return;
        }
        // Well below the limit, so that folding is rare.
        while self.tasks.len() > most * 3 / 4 {
            let mut least: Vec<_> = (self.tasks.iter())
                .filter(|(key, _)| key.by().is_some())
                .map(|(key, (_, account))| (account.time, key.clone()))
                .collect();
            least.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
            least.truncate(self.tasks.len() - most * 3 / 4);
            for (_, key) in least {
                let Some((owner, account)) = self.tasks.remove(&key) else {
                    continue;
                };
                let heir = match owner {
                    Owner::Thread(thread) => Owner::Process(thread.process.clone()),
                    _ => Owner::ShortLived,
                };
                let counts: Counts = account.counts.iter().map(Sum::value).collect();
                (self.account(&heir)).add(account.busy_seconds.value(), &counts, account.time);
            }
        }
        self.tasks.shrink_to(most);
        self.folded = Some(self.time);
    }
}

impl Account {
    fn add(&mut self, busy_seconds: Value, counts: &[Value], time: f64) {
        self.time += time;
        self.busy_seconds.add(busy_seconds, time);
        if self.counts.is_empty() {
            self.counts = vec![Sum::default(); counts.len()];
        }
        for (sum, count) in self.counts.iter_mut().zip(counts) {
            sum.add(*count, time);
        }
    }
}

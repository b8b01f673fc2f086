//! How a row has spent its time, over many ticks.

use rustc_hash::FxHashSet;

use super::{
    samples::{KernelShares, SampleSums},
    window::Window,
};
use crate::{
    model::{Activity, MIN_SECONDS_FOR_MODES, Row, SpecialRow, Table},
    plan::software,
    registry::{KernelStat, NodeTree, TimePart},
    source::index_of,
    value::{Absence, Note, Sum, Value},
};

/// Without samples of the kernel, a page fault or a switch is taken to cost at most this.
const MAX_SECONDS_OF_FAULT: f64 = 5e-6;
const MAX_SECONDS_OF_SWITCH: f64 = 3e-6;
/// Threads wait for each other only if one of them does something else for this share of the time.
/// Otherwise they are idle workers that wake by a timer.
const MIN_SHARE_OF_WORK: f64 = 0.5;
/// Beside a thread that never waits, those that run for less than this share of their waits are idle too.
const MIN_RUN_PER_WAIT: f64 = 0.02;

/// Sums over a row's threads. Times are in seconds.
#[derive(Clone, Debug, Default)]
pub(super) struct TimeSums {
    busy: Sum,
    /// The kernel's coarser figures, of which only the ratio is used.
    user: f64,
    system: f64,
    queued: Sum,
    throttled: Sum,
    io: Sum,
    /// Of the threads whose waits are short.
    futex: Sum,
    contention: Contention,
    /// Several threads of one process have run, and so may have waited for each other.
    pub has_sibling_threads: bool,
    faults: f64,
    switches: f64,
}

/// What tells threads on a lock from idle workers, in seconds.
#[derive(Clone, Copy, Debug, Default)]
struct Contention {
    /// Of the threads that wait on futexes: those waits, the rest of their time, and their CPU time.
    waiting: f64,
    not_waiting: f64,
    running: f64,
    /// The working time of all threads.
    working: f64,
}

impl Contention {
    fn add(&mut self, other: Self) {
        self.waiting += other.waiting;
        self.not_waiting += other.not_waiting;
        self.running += other.running;
        self.working += other.working;
    }

    fn is_present(self, window: &Window) -> bool {
        let enough = MIN_SHARE_OF_WORK * window.seconds;
        let take_turns = self.not_waiting >= enough;
        take_turns || (self.working >= enough && self.running >= MIN_RUN_PER_WAIT * self.waiting)
    }
}

fn number(sum: Sum) -> f64 {
    sum.value().number().unwrap_or(0.0)
}

impl TimeSums {
    /// The sums of a table of threads.
    pub fn of(table: &Table) -> Self {
        let count = |at: Option<usize>| at.and_then(|at| table.total.counts[at].number());
        let accounted = |stat| count(index_of(&table.events, stat)).unwrap_or(0.0);
        let counted = |config| {
            let mut events = table.events.iter();
            count(events.position(|it| {
                it.event
                    .encodings()
                    .iter()
                    .any(|it| software::is(it, config))
            }))
        };
        let mut sums = Self {
            busy: Sum::of(table.total.busy_seconds),
            user: accounted(KernelStat::UserTime),
            system: accounted(KernelStat::SystemTime),
            faults: counted(software::FAULTS).unwrap_or(0.0),
            switches: counted(software::CONTEXT_SWITCHES).unwrap_or(0.0),
            ..Self::default()
        };
        table.rows.iter().for_each(|row| sums.add_waits(table, row));
        sums.contention.working = sums.working_seconds();
        let tasks = table
            .rows
            .iter()
            .filter(|row| row.busy_seconds.number() > Some(0.0));
        let pids = Vec::from_iter(tasks.filter_map(|row| Some(row.identity.task()?.0.pid)));
        sums.has_sibling_threads = FxHashSet::from_iter(&pids).len() < pids.len();
        sums
    }

    fn add_waits(&mut self, table: &Table, row: &Row) {
        if matches!(
            row.identity.special(),
            Some(SpecialRow::Idle | SpecialRow::Unattributed)
        ) {
            return;
        }
        for (activity, share) in table.time_spent(row) {
            let sum = match activity {
                Activity::RunQueue => &mut self.queued,
                Activity::Throttled => &mut self.throttled,
                Activity::Io => &mut self.io,
                Activity::Futex => &mut self.futex,
                Activity::User
                | Activity::Kernel
                | Activity::Running
                | Activity::Parked
                | Activity::Steal => continue,
            };
            let seconds = share.map(|it| it * table.seconds);
            // The window knows what no row has. One thread's lack leaves the others' a lower bound.
            sum.add(
                if seconds.absence().is_some() {
                    Value::ZERO.noted(Note::Partial)
                } else {
                    seconds
                },
                0.0,
            );
            if activity == Activity::Futex && share.number() > Some(0.1) && !row.has_ended {
                let waiting = seconds.number().unwrap_or(0.0);
                self.contention.waiting += waiting;
                self.contention.not_waiting += table.seconds - waiting;
                self.contention.running += row.busy_seconds.number().unwrap_or(0.0);
            }
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.busy, other.busy),
            (&mut self.queued, other.queued),
            (&mut self.throttled, other.throttled),
            (&mut self.io, other.io),
            (&mut self.futex, other.futex),
        ] {
            sum.add(more.value(), 0.0);
        }
        self.user += other.user;
        self.system += other.system;
        self.contention.add(other.contention);
        self.has_sibling_threads |= other.has_sibling_threads;
        self.faults += other.faults;
        self.switches += other.switches;
    }

    pub fn has_futex_waits(&self) -> bool {
        number(self.futex) > 0.0
    }

    /// For some threads of a process: its others may be the ones that hold their lock.
    pub fn take_work_of(&mut self, process: &Self) {
        self.contention = process.contention;
    }

    pub fn busy_seconds(&self) -> Value {
        self.busy.value()
    }

    pub fn queued_seconds(&self) -> f64 {
        number(self.queued)
    }

    pub fn throttled_seconds(&self) -> f64 {
        number(self.throttled)
    }

    /// The time on CPUs, or waiting for one or for storage.
    pub fn working_seconds(&self) -> f64 {
        number(self.busy) + number(self.queued) + number(self.throttled) + number(self.io)
    }

    fn contended_seconds(&self, window: &Window) -> Value {
        if !self.contention.is_present(window) {
            return Value::ZERO;
        }
        // The count lacks the long waits on purpose.
        Value::exact(number(self.futex))
    }

    /// The time in which its threads had something to do.
    pub fn active_seconds(&self, window: &Window) -> f64 {
        self.working_seconds() + self.contended_seconds(window).number().unwrap_or(0.0)
    }

    /// What shares are of: the window's length, or the active time if several threads make that more.
    pub fn whole_seconds(&self, window: &Window) -> f64 {
        self.active_seconds(window).max(window.seconds)
    }

    pub fn share(
        &self,
        part: TimePart,
        window: &Window,
        samples: &SampleSums,
        tree: &NodeTree,
    ) -> Value {
        // The scheduler's tick, which the kernel's own figures rest on, can keep step with periodic work.
        let kernel = match samples.share_in_kernel() {
            Some(share) => self.busy.value().map(|it| it * share).noted(Note::Sampled),
            None => self.accounted_kernel_seconds(),
        };
        let wait = |stat, seconds| window.absence(stat).map_or(seconds, Value::Absent);
        let of_kernel = |pick: fn(KernelShares) -> f64| match samples.kernel_shares(tree) {
            Some(shares) => kernel.map(|it| it * pick(shares)).noted(Note::Sampled),
            None if kernel.number() == Some(0.0) => kernel,
            None => kernel
                .map(|it| it * pick(self.assumed_shares(it)))
                .noted(Note::Estimated),
        };
        let seconds = match part {
            TimePart::User => self.busy.value().zip(kernel, |busy, kernel| busy - kernel),
            TimePart::Kernel => kernel,
            TimePart::PageFaults => of_kernel(|it| it.faults),
            TimePart::Switches => of_kernel(|it| it.switches),
            TimePart::SystemCalls => of_kernel(|it| it.calls),
            TimePart::RunQueue => wait(KernelStat::RunWait, self.queued.value()),
            TimePart::Throttled => wait(KernelStat::ThrottledTime, self.throttled.value()),
            TimePart::Io => wait(KernelStat::IoWait, self.io.value()),
            TimePart::Futex => wait(KernelStat::FutexWait, self.contended_seconds(window)),
            TimePart::Steal => match window.stolen_share() {
                Some(0.0) => Value::ZERO,
                Some(share) => self
                    .busy
                    .value()
                    .map(|it| it * share)
                    .noted(Note::Estimated),
                None => Value::Absent(Absence::NotCounted),
            },
        };
        seconds.map(|it| it / self.whole_seconds(window))
    }

    fn accounted_kernel_seconds(&self) -> Value {
        /// A row that has run for less may have no step of either time.
        const STEP_SECONDS: f64 = 0.02;
        // Children that came and went within a tick may have neither time.
        let covers_most =
            (self.user + self.system) / 1e9 + 5.0 * STEP_SECONDS >= number(self.busy) / 2.0;
        if self.user + self.system > 0.0 && covers_most {
            let kernel = self
                .busy
                .value()
                .map(|it| it * self.system / (self.user + self.system));
            if number(self.busy) < MIN_SECONDS_FOR_MODES {
                kernel.noted(Note::Estimated)
            } else {
                kernel
            }
        } else if number(self.busy) == 0.0 {
            self.busy.value()
        } else if number(self.busy) < STEP_SECONDS {
            Value::ZERO.noted(Note::Estimated)
        } else {
            Value::Absent(Absence::NotCounted)
        }
    }

    /// Faults and switches get what their numbers can account for, and system calls the rest.
    fn assumed_shares(&self, kernel_seconds: f64) -> KernelShares {
        let faults = (self.faults * MAX_SECONDS_OF_FAULT / kernel_seconds).min(1.0);
        let switches = (self.switches * MAX_SECONDS_OF_SWITCH / kernel_seconds).min(1.0 - faults);
        KernelShares {
            faults,
            switches,
            calls: 1.0 - faults - switches,
        }
    }
}

//! The rows of one tick while they are gathered, and their total.

use std::sync::Arc;

use super::thread::{Attachment, ThreadDeltas};
use crate::{
    problem::Problem,
    source::{
        Owner, TaskCounts, Thread, TotalCounts,
        cross_check::Work,
        linux::{
            open::OpenPlan,
            perf::CounterDeltas,
            procfs::{ProcCounters, ProcField},
        },
        reconcile::MissingCounts,
    },
    value::{Absence, Note, Value},
};

/// What the collector has found in this tick so far.
pub(super) struct TickRows<'a> {
    plan: &'a OpenPlan,
    rows: Vec<TaskCounts>,
    /// The rows whose work no inherited counter has seen.
    uncounted: Vec<TaskCounts>,
    /// Owners of work that is in another row, and so in the total already.
    elsewhere: Vec<Owner>,
    /// All that the inherited counters have counted.
    pub inherited: CounterDeltas,
    /// The nanoseconds in the `short-lived` row.
    pub short_lived_time: u64,
    /// The nanoseconds that the tree has run by a clock of its own, while counters were on.
    pub descendants_time: u64,
    /// The same between the old counters' stop and the new ones' start.
    pub gap_time: u64,
    /// A thread may have lost its counters, so that only the rows have all of its work.
    may_lack_inherited: bool,
    pub any_thread_ran: bool,
    pub is_starved: bool,
    pub warnings: Vec<Problem>,
}

impl<'a> TickRows<'a> {
    pub fn new(plan: &'a OpenPlan) -> Self {
        Self {
            plan,
            rows: Vec::new(),
            uncounted: Vec::new(),
            elsewhere: Vec::new(),
            inherited: CounterDeltas::empty(&plan.layout),
            short_lived_time: 0,
            descendants_time: 0,
            gap_time: 0,
            may_lack_inherited: false,
            any_thread_ran: false,
            is_starved: false,
            warnings: Vec::new(),
        }
    }

    /// Adds a thread's row, unless it did not run and `only_if_ran`.
    pub fn add_thread(&mut self, thread: Arc<Thread>, deltas: &ThreadDeltas, only_if_ran: bool) {
        let accounted = &deltas.accounted;
        let has_run = match &deltas.own {
            Ok(own) => own.time > 0 || deltas.attachment != Attachment::Whole,
            Err(_) => accounted[ProcField::Runtime] > Some(0) || accounted.has_faults(),
        };
        self.any_thread_ran |= has_run;
        if only_if_ran && !has_run {
            return;
        }
        let owner = Owner::Thread(thread);
        let own = match &deltas.own {
            Ok(own) => own,
            Err(absence) => return self.add_accounted(owner, *absence, accounted),
        };
        let resolver = &self.plan.resolver;
        let mut row = TaskCounts {
            owner,
            cpu: None,
            busy_seconds: own.seconds(),
            counts: resolver.task_counts(Ok(own), accounted),
        };
        match deltas.attachment {
            Attachment::Whole => {}
            Attachment::Replaced => self.elsewhere.push(row.owner.clone()),
            Attachment::OffLimits => {
                let from_proc = resolver.task_counts(Err(Absence::NotCounted), accounted);
                for (count, from_proc) in row.counts.iter_mut().zip(from_proc) {
                    *count = number_or_bound(from_proc, *count);
                }
                row.busy_seconds = number_or_bound(accounted.busy_seconds(), row.busy_seconds);
                self.may_lack_inherited = true;
            }
        }
        self.rows.push(row);
    }

    /// Adds a row from `/proc`, for work that no counter has seen for this reason.
    pub fn add_accounted(&mut self, owner: Owner, why: Absence, accounted: &ProcCounters) {
        self.add_uncounted(TaskCounts {
            owner,
            cpu: None,
            busy_seconds: accounted.busy_seconds(),
            counts: self.plan.resolver.task_counts(Err(why), accounted),
        });
    }

    fn add_uncounted(&mut self, row: TaskCounts) {
        self.uncounted.push(row.clone());
        self.rows.push(row);
    }

    pub fn add_short_lived(&mut self, deltas: &CounterDeltas) {
        self.short_lived_time += deltas.time;
        self.rows.push(self.short_lived_row(deltas));
    }

    fn short_lived_row(&self, deltas: &CounterDeltas) -> TaskCounts {
        TaskCounts {
            owner: Owner::ShortLived,
            cpu: None,
            busy_seconds: deltas.seconds(),
            counts: (self.plan.resolver).task_counts(Ok(deltas), &ProcCounters::default()),
        }
    }

    /// Makes an owner's row `partial`, since some of its work is in another row.
    pub fn note_counted_elsewhere(&mut self, owner: Owner) {
        self.elsewhere.push(owner);
    }

    /// Makes an owner's row and the total `partial`, since some of its work may be in no row.
    pub fn note_lost(&mut self, owner: Owner) {
        self.add_uncounted(TaskCounts::unknown(owner, &self.idle_counts()));
    }

    /// Takes out the rows of a process that should not have had any.
    pub fn remove_process(&mut self, pid: u32) {
        (self.rows).retain(|row| !matches!(&row.owner, Owner::Thread(it) if it.process.pid == pid));
    }

    /// What counters have seen of the tasks that have ended, or that have no rows.
    pub fn work_of_ended(&self) -> Work {
        let ended = self.rows.iter().filter(|row| match &row.owner {
            Owner::Thread(thread) => thread.has_ended,
            owner => *owner == Owner::ShortLived,
        });
        self.plan
            .resolver
            .counted_work(ended.map(TaskCounts::as_part))
    }

    pub fn busy_seconds(&self) -> f64 {
        self.rows
            .iter()
            .filter_map(|row| row.busy_seconds.number())
            .sum()
    }

    fn idle_counts(&self) -> Box<[Value]> {
        self.plan.resolver.idle_counts(&self.plan.layout)
    }

    /// The rows, and their total where summing them would not give it. `has_inherited_only` says
    /// that some events were shared out among the rows.
    pub fn finish(mut self, has_inherited_only: bool) -> (Vec<TaskCounts>, Option<TotalCounts>) {
        let mappings = &self.plan.resolver.mappings;
        let sum = |rows: &[TaskCounts]| {
            TotalCounts::of_tasks(mappings.len(), rows.iter().map(TaskCounts::as_part))
        };
        let mut total = None;
        if has_inherited_only && self.inherited.time > 0 && !self.may_lack_inherited {
            self.uncounted.push(self.short_lived_row(&self.inherited));
            let (mut exact, of_rows) = (sum(&self.uncounted), sum(&self.rows));
            for (event, mapping) in mappings.iter().enumerate() {
                if mapping.parts.is_empty() {
                    exact.counts[event] = of_rows.counts[event];
                }
            }
            total = Some(exact);
        } else if !self.elsewhere.is_empty() && !self.rows.is_empty() {
            total = Some(sum(&self.rows));
        }
        let gap = MissingCounts::of_time(self.gap_time as f64 / 1e9, mappings.len());
        if gap.matters_to(self.busy_seconds()) {
            gap.mark_tasks(&mut self.rows);
            if let Some(total) = &mut total {
                gap.mark(&mut total.busy_seconds, &mut total.counts);
            }
        }
        let idle_counts = self.idle_counts();
        for owner in self.elsewhere {
            self.rows.push(TaskCounts::unknown(owner, &idle_counts));
        }
        (self.rows, total)
    }
}

/// `whole` if it has a number, and otherwise `part` as a lower bound.
fn number_or_bound(whole: Value, part: Value) -> Value {
    match whole {
        Value::Number(..) => whole,
        Value::Absent(_) => part.noted(Note::Partial),
    }
}

//! Turns one tick's sums into the rows of tasks and CPUs.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    accounting,
    counters::CpuCounters,
    modes,
    queued::QueuedTasks,
    sums::{CpuSums, SummedTask, Sums, TaskInstance, TickSpan},
    waits::TaskWaits,
};
use crate::source::linux::bpf::programs::layout::{RawIdentity, unpadded};
use crate::{
    source::{
        CpuCounts, Owner, TaskCounts, Thread,
        linux::{
            clock,
            open::OpenPlan,
            perf::CounterDeltas,
            procfs::{ProcCounters, ProcField, TaskIds, stat},
            tasks::{SeenTask, TaskKey, TaskTable},
        },
        reconcile::MissingCounts,
    },
    value::{Note, Value},
};

/// Makes the rows of one tick's tasks.
pub(super) struct TaskRows<'a> {
    pub plan: &'a OpenPlan,
    /// In the order of their ids.
    pub cpus: &'a [CpuCounters],
    pub table: &'a mut TaskTable,
    pub queued: &'a mut QueuedTasks,
    pub tick: TickSpan,
    /// The waits that are in no row yet.
    pub waits: FxHashMap<TaskInstance, TaskWaits>,
    pub rows: Vec<TaskCounts>,
    /// The threads that have a row.
    pub listed: FxHashSet<TaskKey>,
}

impl TaskRows<'_> {
    /// Adds a row for each CPU on which each of these tasks has run.
    pub fn add_those_that_ran(&mut self, tasks: &[(TaskInstance, SummedTask)]) {
        let keys: Vec<TaskKey> = (tasks.iter())
            .map(|(id, task)| self.table.take_in(&seen(id.tid, &task.identity)))
            .collect();
        for (_, task) in tasks.iter().filter(|(_, it)| it.identity.former_tid != 0) {
            let (pid, tid) = (task.identity.pid, task.identity.former_tid);
            self.table.end_former_id(TaskIds { pid, tid });
        }
        // These outlive the rows, and would pin the heap's pages if they were allocated among them.
        let threads = Vec::from_iter(keys.iter().map(|key| self.table.thread(*key)));
        let system_times = modes::system_times(&Vec::from_iter(tasks.iter().map(|(_, it)| it)));
        for (index, thread) in threads.into_iter().enumerate() {
            let (key, (id, task)) = (keys[index], &tasks[index]);
            let (pid, tid) = (task.identity.pid, id.tid);
            let earlier = self.table.totals(key);
            let mut accounted = accounting::change(task, system_times[index], &earlier);
            self.table.update_totals(key, accounting::totals(task));
            let run_wait = accounted[ProcField::RunWait].unwrap_or(0);
            accounted[ProcField::RunWait] =
                Some(
                    self.queued
                        .wait_of(TaskIds { pid, tid }, task, run_wait, self.tick),
                );
            if let Some(waits) = self.waits.remove(id) {
                waits.add_to(&mut accounted);
            }
            if let Some(thread) = thread {
                self.add_cpus_of(&thread, task, &accounted);
                self.listed.insert(key);
            }
        }
    }

    fn add_cpus_of(&mut self, thread: &Arc<Thread>, task: &SummedTask, accounted: &ProcCounters) {
        // The accounting is not kept per CPU, so it is shared out by busy time.
        let (whole_time, mut time_so_far) = (task.time().max(1), 0);
        let mut shared_out = accounted.share(0.0);
        for (cpu, sums) in &task.on_cpus {
            time_so_far += sums.time;
            let so_far = accounted.share(time_so_far as f64 / whole_time as f64);
            let part = so_far.since(&std::mem::replace(&mut shared_out, so_far));
            if let Ok(index) = self.cpus.binary_search_by_key(cpu, |it| it.cpu.id) {
                let owner = Owner::Thread(thread.clone());
                let mut row = task_row(self.plan, &self.cpus[index], owner, sums, &part);
                mark_missed(&mut row, task.missed_time);
                self.rows.push(row);
            }
        }
    }

    /// Adds rows for the tasks that have only waited: for a CPU, in state D or on a futex.
    pub fn add_those_that_waited(&mut self) {
        for (ids, wait) in self.queued.finish_tick(self.tick) {
            let mut accounted = ProcCounters::ZERO;
            accounted[ProcField::RunWait] = Some(wait);
            self.add_waiting(ids, &accounted);
        }
        for (id, waits) in std::mem::take(&mut self.waits) {
            let ids = TaskIds {
                pid: waits.pid,
                tid: id.tid,
            };
            let mut accounted = ProcCounters::ZERO;
            waits.add_to(&mut accounted);
            self.add_waiting(ids, &accounted);
        }
    }

    fn add_waiting(&mut self, ids: TaskIds, accounted: &ProcCounters) {
        let was_known = self.table.knows(ids);
        let key = self.table.key_of(ids);
        let Some(thread) = self.table.describe(key, None) else {
            return;
        };
        let nothing = CounterDeltas::empty(&self.plan.layout);
        // One that has ended since the flush gets its name only with its next sums.
        let owner = if thread.has_ended && !was_known {
            self.table.forget(key);
            Owner::Process(thread.process.clone())
        } else {
            self.listed.insert(key);
            Owner::Thread(thread)
        };
        self.rows.push(TaskCounts {
            owner,
            cpu: None,
            busy_seconds: Value::ZERO,
            counts: self.plan.resolver.task_counts(Ok(&nothing), accounted),
        });
    }
}

fn seen(tid: u32, identity: &RawIdentity) -> SeenTask<'_> {
    let date = |started| stat::date_of_start(clock::in_time_namespace(started));
    SeenTask {
        ids: TaskIds {
            pid: identity.pid,
            tid,
        },
        name: unpadded(&identity.name),
        started: date(identity.started),
        process_name: unpadded(&identity.process_name),
        process_started: date(identity.process_started),
        parent: identity.parent,
        uid: identity.uid,
        cgroup: identity.cgroup,
        execs: identity.execs,
        is_kernel_thread: identity.is_kernel_thread != 0,
        has_ended: identity.has_ended != 0,
    }
}

/// The row of one owner on one CPU.
pub(super) fn task_row(
    plan: &OpenPlan,
    cpu: &CpuCounters,
    owner: Owner,
    sums: &Sums,
    accounted: &ProcCounters,
) -> TaskCounts {
    let deltas = cpu.deltas(plan, sums);
    let mut counts = plan.resolver.task_counts(Ok(&deltas), accounted);
    let mut busy_seconds = if owner == Owner::Idle {
        Value::ZERO
    } else {
        deltas.seconds()
    };
    // No flush has ended its last slice, or written its cache back.
    if cpu.is_stopped {
        for value in counts.iter_mut().chain([&mut busy_seconds]) {
            *value = value.noted(Note::Partial);
        }
    }
    TaskCounts {
        busy_seconds,
        owner,
        cpu: Some(cpu.cpu.id),
        counts,
    }
}

/// Notes `partial` a row that lacks so many nanoseconds of work, if they matter.
pub(super) fn mark_missed(row: &mut TaskCounts, missed_time: u64) {
    if missed_time > 0 {
        MissingCounts::of_time(missed_time as f64 / 1e9, row.counts.len())
            .mark(&mut row.busy_seconds, &mut row.counts);
    }
}

/// A CPU's own row, which does not depend on the map of tasks.
pub(super) fn cpu_row(
    plan: &OpenPlan,
    cpu: &CpuCounters,
    sums: &CpuSums,
    accounted: &ProcCounters,
) -> CpuCounts {
    let busy = sums.all.time - sums.others.time;
    CpuCounts {
        cpu: cpu.cpu,
        busy_seconds: Value::exact(busy as f64 / 1e9),
        counts: (plan.resolver).cpu_counts(Ok(&cpu.deltas(plan, &sums.all)), accounted),
    }
}

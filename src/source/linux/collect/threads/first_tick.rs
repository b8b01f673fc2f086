//! The rows of a process in the tick in which `--follow` finds it, when it had no counters yet.

use std::sync::Arc;

use crate::{
    source::{
        Owner, TaskCounts, Thread,
        linux::{
            open::OpenPlan,
            procfs::{ProcCounters, ProcField, ProcFields, ProcessTree, Procfs, stat},
        },
    },
    value::Absence,
};

/// Rows for these processes and their descendants, from `/proc`.
///
/// `/proc` has what a task has done since its birth. That is the tick's share only for a process of
/// which `is_all_new` says so; the others are `not-counted`. `thread` looks a thread up by its id.
pub(super) fn rows(
    plan: &OpenPlan,
    procfs: &Procfs,
    pids: &[u32],
    is_all_new: impl Fn(u32) -> bool,
    thread: impl Fn(u32) -> Option<Arc<Thread>>,
) -> Vec<TaskCounts> {
    let wanted = plan.resolver.fallback_fields() | ProcFields::RUNTIME;
    let all_threads = ProcessTree::of(pids.iter().copied()).threads(procfs);
    let mut rows = Vec::new();
    for threads in all_threads.chunk_by(|a, b| a.pid == b.pid) {
        let pid = threads[0].pid;
        // Read first, so that it exceeds its threads' sum only by what has ended.
        let mut remainder = None;
        if is_all_new(pid) {
            remainder = (procfs.process_stat(pid).as_ref()).map(stat::counters_with_children);
        }
        for &ids in threads {
            let Some(thread) = thread(ids.tid) else {
                continue;
            };
            let mut accounted = ProcCounters::default();
            if let Some(remainder) = &mut remainder {
                if let Some(stat) = procfs.thread_stat(ids) {
                    accounted = procfs.thread_counters(ids, wanted, Some(&stat));
                }
                *remainder = remainder.since(&accounted);
            }
            rows.push(row(plan, Owner::Thread(thread), &accounted));
        }
        if let Some(remainder) = remainder
            && remainder[ProcField::Faults].max(remainder[ProcField::Runtime]) > Some(0)
        {
            rows.push(row(plan, Owner::ShortLived, &remainder));
        }
    }
    rows
}

fn row(plan: &OpenPlan, owner: Owner, accounted: &ProcCounters) -> TaskCounts {
    TaskCounts {
        owner,
        cpu: None,
        busy_seconds: accounted.busy_seconds(),
        counts: (plan.resolver).task_counts(Err(Absence::NotCounted), accounted),
    }
}

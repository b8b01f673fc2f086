//! The threads of a total that has a row for each, and what the kernel accounts for them.

use std::{sync::Arc, time::SystemTime};

use crate::source::{
    Invocation, Owner, Process, Thread,
    linux::procfs::{ProcCounters, ProcFields, Procfs, TaskIds},
};

/// One thread, as it was when counting began.
pub(super) struct ListedThread {
    pub ids: TaskIds,
    pub owner: Owner,
    accounted: ProcCounters,
}

impl ListedThread {
    /// None if it has ended.
    pub fn find(procfs: &Procfs, ids: TaskIds) -> Option<Self> {
        let name: Arc<str> = procfs.thread_stat(ids)?.comm.into();
        // Within one total an id is not reused.
        let started = SystemTime::UNIX_EPOCH;
        let process = Process {
            pid: ids.pid,
            started,
            name: name.clone(),
            full_name: None,
            user: None,
            cgroup: None,
            invocation: Invocation::default(),
        };
        let thread = Thread {
            tid: ids.tid,
            started,
            name,
            process: Arc::new(process),
            has_ended: false,
        };
        Some(Self {
            ids,
            owner: Owner::Thread(Arc::new(thread)),
            accounted: ProcCounters::default(),
        })
    }

    /// How its accounting has risen since the last call. That is unknown once it has ended.
    pub fn read_delta(&mut self, procfs: &Procfs, wanted: ProcFields) -> ProcCounters {
        let totals = procfs.thread_counters(self.ids, wanted, None);
        totals.since(&std::mem::replace(&mut self.accounted, totals))
    }
}

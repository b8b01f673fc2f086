//! Keeps the table of tasks up to date from what the BPF hook has seen of the tasks that ran.

use std::{sync::Arc, time::SystemTime};

use super::{TaskKey, TaskTable};
use crate::source::{
    Invocation, Process,
    linux::procfs::{TaskIds, cgroups::Membership, full_name, stat},
};

/// A task as it was when it last left a CPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeenTask<'a> {
    pub ids: TaskIds,
    pub name: &'a [u8],
    pub started: SystemTime,
    pub process_name: &'a [u8],
    pub process_started: SystemTime,
    /// The id of its process's parent.
    pub parent: u32,
    pub uid: u32,
    /// The id of its cgroup in the hierarchy of `perf_event`.
    pub cgroup: u64,
    /// A number that grows with each exec, also with one that keeps the name.
    pub execs: u64,
    pub is_kernel_thread: bool,
    pub has_ended: bool,
}

impl TaskTable {
    pub fn has_cgroups(&self) -> bool {
        self.with_cgroups
    }

    pub fn knows(&self, ids: TaskIds) -> bool {
        self.by_tid.contains_key(&ids.tid)
    }

    /// Takes in a task that has run. It reads `/proc` only for what the hook cannot see.
    pub fn take_in(&mut self, seen: &SeenTask<'_>) -> TaskKey {
        let key = self.find_or_add(seen);
        self.update_name(key, seen);
        let user = Some(self.user_name(seen.uid));
        let Some(entry) = self.threads.get_mut(&key) else {
            return key;
        };
        entry.is_described = true;
        // Its start-up may reach into the tick after its birth.
        entry.born_in.take_if(|born| *born + 1 < self.tick);
        if entry.has_ended && !seen.has_ended {
            // A thread that execs takes over the id of the main thread, which has just ended.
            entry.has_ended = false;
            entry.shared = None;
        }
        let process_key = entry.process;
        if let Some(process) = self.processes.get_mut(&process_key)
            && (seen.ids.is_main_thread() || process.shared.user.is_none())
        {
            process.user_read_in = Some(self.tick);
            if process.shared.user != user {
                Arc::make_mut(&mut process.shared).user = user;
            }
        }
        if seen.has_ended {
            self.mark_ended(key);
        } else if !seen.is_kernel_thread {
            if let Some(process) = self.processes.get_mut(&process_key) {
                process.set_exec_mark(seen.execs);
            }
            self.refresh_invocation(process_key, Some(seen.parent));
        }
        if self.with_cgroups {
            let live = (!seen.has_ended).then_some(seen.ids);
            self.refresh_cgroup(process_key, live, Some(seen.cgroup));
        }
        key
    }

    /// Ends the entry of a thread that an exec has given its process's id.
    pub fn end_former_id(&mut self, ids: TaskIds) {
        if let Some(&key) = self.by_tid.get(&ids.tid)
            && self.threads.get(&key).is_some_and(|it| it.ids == ids)
        {
            self.mark_ended(key);
        }
    }

    fn find_or_add(&mut self, seen: &SeenTask<'_>) -> TaskKey {
        if let Some(&key) = self.by_tid.get(&seen.ids.tid) {
            let entry = self.threads.get(&key);
            if entry.is_some_and(|it| it.ids == seen.ids && it.started == seen.started) {
                return key;
            }
            self.mark_ended(key);
        }
        let known = self.process(seen.ids.pid).map(|it| it.shared.started);
        // A thread that outlives its main thread's release cannot tell when its process started.
        let is_unsure = seen.has_ended && !seen.ids.is_main_thread();
        if known.is_some_and(|started| started != seen.process_started && !is_unsure) {
            self.by_pid.remove(&seen.ids.pid);
        }
        let key = self.add(seen.ids, seen.started, None);
        if let Some(entry) = self.threads.get_mut(&key) {
            entry.born_in = Some(self.tick);
        }
        if self.processes.contains_key(&key) {
            self.describe_new_process(key, seen);
        }
        key
    }

    /// A process may be gone already, and then what it has inherited is all there is.
    fn describe_new_process(&mut self, key: TaskKey, seen: &SeenTask<'_>) {
        let name: Arc<str> = String::from_utf8_lossy(seen.process_name).into();
        let parent = self
            .process(seen.parent)
            .filter(|it| it.shared.name == name);
        let inherited = parent.and_then(|it| it.shared.full_name.clone());
        let full_name = full_name(&self.procfs, seen.ids.pid, &name).or(inherited);
        let membership = if self.with_cgroups && seen.has_ended {
            self.membership(seen.parent)
        } else {
            None
        };
        if let Some(process) = self.processes.get_mut(&key) {
            process.is_described = true;
            process.sampled_cgroup = membership.as_ref().and_then(|it| it.sampled.clone());
            process.shared = Arc::new(Process {
                pid: seen.ids.pid,
                started: seen.process_started,
                name,
                full_name,
                user: None,
                cgroup: membership.map(|it| it.shown),
                invocation: Invocation {
                    ppid: Some(seen.parent),
                    ..Invocation::default()
                },
            });
        }
    }

    /// A process's cgroups as of this tick, or as last known if it has ended.
    fn membership(&self, pid: u32) -> Option<Membership> {
        let process = self.process(pid);
        if process.is_none_or(|it| it.cgroup_read_in != Some(self.tick))
            && let Some(now) = Membership::of(&self.procfs, pid, || Some(pid))
        {
            return Some(now);
        }
        Some(Membership {
            shown: process?.shared.cgroup.clone()?,
            sampled: process?.sampled_cgroup.clone(),
        })
    }

    fn update_name(&mut self, key: TaskKey, seen: &SeenTask<'_>) {
        let name = String::from_utf8_lossy(seen.name);
        let known = self.threads.get(&key).and_then(|it| it.name.as_deref());
        // `/proc` has the whole name of a kernel thread.
        let is_cut = seen.is_kernel_thread && name.len() == Process::MAX_NAME_BYTES;
        if known.is_some_and(|known| known == name || (is_cut && known.starts_with(&*name))) {
            return;
        }
        let whole = is_cut.then(|| self.procfs.thread_stat(seen.ids)).flatten();
        let name = whole.map_or_else(|| name.into(), |it| stat::name(&it));
        let process = self.process(seen.ids.pid);
        match process.map(|it| &it.shared.name).filter(|it| **it == name) {
            // This keeps the process's whole name, which may no longer be readable.
            Some(shared) => {
                let shared = shared.clone();
                if let Some(entry) = self.threads.get_mut(&key) {
                    entry.name = Some(shared);
                    entry.shared = None;
                }
            }
            None => self.set_name(key, seen.ids, name),
        }
    }
}

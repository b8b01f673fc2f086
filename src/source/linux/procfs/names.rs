//! Finds the processes that have a name, without reading every process each tick.

use rustc_hash::FxHashMap;

use super::{
    reader::{Procfs, TaskIds},
    stat,
};

/// The kernel keeps this many bytes of a task's name.
const MAX_NAME_BYTES: usize = 15;
/// A process mostly takes its name just after its birth, so an older one is checked this seldom.
const TICKS_BETWEEN_CHECKS: u32 = 5;

/// The search of `--follow`.
pub(crate) struct NameMatcher {
    pub name: String,
    /// For how many ticks each process has been known.
    ages: FxHashMap<u32, u32>,
}

impl NameMatcher {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ages: FxHashMap::default(),
        }
    }

    /// Whether the latest `find` was the first to see the process.
    pub fn is_newborn(&self, pid: u32) -> bool {
        self.ages.get(&pid) == Some(&0)
    }

    /// The processes with the name, among those that are due for a check. To be called once a tick.
    pub fn find(&mut self, procfs: &Procfs) -> Vec<u32> {
        let name = self.name.as_bytes();
        let name = String::from_utf8_lossy(&name[..name.len().min(MAX_NAME_BYTES)]);
        let ages = std::mem::take(&mut self.ages);
        let own_pid = std::process::id();
        let mut found = Vec::new();
        for pid in procfs.pids().into_iter().filter(|pid| *pid != own_pid) {
            let age = ages.get(&pid).map_or(0, |age| age.wrapping_add(1));
            self.ages.insert(pid, age);
            let is_due = age < TICKS_BETWEEN_CHECKS
                || pid.wrapping_add(age).is_multiple_of(TICKS_BETWEEN_CHECKS);
            if is_due
                && let Some(stat) = procfs.thread_stat(TaskIds::main_thread(pid))
                && stat.comm == name
                && !stat::has_ended(&stat)
            {
                found.push(pid);
            }
        }
        found
    }
}

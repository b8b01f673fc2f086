//! Processes' names, which the kernel cuts short, and the search for those that have one.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    reader::{Procfs, TaskIds},
    stat::{self, Stat},
};
use crate::source::{
    Invocation, Process,
    command_line::{CommandLine, is_label, label},
};

/// A process mostly takes its name just after its birth, so an older one is checked this seldom.
const TICKS_BETWEEN_CHECKS: u32 = 5;

/// The whole of a process's `name`, if the kernel may have cut that short and the process's
/// arguments or program have the rest.
pub(crate) fn full_name(procfs: &Procfs, pid: u32, name: &str) -> Option<Arc<str>> {
    if name.len() < Process::MAX_NAME_BYTES {
        return None;
    }
    // The cut may have split a character.
    let kept = name.trim_end_matches(char::REPLACEMENT_CHARACTER);
    for path in procfs.program_paths(pid) {
        let file = path.rsplit('/').next().unwrap_or_default();
        if let Some(rest) = file.strip_prefix(kept) {
            // Servers write their state after their name, and the kernel adds " (deleted)".
            let rest = rest.split([' ', ':']).next().unwrap_or_default();
            return Some(format!("{kept}{rest}").into());
        }
    }
    None
}

/// How the process with this `stat` was started.
pub(crate) fn invocation(procfs: &Procfs, stat: &Stat) -> Invocation {
    // A command that waits before its exec still has pmtop's arguments.
    let is_suspended = stat.ppid as u32 == std::process::id() && !stat::has_execed(stat);
    let text = procfs.arguments(stat.pid as u32).filter(|_| !is_suspended);
    let text = text.unwrap_or_default();
    let arguments: Vec<_> = text.split('\0').collect();
    Invocation {
        ppid: Some(stat.ppid as u32),
        command: CommandLine::new(&arguments),
        label: label(&stat.comm, &arguments).map(Arc::from),
    }
}

/// Whether a process still has these arguments.
pub(crate) fn has_command_line(procfs: &Procfs, pid: u32, known: &CommandLine) -> bool {
    (procfs.arguments(pid)).is_some_and(|text| text.split('\0').eq(known.arguments()))
}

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
                && !stat::process_has_ended(&stat)
                && self.matches(procfs, &stat)
            {
                found.push(pid);
            }
        }
        found
    }

    fn matches(&self, procfs: &Procfs, stat: &Stat) -> bool {
        if is_label(&self.name) {
            return invocation(procfs, stat).label.as_deref() == Some(&self.name);
        }
        let name = self.name.as_bytes();
        let kept = &name[..name.len().min(Process::MAX_NAME_BYTES)];
        if stat.comm != String::from_utf8_lossy(kept) {
            return false;
        }
        kept == name
            || full_name(procfs, stat.pid as u32, &stat.comm).is_none_or(|it| *it == self.name)
    }
}

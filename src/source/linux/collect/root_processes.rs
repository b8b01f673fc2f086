//! The processes that a collector is asked to watch.

use super::collector::WatchedProcesses;
use crate::source::linux::{
    exits::ExitWatch,
    host::Host,
    procfs::{NameMatcher, Procfs},
};

/// The most processes whose end cuts a tick short. Each takes a descriptor.
const MAX_AWAITED_EXITS: usize = 16;

/// The processes from which the watched tree grows.
#[derive(Clone, Copy)]
pub(super) struct RootProcesses<'a> {
    pub pids: &'a [u32],
    /// They are a launched command, with whose exit the counting ends.
    pub is_command: bool,
    /// They wait before their exec.
    pub from_exec: bool,
    /// Any process of this name joins them.
    pub name: Option<&'a str>,
    /// What a predecessor has found to descend from them.
    pub known: Option<&'a WatchedProcesses>,
}

impl RootProcesses<'_> {
    /// Those that exist now, and their known descendants.
    pub fn present(&self, host: &Host) -> Vec<u32> {
        let mut pids = self.pids.to_vec();
        pids.extend(self.known.iter().flat_map(|known| known.tree.members()));
        if let Some(name) = self.name {
            pids.extend(NameMatcher::new(name).find(&Procfs::new(&host.roots)));
        }
        pids
    }

    /// Notices the end of those that were given by their ids.
    pub fn watch_exits(&self) -> ExitWatch {
        let mut pids = self.pids.to_vec();
        if let Some(known) = self.known.filter(|_| !self.from_exec) {
            // One that has ended may have left its id to a stranger.
            pids.retain(|pid| known.tree.members().contains(pid));
        }
        ExitWatch::new(pids.into_iter().take(MAX_AWAITED_EXITS))
    }
}

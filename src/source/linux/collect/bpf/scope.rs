//! The watched processes of the BPF collector: who they are at the start, and when they have ended.

use std::sync::Arc;

use rustix::io::Errno;

use crate::source::linux::bpf::programs::layout::Config;
use crate::source::linux::members::{Members, is_alive};
use crate::{
    problem::Problem,
    source::linux::{
        bpf::RelocatedObject,
        collect::{
            collector::{Collected, WatchedProcesses},
            root_processes::RootProcesses,
        },
        exits::ExitWatch,
        host::Host,
        procfs::{ProcessTree, Procfs},
    },
};

/// Some processes with their descendants.
pub(super) struct ProcessScope {
    pub members: Arc<Members>,
    pub exits: ExitWatch,
    procfs: Procfs,
    is_command: bool,
    name: Option<String>,
    /// Members that were alive when the bitmap was last read. While one still is, it need not be.
    survivors: Vec<u32>,
}

impl ProcessScope {
    pub fn open(
        object: &RelocatedObject,
        host: &Host,
        roots: RootProcesses<'_>,
    ) -> Result<Self, Errno> {
        let members = match roots.known.and_then(|known| known.members.clone()) {
            Some(members) => members,
            None => Members::open(object)?,
        };
        Ok(Self {
            members,
            exits: roots.watch_exits(),
            procfs: Procfs::new(&host.roots),
            is_command: roots.is_command,
            name: roots.name.map(str::to_owned),
            survivors: Vec::new(),
        })
    }

    /// Tells the programs which processes become members when they take a name.
    pub fn configure(roots: RootProcesses<'_>, config: &mut Config) {
        config.only_members = 1;
        config.own_pid = std::process::id();
        if let (true, [pid]) = (roots.from_exec, roots.pids) {
            config.awaited_pid = *pid;
        }
        let name = roots.name.unwrap_or_default();
        for (to, byte) in config.followed_name.iter_mut().zip(name.bytes()) {
            *to = byte;
        }
    }

    /// Makes members of the processes that exist now, and returns them. The hooks must be attached,
    /// so that they see those that come later.
    pub fn add_present(&mut self, host: &Host, roots: RootProcesses<'_>) -> Result<&[u32], Errno> {
        let pids = if roots.from_exec {
            Vec::new()
        } else {
            roots.present(host)
        };
        self.survivors = self.members.add_trees(&self.procfs, &pids)?;
        Ok(&self.survivors)
    }

    /// Whether the counting is over. It is asked before the flush, which then has the last counts.
    pub fn has_ended(&mut self) -> bool {
        self.exits.poll();
        self.name.is_none() && self.exits.is_empty() && (self.is_command || !self.any_alive())
    }

    /// Says if no process has the followed name.
    pub fn warn_if_waiting(&mut self, collected: &mut Collected) {
        let may_be_alive = !self.survivors.is_empty() || !collected.tasks.is_empty();
        if let Some(name) = self.name.clone()
            && !(may_be_alive && self.any_alive())
        {
            collected.warnings.push(Problem::WaitingFor {
                name,
                is_polled: false,
            });
        }
    }

    fn any_alive(&mut self) -> bool {
        while let Some(pid) = self.survivors.last() {
            if is_alive(&self.procfs, *pid) {
                return true;
            }
            self.survivors.pop();
        }
        self.survivors = self.members.alive(&self.procfs);
        !self.survivors.is_empty()
    }

    pub fn watched(&self) -> WatchedProcesses {
        WatchedProcesses {
            tree: ProcessTree::of(self.members.alive(&self.procfs)),
            members: Some(self.members.clone()),
            ..WatchedProcesses::default()
        }
    }
}

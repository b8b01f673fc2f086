//! What one run counts, and when.

use std::{ffi::OsString, time::Duration};

use crate::{
    machine::{CpuSet, Machine},
    model::{By, cgroup},
    report::stat::StatScope,
    source::{MeterTarget, Target},
};

/// All that a `Runner` needs to know, besides the columns.
#[derive(Clone, Debug, Default)]
pub(in crate::commands) struct RunSetup {
    /// Beside anything but `Counted::Command` and `Regions` it is only a timer, and may be empty.
    pub command: Vec<OsString>,
    pub counted: Counted,
    /// The kind of the parts that get figures of their own.
    pub by: Option<By>,
    pub strict: bool,
    pub timing: Timing,
}

/// Whose work is counted.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::commands) enum Counted {
    #[default]
    Command,
    Regions,
    Processes(Vec<u32>),
    Threads(Vec<u32>),
    /// These CPUs or all, and on them everything or these cgroups. An empty name means everything.
    Cpus(Option<CpuSet>, Vec<String>),
}

/// When counting begins and ends, if not with the command or the tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::commands) struct Timing {
    pub delay: Option<Duration>,
    pub interval: Option<Duration>,
    pub max_intervals: Option<u32>,
    /// From the end of the delay.
    pub timeout: Option<Duration>,
}

impl RunSetup {
    pub fn scope(&self) -> StatScope {
        match self.counted {
            Counted::Command => StatScope::Command,
            Counted::Regions => StatScope::Regions,
            Counted::Processes(_) | Counted::Threads(_) => StatScope::Processes,
            Counted::Cpus(..) => StatScope::Cpus,
        }
    }

    pub fn is_timed(&self) -> bool {
        self.timing != Timing::default()
    }

    /// The target of each meter, with its cgroup as it was typed. `command` is the launched one's PID.
    pub(super) fn targets(
        &self,
        command: u32,
        machine: &Machine,
    ) -> Vec<(Option<String>, MeterTarget)> {
        let by_thread = self.by == Some(By::Thread);
        let target = match &self.counted {
            Counted::Command | Counted::Regions if self.is_timed() => {
                MeterTarget::UnreapedChild(command)
            }
            Counted::Command | Counted::Regions => MeterTarget::Whole(Target::Child(command)),
            Counted::Processes(pids) if by_thread => MeterTarget::ThreadsOf(Some(pids.clone())),
            Counted::Processes(pids) => MeterTarget::Whole(Target::Processes(pids.clone())),
            Counted::Threads(tids) => MeterTarget::Threads(tids.clone()),
            Counted::Cpus(..) if by_thread => MeterTarget::ThreadsOf(None),
            Counted::Cpus(only, cgroups) => {
                // As in perf, `-a` includes the isolated CPUs.
                let all = || machine.cpus.iter().map(|cpu| cpu.id).collect();
                return on_cpus(&only.clone().unwrap_or_else(all), cgroups);
            }
        };
        vec![(None, target)]
    }
}

fn on_cpus(cpus: &CpuSet, cgroups: &[String]) -> Vec<(Option<String>, MeterTarget)> {
    let everything = || MeterTarget::Whole(Target::Cpus(Some(cpus.clone())));
    if cgroups.is_empty() {
        return vec![(None, everything())];
    }
    let distinct = indexmap::IndexSet::<&String>::from_iter(cgroups);
    let targets = distinct.into_iter().map(|name| match name.as_str() {
        "" => (Some(String::new()), everything()),
        path => (
            Some(name.clone()),
            MeterTarget::Cgroup(cgroup::normalise(path), cpus.clone()),
        ),
    });
    targets.collect()
}

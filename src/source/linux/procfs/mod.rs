//! What `/proc` says of tasks, CPUs and cgroups.
//!
//! Files that are read each tick are parsed here, without allocating where that is easy. The others
//! go through the `procfs` crate.

pub(crate) mod cgroups;
mod counters;
mod cpus;
mod mounts;
mod names;
mod process_tree;
mod reader;
pub(crate) mod stat;
#[cfg(feature = "cli")]
pub(crate) mod status;
mod visibility;

#[cfg(feature = "cli")]
pub(crate) use self::reader::Statm;
pub(crate) use self::{
    counters::{ProcCounters, ProcField, ProcFields},
    cpus::{CpuAccounting, MachineCounters},
    names::{NameMatcher, full_name, has_command_line, invocation},
    process_tree::{ProcessTree, check_pids},
    reader::{Procfs, TaskIds, own_tid},
    visibility::limits_of_view,
};

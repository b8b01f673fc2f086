//! The machine that is counted, and the ways to reach its kernel. Tests replace both ways.

use std::{fmt::Debug, sync::Arc};

use super::{
    clock, descriptors,
    perf::{Attach, CounterGroup, Group, GroupError},
    roots::Roots,
};
use crate::{machine::Machine, registry::Encoding};

/// A machine's description, its `/sys` and `/proc`, and its system calls.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub machine: Arc<Machine>,
    pub roots: Roots,
    pub calls: Arc<dyn SystemCalls>,
}

impl Host {
    /// The running kernel, on a machine that has been described already.
    pub fn running(machine: Arc<Machine>) -> Self {
        Self {
            machine,
            roots: Roots::host(),
            calls: Arc::new(RunningKernel),
        }
    }
}

/// The system calls on which planning and counting depend. Sampling is not among them: its logic is
/// tested on records instead.
pub(crate) trait SystemCalls: Debug + Send + Sync {
    /// Opens a disabled group, whose leader is the first encoding.
    fn open_group(
        &self,
        encodings: &[&Encoding],
        attach: Attach,
    ) -> Result<Box<dyn CounterGroup>, GroupError>;

    /// The same with `pinned` set, so that the kernel never multiplexes the group.
    fn open_pinned_group(
        &self,
        encodings: &[&Encoding],
        attach: Attach,
    ) -> Result<Box<dyn CounterGroup>, GroupError>;

    /// How many more counters can be opened, after raising the soft limit if `wanted` needs that.
    fn reserve_descriptors(&self, wanted: usize) -> usize;

    /// The nanoseconds on CPUs of all of a process's threads, past and present.
    fn process_runtime(&self, pid: u32) -> Option<u64>;
}

/// The real system calls.
#[derive(Debug)]
struct RunningKernel;

impl SystemCalls for RunningKernel {
    fn open_group(
        &self,
        encodings: &[&Encoding],
        attach: Attach,
    ) -> Result<Box<dyn CounterGroup>, GroupError> {
        Ok(Box::new(Group::open(encodings, attach, |_, _| {})?))
    }

    fn open_pinned_group(
        &self,
        encodings: &[&Encoding],
        attach: Attach,
    ) -> Result<Box<dyn CounterGroup>, GroupError> {
        let group = Group::open(encodings, attach, |member, builder| {
            builder.pinned(member == 0);
        })?;
        Ok(Box::new(group))
    }

    fn reserve_descriptors(&self, wanted: usize) -> usize {
        descriptors::reserve(wanted)
    }

    fn process_runtime(&self, pid: u32) -> Option<u64> {
        clock::process_runtime(pid)
    }
}

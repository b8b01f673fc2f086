//! What a task is like at this moment, which no tick holds.

use std::sync::Arc;

use crate::machine::CpuSet;

/// A live task's scheduling, ancestry and limits.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TaskStatus {
    /// The letter that `ps` shows.
    pub state: char,
    pub nice: i64,
    pub affinity: Option<CpuSet>,
    /// The id and label of its parent, and then of that one's, up to init.
    pub ancestors: Vec<(u32, Arc<str>)>,
    pub cgroup: Option<Arc<str>>,
    pub limits: CgroupLimits,
}

/// The tightest limits of a cgroup and those above it. None is no limit that can be seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CgroupLimits {
    pub cpus: Option<f64>,
    pub memory_bytes: Option<f64>,
}

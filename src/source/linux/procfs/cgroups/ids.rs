//! The paths of the cgroups that samples name by their ids.

use std::{collections::HashMap, fs, mem, sync::Arc};

use super::hierarchy::Hierarchy;
use crate::source::linux::roots::Roots;

/// The kernel gives its first namespaces fixed inode numbers.
const FIRST_NAMESPACE: &str = "cgroup:[4026531835]";
/// After this many new cgroups, those that were removed before them are forgotten.
const MAX_ADDED: usize = 4096;

/// Turns the ids of `PERF_SAMPLE_CGROUP` into paths, for tasks that ended before `/proc` was read.
/// Their cgroups may be gone by then too.
#[derive(Debug)]
pub(crate) struct CgroupIds {
    hierarchy: Option<Hierarchy>,
    paths: HashMap<u64, Arc<str>>,
    /// What `paths` held before it was last read afresh.
    earlier: HashMap<u64, Arc<str>>,
    added: usize,
    /// The hierarchy is walked at most once a tick.
    walked_this_tick: bool,
    /// Records give paths from the machine's root, and `/proc` from this namespace's.
    is_in_namespace: bool,
}

impl CgroupIds {
    /// The root's id, which some kernels give for every task, and which so proves nothing.
    pub const ROOT: u64 = 1;

    pub fn new(roots: &Roots) -> Self {
        let namespace = fs::read_link(roots.proc.join("self/ns/cgroup"));
        let mut ids = Self {
            hierarchy: Hierarchy::of_controller(roots, "perf_event"),
            paths: HashMap::new(),
            earlier: HashMap::new(),
            added: 0,
            walked_this_tick: false,
            is_in_namespace: namespace.is_ok_and(|link| link.as_os_str() != FIRST_NAMESPACE),
        };
        ids.walk();
        ids
    }

    pub fn start_tick(&mut self) {
        self.walked_this_tick = false;
        if self.added > MAX_ADDED {
            self.earlier = mem::take(&mut self.paths);
            self.walk();
            self.added = 0;
        }
    }

    /// Takes a `PERF_RECORD_CGROUP`.
    pub fn created(&mut self, id: u64, path: String) {
        if !self.is_in_namespace {
            self.insert(id, path);
        }
    }

    pub fn path(&mut self, id: u64) -> Option<Arc<str>> {
        if !self.paths.contains_key(&id) && !mem::replace(&mut self.walked_this_tick, true) {
            self.walk();
        }
        self.paths.get(&id).or(self.earlier.get(&id)).cloned()
    }

    fn insert(&mut self, id: u64, path: String) {
        self.added += usize::from(self.paths.insert(id, path.into()).is_none());
    }

    /// A cgroup's id is the inode number of its folder.
    fn walk(&mut self) {
        for (path, id) in self
            .hierarchy
            .as_ref()
            .map(Hierarchy::walk)
            .unwrap_or_default()
        {
            self.insert(id, path);
        }
    }
}

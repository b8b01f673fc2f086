//! The busy time that the CPUs and the cgroups have beyond the rows.
//!
//! A parent's totals get an ended child's whole life, wherever and whenever that ran. So they stand
//! for this tick and the parent's cgroup only if they fit into that time.

use std::{mem, sync::Arc};

use rustc_hash::FxHashMap;

use crate::source::{TaskCounts, linux::procfs::cgroups::CgroupUsage};

/// The CPUs' times move in steps and include interrupts, so they can exceed all tasks' by this many
/// seconds and this share of themselves.
pub(super) const TOLERANCE_SECONDS: f64 = 0.025;
pub(super) const TOLERANCE_SHARE: f64 = 0.02;

/// The busy seconds of the latest tick that no row has.
pub(super) struct UnshownTime {
    /// Set if processes have their cgroups.
    usage: Option<CgroupUsage>,
    /// Set if `/proc` hides processes. Otherwise a child's earlier life is known, and left out.
    on_cpus: Option<f64>,
    /// For each cgroup whose time is known: in this tick, and what the last one has left.
    in_cgroups: FxHashMap<Arc<str>, (f64, f64)>,
}

impl UnshownTime {
    pub fn new(usage: Option<CgroupUsage>, hides_processes: bool) -> Self {
        Self {
            usage,
            on_cpus: hides_processes.then_some(0.0),
            in_cgroups: FxHashMap::default(),
        }
    }

    /// Begins a tick that has these rows so far. `busy_seconds` is the machine's.
    pub fn next_tick(&mut self, busy_seconds: f64, rows: &[TaskCounts]) {
        if let Some(on_cpus) = &mut self.on_cpus {
            *on_cpus = busy_seconds * (1.0 + TOLERANCE_SHARE) - seconds(rows);
        }
        let Some(usage) = &mut self.usage else {
            return;
        };
        let before = mem::take(&mut self.in_cgroups);
        for row in rows {
            if let Some(cgroup) = row.owner.cgroup() {
                self.in_cgroups.entry(cgroup.clone()).or_default().0 -= seconds([row]);
            }
        }
        self.in_cgroups.retain(|cgroup, (now, carried)| {
            let used = usage.read_delta(cgroup);
            *now += used.unwrap_or_default().as_secs_f64();
            // A cgroup is read later than its processes, and so has some of their next tick.
            *carried = before.get(cgroup).map_or(0.0, |(left, _)| left.max(0.0));
            used.is_some()
        });
    }

    /// Takes so many of the CPUs' seconds, unless they clearly do not fit.
    pub fn take_from_cpus(&mut self, seconds: f64) -> bool {
        (self.on_cpus.as_mut()).is_none_or(|left| take(left, seconds, 0.0))
    }

    /// The same for a cgroup.
    pub fn take_from_cgroup(&mut self, cgroup: &str, seconds: f64) -> bool {
        let known = self.in_cgroups.get_mut(cgroup);
        known.is_some_and(|(left, carried)| take(left, seconds, *carried))
    }
}

fn take(left: &mut f64, seconds: f64, carried: f64) -> bool {
    let fits = seconds <= *left + carried + TOLERANCE_SECONDS;
    if fits {
        *left -= seconds;
    }
    fits
}

/// The busy time of some rows together.
pub(super) fn seconds<'a>(rows: impl IntoIterator<Item = &'a TaskCounts>) -> f64 {
    rows.into_iter()
        .filter_map(|row| row.busy_seconds.number())
        .sum()
}

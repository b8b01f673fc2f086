//! The busy time that the CPUs and the cgroups have beyond the rows so far.
//!
//! A parent's totals get an ended child's whole life, wherever and whenever that ran. So they stand
//! for this tick and the parent's cgroup only if they fit into that time.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::source::{TaskCounts, linux::procfs::cgroups::CgroupUsage};

/// The CPUs' times move in steps and include interrupts, so they can exceed all tasks' by this many
/// seconds and this share of themselves.
pub(super) const TOLERANCE_SECONDS: f64 = 0.025;
pub(super) const TOLERANCE_SHARE: f64 = 0.02;

/// The busy seconds of a tick that no row has.
pub(super) struct UnshownTime {
    on_cpus: f64,
    /// Only for the cgroups whose time is known.
    in_cgroups: FxHashMap<Arc<str>, f64>,
}

impl UnshownTime {
    /// `busy_seconds` is the machine's.
    pub fn new(busy_seconds: f64, usage: Option<&mut CgroupUsage>, rows: &[TaskCounts]) -> Self {
        let mut in_cgroups = FxHashMap::<Arc<str>, f64>::default();
        if let Some(usage) = usage {
            for row in rows {
                if let Some(cgroup) = row.owner.cgroup() {
                    *in_cgroups.entry(cgroup.clone()).or_default() -= seconds([row]);
                }
            }
            in_cgroups.retain(|cgroup, seconds| {
                let used = usage.read_delta(cgroup);
                *seconds += used.unwrap_or_default().as_secs_f64();
                used.is_some()
            });
        }
        Self {
            on_cpus: busy_seconds * (1.0 + TOLERANCE_SHARE) - seconds(rows),
            in_cgroups,
        }
    }

    /// Takes so many of the CPUs' seconds, unless they clearly do not fit.
    pub fn take_from_cpus(&mut self, seconds: f64) -> bool {
        take(&mut self.on_cpus, seconds)
    }

    /// The same for a cgroup.
    pub fn take_from_cgroup(&mut self, cgroup: &str, seconds: f64) -> bool {
        (self.in_cgroups.get_mut(cgroup)).is_some_and(|left| take(left, seconds))
    }
}

fn take(left: &mut f64, seconds: f64) -> bool {
    let fits = seconds <= *left + TOLERANCE_SECONDS;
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

//! The notes that only a table's rows can get, since they depend on how tasks were summed.

use super::{grouping::Grouping, kind::By, row::RowKey, table::Table};
use crate::{
    registry::{Counting, KernelStat},
    source::{Owner, Tick, UnattributedOwner, plausibility, reconcile::MissingCounts},
    value::Note,
};

/// User and system time move in steps of 10 ms. Below this busy time a step is 5% of it or more.
pub(crate) const MIN_SECONDS_FOR_MODES: f64 = 0.2;

impl Table {
    /// Notes the values that are `partial`, `suspect`, or `estimated` for their coarse steps.
    pub(super) fn note_quality(&mut self, tick: &Tick, grouping: &Grouping) {
        if grouping.needs_tasks() {
            self.note_partial(tick, grouping);
        }
        for (at, counted) in tick.events.iter().enumerate() {
            if plausibility::measures_progress(&counted.event) {
                for row in self.each_row() {
                    row.counts[at] =
                        plausibility::noted_if_suspect(row.counts[at], row.busy_seconds);
                }
            } else if let Counting::Accounting(KernelStat::UserTime | KernelStat::SystemTime) =
                counted.event.counting
            {
                self.note_coarse_modes(at, tick, grouping);
            }
        }
    }

    /// Notes `estimated` the user or system time, event `at`, of the rows that have too little time,
    /// or ended children's. The kernel calls all of a child's time user time if its timer never found
    /// that child.
    fn note_coarse_modes(&mut self, at: usize, tick: &Tick, grouping: &Grouping) {
        let children = MissingCounts::of(tick, |it| matches!(it, Owner::EndedChildren(_)));
        let is_total_of_tasks = tick.cpus.is_empty() || grouping.cgroup.is_some();
        for row in self.each_row() {
            let busy = row.busy_seconds.number().unwrap_or(0.0);
            let has_children = match row.key {
                RowKey::EndedChildren(_) => true,
                RowKey::Cgroup(_) => children.matters_to(busy),
                _ => row.key == RowKey::TOTAL && is_total_of_tasks && children.matters_to(busy),
            };
            if busy > 0.0 && (busy < MIN_SECONDS_FOR_MODES || has_children) {
                row.counts[at] = row.counts[at].noted(Note::Estimated);
            }
        }
    }

    /// Makes each estimate absent, for `--strict`.
    pub(super) fn withhold_estimates(&mut self) {
        for row in self.each_row() {
            row.busy_seconds = row.busy_seconds.strict();
            for count in &mut row.counts {
                *count = count.strict();
            }
        }
    }

    /// Marks the rows that may lack the counts of tasks whose name or cgroup is unknown.
    fn note_partial(&mut self, tick: &Tick, grouping: &Grouping) {
        let whose = tick.status.unattributed;
        let is_by_name = matches!(grouping.by, By::Name | By::Label);
        let is_sum = is_by_name || grouping.by.is_topology() || grouping.by == By::Cgroup;
        let may_be_lacking = |owner: &Owner| match owner {
            Owner::Idle => false,
            Owner::Unattributed => whose != UnattributedOwner::Nobody,
            Owner::ShortLived => true,
            Owner::EndedChildren(_) if is_by_name => true,
            Owner::EndedChildren(_) | Owner::Thread(_) | Owner::Process(_) => {
                grouping.needs_cgroups() && owner.cgroup().is_none()
            }
        };
        let missing = MissingCounts::of(tick, may_be_lacking);
        if is_sum {
            for row in self.rows.iter_mut().filter(|row| !row.key.is_special()) {
                missing.mark(&mut row.busy_seconds, &mut row.counts);
            }
        }
        if is_sum || whose == UnattributedOwner::AnyTask {
            missing.mark(&mut self.unlisted.busy_seconds, &mut self.unlisted.counts);
        }
        if grouping.cgroup.is_some() {
            let outside =
                MissingCounts::of(tick, |it| may_be_lacking(it) && !grouping.in_scope(it));
            outside.mark(&mut self.total.busy_seconds, &mut self.total.counts);
        }
    }
}

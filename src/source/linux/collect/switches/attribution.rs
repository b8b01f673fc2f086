//! Attributes one CPU's counts to the tasks that ran on it. Pure.
//!
//! Each of the CPU's groups is sampled whenever a task leaves the CPU, so the change since the
//! group's last sample is that task's. Group 0 has the software events, and the hardware ones too
//! unless these are multiplexed or shared with another program.
//!
//! At the end of a tick or of a time slice, a group is read while some task runs on. Whose change
//! such a *boundary read* shows becomes known with the CPU's next sample.
//!
//! Beside another user of the counters, the kernel multiplexes a hardware group, which then misses
//! switches. A clock then takes *checkpoints*, samples between switches, so that only the change
//! around a missed switch has no known task.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::source::linux::{
    perf::{records::GroupTotals, ring::BoundaryRead},
    tasks::TaskKey,
};

/// The index of `context-switches` among the values of every sampled group.
pub(super) const SWITCHES: usize = 0;

/// Whose counts some are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum SampleOwner {
    Idle,
    Unattributed,
    Task(TaskKey),
}

/// What a sample says of the CPU: who was on it, and when.
#[derive(Clone, Copy, Debug)]
pub(super) struct OnCpu {
    pub owner: SampleOwner,
    pub time: u64,
    /// `PERF_SAMPLE_CGROUP`.
    pub cgroup: Option<u64>,
}

impl OnCpu {
    /// For the boundary reads that are still open when no more samples will come.
    fn from_now_on(owner: SampleOwner) -> Self {
        Self {
            owner,
            time: u64::MAX,
            cgroup: None,
        }
    }
}

/// A group's times and counts: totals, or a sum of their changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct GroupCounts {
    pub enabled: u64,
    pub running: u64,
    /// Empty if nothing was ever added.
    pub values: Vec<u64>,
}

/// One owner's counts on one CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct OwnerCounts {
    /// By the index of the group.
    pub groups: Vec<GroupCounts>,
    /// The cgroup in its latest sample.
    pub cgroup: Option<SampledCgroup>,
    /// Unattributed nanoseconds that it shared with a task whose samples the kernel withholds, as a
    /// sandbox does for its own.
    pub shared_time: u64,
}

/// A cgroup's id in a sample. The latest is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SampledCgroup {
    time: u64,
    pub id: u64,
}

/// One tick on one CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct CpuTick {
    pub owners: FxHashMap<SampleOwner, OwnerCounts>,
    /// A bit for each group in which a counter went backwards, so that its counts mean nothing.
    pub overflowed: u64,
    /// Samples name tasks as another PID namespace numbers them. On Linux 6.12 all events that
    /// sample one switch get the numbers of the first, which may be a program's in a container.
    pub has_foreign_tids: bool,
}

/// Who has left the CPU since a group's counts were last attributed, as group 0's samples tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SwitchedOut {
    Nobody,
    Only(SampleOwner),
    Several,
}

/// How far one group's counts have been attributed.
#[derive(Clone, Debug)]
struct GroupProgress {
    last: GroupCounts,
    switched_out: SwitchedOut,
    /// Records were lost since then.
    has_gap: bool,
}

/// A boundary read that waits for a sample to name its task.
#[derive(Clone, Debug)]
struct PendingRead {
    read: BoundaryRead,
    /// False once a switch has happened so close to the read that their order is unknown.
    can_be_named: bool,
}

/// The state of attribution on one CPU.
#[derive(Clone, Debug)]
pub(super) struct Attribution {
    groups: Vec<GroupProgress>,
    pending: VecDeque<PendingRead>,
    /// Who is on the CPU, while no switch has followed the one-shot clock's sample.
    running: Option<SampleOwner>,
    /// The group and the owner of the latest switch sample.
    latest: Option<(usize, SampleOwner)>,
    /// Group 0's latest sample was of the idle task.
    idle_left_last: bool,
    current: CpuTick,
    finished: Option<CpuTick>,
}

impl Attribution {
    /// For groups of these sizes, all at zero.
    pub fn new(sizes: impl IntoIterator<Item = usize>) -> Self {
        let groups = sizes.into_iter().map(|size| GroupProgress {
            last: GroupCounts {
                values: vec![0; size],
                ..GroupCounts::default()
            },
            switched_out: SwitchedOut::Nobody,
            has_gap: false,
        });
        Self {
            groups: groups.collect(),
            pending: VecDeque::new(),
            running: None,
            latest: None,
            idle_left_last: false,
            current: CpuTick::default(),
            finished: None,
        }
    }

    /// Takes a group's sample of a task that is leaving the CPU.
    pub fn switch(&mut self, group: usize, totals: GroupTotals<'_>, leaving: OnCpu) {
        if !self.pending.is_empty() {
            self.settle_reads_before(leaving, Some((group, totals)));
        }
        if group > 0 && totals.enabled < self.groups[group].last.enabled {
            // A read just after this switch was settled first, and covers it.
            return;
        }
        if group == 0 {
            self.note_switch(totals, leaving.owner);
        }
        self.attribute(group, totals, 1, leaving);
        self.running = None;
        self.latest = Some((group, leaving.owner));
    }

    /// Tells the other groups of a switch that group 0 has sampled.
    fn note_switch(&mut self, totals: GroupTotals<'_>, owner: SampleOwner) {
        let is_unbroken = self.is_unbroken(0, totals, 1);
        let is_idle = owner == SampleOwner::Idle;
        // The idle task never switches to itself, but tasks outside a PID namespace share its id.
        self.current.has_foreign_tids |= is_unbroken && is_idle && self.idle_left_last;
        self.idle_left_last = is_idle;
        for (index, group) in self.groups.iter_mut().enumerate().skip(1) {
            // Every enabled group samples the same switch. Skip the one that has just reported it.
            if is_unbroken && self.latest == Some((index, owner)) {
                continue;
            }
            group.switched_out = if is_unbroken && group.switched_out == SwitchedOut::Nobody {
                SwitchedOut::Only(owner)
            } else {
                SwitchedOut::Several
            };
        }
    }

    /// Takes the one-shot clock's sample of a task that stays on the CPU.
    pub fn current_task(&mut self, running: OnCpu) {
        self.running = Some(running.owner);
        self.settle_reads_before(running, None);
    }

    /// Takes a group's periodic sample of a task that stays on the CPU.
    pub fn checkpoint(&mut self, group: usize, totals: GroupTotals<'_>, running: OnCpu) {
        if (self.pending.front()).is_some_and(|it| running.time > it.read.between.1) {
            self.settle_reads_before(running, None);
        }
        // Totals must be attributed in their order. A checkpoint that is out of it is dropped.
        let follows_pending_read = (self.pending.iter())
            .any(|it| it.read.group == group && it.read.reading.enabled <= totals.enabled);
        if totals.enabled >= self.groups[group].last.enabled && !follows_pending_read {
            self.attribute(group, totals, 0, running);
        }
    }

    /// Takes a `PERF_RECORD_LOST`.
    pub fn lose_records(&mut self) {
        for group in &mut self.groups {
            group.has_gap = true;
        }
        self.running = None;
    }

    pub fn add_read(&mut self, read: BoundaryRead) {
        self.pending.push_back(PendingRead {
            read,
            can_be_named: true,
        });
    }

    /// Settles the pending reads if the task that the one-shot clock last named is still running. All
    /// records up to the reads must have been given.
    pub fn settle_if_undisturbed(&mut self) {
        if let Some(owner) = self.running {
            self.settle_reads_before(OnCpu::from_now_on(owner), None);
        }
    }

    pub fn awaits_sample(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The tick that the last read of group 0 ended. Reads that no sample has named are unattributed.
    pub fn finish_tick(&mut self) -> Option<CpuTick> {
        self.settle_reads_before(OnCpu::from_now_on(SampleOwner::Unattributed), None);
        self.finished.take()
    }

    /// Attributes the pending reads that came before a sample. If that is a switch's, `switch` has
    /// its group and totals.
    fn settle_reads_before(&mut self, sample: OnCpu, switch: Option<(usize, GroupTotals<'_>)>) {
        while let Some(PendingRead { read, can_be_named }) = self.pending.front_mut() {
            let reading = &read.reading;
            let (is_after, is_next_switch, is_same_group) = match switch {
                // The group's own count of switches orders the two better than any clock.
                Some((group, totals)) if group == read.group => {
                    let switches = totals.values[SWITCHES].saturating_sub(reading.values[SWITCHES]);
                    let was_multiplexed = totals.enabled.wrapping_sub(totals.running)
                        != reading.enabled.wrapping_sub(reading.running);
                    (switches > 0, switches == 1 && !was_multiplexed, true)
                }
                _ => (sample.time > read.between.1, true, false),
            };
            if !is_after {
                // Group 0 samples every switch, so its own sample will still tell the order.
                *can_be_named &= read.group == 0 || sample.time < read.between.0;
                return;
            }
            let mut owner = sample;
            if !(*can_be_named && is_next_switch) {
                owner.owner = SampleOwner::Unattributed;
            }
            if let Some(PendingRead { read, .. }) = self.pending.pop_front() {
                self.settle_read(&read, owner, is_same_group);
            }
        }
    }

    /// With `keeps_gap`, lost records also spoil the group's next change, since they may lie after
    /// the read.
    fn settle_read(&mut self, read: &BoundaryRead, owner: OnCpu, keeps_gap: bool) {
        let progress = &self.groups[read.group];
        let had_gap = progress.has_gap;
        let totals = GroupTotals {
            enabled: read.reading.enabled,
            running: read.reading.running,
            values: &read.reading.values[..progress.last.values.len()],
        };
        self.attribute(read.group, totals, 0, owner);
        self.groups[read.group].has_gap = had_gap && keeps_gap;
        if read.ends_tick {
            self.finished = Some(std::mem::take(&mut self.current));
        }
    }

    /// Whether the group saw every switch since its counts were last attributed, and there were just
    /// `switches` of them.
    fn is_unbroken(&self, group: usize, totals: GroupTotals<'_>, switches: u64) -> bool {
        let GroupProgress { last, has_gap, .. } = &self.groups[group];
        !has_gap
            && totals.values[SWITCHES] == last.values[SWITCHES].wrapping_add(switches)
            && totals.enabled.wrapping_sub(last.enabled)
                == totals.running.wrapping_sub(last.running)
    }

    /// Gives a group's change up to these totals to the sample's task, if it is certain to be that
    /// task's alone. `switches` is 1 for a switch's sample, and otherwise 0.
    fn attribute(&mut self, index: usize, totals: GroupTotals<'_>, switches: u64, sample: OnCpu) {
        let is_unbroken = self.is_unbroken(index, totals, switches);
        let group_count = self.groups.len();
        let group = &mut self.groups[index];
        // A group that was off its counters for a while missed nothing that matters if group 0 shows
        // that the task had the CPU all along.
        let ran_alone = match group.switched_out {
            _ if index == 0 || group.has_gap => false,
            SwitchedOut::Nobody => true,
            SwitchedOut::Only(owner) => switches == 1 && owner == sample.owner,
            SwitchedOut::Several => false,
        };
        let owner = if is_unbroken || ran_alone {
            sample.owner
        } else {
            SampleOwner::Unattributed
        };
        if !is_unbroken && index == 0 {
            self.running = None;
            // A read has covered a switch without a sample, so the idle task may well leave again.
            self.idle_left_last &= switches > 0;
            let time = totals.enabled.saturating_sub(group.last.enabled);
            let has_run_throughout = time == totals.running.saturating_sub(group.last.running);
            if has_run_throughout && !group.has_gap && sample.owner != SampleOwner::Unattributed {
                let named = self.current.owners.entry(sample.owner).or_default();
                named.groups.resize_with(group_count, GroupCounts::default);
                named.shared_time += time;
            }
        }

        let counts = self.current.owners.entry(owner).or_default();
        counts.groups.resize_with(group_count, GroupCounts::default);
        if let Some(id) = sample.cgroup {
            counts.cgroup = Some(SampledCgroup {
                time: sample.time,
                id,
            });
        }
        let sum = &mut counts.groups[index];
        sum.values.resize(group.last.values.len(), 0);
        sum.enabled += totals.enabled.saturating_sub(group.last.enabled);
        sum.running += totals.running.saturating_sub(group.last.running);
        for ((sum, last), now) in
            (sum.values.iter_mut().zip(&mut group.last.values)).zip(totals.values)
        {
            self.current.overflowed |= u64::from(*now < *last) << (index % 64);
            *sum = sum.saturating_add(now.saturating_sub(*last));
            *last = *now;
        }
        group.last.enabled = totals.enabled;
        group.last.running = totals.running;
        group.switched_out = SwitchedOut::Nobody;
        group.has_gap = false;
    }
}

#[cfg(test)]
mod tests;

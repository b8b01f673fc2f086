//! One CPU's sampled groups: opening and multiplexing them, and applying their records.

use rustix::io::Errno;

use super::attribution::{Attribution, CpuTick, OnCpu, SampleOwner};
use crate::{
    plan::{CounterId, GroupKind},
    source::linux::{
        clock,
        collect::{cpu::has_stopped, dither::PausableGroups},
        open::OpenPlan,
        perf::{
            MAX_MEMBERS,
            records::{IDLE_ID, RELEASED_ID, Record},
            ring::{Ring, RingOptions, SampleOrigin},
        },
        procfs::TaskIds,
        tasks::{TaskKey, TaskTable},
    },
};

/// A CPU whose context switches are sampled.
pub(super) struct SampledCpu {
    pub ring: Ring,
    /// The counters of each group. Group 0 is always enabled.
    pub groups: Vec<Vec<CounterId>>,
    attribution: Attribution,
    /// The hardware group that has the counters now, if hardware events are not in group 0.
    active: Option<usize>,
    /// The kernel has taken the active group off the counters in the last tick, or is expected to.
    is_multiplexed: bool,
    /// The nanoseconds for which it had done so by the end of that tick.
    time_off_counters: u64,
    is_paused: bool,
    /// The task in this CPU's latest exit record.
    last_exit: Option<(TaskIds, TaskKey)>,
    /// Group 0's `time_enabled` at the end of the last tick, and a moment just after that.
    enabled_before: u64,
    read_at: u64,
    /// A sample of this tick had the id of another program's event.
    has_shared_samples: bool,
    /// Its counters no longer run, as after the CPU has been offline.
    pub is_stopped: bool,
}

impl SampledCpu {
    /// A single hardware group joins the software events in group 0, unless it must stay `separate`.
    pub fn open(
        plan: &OpenPlan,
        cpu: u32,
        options: RingOptions,
        separate: bool,
    ) -> Result<Self, Errno> {
        let mut software = Vec::new();
        let mut hardware = Vec::new();
        for group in plan.layout.groups_on(plan.machine(), cpu) {
            match group.kind {
                GroupKind::Software => software.extend(&group.members),
                GroupKind::Multiplexed => hardware.push(&group.members[..]),
                GroupKind::Standalone | GroupKind::Package => {}
            }
        }
        let switches = *software.first().ok_or(Errno::NOENT)?;
        if let [only] = hardware[..]
            && !separate
            && software.len() + only.len() <= MAX_MEMBERS
        {
            software.extend(only);
            hardware.clear();
        }
        let mut groups = vec![software];
        groups.extend(hardware.iter().map(|it| [&[switches], *it].concat()));
        let ring = Ring::open(&plan.layout, cpu, &groups, options)?;
        Ok(Self {
            attribution: Attribution::new(ring.sizes()),
            ring,
            // CPUs start with different groups, so that the machine's totals always see every event.
            active: (cpu as usize).checked_rem(hardware.len()).map(|it| it + 1),
            groups,
            is_multiplexed: options.checkpoint_period.is_some(),
            time_off_counters: 0,
            is_paused: false,
            last_exit: None,
            enabled_before: 0,
            read_at: u64::MAX,
            has_shared_samples: false,
            is_stopped: false,
        })
    }

    /// The number of groups that take the hardware counters one after another.
    pub fn hardware_groups(&self) -> usize {
        self.groups.len() - 1
    }

    pub fn start(&mut self) {
        for group in [0].into_iter().chain(self.active) {
            self.is_stopped |= self.ring.enable(group).is_err();
        }
        self.read_at = clock::raw();
    }

    /// Gives the hardware counters to the next group.
    pub fn rotate(&mut self) {
        let Some(active) = self.active else {
            return;
        };
        if self.hardware_groups() < 2 || self.is_stopped {
            return;
        }
        let next = active % self.hardware_groups() + 1;
        self.active = Some(next);
        match self.ring.disable(active) {
            Ok(read) if self.ring.enable(next).is_ok() => self.attribution.add_read(read),
            _ => self.is_stopped = true,
        }
    }

    /// Reads the enabled groups, which ends the tick on this CPU.
    pub fn read_groups(&mut self) {
        for group in self.active.into_iter().chain([0]) {
            let Ok(read) = self.ring.read(group) else {
                self.is_stopped = true;
                return;
            };
            if read.ends_tick {
                self.is_stopped |= has_stopped(
                    read.reading.enabled.saturating_sub(self.enabled_before),
                    read.between.0.saturating_sub(self.read_at),
                );
                self.enabled_before = read.reading.enabled;
                self.read_at = read.between.1;
            } else {
                let time_off = read.reading.enabled.saturating_sub(read.reading.running);
                self.is_multiplexed = time_off > self.time_off_counters;
                self.time_off_counters = time_off;
            }
            self.attribution.add_read(read);
        }
    }

    /// Arms the one-shot clock, unless it is known already who was running at the reads.
    pub fn name_current_task(&mut self) {
        self.attribution.settle_if_undisturbed();
        if self.awaits_sample() {
            self.is_stopped |= self.ring.sample_current_task().is_err();
        }
    }

    pub fn awaits_sample(&self) -> bool {
        !self.is_stopped && self.attribution.awaits_sample()
    }

    /// The tick that `read_groups` ended; none if the counters have stopped.
    pub fn finish_tick(&mut self, in_pid_namespace: bool) -> Option<CpuTick> {
        let has_shared_samples = std::mem::take(&mut self.has_shared_samples);
        let mut tick = self.attribution.finish_tick()?;
        if self.is_stopped {
            return None;
        }
        if in_pid_namespace {
            // Here all outside tasks look idle, so only the events' ids can tell.
            tick.has_foreign_tids = has_shared_samples;
        }
        Some(tick)
    }

    /// Consumes the ring buffer's oldest record. Returns the number of records that it reports lost.
    pub fn apply_record(&mut self, tasks: &mut TaskTable) -> u64 {
        let (record, time, origin) = self.ring.consume();
        match record {
            Some(Record::Sample {
                task,
                totals,
                cgroup,
            }) => {
                let sample = OnCpu {
                    owner: owner_of(task, self.last_exit, tasks),
                    time,
                    cgroup,
                };
                match (totals, origin) {
                    (Some(totals), Some(SampleOrigin::Switch { group, is_shared })) => {
                        self.attribution.switch(group, totals, sample);
                        self.has_shared_samples |= is_shared;
                    }
                    (Some(totals), Some(SampleOrigin::Checkpoint { group })) => {
                        self.attribution.checkpoint(group, totals, sample);
                    }
                    (None, _) => self.attribution.current_task(sample),
                    // Taking its CPU offline has broken the group up.
                    (Some(_), None) => {}
                }
            }
            Some(Record::Fork { child, parent }) => tasks.fork(child, parent, time),
            Some(Record::Name(ids, name)) => tasks.rename(ids, &name),
            Some(Record::Cgroup(id, path)) => {
                let bytes = path.iter().flat_map(|word| word.to_ne_bytes());
                tasks.add_cgroup(id, &Vec::from_iter(bytes.take_while(|byte| *byte != 0)));
            }
            Some(Record::Exit(ids)) => self.last_exit = tasks.exit(ids).map(|key| (ids, key)),
            Some(Record::Lost(count)) => {
                self.attribution.lose_records();
                self.last_exit = None;
                return count;
            }
            None => {}
        }
        0
    }
}

/// Only a lone hardware group is paused, since `rotate` keeps several out of step anyway.
impl PausableGroups for SampledCpu {
    fn is_multiplexed(&self) -> bool {
        self.is_multiplexed && self.hardware_groups() == 1 && !self.is_stopped
    }

    fn pause_one_group(&mut self) {
        let Some(active) = self.active.filter(|_| self.is_multiplexed()) else {
            return;
        };
        self.is_paused = true;
        match self.ring.disable(active) {
            Ok(read) => self.attribution.add_read(read),
            Err(_) => self.is_stopped = true,
        }
    }

    fn resume(&mut self) {
        if let Some(active) = self.active.filter(|_| self.is_paused) {
            self.is_stopped |= self.ring.enable(active).is_err();
        }
        self.is_paused = false;
    }
}

/// Whose sample has these ids. An exiting task is sampled without its id, and is the one whose exit
/// this CPU recorded last.
fn owner_of(
    ids: TaskIds,
    last_exit: Option<(TaskIds, TaskKey)>,
    tasks: &mut TaskTable,
) -> SampleOwner {
    match (ids.tid, last_exit) {
        (IDLE_ID, _) => SampleOwner::Idle,
        (RELEASED_ID, Some((exited, key))) if [RELEASED_ID, exited.pid].contains(&ids.pid) => {
            SampleOwner::Task(key)
        }
        (RELEASED_ID, _) => SampleOwner::Unattributed,
        _ => SampleOwner::Task(tasks.key_of(ids)),
    }
}

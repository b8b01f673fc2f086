//! One CPU's counters, which the hook reads, and the way from its sums to scaled counts.

use std::os::fd::RawFd;

use rustix::io::Errno;

use super::sums::Sums;
use crate::{
    machine::Cpu,
    plan::{CounterId, GroupKind, software},
    registry::{Encoding, Mode},
    source::linux::{
        clock,
        collect::{cpu::has_stopped, dither::PausableGroups},
        open::OpenPlan,
        perf::{
            Attach, CounterDeltas, CounterGroup, Group, Reading, STARVATION_TIMEOUT, core_type_of,
            estimated_for_task,
        },
    },
    value::Value,
};

/// The plan's groups on one CPU. The sums have their members' values in this order.
pub(super) struct CpuCounters {
    pub cpu: Cpu,
    groups: Vec<OpenGroup>,
    /// The events that the hook counts itself, for less than the reading of a counter would cost.
    clocks: Vec<CounterId>,
    switches: Vec<CounterId>,
    /// When the groups were last read, on the raw clock.
    read_at: u64,
    /// Its counters no longer run, as after the CPU has been offline.
    pub is_stopped: bool,
    /// A group of several hardware events never had its counters in the last interval.
    pub is_starved: bool,
}

/// A group that the kernel multiplexes as it does any other.
struct OpenGroup {
    group: Group,
    members: Vec<CounterId>,
    /// A `cpu-clock` follows the members of a hardware group. It runs only while they do, and so
    /// stands for the `time_running` that the hook cannot read.
    has_clock: bool,
    last: Reading,
    /// It had its counters for all of the last interval.
    ran_throughout: bool,
    /// It had to wait for them in that interval, or is planned to.
    is_multiplexed: bool,
    is_paused: bool,
    /// It has been paused since it was last read.
    was_paused: bool,
}

impl CpuCounters {
    /// Opens the groups, disabled.
    pub fn open(plan: &OpenPlan, cpu: Cpu) -> Result<Self, Errno> {
        let clock = Encoding::software(software::CPU_CLOCK);
        let (mut groups, mut clocks, mut switches) = (Vec::new(), Vec::new(), Vec::new());
        let planned_groups = || plan.layout.groups_on(plan.machine(), cpu.id);
        let rivals = planned_groups().filter(|it| it.kind == GroupKind::Multiplexed);
        let has_rivals = rivals.count() > 1;
        for planned in planned_groups() {
            let mut members = Vec::new();
            for &id in &planned.members {
                let encoding = &plan.layout.counters[id];
                if software::is_clock(encoding) {
                    clocks.push(id);
                } else if software::is(encoding, software::CONTEXT_SWITCHES)
                    && encoding.mode != Mode::User
                {
                    switches.push(id);
                } else {
                    members.push(id);
                }
            }
            if members.is_empty() {
                continue;
            }
            let has_clock = planned.kind != GroupKind::Software;
            let mut encodings = plan.layout.encodings(&members);
            encodings.extend(has_clock.then_some(&clock));
            let group = Group::open(&encodings, Attach::Cpu(cpu.id), |_, _| {});
            groups.push(OpenGroup {
                group: group.map_err(|error| error.errno)?,
                members,
                has_clock,
                last: Reading::default(),
                ran_throughout: true,
                is_multiplexed: has_rivals && planned.kind == GroupKind::Multiplexed,
                is_paused: false,
                was_paused: false,
            });
        }
        Ok(Self {
            cpu,
            groups,
            clocks,
            switches,
            read_at: u64::MAX,
            is_stopped: false,
            is_starved: false,
        })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.groups.iter().flat_map(|it| it.group.descriptors())
    }

    /// A bit for each descriptor that counts one of these software events.
    pub fn counters_of(&self, plan: &OpenPlan, events: &[u64]) -> u64 {
        let (mut bits, mut first) = (0, 0);
        for open in &self.groups {
            for (index, id) in (first..).zip(&open.members) {
                let encoding = &plan.layout.counters[*id];
                if events.iter().any(|event| software::is(encoding, *event)) {
                    bits |= 1 << index;
                }
            }
            first += open.group.size();
        }
        bits
    }

    pub fn enable(&mut self) {
        for open in &mut self.groups {
            self.is_stopped |= open.group.enable().is_err();
        }
    }

    pub fn disable(&mut self) {
        for open in &mut self.groups {
            let _ = open.group.disable();
        }
    }

    /// Finds out how each group has run since the last call.
    pub fn read_times(&mut self) {
        let elapsed = clock::raw().saturating_sub(self.read_at);
        self.is_starved = false;
        for open in &mut self.groups {
            let before = open.last;
            self.is_stopped |= open.group.read(&mut open.last).is_err();
            let enabled = open.last.enabled.saturating_sub(before.enabled);
            let running = open.last.running.saturating_sub(before.running);
            let was_paused = std::mem::replace(&mut open.was_paused, open.is_paused);
            self.is_stopped |= !was_paused && has_stopped(enabled, elapsed);
            self.is_starved |= running == 0
                && open.members.len() > 1
                && u128::from(enabled) > STARVATION_TIMEOUT.as_nanos();
            open.ran_throughout = running >= enabled && !was_paused;
            // The first reading only begins an interval.
            if elapsed > 0 {
                open.is_multiplexed = running < enabled;
            }
        }
        self.read_at = clock::raw();
    }

    /// Scales each group's counts to all the time of these sums.
    pub fn deltas(&self, plan: &OpenPlan, sums: &Sums) -> CounterDeltas {
        let mut deltas = CounterDeltas {
            time: sums.time,
            core_types: core_type_of(plan.machine(), self.cpu.id),
            ..CounterDeltas::empty(&plan.layout)
        };
        for (ids, count) in [(&self.clocks, sums.time), (&self.switches, sums.switches)] {
            for id in ids {
                deltas.values[*id] = Some(Value::exact(count as f64));
            }
        }
        let mut first = 0;
        for open in &self.groups {
            let running = sums.value(first + open.members.len());
            for (index, id) in open.members.iter().enumerate() {
                let count = sums.value(first + index) as f64;
                deltas.values[*id] = Some(if open.ran_throughout || !open.has_clock {
                    Value::exact(count)
                } else {
                    estimated_for_task(count, sums.time, running)
                });
            }
            first += open.group.size();
        }
        deltas
    }
}

impl Drop for CpuCounters {
    /// The map of counters lets go of them only after an RCU grace period, and they would hold the
    /// hardware until then.
    fn drop(&mut self) {
        self.disable();
    }
}

impl PausableGroups for CpuCounters {
    fn is_multiplexed(&self) -> bool {
        self.groups.iter().any(|it| it.is_multiplexed)
    }

    fn pause_one_group(&mut self) {
        if let Some(open) = self.groups.iter_mut().find(|it| it.is_multiplexed) {
            self.is_stopped |= open.group.disable().is_err();
            (open.is_paused, open.was_paused) = (true, true);
        }
    }

    fn resume(&mut self) {
        for open in self.groups.iter_mut().filter(|it| it.is_paused) {
            self.is_stopped |= open.group.enable().is_err();
            open.is_paused = false;
        }
    }
}

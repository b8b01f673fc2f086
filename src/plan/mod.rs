//! Turns wanted events into groups that fit the hardware. Pure: a `GroupTrial` does any opening.

mod group;
mod hardware;
mod packing;
pub(crate) mod software;

use std::{collections::BTreeSet, sync::Arc};

pub(crate) use self::group::{CounterId, GroupKind, GroupPlan, GroupTrial, NoTrial};
use self::hardware::PmuCounters;
use crate::{
    machine::{Cpu, Machine, Pmu, PmuKind},
    registry::{Encoding, Event},
};

/// How many hardware counters a plan needs, and how many it can have. If it needs more, its events
/// are multiplexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CounterUse {
    pub used: usize,
    pub available: usize,
}

/// The counters to open for some events, and their groups.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Plan {
    /// Each distinct encoding once, however many names and columns share it.
    pub counters: Vec<Encoding>,
    /// Each counter is in exactly one.
    pub groups: Vec<GroupPlan>,
}

impl Plan {
    /// Each set's encodings stay in one group per PMU where they fit. `taken` general counters
    /// of each core are left to other programs.
    pub fn new(
        machine: &Machine,
        event_sets: &[Vec<Encoding>],
        taken: u32,
        trial: &dyn GroupTrial,
    ) -> Self {
        let mut plan = Self::default();
        let mut numbered: Vec<Vec<CounterId>> = Vec::new();
        for event_set in event_sets {
            let mut ids: Vec<CounterId> = event_set
                .iter()
                .map(|encoding| plan.number(encoding))
                .collect();
            ids.sort_unstable();
            ids.dedup();
            numbered.push(ids);
        }
        let free = plan
            .counters
            .iter()
            .enumerate()
            .filter(|(_, encoding)| encoding.kind == PmuKind::Software);
        plan.add(GroupKind::Software, free.map(|(id, _)| id).collect());

        let mut first_of_each_pmu: Vec<Encoding> = Vec::new();
        for encoding in plan
            .counters
            .iter()
            .filter(|it| it.kind != PmuKind::Software)
        {
            if !first_of_each_pmu
                .iter()
                .any(|it| can_share_group(it, encoding))
            {
                first_of_each_pmu.push(encoding.clone());
            }
        }
        for first in &first_of_each_pmu {
            let (kind, taken) = match first.kind {
                PmuKind::Core => (GroupKind::Multiplexed, taken),
                PmuKind::Package | PmuKind::Software => (GroupKind::Package, 0),
            };
            let hardware = PmuCounters::of(machine, machine.pmu(&first.pmu), taken);
            plan.add_topdown(&first.pmu, &hardware);
            let mut own = numbered.clone();
            for ids in &mut own {
                ids.retain(|id| {
                    let encoding = &plan.counters[*id];
                    can_share_group(first, encoding) && !hardware.is_topdown(encoding)
                });
            }
            for members in packing::pack(&hardware, trial, &plan.counters, &own) {
                plan.add(kind, members);
            }
        }
        plan
    }

    /// The counter that counts this encoding.
    pub fn find(&self, encoding: &Encoding) -> Option<CounterId> {
        fn identity(encoding: &Encoding) -> impl PartialEq {
            let Encoding {
                pmu,
                type_id,
                config,
                config1,
                config2,
                probe,
                mode,
                ..
            } = encoding;
            (pmu, type_id, config, config1, config2, probe, mode)
        }
        self.counters
            .iter()
            .position(|known| identity(known) == identity(encoding))
    }

    fn number(&mut self, encoding: &Encoding) -> CounterId {
        self.find(encoding).unwrap_or_else(|| {
            self.counters.push(encoding.clone());
            self.counters.len() - 1
        })
    }

    fn add(&mut self, kind: GroupKind, members: Vec<CounterId>) {
        if !members.is_empty() {
            self.groups.push(GroupPlan { kind, members });
        }
    }

    /// One group for each mode in which `slots` or its fractions are wanted.
    fn add_topdown(&mut self, pmu: &str, hardware: &PmuCounters) {
        let mut groups: Vec<Vec<CounterId>> = Vec::new();
        for id in 0..self.counters.len() {
            let encoding = &self.counters[id];
            if encoding.pmu != pmu || !hardware.is_topdown(encoding) {
                continue;
            }
            let leader = hardware
                .slots_for(encoding)
                .map_or(id, |slots| self.number(&slots));
            let known = groups.iter().position(|group| group[0] == leader);
            let group = known.unwrap_or_else(|| {
                groups.push(vec![leader]);
                groups.len() - 1
            });
            groups[group].extend((id != leader).then_some(id));
        }
        groups
            .into_iter()
            .for_each(|members| self.add(GroupKind::Standalone, members));
    }

    pub fn encodings(&self, members: &[CounterId]) -> Vec<&Encoding> {
        members.iter().map(|id| &self.counters[*id]).collect()
    }

    /// The leader, whose PMU and kind are the group's.
    pub fn leader(&self, group: &GroupPlan) -> &Encoding {
        &self.counters[group.members[0]]
    }

    /// The groups that a CPU opens, but for package groups: a core PMU's only on its own cores.
    pub fn groups_on<'a>(
        &'a self,
        machine: &'a Machine,
        cpu: u32,
    ) -> impl Iterator<Item = &'a GroupPlan> {
        self.groups.iter().filter(move |group| {
            group.kind != GroupKind::Package
                && machine
                    .pmu(&self.leader(group).pmu)
                    .is_none_or(|pmu| pmu.covers(cpu))
        })
    }

    /// Each package group, with the CPUs that read it.
    pub fn package_groups<'a>(
        &'a self,
        machine: &'a Machine,
    ) -> impl Iterator<Item = (&'a GroupPlan, Cpu)> {
        let groups = self
            .groups
            .iter()
            .filter(|it| it.kind == GroupKind::Package);
        groups.flat_map(|group| readers(machine, self.leader(group)).map(move |cpu| (group, cpu)))
    }

    /// Whether a task can hold every hardware counter twice over without multiplexing.
    pub fn fits_twice(&self, machine: &Machine, taken: u32, trial: &dyn GroupTrial) -> bool {
        let mut groups = (self.groups.iter()).filter(|it| self.leader(it).kind == PmuKind::Core);
        groups.all(|group| {
            let pmu = &self.leader(group).pmu;
            let once: Vec<&Encoding> = (self.counters.iter())
                .filter(|it| it.kind == PmuKind::Core && it.pmu == *pmu)
                .collect();
            group.kind == GroupKind::Multiplexed
                && PmuCounters::of(machine, machine.pmu(pmu), taken).fits(&once.repeat(2), trial)
        })
    }

    /// The use of the core PMU that is shortest of counters; none without a core PMU.
    pub fn counter_use(&self, machine: &Machine, taken: u32) -> Option<CounterUse> {
        (machine
            .core_pmus()
            .map(|pmu| self.use_of(machine, pmu, taken)))
        .min_by_key(|counters| counters.available as isize - counters.used as isize)
    }

    fn use_of(&self, machine: &Machine, pmu: &Pmu, taken: u32) -> CounterUse {
        let hardware = PmuCounters::of(machine, Some(pmu), taken);
        let own = self.counters.iter().filter(|it| it.pmu == pmu.name);
        let mut sizes: Vec<usize> = Vec::new();
        for group in &self.groups {
            if group.kind == GroupKind::Multiplexed && self.leader(group).pmu == pmu.name {
                let members = self.encodings(&group.members).into_iter();
                sizes.push(members.map(|it| hardware.counters_for(it)).sum());
            }
        }
        // Events are multiplexed once the counters that suit them run out, though fixed ones are free.
        let available = match sizes.iter().max() {
            Some(largest) if sizes.len() > 1 => *largest,
            _ => hardware.available(),
        };
        CounterUse {
            used: own.map(|it| hardware.counters_for(it)).sum(),
            available,
        }
    }
}

/// Whether two events are of one PMU, and are read on the same CPUs.
fn can_share_group(a: &Encoding, b: &Encoding) -> bool {
    a.pmu == b.pmu && a.kind == b.kind && a.once_per_package == b.once_per_package
}

/// The CPUs on which an event of a package PMU is read. Any more would multiply its count.
pub(crate) fn readers<'a>(
    machine: &'a Machine,
    encoding: &'a Encoding,
) -> impl Iterator<Item = Cpu> {
    let pmu = machine.pmu(&encoding.pmu);
    let mut sockets = BTreeSet::new();
    machine.cpus.iter().copied().filter(move |cpu| {
        pmu.is_some_and(|pmu| pmu.covers(cpu.id))
            && (sockets.insert(cpu.socket) || !encoding.once_per_package)
    })
}

/// The event that must lead any group with this one in it.
pub(crate) fn required_leader(machine: &Machine, encoding: &Encoding) -> Option<Encoding> {
    PmuCounters::of(machine, machine.pmu(&encoding.pmu), 0).slots_for(encoding)
}

/// How many general and fixed counters a core PMU has.
pub(crate) fn counters_of(machine: &Machine, pmu: &Pmu) -> (u32, u32) {
    PmuCounters::of(machine, Some(pmu), 0).general_and_fixed()
}

/// What counting these columns together would take, with `taken` general counters left to others.
pub(crate) fn counter_use(
    machine: &Machine,
    event_sets: &[Vec<Arc<Event>>],
    taken: u32,
) -> Option<CounterUse> {
    let event_sets: Vec<Vec<Encoding>> = (event_sets.iter())
        .map(|events| {
            events
                .iter()
                .flat_map(|it| it.encodings().to_vec())
                .collect()
        })
        .collect();
    Plan::new(machine, &event_sets, taken, &NoTrial).counter_use(machine, taken)
}

#[cfg(test)]
mod tests;

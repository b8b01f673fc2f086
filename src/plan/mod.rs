//! Turns wanted events into groups that fit the hardware. Pure: a `GroupTrial` does any opening.

mod hardware;
mod packing;
pub(crate) mod software;

use std::{collections::BTreeSet, sync::Arc};

use self::hardware::Hardware;
use crate::{
    machine::{Cpu, Machine, Pmu, PmuKind},
    registry::{Encoding, Event},
};

/// An index into `Plan::counters`.
pub(crate) type CounterId = usize;

/// The kernel's answer to whether events of one PMU fit on its counters together.
pub(crate) trait GroupTrial {
    /// None if it cannot be asked, so that pmtop's own prediction stands.
    fn accepts(&self, events: &[&Encoding]) -> Option<bool>;
}

/// For planning with no kernel to ask.
pub(crate) struct NoTrial;

impl GroupTrial for NoTrial {
    fn accepts(&self, _events: &[&Encoding]) -> Option<bool> {
        None
    }
}

/// More used than available means that events take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CounterUse {
    pub used: usize,
    pub available: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Needs no hardware counter, so it always runs.
    Free,
    /// On a core PMU's counters, by turns with that PMU's other such groups.
    Turn,
    /// Can be neither in a group with others nor sampled, as `slots` and its top-down fractions.
    Apart,
    /// Of a package PMU.
    Package,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GroupPlan {
    pub role: Role,
    /// The leader first.
    pub members: Vec<CounterId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Plan {
    /// Each distinct encoding once, however many names and columns share it.
    pub counters: Vec<Encoding>,
    /// Each counter is in exactly one.
    pub groups: Vec<GroupPlan>,
}

impl Plan {
    /// Each bundle's encodings stay in one group per PMU where they fit. `taken` general counters
    /// of each core are left to other programs.
    pub fn new(
        machine: &Machine,
        bundles: &[Vec<Encoding>],
        taken: u32,
        trial: &dyn GroupTrial,
    ) -> Self {
        let mut plan = Self::default();
        let mut numbered: Vec<Vec<CounterId>> = Vec::new();
        for bundle in bundles {
            let mut ids: Vec<CounterId> = bundle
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
            .filter(|(_, encoding)| encoding.kind == PmuKind::Free);
        plan.add(Role::Free, free.map(|(id, _)| id).collect());

        // Events that are read on different CPUs cannot share a group.
        let place = |it: &Encoding| (it.pmu.clone(), it.kind, it.once_per_package);
        let mut places = Vec::new();
        for encoding in &plan.counters {
            if encoding.kind != PmuKind::Free && !places.contains(&place(encoding)) {
                places.push(place(encoding));
            }
        }
        for here in places {
            let (pmu, kind, _) = &here;
            let (role, taken) = if *kind == PmuKind::Core {
                (Role::Turn, taken)
            } else {
                (Role::Package, 0)
            };
            let hardware = Hardware::of(machine, machine.pmu(pmu), taken);
            plan.add_topdown(pmu, &hardware);
            let ordinary = |id: &CounterId| {
                place(&plan.counters[*id]) == here && !hardware.is_topdown(&plan.counters[*id])
            };
            let own: Vec<Vec<CounterId>> = numbered
                .iter()
                .map(|ids| ids.iter().copied().filter(ordinary).collect())
                .collect();
            for members in packing::pack(&hardware, trial, &plan.counters, &own) {
                plan.add(role, members);
            }
        }
        plan
    }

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

    fn add(&mut self, role: Role, members: Vec<CounterId>) {
        if !members.is_empty() {
            self.groups.push(GroupPlan { role, members });
        }
    }

    /// One group for each mode in which `slots` or its fractions are wanted.
    fn add_topdown(&mut self, pmu: &str, hardware: &Hardware) {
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
            .for_each(|members| self.add(Role::Apart, members));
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
            group.role != Role::Package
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
        let groups = self.groups.iter().filter(|it| it.role == Role::Package);
        groups.flat_map(|group| readers(machine, self.leader(group)).map(move |cpu| (group, cpu)))
    }

    /// Whether a task can hold every hardware counter twice over without multiplexing.
    pub fn fits_twice(&self, machine: &Machine, taken: u32, trial: &dyn GroupTrial) -> bool {
        let on_cores = |encoding: &&Encoding| encoding.kind == PmuKind::Core;
        let mut groups = self.groups.iter().filter(|it| on_cores(&self.leader(it)));
        groups.all(|group| {
            let pmu = &self.leader(group).pmu;
            let once = self.counters.iter().filter(on_cores);
            let once: Vec<&Encoding> = once.filter(|encoding| encoding.pmu == *pmu).collect();
            group.role == Role::Turn
                && Hardware::of(machine, machine.pmu(pmu), taken).fits(&once.repeat(2), trial)
        })
    }

    /// For the core PMU that is shortest of counters; none without a core PMU.
    pub fn counter_use(&self, machine: &Machine, taken: u32) -> Option<CounterUse> {
        let uses = machine.core_pmus().map(|pmu| {
            let hardware = Hardware::of(machine, Some(pmu), taken);
            let own = self
                .counters
                .iter()
                .filter(|encoding| encoding.pmu == pmu.name);
            let used = own.map(|encoding| hardware.counters_for(encoding)).sum();
            let turns = self
                .groups
                .iter()
                .filter(|group| group.role == Role::Turn && self.leader(group).pmu == pmu.name);
            let size = |group: &GroupPlan| -> usize {
                let members = self.encodings(&group.members).into_iter();
                members.map(|it| hardware.counters_for(it)).sum()
            };
            // Events take turns once the counters that suit them run out, though fixed ones are free.
            let available = match turns.clone().count() {
                0 | 1 => hardware.available(),
                _ => turns.map(size).max().unwrap_or(0),
            };
            CounterUse { used, available }
        });
        uses.min_by_key(|counters| counters.available as isize - counters.used as isize)
    }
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
    Hardware::of(machine, machine.pmu(&encoding.pmu), 0).slots_for(encoding)
}

/// How many general and fixed counters a core PMU has.
pub(crate) fn counters_of(machine: &Machine, pmu: &Pmu) -> (u32, u32) {
    Hardware::of(machine, Some(pmu), 0).general_and_fixed()
}

/// What counting these columns together would take.
pub(crate) fn counter_use(machine: &Machine, bundles: &[Vec<Arc<Event>>]) -> Option<CounterUse> {
    let encodings = |bundle: &Vec<Arc<Event>>| {
        bundle
            .iter()
            .flat_map(|event| event.encodings().to_vec())
            .collect()
    };
    let bundles: Vec<Vec<Encoding>> = bundles.iter().map(encodings).collect();
    Plan::new(machine, &bundles, 0, &NoTrial).counter_use(machine, 0)
}

#[cfg(test)]
mod tests;

//! What is counted outside the core PMUs and for no task: uncore PMUs, C-states, and energy from
//! the `power` PMU or powercap.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use super::{
    counters::{Counters, Observed},
    descriptors,
    group::Attach,
    roots::parsed,
    setup::{Route, Setup},
};
use crate::{
    machine::{Cpu, CpuSet, EnergyZone},
    plan::GroupPlan,
    problem::Problem,
    registry::Counting,
    source::{CountedEvent, Counts, CpuSample, SocketSample},
    value::{Absence, Value},
};

/// More than any socket draws. An interval in which this would wrap powercap's counter fully
/// around may have done so unseen.
const MOST_WATTS: f64 = 600.0;

/// One group on one CPU of its PMU's `cpumask`.
#[derive(Debug)]
struct Reader {
    cpu: Cpu,
    group: GroupPlan,
    /// It counts for its CPU's core alone.
    per_core: bool,
    counters: Result<Counters, Problem>,
}

#[derive(Debug)]
struct Zone {
    zone: EnergyZone,
    /// False if reading it would interrupt a CPU that is left alone.
    allowed: bool,
    microjoules: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Packages {
    sockets: BTreeSet<u32>,
    readers: Vec<Reader>,
    zones: Vec<Zone>,
    zones_read: Instant,
    /// The CPUs that would have to be read, and may not be.
    left_alone: CpuSet,
}

/// The counts of one interval.
#[derive(Debug, Default)]
pub(super) struct PackageCounts {
    pub sockets: Vec<SocketSample>,
    /// Of the events that each core counts for itself, by socket and core, and by event.
    cores: BTreeMap<(u32, u32), Vec<(usize, Value)>>,
}

impl PackageCounts {
    /// Gives each core's counts to the first of its CPUs, and zeros to the others.
    pub fn add_to_cpus(&mut self, cpus: &mut [CpuSample]) {
        for CpuSample { cpu, counts, .. } in cpus {
            for (event, count) in self
                .cores
                .get_mut(&(cpu.socket, cpu.core))
                .into_iter()
                .flatten()
            {
                counts[*event] = *count;
                *count = count.map(|_| 0.0);
            }
        }
    }
}

impl Packages {
    /// Covers the sockets, and for events of single cores the cores, that have a CPU of `only`.
    /// What would have to be read on a CPU that `setup` leaves alone is `not-counted`.
    pub fn open(setup: &Setup, only: Option<&CpuSet>) -> Self {
        let machine = &setup.machine;
        let is_allowed = |cpu: u32| setup.cpus.binary_search(&cpu).is_ok();
        let is_wanted = setup.routes.iter().any(|it| it.event.is_per_package());
        let watched = (machine.cpus.iter())
            .filter(|cpu| is_wanted && only.is_none_or(|only| only.contains(cpu.id)));
        let sockets: BTreeSet<u32> = watched.clone().map(|cpu| cpu.socket).collect();
        let cores: BTreeSet<(u32, u32)> = watched
            .filter(|cpu| is_allowed(cpu.id))
            .map(|cpu| (cpu.socket, cpu.core))
            .collect();

        let groups: Vec<(&GroupPlan, Cpu)> = setup.plan.package_groups(machine).collect();
        if !groups.is_empty() {
            descriptors::make_room(groups.iter().map(|(group, _)| group.members.len()).sum());
        }
        let per_core: BTreeSet<&str> = (machine.pmus.iter())
            .filter(|pmu| is_wanted && machine.counts_per_core(pmu))
            .map(|pmu| pmu.name.as_str())
            .collect();
        let mut left_alone = Vec::new();
        let mut readers = Vec::new();
        for (group, cpu) in groups {
            let per_core = per_core.contains(setup.plan.leader(group).pmu.as_str());
            if !sockets.contains(&cpu.socket)
                || per_core && !cores.contains(&(cpu.socket, cpu.core))
            {
                continue;
            }
            let counters = if is_allowed(cpu.id) {
                Counters::open(setup, [group], Attach::Cpu(cpu.id)).map_err(|it| it.problem)
            } else {
                left_alone.push(cpu.id);
                Err(Problem::ReadOnOtherCpus(CpuSet::from_iter([cpu.id])))
            };
            readers.push(Reader {
                cpu,
                group: group.clone(),
                per_core,
                counters,
            });
        }

        let mut zones = Vec::new();
        for zone in &machine.energy_zones {
            if !sockets.contains(&zone.socket)
                || !setup.routes.iter().any(|it| reads_zone(it, zone))
            {
                continue;
            }
            // The driver reads the register on the socket's first CPU.
            let first = machine.cpus.iter().find(|cpu| cpu.socket == zone.socket);
            let forbidden = first.map(|cpu| cpu.id).filter(|cpu| !is_allowed(*cpu));
            left_alone.extend(forbidden);
            zones.push(Zone {
                zone: zone.clone(),
                allowed: forbidden.is_none(),
                microjoules: None,
            });
        }
        Self {
            readers,
            zones,
            sockets,
            zones_read: Instant::now(),
            left_alone: left_alone.into_iter().collect(),
        }
    }

    /// Gives the events the reason why some of their counts are missing.
    pub fn explain(&self, events: &mut [CountedEvent]) {
        let mut counters = self.readers.iter().map(|reader| &reader.counters);
        let problem = if self.left_alone.is_empty() {
            counters.find_map(|counters| counters.as_ref().err().cloned())
        } else {
            Some(Problem::ReadOnOtherCpus(self.left_alone.clone()))
        };
        for counted in events {
            if counted.event.is_per_package() && counted.problem.is_none() {
                counted.problem.clone_from(&problem);
            }
        }
    }

    pub fn enable(&mut self) {
        self.readers
            .iter_mut()
            .flat_map(|reader| &mut reader.counters)
            .for_each(Counters::enable);
        self.take_energy();
    }

    fn take_energy(&mut self) -> Vec<Value> {
        let seconds = std::mem::replace(&mut self.zones_read, Instant::now())
            .elapsed()
            .as_secs_f64();
        let mut energy = Vec::new();
        for zone in &mut self.zones {
            let before = zone.microjoules;
            if zone.allowed {
                zone.microjoules = parsed(&zone.zone.counter);
            }
            energy.push(match (before, zone.microjoules) {
                (Some(before), Some(now)) => joules(before, now, zone.zone.wraps_at, seconds),
                _ => Value::Absent(Absence::NotCounted),
            });
        }
        energy
    }

    pub fn take(&mut self, setup: &Setup) -> PackageCounts {
        let routes = || setup.routes.iter().enumerate();
        let mut sums: BTreeMap<(u32, usize), Value> = BTreeMap::new();
        let mut add = |socket: u32, event: usize, part: Value| {
            let sum = sums.entry((socket, event)).or_insert(Value::ZERO);
            *sum = sum.zip(part, |a, b| a + b);
        };
        for (joules, Zone { zone, .. }) in self.take_energy().into_iter().zip(&self.zones) {
            for (event, route) in routes().filter(|(_, route)| reads_zone(route, zone)) {
                if route.problem.is_none() {
                    add(zone.socket, event, joules);
                }
            }
        }
        let mut counts = PackageCounts::default();
        for reader in &mut self.readers {
            let observed = reader.take(setup);
            let is_member = |(counter, _): &(usize, f64)| reader.group.members.contains(counter);
            for (event, route) in routes().filter(|(_, route)| route.parts.iter().any(is_member)) {
                let part = match &observed {
                    Ok(observed) => route.add_parts(observed),
                    Err(absence) => Some(Value::Absent(*absence)),
                };
                let Some(part) = part else { continue };
                add(reader.cpu.socket, event, part);
                if reader.per_core {
                    let core = (reader.cpu.socket, reader.cpu.core);
                    counts.cores.entry(core).or_default().push((event, part));
                }
            }
        }
        for &socket in &self.sockets {
            let count = |(event, route): (usize, &Route)| match sums.get(&(socket, event)) {
                Some(sum) => *sum,
                None if route.event.is_per_package() => Value::Absent(route.absence()),
                None => Value::Absent(Absence::Unsupported),
            };
            counts.sockets.push(SocketSample {
                socket,
                counts: routes().map(count).collect::<Counts>(),
            });
        }
        counts
    }
}

impl Reader {
    fn take(&mut self, setup: &Setup) -> Result<Observed, Absence> {
        match &mut self.counters {
            Ok(counters) => counters.take(setup).ok_or(Absence::NotCounted),
            Err(problem) => Err(problem.absence()),
        }
    }
}

fn reads_zone(route: &Route, zone: &EnergyZone) -> bool {
    matches!(&route.event.counting, Counting::Powercap(name) if *name == zone.event)
}

fn joules(before: u64, now: u64, wraps_at: u64, seconds: f64) -> Value {
    let microjoules = now
        .checked_sub(before)
        .or_else(|| (now + wraps_at).checked_sub(before));
    match microjoules {
        Some(microjoules) if seconds * MOST_WATTS * 1e6 < wraps_at as f64 => {
            Value::exact(microjoules as f64 / 1e6)
        }
        _ => Value::Absent(Absence::Overflowed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANGE: u64 = 262_143_000_000;

    #[test]
    fn powercap_wraps_around_once() {
        assert_eq!(
            joules(5_000_000, 30_000_000, RANGE, 1.0),
            Value::exact(25.0)
        );
        assert_eq!(
            joules(RANGE - 5_000_000, 20_000_000, RANGE, 1.0),
            Value::exact(25.0)
        );
    }

    #[test]
    fn an_interval_that_may_hide_a_whole_wrap_has_no_value() {
        assert_eq!(
            joules(0, 25_000_000, RANGE, 3600.0),
            Value::Absent(Absence::Overflowed)
        );
    }
}

//! What is counted outside the core PMUs and for no task: uncore PMUs, C-states, and energy from
//! the `power` PMU or powercap.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use crate::{
    machine::{Cpu, CpuSet, EnergyZone},
    plan::GroupPlan,
    problem::Problem,
    registry::Counting,
    source::{
        CountedEvent, CpuCounts, SocketCounts,
        linux::{
            open::{Counters, EventMapping, OpenPlan},
            perf::Attach,
            roots::parsed,
        },
    },
    value::{Absence, Value},
};

/// More than any socket draws. In an interval in which this would wrap powercap's counter fully
/// around, it may have wrapped unseen.
const MAX_WATTS: f64 = 600.0;

/// The counters of package PMUs, and the powercap zones, that a plan needs.
#[derive(Debug)]
pub(crate) struct UncoreCounters {
    sockets: BTreeSet<u32>,
    groups: Vec<UncoreGroup>,
    zones: Vec<PowercapZone>,
    zones_read_at: Instant,
    /// The CPUs on which something would have to be read, and which may not be interrupted.
    excluded_cpus: Vec<u32>,
}

/// One group on one CPU of its PMU's `cpumask`.
#[derive(Debug)]
struct UncoreGroup {
    cpu: Cpu,
    plan: GroupPlan,
    /// It counts for its CPU's core alone.
    is_per_core: bool,
    counters: Result<Counters, Problem>,
}

/// An energy counter in `/sys/class/powercap`.
#[derive(Debug)]
struct PowercapZone {
    zone: EnergyZone,
    /// False if reading it would interrupt a CPU that is to be left alone.
    is_allowed: bool,
    /// The last reading.
    microjoules: Option<u64>,
}

/// The counts of one interval.
#[derive(Debug, Default)]
pub(crate) struct UncoreCounts {
    pub sockets: Vec<SocketCounts>,
    /// The events that each core counts for itself, by socket and core: each with its index.
    cores: BTreeMap<(u32, u32), Vec<(usize, Value)>>,
}

impl UncoreCounts {
    /// Gives each core's counts to the first of its CPUs, and zeros to the others.
    pub fn add_to_cpus(&mut self, cpus: &mut [CpuCounts]) {
        for CpuCounts { cpu, counts, .. } in cpus {
            let Some(core) = self.cores.get_mut(&(cpu.socket, cpu.core)) else {
                continue;
            };
            for (event, count) in core {
                counts[*event] = *count;
                *count = count.map(|_| 0.0);
            }
        }
    }
}

impl UncoreCounters {
    /// Covers the sockets, and for events of single cores the cores, that have a CPU of `only`.
    /// What would have to be read on a CPU that the plan leaves alone is `not-counted`.
    pub fn open(plan: &OpenPlan, only: Option<&CpuSet>) -> Self {
        let mut uncore = Self {
            sockets: BTreeSet::new(),
            groups: Vec::new(),
            zones: Vec::new(),
            zones_read_at: Instant::now(),
            excluded_cpus: Vec::new(),
        };
        if (plan.resolver.mappings.iter()).any(|it| it.event.is_per_package()) {
            let watched: Vec<Cpu> = (plan.machine().cpus.iter().copied())
                .filter(|cpu| only.is_none_or(|only| only.contains(cpu.id)))
                .collect();
            uncore.sockets = watched.iter().map(|cpu| cpu.socket).collect();
            uncore.open_groups(plan, &watched);
            uncore.add_zones(plan);
        }
        uncore
    }

    fn open_groups(&mut self, plan: &OpenPlan, watched: &[Cpu]) {
        let machine = plan.machine();
        let cores: BTreeSet<(u32, u32)> = (watched.iter())
            .filter(|cpu| may_interrupt(plan, cpu.id))
            .map(|cpu| (cpu.socket, cpu.core))
            .collect();
        let per_core_pmus: BTreeSet<&str> = (machine.pmus.iter())
            .filter(|pmu| machine.counts_per_core(pmu))
            .map(|pmu| pmu.name.as_str())
            .collect();
        let groups: Vec<(&GroupPlan, Cpu)> = plan.layout.package_groups(machine).collect();
        let descriptors = groups.iter().map(|(group, _)| group.members.len()).sum();
        if descriptors > 0 {
            plan.host.calls.reserve_descriptors(descriptors);
        }
        for (group, cpu) in groups {
            let is_per_core = per_core_pmus.contains(plan.layout.leader(group).pmu.as_str());
            if !self.sockets.contains(&cpu.socket)
                || is_per_core && !cores.contains(&(cpu.socket, cpu.core))
            {
                continue;
            }
            let counters = if may_interrupt(plan, cpu.id) {
                Counters::open(plan, [group], Attach::Cpu(cpu.id)).map_err(|it| it.problem)
            } else {
                self.excluded_cpus.push(cpu.id);
                Err(Problem::ReadOnOtherCpus(CpuSet::from_iter([cpu.id])))
            };
            self.groups.push(UncoreGroup {
                cpu,
                plan: group.clone(),
                is_per_core,
                counters,
            });
        }
    }

    fn add_zones(&mut self, plan: &OpenPlan) {
        let machine = plan.machine();
        for zone in &machine.energy_zones {
            if !self.sockets.contains(&zone.socket)
                || !plan.resolver.mappings.iter().any(|it| reads_zone(it, zone))
            {
                continue;
            }
            // The driver reads the register on the socket's first CPU.
            let first = machine.cpus.iter().find(|cpu| cpu.socket == zone.socket);
            let excluded = first.filter(|cpu| !may_interrupt(plan, cpu.id));
            self.excluded_cpus.extend(excluded.map(|cpu| cpu.id));
            self.zones.push(PowercapZone {
                zone: zone.clone(),
                is_allowed: excluded.is_none(),
                microjoules: None,
            });
        }
    }

    /// Gives the events the reason why some of their counts are missing.
    pub fn explain(&self, events: &mut [CountedEvent]) {
        let problem = if self.excluded_cpus.is_empty() {
            (self.groups.iter()).find_map(|group| group.counters.as_ref().err().cloned())
        } else {
            let cpus = self.excluded_cpus.iter().copied().collect();
            Some(Problem::ReadOnOtherCpus(cpus))
        };
        for counted in events {
            if counted.event.is_per_package() && counted.problem.is_none() {
                counted.problem.clone_from(&problem);
            }
        }
    }

    pub fn enable(&mut self) {
        for counters in self.groups.iter_mut().flat_map(|it| &mut it.counters) {
            counters.enable();
        }
        self.read_energy();
    }

    /// Each zone's joules since the last call.
    fn read_energy(&mut self) -> Vec<Value> {
        let last = std::mem::replace(&mut self.zones_read_at, Instant::now());
        let seconds = (self.zones_read_at - last).as_secs_f64();
        let mut energy = Vec::new();
        for zone in &mut self.zones {
            let before = zone.microjoules;
            if zone.is_allowed {
                zone.microjoules = parsed(&zone.zone.counter);
            }
            energy.push(match (before, zone.microjoules) {
                (Some(before), Some(now)) => joules(before, now, zone.zone.wraps_at, seconds),
                _ => Value::Absent(Absence::NotCounted),
            });
        }
        energy
    }

    /// What was counted since the last call.
    pub fn read_delta(&mut self, plan: &OpenPlan) -> UncoreCounts {
        let mappings = &plan.resolver.mappings;
        let mut sums = SocketSums::default();
        let mut counts = UncoreCounts::default();
        for (joules, PowercapZone { zone, .. }) in self.read_energy().into_iter().zip(&self.zones) {
            for (event, mapping) in mappings.iter().enumerate() {
                if reads_zone(mapping, zone) && mapping.problem.is_none() {
                    sums.add(zone.socket, event, joules);
                }
            }
        }
        for group in &mut self.groups {
            let deltas = match &mut group.counters {
                Ok(counters) => counters.read_delta(plan),
                Err(problem) => Err(problem.absence()),
            };
            for (event, mapping) in mappings.iter().enumerate() {
                if !(mapping.parts.iter()).any(|(id, _)| group.plan.members.contains(id)) {
                    continue;
                }
                let part = match &deltas {
                    Ok(deltas) => mapping.sum_parts(deltas),
                    Err(absence) => Some(Value::Absent(*absence)),
                };
                let Some(part) = part else { continue };
                sums.add(group.cpu.socket, event, part);
                if group.is_per_core {
                    let core = (group.cpu.socket, group.cpu.core);
                    counts.cores.entry(core).or_default().push((event, part));
                }
            }
        }
        counts.sockets = (self.sockets.iter().map(|it| sums.row(*it, mappings))).collect();
        counts
    }
}

/// Sums by socket and by the index of the event.
#[derive(Default)]
struct SocketSums(BTreeMap<(u32, usize), Value>);

impl SocketSums {
    fn add(&mut self, socket: u32, event: usize, part: Value) {
        let sum = self.0.entry((socket, event)).or_insert(Value::ZERO);
        *sum = sum.zip(part, |a, b| a + b);
    }

    fn row(&self, socket: u32, mappings: &[EventMapping]) -> SocketCounts {
        let mut counts = Vec::with_capacity(mappings.len());
        for (event, mapping) in mappings.iter().enumerate() {
            counts.push(match self.0.get(&(socket, event)) {
                Some(sum) => *sum,
                None if mapping.event.is_per_package() => Value::Absent(mapping.absence()),
                None => Value::Absent(Absence::Unsupported),
            });
        }
        SocketCounts {
            socket,
            counts: counts.into(),
        }
    }
}

fn may_interrupt(plan: &OpenPlan, cpu: u32) -> bool {
    plan.cpus.binary_search(&cpu).is_ok()
}

fn reads_zone(mapping: &EventMapping, zone: &EnergyZone) -> bool {
    matches!(&mapping.event.counting, Counting::Powercap(name) if *name == zone.event)
}

/// The energy between two readings of a powercap counter, `seconds` apart.
fn joules(before: u64, now: u64, wraps_at: u64, seconds: f64) -> Value {
    let microjoules = now
        .checked_sub(before)
        .or_else(|| (now + wraps_at).checked_sub(before));
    match microjoules {
        Some(microjoules) if seconds * MAX_WATTS * 1e6 < wraps_at as f64 => {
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

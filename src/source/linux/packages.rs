//! What is counted per socket: uncore PMUs, and energy from the `power` PMU or powercap.

use std::{collections::BTreeSet, time::Instant};

use super::{
    counters::{Counters, Observed},
    descriptors,
    group::Attach,
    roots::parsed,
    setup::{Route, Setup},
};
use crate::{
    machine::{CpuSet, EnergyZone, Problem},
    registry::Counting,
    source::SocketSample,
    value::{Absence, Value},
};

/// More than any socket draws. An interval in which this would wrap powercap's counter fully
/// around may have done so unseen.
const MOST_WATTS: f64 = 600.0;

#[derive(Debug)]
struct Reader {
    socket: u32,
    counters: Result<Counters, Problem>,
}

#[derive(Debug)]
struct Zone {
    zone: EnergyZone,
    microjoules: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Packages {
    sockets: BTreeSet<u32>,
    readers: Vec<Reader>,
    zones: Vec<Zone>,
    zones_read: Instant,
}

impl Packages {
    /// Each PMU opens on the CPUs of its `cpumask`. A socket is left out if that would touch a CPU
    /// outside `only`.
    pub fn open(setup: &Setup, only: Option<&CpuSet>) -> Self {
        let machine = &setup.machine;
        let groups_on = |cpu: u32| setup.plan.package_groups_on(machine, cpu);
        let allowed = |cpu: u32| only.is_none_or(|only| only.contains(cpu));
        let reading_cpus = || {
            machine
                .cpus
                .iter()
                .filter(|cpu| groups_on(cpu.id).next().is_some())
        };
        let mut sockets: BTreeSet<u32> = machine
            .cpus
            .iter()
            .filter(|cpu| allowed(cpu.id))
            .map(|cpu| cpu.socket)
            .collect();
        sockets.retain(|socket| reading_cpus().all(|cpu| cpu.socket != *socket || allowed(cpu.id)));
        if !setup
            .routes
            .iter()
            .any(|route| route.event.is_per_package())
        {
            sockets.clear();
        }

        if reading_cpus().next().is_some() {
            descriptors::make_room(reading_cpus().count() * setup.plan.counters.len());
        }
        let readers = reading_cpus()
            .filter(|cpu| sockets.contains(&cpu.socket))
            .map(|cpu| Reader {
                socket: cpu.socket,
                counters: Counters::open(setup, groups_on(cpu.id), Attach::Cpu(cpu.id))
                    .map_err(|refused| refused.problem),
            });
        let wanted = |zone: &&EnergyZone| setup.routes.iter().any(|route| reads_zone(route, zone));
        let zones = machine.energy_zones.iter().filter(wanted).map(|zone| Zone {
            zone: zone.clone(),
            microjoules: None,
        });
        Self {
            readers: readers.collect(),
            zones: zones.collect(),
            sockets,
            zones_read: Instant::now(),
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
        let take = |Zone { zone, microjoules }: &mut Zone| {
            let before = std::mem::replace(microjoules, parsed(&zone.counter));
            before
                .zip(*microjoules)
                .map_or(Value::Absent(Absence::NotCounted), |(before, now)| {
                    joules(before, now, zone.wraps_at, seconds)
                })
        };
        self.zones.iter_mut().map(take).collect()
    }

    pub fn take(&mut self, setup: &Setup) -> Vec<SocketSample> {
        let energy = self.take_energy();
        let take = |reader: &mut Reader| match &mut reader.counters {
            Ok(counters) => counters.take(setup).ok_or(Absence::NotCounted),
            Err(problem) => Err(problem.absence),
        };
        let observed: Vec<Result<Observed, Absence>> = self.readers.iter_mut().map(take).collect();
        let value = |route: &Route, socket: u32| {
            let zones = self.zones.iter().zip(&energy).filter(|(zone, _)| {
                zone.zone.socket == socket
                    && route.problem.is_none()
                    && reads_zone(route, &zone.zone)
            });
            let readers = self
                .readers
                .iter()
                .zip(&observed)
                .filter(|(reader, _)| reader.socket == socket && !route.parts.is_empty());
            let counted = readers.filter_map(|(_, observed)| match observed {
                Ok(observed) => route.add_parts(observed),
                Err(absence) => Some(Value::Absent(*absence)),
            });
            let parts = zones.map(|(_, joules)| *joules).chain(counted);
            parts
                .reduce(|sum, part| sum.zip(part, |a, b| a + b))
                .unwrap_or(Value::Absent(route.absence()))
        };
        let sample = |socket: &u32| SocketSample {
            socket: *socket,
            counts: (setup.routes.iter())
                .map(|route| {
                    if route.event.is_per_package() {
                        value(route, *socket)
                    } else {
                        Value::Absent(Absence::Unsupported)
                    }
                })
                .collect(),
        };
        self.sockets.iter().map(sample).collect()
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

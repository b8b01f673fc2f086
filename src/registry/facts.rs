//! What vendors' formulas ask about the machine.

use std::collections::BTreeSet;

use super::{
    Registry, family,
    lookup::{Meaning, Scope},
};
use crate::{formula::PerfFacts, machine::Cpu};

pub(super) struct Facts<'a> {
    registry: &'a Registry,
    scope: &'a Scope,
}

impl<'a> Facts<'a> {
    pub fn new(registry: &'a Registry, scope: &'a Scope) -> Self {
        Self { registry, scope }
    }

    fn distinct(&self, place: impl Fn(&Cpu) -> (u32, u32)) -> f64 {
        let places: BTreeSet<_> = self.registry.machine.cpus.iter().map(place).collect();
        places.len().max(1) as f64
    }

    fn slots(&self) -> Option<f64> {
        let mut pmus = self.registry.machine.core_pmus();
        let pmu = pmus.find(|pmu| self.scope.pmu.as_ref().is_none_or(|own| *own == pmu.name))?;
        Some(family::slots_per_cycle(pmu)? as f64)
    }
}

impl PerfFacts for Facts<'_> {
    fn literal(&self, name: &str) -> Option<f64> {
        let machine = &self.registry.machine;
        match name {
            "smt_on" => Some(machine.smt.into()),
            // A row can be one thread, so only without SMT is it sure to hold whole cores.
            "core_wide" => Some((!machine.smt).into()),
            // task-clock, unlike cpu-clock, means busy time on every kind of row.
            "target_cpu" => Some(0.0),
            "num_packages" | "num_dies" => Some(self.distinct(|cpu| (cpu.socket, 0))),
            "num_cores" => Some(self.distinct(|cpu| (cpu.socket, cpu.core))),
            "num_cpus" | "num_cpus_online" => Some(self.distinct(|cpu| (cpu.id, 0))),
            "has_pmem" => Some(0.0),
            "system_tsc_freq" if self.registry.is_described() => Some(1.0),
            "system_tsc_freq" => machine.tsc_hertz,
            "slots" => self.slots(),
            _ => None,
        }
    }

    fn has_event(&self, event: &str) -> bool {
        self.source_count(event) > 0.0
    }

    fn source_count(&self, event: &str) -> f64 {
        match self.registry.meaning(event, self.scope, None) {
            Ok((Meaning::Event(event), _)) => event.encodings().len() as f64,
            _ => 0.0,
        }
    }

    fn is_cpu(&self, id: &str) -> bool {
        let machine = &self.registry.machine;
        let pmu = self.scope.pmu.as_ref().and_then(|name| machine.pmu(name));
        let own = pmu
            .and_then(|pmu| pmu.cpu_id.as_ref())
            .or(machine.cpu_id.as_ref());
        own.is_some_and(|own| family::matches(id, own))
    }
}

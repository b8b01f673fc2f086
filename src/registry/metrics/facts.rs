//! What vendors' formulas ask about the machine.

use std::collections::BTreeSet;

use super::namespace::{Namespace, Resolved};
use crate::{
    formula::PerfFacts,
    machine::Cpu,
    registry::events::{cpu_pattern, family, modifiers::Modifiers},
};

/// The answers to a vendor formula's `#literals` and `has_event()`, for one core type.
pub(crate) struct MachineFacts<'a> {
    pub names: &'a Namespace,
    pub modifiers: &'a Modifiers,
}

impl MachineFacts<'_> {
    /// How many different places the CPUs have, and at least 1.
    fn distinct(&self, place: impl Fn(&Cpu) -> (u32, u32)) -> f64 {
        let places: BTreeSet<_> = self.names.machine().cpus.iter().map(place).collect();
        places.len().max(1) as f64
    }

    fn slots(&self) -> Option<f64> {
        let mut pmus = self.names.machine().core_pmus();
        let pmu = pmus.find(|pmu| self.modifiers.allow_pmu(&pmu.name))?;
        Some(family::slots_per_cycle(pmu)? as f64)
    }
}

impl PerfFacts for MachineFacts<'_> {
    fn literal(&self, name: &str) -> Option<f64> {
        let machine = self.names.machine();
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
            "system_tsc_freq" if machine.is_synthetic() => Some(1.0),
            "system_tsc_freq" => machine.tsc_hertz,
            "slots" => self.slots(),
            _ => None,
        }
    }

    fn has_event(&self, event: &str) -> bool {
        self.source_count(event) > 0.0
    }

    fn source_count(&self, event: &str) -> f64 {
        match self.names.resolve(event, self.modifiers, None) {
            Ok((Resolved::Event(event), _)) => event.encodings().len() as f64,
            _ => 0.0,
        }
    }

    fn is_cpu(&self, id: &str) -> bool {
        let machine = self.names.machine();
        let pmu = self
            .modifiers
            .pmu
            .as_ref()
            .and_then(|name| machine.pmu(name));
        let own = pmu
            .and_then(|pmu| pmu.cpu_id.as_ref())
            .or(machine.cpu_id.as_ref());
        own.is_some_and(|own| cpu_pattern::matches(id, own))
    }
}

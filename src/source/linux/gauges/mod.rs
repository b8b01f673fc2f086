//! What is read from files at the end of a tick, whichever collector has made its rows.

mod memory;
mod system;
mod throttling;

use self::{memory::MemoryReader, system::SystemReader, throttling::ThrottlingReader};
use super::{
    procfs::{MachineCounters, Procfs},
    roots::Roots,
};
use crate::{
    registry::KernelStat,
    source::{Demand, Target, Tick},
};

/// The readers that a demand calls for.
#[derive(Debug, Default)]
pub(super) struct Gauges {
    memory: Option<MemoryReader>,
    throttling: Option<ThrottlingReader>,
    system: Option<SystemReader>,
}

impl Gauges {
    /// Begins an interval. `has_tasks` says whether its tick will have rows for tasks.
    pub fn start(&mut self, roots: &Roots, demand: &Demand, target: &Target, has_tasks: bool) {
        let wants = |stat| has_tasks && demand.has(stat);
        let with_swap = wants(KernelStat::Swap);
        let earlier = self.memory.take();
        if with_swap || wants(KernelStat::Rss) {
            let mut memory = earlier.unwrap_or_else(|| MemoryReader::new(Procfs::new(roots)));
            (memory.with_swap, memory.lists_all) = (with_swap, demand.idle_tasks);
            self.memory = Some(memory);
        }
        let sees_all_tasks = *target == Target::Cpus(None);
        self.throttling = wants(KernelStat::ThrottledTime)
            .then(|| ThrottlingReader::start(roots, sees_all_tasks));
        self.system = demand.system.then(|| SystemReader::start(roots));
    }

    /// `accounted` is the change in the CPUs' accounting, if the collector has read that already.
    pub fn add_to(&mut self, tick: &mut Tick, accounted: Option<MachineCounters>) {
        if let Some(system) = &mut self.system {
            tick.status.system = Some(system.read(tick.seconds, accounted).into());
        }
        if let Some(throttling) = &mut self.throttling {
            throttling.add_to(tick);
        }
        if let Some(memory) = &mut self.memory {
            tick.memory = Some(memory.read(&tick.tasks).into());
        }
    }
}

//! The backend of the running Linux kernel.

use std::sync::{Arc, OnceLock};

#[cfg(feature = "cli")]
use super::{
    doctor,
    live::LiveSource,
    open::TrialCache,
    procfs::{Procfs, cgroups, status},
    regions::SharedTable,
};
use super::{host::Host, meter::LinuxMeter, open::discover, tracefs::Tracefs};
use crate::{
    machine::Machine,
    registry::NameRegistry,
    source::{Backend, CollectorKind, EventSet, Meter, MeterTarget, OpenError},
};
#[cfg(feature = "cli")]
use crate::{
    problem::Finding,
    registry::Availability,
    source::{Demand, Process, RegionMeter, Source, Target, TaskStatus},
};

/// Counts with `perf_event_open` and `/proc`.
#[derive(Debug)]
pub(crate) struct LinuxBackend {
    host: OnceLock<Host>,
    #[cfg(feature = "cli")]
    procfs: OnceLock<Procfs>,
    collector: Option<CollectorKind>,
}

impl LinuxBackend {
    pub fn new(collector: Option<CollectorKind>) -> Self {
        Self {
            host: OnceLock::new(),
            #[cfg(feature = "cli")]
            procfs: OnceLock::new(),
            collector,
        }
    }

    #[cfg(feature = "cli")]
    fn procfs(&self) -> &Procfs {
        self.procfs.get_or_init(|| Procfs::new(&self.host().roots))
    }

    fn host(&self) -> &Host {
        (self.host).get_or_init(|| discover(&Host::running(Arc::default())))
    }
}

impl Backend for LinuxBackend {
    fn machine(&self) -> Arc<Machine> {
        self.host().machine.clone()
    }

    fn registry(&self) -> NameRegistry {
        NameRegistry::new(self.machine()).with_tracepoints(Tracefs::new(&self.host().roots))
    }

    fn open_meter(
        &self,
        target: &MeterTarget,
        event_sets: &[EventSet],
    ) -> Result<Box<dyn Meter>, OpenError> {
        Ok(Box::new(LinuxMeter::open(self.host(), target, event_sets)?))
    }

    #[cfg(feature = "cli")]
    fn open_source(&self, target: &Target, demand: &Demand) -> Result<Box<dyn Source>, OpenError> {
        Ok(Box::new(LiveSource::open(
            self.host(),
            target,
            demand,
            self.collector,
        )?))
    }

    #[cfg(feature = "cli")]
    fn open_regions(&self, event_sets: &[EventSet]) -> std::io::Result<Box<dyn RegionMeter>> {
        Ok(Box::new(SharedTable::open(self.host(), event_sets)?))
    }

    #[cfg(feature = "cli")]
    fn availability(&self) -> Box<dyn Availability + Send> {
        Box::new(TrialCache::new(self.host()))
    }

    #[cfg(feature = "cli")]
    fn lacks_cgroup(&self, path: &str) -> bool {
        cgroups::is_missing(&self.host().roots, path)
    }

    #[cfg(feature = "cli")]
    fn occupied_cgroups(&self) -> Vec<Arc<str>> {
        Vec::from_iter(cgroups::occupied(self.procfs()))
    }

    #[cfg(feature = "cli")]
    fn task_state(&self, process: &Process, tid: u32) -> Option<char> {
        Some(status::stat_of(self.procfs(), process, tid)?.state)
    }

    #[cfg(feature = "cli")]
    fn task_status(&self, process: &Process, tid: u32) -> Option<TaskStatus> {
        status::read(&self.host().roots, self.procfs(), process, tid)
    }

    #[cfg(feature = "cli")]
    fn doctor(&self) -> Vec<Finding> {
        doctor::findings(self.host(), self.registry())
    }
}

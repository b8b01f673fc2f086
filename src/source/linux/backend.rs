//! The backend of the running Linux kernel.

use std::sync::{Arc, OnceLock};

#[cfg(feature = "cli")]
use super::{Live, Trials, cgroups, checkup::checkup, regions::SharedTable};
use super::{Roots, meter::LinuxMeter, probe, tracefs::Tracefs};
use crate::{
    machine::Machine,
    registry::Registry,
    source::{Backend, Bundle, Meter, OpenError, Target},
};
#[cfg(feature = "cli")]
use crate::{
    problem::Finding,
    registry::Availability,
    source::{Demand, RegionMeter, Source},
};

/// Counts with `perf_event_open` and `/proc`.
#[derive(Debug, Default)]
pub(in crate::source) struct LinuxBackend {
    machine: OnceLock<Arc<Machine>>,
}

impl Backend for LinuxBackend {
    fn machine(&self) -> Arc<Machine> {
        (self.machine.get_or_init(|| Arc::new(probe(&Roots::host())))).clone()
    }

    fn registry(&self) -> Registry {
        Registry::new(self.machine()).with_tracepoints(Tracefs::host())
    }

    fn open_meter(&self, target: &Target, bundles: &[Bundle]) -> Result<Box<dyn Meter>, OpenError> {
        Ok(Box::new(LinuxMeter::open(
            self.machine(),
            bundles,
            target.clone(),
        )?))
    }

    #[cfg(feature = "cli")]
    fn open_source(&self, target: &Target, demand: &Demand) -> Result<Box<dyn Source>, OpenError> {
        Ok(Box::new(Live::open(
            self.machine(),
            target.clone(),
            demand,
        )?))
    }

    #[cfg(feature = "cli")]
    fn open_regions(&self, bundles: &[Bundle]) -> std::io::Result<Box<dyn RegionMeter>> {
        Ok(Box::new(SharedTable::open(self.machine(), bundles)?))
    }

    #[cfg(feature = "cli")]
    fn availability(&self) -> Box<dyn Availability + Send> {
        Box::new(Trials::new(self.machine()))
    }

    #[cfg(feature = "cli")]
    fn lacks_cgroup(&self, path: &str) -> bool {
        cgroups::is_missing(&Roots::host(), path)
    }

    #[cfg(feature = "cli")]
    fn doctor(&self) -> Vec<Finding> {
        checkup(&self.machine())
    }
}

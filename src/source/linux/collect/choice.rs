//! Chooses the collector that the target and this user's privileges allow.

use super::{
    collector::{TickCollector, WatchedProcesses},
    cpu::CpuCollector,
    inherited::{InheritedCollector, InheritedTarget},
    proc::ProcCollector,
    switches::{self, SwitchCollector},
    threads::{RootProcesses, ThreadCollector},
};
use crate::{
    machine::CpuSet,
    source::{
        CountedEvent, Demand, Target,
        linux::{
            host::Host,
            open::{CountOn, OpenPlan, PlanOptions},
        },
    },
};

/// What a live source needs a collector for.
#[derive(Clone, Copy)]
pub(crate) struct CollectorRequest<'a> {
    pub host: &'a Host,
    pub target: &'a Target,
    pub demand: &'a Demand,
    /// Set if another program uses the hardware counters, to the number that it has pinned.
    pub yielded: Option<u32>,
    /// The processes that a predecessor has found.
    pub known: Option<&'a WatchedProcesses>,
    /// The target is a child that has yet to reach its exec.
    pub awaits_exec: bool,
}

/// An open collector, with its plan.
pub(crate) struct ChosenCollector {
    pub plan: OpenPlan,
    pub collector: Box<dyn TickCollector>,
    /// The plan's events, with any limits of this collector.
    pub events: Vec<CountedEvent>,
}

impl CollectorRequest<'_> {
    pub fn open(&self) -> ChosenCollector {
        match self.target {
            Target::Cpus(only) => self.open_on_cpus(only.as_ref()),
            Target::Processes(pids) => self.open_on_threads(pids, None),
            Target::Child(pid) => self.open_on_threads(&[*pid], None),
            Target::Named(name) => self.open_on_threads(&[], Some(name)),
            Target::CallingThread => {
                let plan = self.plan(PlanOptions::ON_TASKS);
                let collector = InheritedCollector::open(&plan, InheritedTarget::CallingThread);
                ChosenCollector::new(plan, collector)
            }
        }
    }

    fn plan(&self, options: PlanOptions<'_>) -> OpenPlan {
        let options = PlanOptions {
            taken: self.yielded.unwrap_or(0),
            keep_trials: true,
            ..options
        };
        OpenPlan::new(self.host, &self.demand.event_sets, options)
    }

    fn open_on_threads(&self, pids: &[u32], name: Option<&str>) -> ChosenCollector {
        let roots = RootProcesses {
            pids,
            is_command: matches!(self.target, Target::Child(_)),
            from_exec: self.awaits_exec,
            known: self.known,
            name,
        };
        let cpus: Vec<u32> = self.host.machine.housekeeping_cpus().collect();
        let mut plan = self.plan(PlanOptions {
            cpus: Some(&cpus),
            ..PlanOptions::ON_TASKS
        });
        if plan.has_uprobes() {
            plan.withhold_uprobes_of_older_builds(&roots.present(self.host));
        }
        let collector = ThreadCollector::open(&plan, roots, self.demand);
        ChosenCollector::new(plan, collector)
    }

    fn open_on_cpus(&self, only: Option<&CpuSet>) -> ChosenCollector {
        let machine = &self.host.machine;
        let cpus: Vec<u32> = match only {
            // A CPU that was named may have gone offline since.
            Some(only) => only
                .iter()
                .filter(|it| machine.cpu(*it).is_some())
                .collect(),
            None => machine.housekeeping_cpus().collect(),
        };
        let plan = self.plan(PlanOptions {
            on: CountOn::Cpus,
            cpus: Some(&cpus),
            ..PlanOptions::ON_TASKS
        });
        let reason = if let Some(problem) = &plan.blocked {
            problem.clone()
        } else if self.demand.tasks {
            let is_sharing = self.yielded.is_some() || plan.contended;
            match SwitchCollector::open(&plan, self.demand, is_sharing) {
                Ok(collector) => {
                    let mut chosen = ChosenCollector::new(plan, collector);
                    switches::explain_unsampled(&chosen.plan, &mut chosen.events);
                    return chosen;
                }
                Err(problem) => problem,
            }
        } else {
            let mut collector = CpuCollector::open(&plan, None);
            // Enabling takes a while on many CPUs, and so is kept out of the first tick.
            collector.enable();
            return ChosenCollector::new(plan, collector);
        };
        let plan = self.plan(PlanOptions {
            prefer_proc: true,
            cpus: Some(&cpus),
            ..PlanOptions::ON_TASKS
        });
        let reason = plan.blocked.clone().unwrap_or(reason);
        let collector = ProcCollector::open(&plan, self.demand, reason);
        ChosenCollector::new(plan, collector)
    }
}

impl ChosenCollector {
    fn new(plan: OpenPlan, collector: impl TickCollector + 'static) -> Self {
        Self {
            events: plan.counted_events(),
            plan,
            collector: Box::new(collector),
        }
    }
}

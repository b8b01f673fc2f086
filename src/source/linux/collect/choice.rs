//! Chooses the collector that the target, this user's privileges and `--collector` allow.

use super::{
    bpf::BpfCollector,
    collector::{TickCollector, WatchedProcesses},
    cpu::CpuCollector,
    inherited::{InheritedCollector, InheritedTarget},
    proc::ProcCollector,
    root_processes::RootProcesses,
    switches::{self, SwitchCollector},
    threads::ThreadCollector,
};
use crate::{
    machine::CpuSet,
    problem::{BpfObstacle, Problem},
    source::{
        CollectorKind, CountedEvent, Demand, Process, Target,
        command_line::is_label,
        linux::{
            bpf::programs,
            host::Host,
            open::{CountOn, OpenPlan, PlanOptions},
        },
    },
};

const KEEPING_TRIALS: PlanOptions<'static> = PlanOptions {
    keep_trials: true,
    ..PlanOptions::ON_TASKS
};

/// What a live source needs a collector for.
#[derive(Clone, Copy)]
pub(crate) struct CollectorRequest<'a> {
    pub host: &'a Host,
    pub target: &'a Target,
    pub demand: &'a Demand,
    /// The one that the user has asked for. It must suit the target.
    pub kind: Option<CollectorKind>,
    /// Set if another program uses the hardware counters, to the number that it has pinned.
    pub yielded: Option<u32>,
    /// The processes that a predecessor has found.
    pub known: Option<&'a WatchedProcesses>,
    /// The target is a child that has yet to reach its exec.
    pub awaits_exec: bool,
}

/// An open collector, with its plan.
pub(crate) struct ChosenCollector {
    pub kind: CollectorKind,
    pub plan: OpenPlan,
    pub collector: Box<dyn TickCollector>,
    /// The plan's events, with any limits of this collector.
    pub events: Vec<CountedEvent>,
    /// Why the one that was asked for, or else the best, could not be opened.
    pub fallback: Option<Problem>,
}

impl CollectorRequest<'_> {
    pub fn open(&self) -> ChosenCollector {
        match self.target {
            Target::Cpus(only) => self.open_on_cpus(only.as_ref()),
            Target::Processes(pids) => self.open_on_processes(pids, None),
            Target::Child(pid) => self.open_on_processes(&[*pid], None),
            Target::Named(name) => self.open_on_processes(&[], Some(name)),
            Target::CallingThread => {
                let plan = self.plan(KEEPING_TRIALS);
                let collector = InheritedCollector::open(&plan, InheritedTarget::CallingThread);
                ChosenCollector::new(CollectorKind::Threads, plan, collector)
            }
        }
    }

    fn plan(&self, options: PlanOptions<'_>) -> OpenPlan {
        let options = PlanOptions {
            taken: self.yielded.unwrap_or(0),
            ..options
        };
        OpenPlan::new(self.host, &self.demand.event_sets, options)
    }

    fn allows(&self, kind: CollectorKind) -> bool {
        self.kind.is_none_or(|asked| asked == kind)
    }

    /// The BPF collector on these CPUs if it is allowed and opens, and else the `other`.
    fn bpf_or(
        &self,
        cpus: &[u32],
        roots: Option<RootProcesses<'_>>,
        other: impl FnOnce() -> ChosenCollector,
    ) -> ChosenCollector {
        if !self.allows(CollectorKind::Bpf) {
            return other();
        }
        let problem = match self.open_bpf(cpus, roots) {
            Ok(chosen) => return chosen,
            Err(problem) => problem,
        };
        let mut chosen = other();
        for counted in &mut chosen.events {
            if let (Some(Problem::UntimedWait(why)), Problem::NoBpf(obstacle)) =
                (&mut counted.problem, &problem)
            {
                *why = Some(*obstacle);
            }
        }
        chosen.fallback = Some(problem);
        chosen
    }

    fn open_bpf(
        &self,
        cpus: &[u32],
        roots: Option<RootProcesses<'_>>,
    ) -> Result<ChosenCollector, Problem> {
        if let Some(obstacle) = self.obstacle_to_bpf(roots) {
            return Err(Problem::NoBpf(obstacle));
        }
        let object = programs::relocated(self.host).map_err(Problem::NoBpf)?;
        let mut plan = self.plan(PlanOptions {
            on: CountOn::Cpus,
            cpus: Some(cpus),
            // The hook counts switches itself. While a trial of that event is open, even a disabled
            // one, the kernel calls into perf at every switch on every CPU.
            ..PlanOptions::ON_TASKS
        });
        if let Some(problem) = plan.blocked {
            return Err(problem);
        }
        plan.resolver.time_waits();
        let collector =
            BpfCollector::open(object, &plan, roots, self.demand).map_err(Problem::NoBpf)?;
        Ok(ChosenCollector::new(CollectorKind::Bpf, plan, collector))
    }

    /// What speaks against BPF before it is tried.
    fn obstacle_to_bpf(&self, roots: Option<RootProcesses<'_>>) -> Option<BpfObstacle> {
        let machine = &self.host.machine;
        let spares_cpus =
            !machine.isolated.is_empty() || matches!(self.target, Target::Cpus(Some(_)));
        let events = self.demand.event_sets.iter().flatten();
        let mut encodings = events.flat_map(|event| event.encodings());
        let name = roots.and_then(|roots| roots.name);
        if let Some(obstacle) = BpfObstacle::of_access(&machine.access) {
            Some(obstacle)
        } else if spares_cpus && self.kind.is_none() {
            Some(BpfObstacle::OtherCpus)
        } else if roots.is_some() && encodings.any(|it| it.probe.is_some()) {
            Some(BpfObstacle::Probes)
        } else if name.is_some_and(is_label) {
            Some(BpfObstacle::Label)
        } else if name.is_some_and(|name| name.len() > Process::MAX_NAME_BYTES) {
            Some(BpfObstacle::LongName)
        } else {
            None
        }
    }

    fn open_on_processes(&self, pids: &[u32], name: Option<&str>) -> ChosenCollector {
        let roots = RootProcesses {
            pids,
            is_command: matches!(self.target, Target::Child(_)),
            from_exec: self.awaits_exec,
            known: self.known,
            name,
        };
        let cpus: Vec<u32> = self.host.machine.cpus.iter().map(|cpu| cpu.id).collect();
        self.bpf_or(&cpus, Some(roots), || self.open_on_threads(roots))
    }

    fn open_on_threads(&self, roots: RootProcesses<'_>) -> ChosenCollector {
        let cpus: Vec<u32> = self.host.machine.housekeeping_cpus().collect();
        let mut plan = self.plan(PlanOptions {
            cpus: Some(&cpus),
            ..KEEPING_TRIALS
        });
        if plan.has_uprobes() {
            plan.withhold_uprobes_of_older_builds(&roots.present(self.host));
        }
        let collector = ThreadCollector::open(&plan, roots, self.demand);
        ChosenCollector::new(CollectorKind::Threads, plan, collector)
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
        if self.kind == Some(CollectorKind::Proc) {
            self.open_proc(&cpus, Problem::ProcAskedFor)
        } else if self.demand.tasks {
            self.bpf_or(&cpus, None, || self.open_without_bpf(&cpus))
        } else {
            self.open_without_bpf(&cpus)
        }
    }

    fn open_without_bpf(&self, cpus: &[u32]) -> ChosenCollector {
        let plan = self.plan(PlanOptions {
            on: CountOn::Cpus,
            cpus: Some(cpus),
            ..KEEPING_TRIALS
        });
        let reason = if let Some(problem) = &plan.blocked {
            problem.clone()
        } else if self.demand.tasks {
            let is_sharing = self.yielded.is_some() || plan.contended;
            match SwitchCollector::open(&plan, self.demand, is_sharing) {
                Ok(collector) => {
                    let mut chosen = ChosenCollector::new(CollectorKind::Switches, plan, collector);
                    switches::explain_unsampled(&chosen.plan, &mut chosen.events);
                    return chosen;
                }
                Err(problem) => problem,
            }
        } else {
            let mut collector = CpuCollector::open(&plan, None);
            // Enabling takes a while on many CPUs, and so is kept out of the first tick.
            collector.enable();
            return ChosenCollector::new(CollectorKind::Cpus, plan, collector);
        };
        ChosenCollector {
            fallback: Some(reason.clone()),
            ..self.open_proc(cpus, reason)
        }
    }

    /// `reason` says why nothing better is used.
    fn open_proc(&self, cpus: &[u32], reason: Problem) -> ChosenCollector {
        let plan = self.plan(PlanOptions {
            prefer_proc: true,
            cpus: Some(cpus),
            ..KEEPING_TRIALS
        });
        let reason = plan.blocked.clone().unwrap_or(reason);
        let collector = ProcCollector::open(&plan, self.demand, reason);
        ChosenCollector::new(CollectorKind::Proc, plan, collector)
    }
}

impl ChosenCollector {
    fn new(kind: CollectorKind, plan: OpenPlan, collector: impl TickCollector + 'static) -> Self {
        Self {
            kind,
            events: plan.counted_events(),
            plan,
            collector: Box::new(collector),
            fallback: None,
        }
    }
}

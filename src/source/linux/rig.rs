//! Chooses the way of collecting that the target and this user's privileges allow.

use std::{sync::Arc, time::Instant};

use super::{
    Roots,
    cgroups::Throttles,
    collector::Collector,
    cpu_watch::CpuWatch,
    family::{Family, Kin},
    packages::Packages,
    proc::Proc,
    sampler::Sampler,
    scan::Scan,
    setup::{Setup, Terms},
    trials::Reach,
};
use crate::{
    machine::{CpuSet, Machine},
    plan::Role,
    problem::Problem,
    registry::Account,
    source::{CountedEvent, Demand, Target},
    value::{Absence, Value},
};

pub(super) struct Order<'a> {
    pub roots: &'a Roots,
    pub machine: &'a Arc<Machine>,
    pub target: &'a Target,
    pub demand: &'a Demand,
    /// Another program uses the hardware counters, and holds at least this many for good.
    pub yielded: Option<u32>,
}

/// Everything that is opened for one demand.
pub(super) struct Rig {
    pub setup: Setup,
    pub collector: Box<dyn Collector>,
    pub packages: Packages,
    pub throttles: Option<Throttles>,
    pub events: Arc<[CountedEvent]>,
}

impl Rig {
    /// `known` are the processes that its predecessor had found.
    pub fn open(order: &Order<'_>, known: Option<Vec<u32>>) -> Self {
        let kin = |first: &[u32], name: Option<&String>| Kin {
            pids: known.unwrap_or_else(|| first.to_vec()),
            from_exec: matches!(order.target, Target::Child(_)),
            name: name.cloned(),
        };
        let ((setup, collector), only) = match order.target {
            Target::Cpus(only) => (order.watch_machine(only.as_ref()), only.as_ref()),
            Target::Processes(pids) => (order.watch_family(kin(pids, None)), None),
            Target::Child(pid) => (order.watch_family(kin(&[*pid], None)), None),
            Target::CallingThread => (order.watch_family(kin(&[std::process::id()], None)), None),
            Target::Named(name) => (order.watch_family(kin(&[], Some(name))), None),
        };
        let throttled = order.demand.cgroups && setup.wants(Account::ThrottledTime);
        let packages = Packages::open(&setup, only);
        let mut events = counted_events(&setup, collector.samples_tasks());
        packages.explain(&mut events);
        Self {
            packages,
            throttles: throttled.then(|| Throttles::new(order.roots)),
            events: events.into(),
            setup,
            collector,
        }
    }

    /// Gives the moment from which it counts.
    pub fn start(&mut self) -> Instant {
        self.packages.enable();
        // In the order in which a tick ends, so that each counter's interval has the tick's length.
        let began = Instant::now();
        self.packages.take(&self.setup);
        self.collector.start(&self.setup);
        began
    }
}

impl Order<'_> {
    fn setup(&self, terms: Terms<'_>) -> Setup {
        let taken = self.yielded.unwrap_or(0);
        Setup::new(
            self.machine.clone(),
            &self.demand.bundles,
            Terms {
                taken,
                reopens: true,
                ..terms
            },
        )
    }

    fn watch_family(&self, kin: Kin) -> (Setup, Box<dyn Collector>) {
        let cpus: Vec<u32> = self.machine.housekeeping_cpus().collect();
        let mut setup = self.setup(Terms {
            cpus: Some(&cpus),
            ..Terms::OWN_TASKS
        });
        let proc = Proc::new(self.roots);
        setup.refuse_probes_of_older_builds(&proc, || kin.present(&proc));
        let family = Family::open(&setup, self.roots, kin, self.demand);
        (setup, Box::new(family))
    }

    fn watch_machine(&self, only: Option<&CpuSet>) -> (Setup, Box<dyn Collector>) {
        let is_watched = |cpu: &u32| {
            only.map_or(!self.machine.isolated.contains(*cpu), |only| {
                only.contains(*cpu)
            })
        };
        let cpus: Vec<u32> = self
            .machine
            .cpus
            .iter()
            .map(|cpu| cpu.id)
            .filter(is_watched)
            .collect();
        let setup = self.setup(Terms {
            reach: Reach::WholeCpus,
            cpus: Some(&cpus),
            ..Terms::OWN_TASKS
        });
        let reason = match setup.blocked.clone() {
            Some(problem) => problem,
            None if self.demand.tasks => {
                let sharing = self.yielded.is_some() || setup.contended;
                match Sampler::open(&setup, self.roots, &cpus, self.demand, sharing) {
                    Ok(sampler) => return (setup, Box::new(sampler)),
                    Err(problem) => problem,
                }
            }
            None => {
                let mut watch = CpuWatch::counting(&setup, self.roots, &cpus);
                watch.enable();
                return (setup, Box::new(watch));
            }
        };
        let setup = self.setup(Terms {
            prefer_proc: true,
            cpus: Some(&cpus),
            ..Terms::OWN_TASKS
        });
        let reason = setup.blocked.clone().unwrap_or(reason);
        let scan = Scan::open(&setup, self.roots, &cpus, self.demand, reason);
        (setup, Box::new(scan))
    }
}

/// Groups apart from the sampled ones are counted per CPU only.
fn counted_events(setup: &Setup, sampled: bool) -> Vec<CountedEvent> {
    let is_apart = |counter: &usize| {
        setup
            .plan
            .groups
            .iter()
            .any(|group| group.role == Role::Apart && group.members.contains(counter))
    };
    let mut events = setup.counted_events();
    for (counted, route) in events.iter_mut().zip(&setup.routes) {
        if sampled && route.parts.iter().any(|(counter, _)| is_apart(counter)) {
            counted.resting = Value::Absent(Absence::Unsupported);
            counted.problem = Some(Problem::CannotBeSampled);
        }
    }
    events
}

//! The groups to open for some events, after trials on the running kernel.

use std::sync::Arc;

use super::{
    resolver::{EventMapping, Resolver, TrialResult},
    scheduling::Scheduler,
    trials::{self, AcceptedEncoding, CountOn, TrialScope},
};
use crate::{
    machine::{Machine, PmuKind},
    plan::{GroupKind, GroupPlan, Plan, software},
    problem::Problem,
    registry::{Counting, Encoding, Event, Mode, Probe},
    source::{
        CountedEvent, EventSet,
        linux::{
            host::Host,
            perf::Attach,
            procfs::{ProcField, ProcFields, ProcessTree, Procfs},
            roots::Roots,
        },
    },
};

/// The circumstances in which events are to be counted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlanOptions<'a> {
    pub on: CountOn,
    /// The CPUs that may be interrupted, in rising order. None for all.
    pub cpus: Option<&'a [u32]>,
    /// The number of general counters that other programs are already known to have pinned.
    pub taken: u32,
    /// Opens no counter for what `/proc` has, so that all rows are measured alike.
    pub prefer_proc: bool,
    /// Keeps a descriptor of each software event open, for counters that will be opened and closed
    /// again and again. Closing an event's last descriptor patches the kernel's code.
    pub keep_trials: bool,
}

impl PlanOptions<'_> {
    pub const ON_TASKS: Self = Self {
        on: CountOn::Tasks,
        cpus: None,
        taken: 0,
        prefer_proc: false,
        keep_trials: false,
    };
}

/// Groups that are known to open and to run, and the way from their counts to the wanted events.
#[derive(Debug)]
pub(crate) struct OpenPlan {
    pub host: Host,
    /// The counters and their groups. Unless `blocked`, the first group has the software events,
    /// and `software_leader` leads it.
    pub layout: Plan,
    pub resolver: Resolver,
    /// The number of general counters that are left to other programs.
    pub taken: u32,
    /// Another program uses hardware counters that these groups need.
    pub contended: bool,
    /// The CPUs that may be interrupted, in rising order.
    pub cpus: Vec<u32>,
    /// Why not even a software event can be opened.
    pub blocked: Option<Problem>,
    pub counts_kernel_mode: bool,
    _trials: Vec<AcceptedEncoding>,
}

/// A wanted event, with the outcome of each of its encodings' trials.
struct TriedEvent {
    event: Arc<Event>,
    trials: Vec<TrialResult>,
}

impl OpenPlan {
    pub fn new(host: &Host, event_sets: &[EventSet], options: PlanOptions<'_>) -> Self {
        let machine = &host.machine;
        let cpus = match options.cpus {
            Some(cpus) => cpus.to_vec(),
            None => machine.cpus.iter().map(|cpu| cpu.id).collect(),
        };
        let scope = TrialScope {
            on: options.on,
            cpus: &cpus,
        };
        let leader = Encoding::software(match options.on {
            CountOn::Tasks => software::TASK_CLOCK,
            CountOn::Cpus => software::CONTEXT_SWITCHES,
        });
        let leader = scope.try_open(host, &leader);

        let mut tried: Vec<TriedEvent> = Vec::new();
        let mut wanted = vec![Vec::from_iter(leader.iter().map(|it| it.encoding.clone()))];
        for event_set in event_sets {
            let mut encodings = Vec::new();
            for event in event_set {
                let known = tried.iter().position(|it| it.event.key == event.key);
                if known.is_none() {
                    tried.push(TriedEvent::new(host, scope, options, &leader, event));
                }
                let accepted = tried[known.unwrap_or(tried.len() - 1)]
                    .trials
                    .iter()
                    .flatten();
                encodings.extend(accepted.map(|it| it.encoding.clone()));
            }
            wanted.push(encodings);
        }
        if options.on == CountOn::Tasks && machine.is_hybrid() {
            wanted.extend(core_type_timers(host, &wanted));
        }

        let scheduled = Scheduler::new(host, scope).schedule(&wanted, options.taken);
        let mut mappings = Vec::new();
        for TriedEvent { event, trials } in &tried {
            let mut mapping =
                EventMapping::new(machine, &scheduled.plan, &scheduled.refused, event, trials);
            if let Counting::Powercap(name) = &event.counting {
                mapping.problem = trials::try_powercap(machine, name).err();
            }
            mappings.push(mapping);
        }
        let mut resolver = Resolver {
            mappings,
            reads_any_io: machine.access.uid == 0,
        };
        if resolver.proc_fields().intersects(ProcFields::IO) && lacks_io_accounting(&host.roots) {
            resolver.withhold_io();
        }
        Self {
            host: host.clone(),
            layout: scheduled.plan,
            resolver,
            taken: scheduled.taken,
            contended: scheduled.contended,
            cpus,
            counts_kernel_mode: leader
                .as_ref()
                .is_ok_and(|it| it.encoding.mode == Mode::Both),
            blocked: leader.err(),
            _trials: tried
                .into_iter()
                .flat_map(|it| it.trials)
                .flatten()
                .collect(),
        }
    }

    pub fn machine(&self) -> &Machine {
        &self.host.machine
    }

    /// The groups that a task opens.
    pub fn task_groups(&self) -> impl Iterator<Item = &GroupPlan> + Clone {
        (self.layout.groups.iter()).filter(|group| group.kind != GroupKind::Package)
    }

    pub fn counted_events(&self) -> Vec<CountedEvent> {
        self.resolver.counted_events(&self.layout)
    }

    /// Whether a task can hold every hardware counter twice over without multiplexing.
    pub fn fits_twice(&self) -> bool {
        let scope = TrialScope {
            on: CountOn::Tasks,
            cpus: &self.cpus,
        };
        let scheduler = Scheduler::new(&self.host, scope);
        (self.layout).fits_twice(self.machine(), self.taken, &scheduler)
    }

    pub fn has_uprobes(&self) -> bool {
        (self.resolver.mappings.iter()).any(|it| probed_file(&it.event).is_some())
    }

    /// Withholds the uprobes that would read 0 because one of these processes, or a descendant, runs
    /// an older build. A uprobe is on a file and not on its path, so it never fires there.
    pub fn withhold_uprobes_of_older_builds(&mut self, pids: &[u32]) {
        if !self.has_uprobes() {
            return;
        }
        let procfs = Procfs::new(&self.host.roots);
        let mut tree = ProcessTree::of(pids.iter().copied());
        tree.refresh(&procfs);
        for mapping in &mut self.resolver.mappings {
            if let Some(file) = probed_file(&mapping.event)
                && let Some(&pid) = tree
                    .members()
                    .iter()
                    .find(|it| procfs.maps_replaced(**it, file))
            {
                mapping.problem = Some(Problem::OlderBuild { pid });
                mapping.parts.clear();
            }
        }
    }
}

impl TriedEvent {
    fn new(
        host: &Host,
        scope: TrialScope<'_>,
        options: PlanOptions<'_>,
        leader: &TrialResult,
        event: &Arc<Event>,
    ) -> Self {
        let mut trials = Vec::new();
        if !options.prefer_proc || ProcField::of(event).is_none() {
            for encoding in event.encodings() {
                let implied = match leader {
                    Ok(leader) if !options.keep_trials => leader.implies(encoding),
                    _ => None,
                };
                trials.push(implied.map_or_else(|| scope.try_open(host, encoding), Ok));
            }
        }
        Self {
            event: event.clone(),
            trials,
        }
    }
}

fn lacks_io_accounting(roots: &Roots) -> bool {
    roots.proc.join("self/stat").exists() && !roots.proc.join("self/io").exists()
}

fn probed_file(event: &Event) -> Option<&std::path::Path> {
    match &event.encodings().first()?.probe {
        Some(Probe::Uprobe { binary, .. }) => Some(binary),
        _ => None,
    }
}

/// An `instructions` counter for each core type that would have no counter otherwise.
///
/// A task's time on a core type is known only from a counter there, and is needed to tell that time
/// from multiplexing.
fn core_type_timers(host: &Host, wanted: &[Vec<Encoding>]) -> Vec<Vec<Encoding>> {
    let on_cores = wanted
        .iter()
        .flatten()
        .filter(|it| it.kind == PmuKind::Core);
    let used: Vec<&str> = on_cores.map(|it| it.pmu.as_str()).collect();
    let mut timers = Vec::new();
    for pmu in host.machine.core_pmus() {
        if used.is_empty() || used.contains(&pmu.name.as_str()) {
            continue;
        }
        let timer = Encoding::generic(&host.machine, pmu, Encoding::INSTRUCTIONS);
        if let Ok(accepted) = trials::try_open(host, &timer, Attach::CallingThread) {
            timers.push(vec![accepted.encoding]);
        }
    }
    timers
}

//! From wanted events to groups that are known to open and run, and from their readings back to
//! one value per event.

use std::{cell::LazyCell, sync::Arc};

use super::{
    accounting::{Accounts, ProcField, Wanted},
    counters::Observed,
    group::Attach,
    lineage::Lineage,
    proc::Proc,
    scheduling::{Scheduled, Scheduler},
    trials::{self, Grant, Reach, TrialScope},
};
use crate::{
    machine::{CpuId, Machine, PmuKind},
    plan::{CounterId, GroupPlan, Plan, Role, software},
    problem::Problem,
    registry::{Account, Counting, Encoding, Event, Mode, Probe},
    source::{Bundle, CountedEvent, Counts},
    value::{Absence, Note, Value},
};

/// What the kernel said to one of an event's encodings.
type Answer = Result<Grant, Problem>;

/// The circumstances in which events are to be counted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms<'a> {
    pub reach: Reach,
    /// The CPUs that may be interrupted, in rising order. None for all.
    pub cpus: Option<&'a [u32]>,
    /// General counters already known to be held by other programs.
    pub taken: u32,
    /// Open no counter for what `/proc` has, so that all rows are measured alike.
    pub prefer_proc: bool,
    /// Counters will come and go, so each event's trial is worth holding.
    pub reopens: bool,
}

impl Terms<'_> {
    pub const OWN_TASKS: Self = Self {
        reach: Reach::OwnTasks,
        cpus: None,
        taken: 0,
        prefer_proc: false,
        reopens: false,
    };
}

/// How one event gets its value.
#[derive(Debug)]
pub(super) struct Route {
    pub event: Arc<Event>,
    /// Counters to add up, each with its scale.
    pub parts: Vec<(CounterId, f64)>,
    /// A bit for each core PMU that lacks the event.
    lacking: u32,
    user_only: bool,
    stand_in: Option<ProcField>,
    pub problem: Option<Problem>,
}

#[derive(Debug)]
pub(super) struct Setup {
    pub machine: Arc<Machine>,
    /// Unless `blocked`, its first group is the free one, led by counter 0: `task-clock` for
    /// tasks and `context-switches` for CPUs.
    pub plan: Plan,
    pub routes: Vec<Route>,
    pub taken: u32,
    /// Another program uses hardware counters that these groups need.
    pub contended: bool,
    /// The CPUs that may be interrupted, in rising order.
    pub cpus: Vec<u32>,
    /// Why nothing at all can be counted with this reach.
    pub blocked: Option<Problem>,
    pub kernel_mode: bool,
    _grants: Vec<Grant>,
}

impl Setup {
    pub fn new(machine: Arc<Machine>, bundles: &[Bundle], terms: Terms<'_>) -> Self {
        let cpus = match terms.cpus {
            Some(cpus) => cpus.to_vec(),
            None => machine.cpus.iter().map(|cpu| cpu.id).collect(),
        };
        let scope = TrialScope {
            reach: terms.reach,
            cpus: &cpus,
        };
        let grant = |encoding: &Encoding| {
            trials::grant(&machine, encoding, scope.attach(&machine, encoding)?)
        };
        let leader = grant(&Encoding::software(match terms.reach {
            Reach::OwnTasks => software::TASK_CLOCK,
            Reach::WholeCpus => software::CONTEXT_SWITCHES,
        }));

        let grant = |encoding: &Encoding| {
            let vouched = leader
                .as_ref()
                .ok()
                .filter(|_| !terms.reopens)
                .and_then(|leader| leader.vouch_for(encoding));
            vouched.map_or_else(|| grant(encoding), Ok)
        };

        let mut answers: Vec<(Arc<Event>, Vec<Answer>)> = Vec::new();
        let mut wanted: Vec<Vec<Encoding>> =
            vec![leader.iter().map(|grant| grant.encoding.clone()).collect()];
        for bundle in bundles {
            let mut encodings = Vec::new();
            for event in bundle {
                let known = answers.iter().position(|(known, _)| known.key == event.key);
                let index = known.unwrap_or_else(|| {
                    let from_proc =
                        terms.prefer_proc && ProcField::standing_in_for(event).is_some();
                    let tried = event.encodings().iter().filter(|_| !from_proc);
                    answers.push((event.clone(), tried.map(grant).collect()));
                    answers.len() - 1
                });
                encodings.extend(
                    answers[index]
                        .1
                        .iter()
                        .flatten()
                        .map(|grant| grant.encoding.clone()),
                );
            }
            wanted.push(encodings);
        }
        if terms.reach == Reach::OwnTasks {
            wanted.extend(witnesses(&machine, &wanted));
        }

        let Scheduled {
            plan,
            taken,
            contended,
            refused,
        } = Scheduler::new(&machine, scope).schedule(&wanted, terms.taken);
        let routes = answers
            .iter()
            .map(|(event, answers)| Route::new(&machine, &plan, &refused, event, answers))
            .collect();
        Self {
            routes,
            plan,
            taken,
            contended,
            cpus,
            kernel_mode: leader
                .as_ref()
                .is_ok_and(|grant| grant.encoding.mode == Mode::Both),
            blocked: leader.err(),
            _grants: answers
                .into_iter()
                .flat_map(|(_, answers)| answers)
                .flatten()
                .collect(),
            machine,
        }
    }

    /// A probe is on a file and not on its path, so it never meets a process that runs an older
    /// build, and would read 0. `pids` are asked for only if there is a probe.
    pub fn refuse_probes_of_older_builds(&mut self, proc: &Proc, pids: impl FnOnce() -> Vec<u32>) {
        let family = LazyCell::new(|| {
            let mut family = Lineage::of(pids());
            family.tasks(proc);
            family
        });
        for route in &mut self.routes {
            let probe = route
                .event
                .encodings()
                .first()
                .and_then(|it| it.probe.as_ref());
            let Some(Probe::Uprobe { binary, .. }) = probe else {
                continue;
            };
            let is_older = |pid: &&u32| proc.maps_replaced(**pid, binary);
            if let Some(pid) = family.members().iter().find(is_older) {
                route.problem = Some(Problem::OlderBuild { pid: *pid });
                route.parts.clear();
            }
        }
    }

    /// Whether a task can hold every hardware counter twice over without multiplexing.
    pub fn fits_twice(&self) -> bool {
        let scope = TrialScope {
            reach: Reach::OwnTasks,
            cpus: &self.cpus,
        };
        let scheduler = Scheduler::new(&self.machine, scope);
        self.plan.fits_twice(&self.machine, self.taken, &scheduler)
    }

    /// The groups that a task opens.
    pub fn task_groups(&self) -> impl Iterator<Item = &GroupPlan> {
        self.plan
            .groups
            .iter()
            .filter(|group| group.role != Role::Package)
    }

    /// The figures that have no counter, or with `all` every one that could stand in for one.
    pub fn stand_ins(&self, all: bool) -> Wanted {
        let routes = self
            .routes
            .iter()
            .filter(|route| all || route.parts.is_empty());
        routes.filter_map(|route| route.stand_in).collect()
    }

    pub fn wants(&self, account: Account) -> bool {
        self.routes
            .iter()
            .any(|route| route.event.counting == Counting::Accounting(account))
    }

    /// `observed` is the reason instead, for a task that has no counters.
    pub fn task_counts(&self, observed: Result<&Observed, Absence>, accounts: &Accounts) -> Counts {
        let value = |route: &Route| match route.stand_in {
            Some(ProcField::StealTime) => Value::Absent(Absence::Unsupported),
            _ => route.value(observed, accounts, Absence::NotCounted),
        };
        self.routes.iter().map(value).collect()
    }

    pub fn cpu_counts(&self, observed: Result<&Observed, Absence>, accounts: &Accounts) -> Counts {
        // On a CPU the clock events run while it idles, so its busy time cannot stand in for them.
        let mut accounts = *accounts;
        accounts[ProcField::Runtime] = None;
        let accounts = &accounts;
        let value = |route: &Route| {
            let counted = !route.event.encodings().is_empty();
            let unknown = observed
                .err()
                .filter(|_| counted)
                .unwrap_or(Absence::Unsupported);
            route.value(observed, accounts, unknown)
        };
        self.routes.iter().map(value).collect()
    }

    /// Of a task that did not run.
    pub fn resting_counts(&self) -> Counts {
        self.task_counts(Ok(&Observed::nothing(self)), &Accounts::ZERO)
    }

    pub fn counted_events(&self) -> Vec<CountedEvent> {
        let counted = |(route, resting): (&Route, Value)| CountedEvent {
            event: route.event.clone(),
            resting,
            problem: route.problem.clone(),
        };
        self.routes
            .iter()
            .zip(self.resting_counts())
            .map(counted)
            .collect()
    }
}

impl Route {
    fn new(
        machine: &Machine,
        plan: &Plan,
        refused: &[(CounterId, Problem)],
        event: &Arc<Event>,
        answers: &[Answer],
    ) -> Self {
        let mut route = Self {
            event: event.clone(),
            parts: Vec::new(),
            lacking: 0,
            user_only: false,
            stand_in: ProcField::standing_in_for(event),
            problem: match &event.counting {
                Counting::Missing(problem) => Some(problem.clone()),
                Counting::Powercap(name) => trials::powercap(machine, name).err(),
                _ => answers
                    .iter()
                    .find_map(|answer| answer.as_ref().err().cloned()),
            },
        };
        for grant in answers.iter().flatten() {
            let Some(counter) = plan.find(&grant.encoding) else {
                continue;
            };
            match refused.iter().find(|(refused, _)| *refused == counter) {
                Some((_, problem)) => route.problem = Some(problem.clone()),
                None => route.parts.push((counter, grant.encoding.scale)),
            }
        }
        if event.is_per_package() && route.problem.is_some() {
            // Some of the instances would give too small a sum.
            route.parts.clear();
        }
        if let Some(problem) = answers
            .iter()
            .flatten()
            .find_map(|grant| grant.user_only.as_ref())
        {
            route.user_only = true;
            route.problem.get_or_insert_with(|| problem.clone());
        }
        // On Apple's CPUs that is so always, and not because a guest is running.
        if (answers.iter().flatten()).any(|grant| grant.encoding.exclude_guest)
            && !machine.cpu_id.as_ref().is_some_and(CpuId::is_apple)
        {
            route.problem.get_or_insert(Problem::GuestsExcluded);
        }
        let on_cores = route
            .parts
            .iter()
            .any(|(counter, _)| plan.counters[*counter].kind == PmuKind::Core);
        if on_cores
            && matches!(
                event.counting,
                Counting::Perf {
                    names_its_pmu: false,
                    ..
                }
            )
            && machine.is_hybrid()
        {
            for (index, pmu) in machine.core_pmus().enumerate() {
                if !route
                    .parts
                    .iter()
                    .any(|(counter, _)| plan.counters[*counter].pmu == pmu.name)
                {
                    route.lacking |= 1 << index;
                    route.problem.get_or_insert_with(|| Problem::NotOnCoreType {
                        pmu: pmu.name.clone(),
                    });
                }
            }
        }
        route
    }

    fn value(
        &self,
        observed: Result<&Observed, Absence>,
        accounts: &Accounts,
        unknown: Absence,
    ) -> Value {
        if self.event.is_per_package() {
            return Value::Absent(Absence::Unsupported);
        }
        match (observed, self.stand_in) {
            (Ok(observed), _) if observed.core_types & self.lacking != 0 => {
                Value::Absent(Absence::Unsupported)
            }
            (Ok(observed), _) if !self.parts.is_empty() => self
                .add_parts(observed)
                .unwrap_or(self.qualify(Value::ZERO)),
            (_, Some(field)) => match accounts[field].map(|figure| Value::exact(figure as f64)) {
                Some(value) if self.event.encodings().is_empty() => value,
                Some(value) => value.noted(Note::FromProc),
                None => Value::Absent(unknown),
            },
            (Err(absence), None) if !self.parts.is_empty() => Value::Absent(absence),
            _ => Value::Absent(self.absence()),
        }
    }

    /// Why an event without counters has no value.
    pub fn absence(&self) -> Absence {
        self.problem
            .as_ref()
            .map_or(Absence::Unsupported, |problem| problem.absence())
    }

    /// None if none of its counters is among those observed.
    pub fn add_parts(&self, observed: &Observed) -> Option<Value> {
        let scaled = |(counter, scale): &(CounterId, f64)| {
            Some(observed.values[*counter]?.map(|count| count * scale))
        };
        let sum = self
            .parts
            .iter()
            .filter_map(scaled)
            .reduce(|sum, part| sum.zip(part, |a, b| a + b));
        sum.map(|sum| self.qualify(sum))
    }

    fn qualify(&self, value: Value) -> Value {
        if self.user_only {
            value.noted(Note::UserOnly)
        } else {
            value
        }
    }
}

/// On a hybrid machine a task's time on each core type is known only from a counter there, and is
/// needed to tell that time from multiplexing. So a type with no counter gets `instructions`.
fn witnesses(machine: &Machine, wanted: &[Vec<Encoding>]) -> Vec<Vec<Encoding>> {
    let counted = || {
        wanted
            .iter()
            .flatten()
            .filter(|encoding| encoding.kind == PmuKind::Core)
    };
    if !machine.is_hybrid() || counted().next().is_none() {
        return Vec::new();
    }
    let unused = machine
        .core_pmus()
        .filter(|pmu| !counted().any(|encoding| encoding.pmu == pmu.name));
    let granted = unused.filter_map(|pmu| {
        let witness = Encoding::generic(machine, pmu, Encoding::INSTRUCTIONS);
        trials::grant(machine, &witness, Attach::CallingThread).ok()
    });
    granted.map(|grant| vec![grant.encoding]).collect()
}

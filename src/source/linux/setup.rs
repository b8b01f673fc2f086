//! From wanted events to groups that are known to open and run, and from their readings back to
//! one value per event.

use std::{cell::LazyCell, sync::Arc};

use rustix::io::Errno;

use super::{
    accounting::{Accounts, ProcField, Wanted},
    counters::Observed,
    group::{Attach, Group, MOST_MEMBERS, Reading},
    lineage::Lineage,
    proc::Proc,
    trials::{self, Grant, Reach},
};
use crate::{
    machine::{Machine, PmuKind, Problem},
    plan::{CounterId, GroupPlan, Plan, Role, software},
    registry::{Account, Counting, Encoding, Event, Mode, Probe},
    source::{Bundle, CountedEvent, Counts},
    value::{Absence, Note, Value},
};

/// No PMU has more general counters for others to take.
pub(super) const MOST_TAKEN: u32 = 20;

/// What the kernel said to one of an event's encodings.
type Answer = Result<Grant, Problem>;

/// The circumstances in which events are to be counted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms<'a> {
    pub reach: Reach,
    /// The CPUs that trials may touch.
    pub cpus: &'a [u32],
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
        cpus: &[],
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
    /// Why nothing at all can be counted with this reach.
    pub blocked: Option<Problem>,
    pub kernel_mode: bool,
    _grants: Vec<Grant>,
}

impl Setup {
    pub fn new(machine: Arc<Machine>, bundles: &[Bundle], terms: Terms<'_>) -> Self {
        let attach =
            |encoding: &Encoding| trials::trial_attach(&machine, encoding, terms.reach, terms.cpus);
        let grant = |encoding: &Encoding| trials::grant(&machine, encoding, attach(encoding));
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

        let (mut plan, taken) = plan_that_runs(&machine, &wanted, terms.taken);
        let refused = split_until_groups_open(&machine, &mut plan, &attach);
        let routes = answers
            .iter()
            .map(|(event, answers)| Route::new(&machine, &plan, &refused, event, answers))
            .collect();
        Self {
            routes,
            plan,
            taken,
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
                let cause = format!("process {pid} runs an older build of the probed file");
                let problem = Problem::new(Absence::NotCounted, cause);
                route.problem = Some(problem.with_remedy("restart it, and then pmtop"));
                route.parts.clear();
            }
        }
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
            && machine.core_pmus().count() > 1
        {
            for (index, pmu) in machine.core_pmus().enumerate() {
                if !route
                    .parts
                    .iter()
                    .any(|(counter, _)| plan.counters[*counter].pmu == pmu.name)
                {
                    route.lacking |= 1 << index;
                    route.problem.get_or_insert_with(|| {
                        Problem::unsupported(format!("the cores of {} lack the event", pmu.name))
                            .with_remedy("write it as PMU/EVENT/ to count on the other cores alone")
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
            .map_or(Absence::Unsupported, |problem| problem.absence)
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
    const INSTRUCTIONS: u64 = 1;
    let counted = || {
        wanted
            .iter()
            .flatten()
            .filter(|encoding| encoding.kind == PmuKind::Core)
    };
    if machine.core_pmus().count() < 2 || counted().next().is_none() {
        return Vec::new();
    }
    let unused = machine
        .core_pmus()
        .filter(|pmu| !counted().any(|encoding| encoding.pmu == pmu.name));
    let granted = unused.filter_map(|pmu| {
        let config = u64::from(pmu.type_id) << 32 | INSTRUCTIONS;
        let witness = Encoding::new(&pmu.name, PmuKind::Core, Encoding::TYPE_HARDWARE, config);
        trials::grant(machine, &witness, Attach::CallingThread).ok()
    });
    granted.map(|grant| vec![grant.encoding]).collect()
}

/// Opening proves nothing: a group also needs counters that others may hold. Plans on fewer and
/// fewer of them until no group starves.
fn plan_that_runs(machine: &Machine, wanted: &[Vec<Encoding>], mut taken: u32) -> (Plan, u32) {
    loop {
        let plan = Plan::new(machine, wanted, taken);
        let starves = |group: &GroupPlan| {
            group.role == Role::Turn
                && group.members.len() > 1
                && runs(&plan.encodings(&group.members)) == Some(false)
                && group
                    .members
                    .iter()
                    .all(|counter| runs(&[&plan.counters[*counter]]) == Some(true))
        };
        if taken >= MOST_TAKEN || !plan.groups.iter().any(starves) {
            return (plan, taken);
        }
        taken += 1;
    }
}

fn runs(encodings: &[&Encoding]) -> Option<bool> {
    let mut group = Group::open(encodings, Attach::CallingThread).ok()?;
    let mut reading = Reading::default();
    group
        .enable()
        .and_then(|()| group.read(&mut reading))
        .ok()?;
    Some(reading.running > 0)
}

/// Moves each member that the kernel refuses into a group of its own. Returns the counters that
/// cannot be had beside the others at all.
fn split_until_groups_open(
    machine: &Machine,
    plan: &mut Plan,
    attach: &dyn Fn(&Encoding) -> Attach,
) -> Vec<(CounterId, Problem)> {
    let mut refused = Vec::new();
    let mut index = 0;
    while let Some(group) = plan.groups.get(index) {
        let encodings = plan.encodings(&group.members);
        let all_software = encodings.len() <= MOST_MEMBERS
            && encodings
                .iter()
                .all(|encoding| encoding.type_id == Encoding::TYPE_SOFTWARE);
        let attach = attach(encodings[0]);
        let trial = (encodings.len() > 1 && !all_software).then(|| Group::open(&encodings, attach));
        let Some(refusal) = trial
            .and_then(Result::err)
            .filter(|refusal| refusal.member > 0)
        else {
            index += 1;
            continue;
        };
        let problem = trials::explain(machine, encodings[refusal.member], attach, refusal.errno);
        let role = group.role;
        let counter = plan.groups[index].members.remove(refusal.member);
        if [Errno::NOSPC, Errno::MFILE].contains(&refusal.errno) || role == Role::Apart {
            refused.push((counter, problem));
        } else {
            let role = if role == Role::Free {
                Role::Apart
            } else {
                role
            };
            plan.groups.push(GroupPlan {
                role,
                members: vec![counter],
            });
        }
    }
    refused
}

//! Some processes with their threads and descendants, by counters on the tasks themselves, which
//! needs no privilege and costs other programs nothing.
//!
//! Inherited counters on the threads found at the start see every thread and child exactly once.
//! Plain ones on each thread give the rows, and the difference is the `short-lived` row. Where the
//! hardware has too few counters for both, it gets only the inherited ones, which are opened anew
//! whenever there are new threads.

mod followed;
mod member;
mod offspring;

use std::{
    collections::{BTreeMap, BTreeSet},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, PidfdFlags, pidfd_open},
};

use self::{
    followed::{Followed, first_tick},
    member::{Lack, Member, Outfit, Turnout},
    offspring::Difference,
};
use super::{
    Roots,
    accounting::Accounts,
    collector::{Collector, Harvest, Trouble, sum_over},
    counters::Observed,
    descriptors,
    lineage::{Lineage, TaskIds},
    proc::{self, Proc},
    setup::Setup,
};
use crate::{
    plan::{GroupPlan, Role},
    problem::{Problem, Uncovered},
    registry::Probe,
    source::{Demand, Owner, Process, TaskSample, Whole},
    value::Value,
};

const BREAKPOINT_REGISTERS: usize = 4;

/// Which processes make the family.
#[derive(Clone, Debug)]
pub(super) struct Kin {
    pub pids: Vec<u32>,
    /// They are held before their exec.
    pub from_exec: bool,
    /// Any process of this name joins.
    pub name: Option<String>,
}

impl Kin {
    /// Without their descendants.
    pub fn present(&self, proc: &Proc) -> Vec<u32> {
        let namesakes = self.name.clone().map(|name| Followed::new(name).find(proc));
        [self.pids.clone(), namesakes.unwrap_or_default()].concat()
    }
}

pub(super) struct Family {
    proc: Proc,
    lineage: Lineage,
    followed: Option<Followed>,
    members: BTreeMap<u32, Member>,
    /// Ended members, whose inherited counters may still be counting their descendants.
    ancestors: Vec<Member>,
    own_groups: Vec<GroupPlan>,
    /// Some counters are only inherited.
    tight: bool,
    short_lived: Difference,
    /// Readable once a first process has ended.
    exits: Vec<OwnedFd>,
    /// The first counters start themselves.
    from_exec: bool,
    stopped: bool,
    over: bool,
    last_pid: Option<u32>,
    with_cgroups: bool,
}

/// Processes as they are now, each read once.
struct Processes {
    known: BTreeMap<u32, Option<Arc<Process>>>,
    with_cgroups: bool,
}

impl Processes {
    fn get(&mut self, proc: &mut Proc, pid: u32) -> Option<Arc<Process>> {
        let read = || {
            proc.thread_stat(pid, pid)
                .map(|stat| Arc::new(proc.process(pid, &stat, self.with_cgroups)))
        };
        self.known.entry(pid).or_insert_with(read).clone()
    }
}

impl Family {
    pub fn open(setup: &Setup, roots: &Roots, kin: Kin, demand: &Demand) -> Self {
        let own_groups = own_groups(setup);
        let size = |group: &GroupPlan| group.members.len();
        let watch_exit =
            |pid: &u32| pidfd_open(Pid::from_raw(*pid as i32)?, PidfdFlags::empty()).ok();
        let mut family = Self {
            proc: Proc::new(roots),
            exits: kin
                .pids
                .iter()
                .filter(|_| kin.name.is_none())
                .take(16)
                .filter_map(watch_exit)
                .collect(),
            lineage: Lineage::of(kin.pids.iter().copied()),
            followed: kin.name.map(Followed::new),
            members: BTreeMap::new(),
            ancestors: Vec::new(),
            tight: own_groups.iter().map(size).sum::<usize>() < setup.task_groups().map(size).sum(),
            own_groups,
            short_lived: Difference::default(),
            from_exec: kin.from_exec,
            stopped: false,
            over: false,
            last_pid: None,
            with_cgroups: demand.cgroups,
        };
        if kin.from_exec {
            let tasks: Vec<TaskIds> = kin.pids.iter().map(|pid| (*pid, *pid)).collect();
            family.members = family.open_members(setup, &tasks, true, true);
        } else {
            family.admit_namesakes();
            family.attach(setup);
        }
        family
    }

    fn fresh_processes(&self) -> Processes {
        Processes {
            known: BTreeMap::new(),
            with_cgroups: self.with_cgroups,
        }
    }

    fn open_members(
        &mut self,
        setup: &Setup,
        tasks: &[TaskIds],
        inherit: bool,
        from_exec: bool,
    ) -> BTreeMap<u32, Member> {
        let mut processes = self.fresh_processes();
        let mut outfit = Outfit {
            setup,
            own_groups: &self.own_groups,
            from_exec,
            room: 0,
        };
        outfit.room = descriptors::make_room(tasks.len() * outfit.descriptors_each(inherit));
        let open = |&(pid, tid): &TaskIds| {
            let process = processes.get(&mut self.proc, pid)?;
            Some((
                tid,
                Member::open(&mut outfit, &self.proc, &process, tid, inherit)?,
            ))
        };
        tasks.iter().filter_map(open).collect()
    }

    /// Gives every thread disabled inherited counters of its own, in place of all earlier ones.
    fn attach(&mut self, setup: &Setup) {
        self.members.clear();
        self.ancestors.clear();
        self.short_lived = Difference::default();
        let (mut lineage, lister) = (std::mem::take(&mut self.lineage), self.proc.clone());
        self.members = lineage.attach(&lister, |tasks| {
            self.open_members(setup, tasks, true, false)
        });
        self.lineage = lineage;
    }

    /// Gives the processes with the followed name that were new.
    fn admit_namesakes(&mut self) -> Vec<u32> {
        let mut namesakes = self
            .followed
            .as_mut()
            .map(|followed| followed.find(&self.proc))
            .unwrap_or_default();
        namesakes.retain(|pid| !self.lineage.members().contains(pid));
        namesakes.iter().for_each(|pid| self.lineage.admit(*pid));
        namesakes
    }

    /// Gives rows to the tasks born in the last tick. If counting paused for that, returns what
    /// those did that no counter had seen.
    fn take_in_newcomers(
        &mut self,
        setup: &Setup,
        anything_ran: bool,
        offspring_ran: bool,
    ) -> Option<Vec<TaskSample>> {
        let last_pid = self.proc.last_pid();
        let births =
            std::mem::replace(&mut self.last_pid, last_pid) != last_pid || last_pid.is_none();
        let mut newcomers = Vec::new();
        if offspring_ran || (anything_ran && births) || self.members.is_empty() {
            newcomers = self.lineage.tasks(&self.proc);
            let is_live = |&(pid, tid): &TaskIds| {
                self.proc
                    .thread_stat(pid, tid)
                    .is_some_and(|stat| !proc::has_ended(&stat))
            };
            newcomers.retain(|task| !self.members.contains_key(&task.1) && is_live(task));
        }
        let namesakes = self.admit_namesakes();
        if !namesakes.is_empty() || (self.tight && !newcomers.is_empty()) {
            self.attach(setup);
            let thread = |tid: u32| Some(self.members.get(&tid)?.thread.clone());
            let followed = self.followed.as_ref().filter(|_| !namesakes.is_empty());
            let unseen = followed.map(|followed| {
                // A namesake may be an orphan of the family, and so in the `short-lived` row already.
                let is_unseen = |pid: u32| !offspring_ran && followed.is_newborn(pid);
                first_tick(setup, &self.proc, &namesakes, is_unseen, thread)
            });
            self.start(setup);
            return Some(unseen.unwrap_or_default());
        }
        let covered = self
            .members
            .values()
            .chain(&self.ancestors)
            .any(Member::has_inherited);
        let uncovered: BTreeSet<u32> = self
            .members
            .values()
            .filter(|member| member.lack().is_some())
            .map(|member| member.thread.process.pid)
            .collect();
        for (tid, mut member) in self.open_members(setup, &newcomers, false, false) {
            match member.lack() {
                // It stays in the `short-lived` row, where its creator's counters put it.
                Some(_) if covered && !uncovered.contains(&member.thread.process.pid) => continue,
                Some(_) => member.count_from_birth(),
                None => member.enable(),
            }
            self.members.insert(tid, member);
        }
        None
    }

    fn warnings(&self) -> Vec<Problem> {
        let lacks = || self.members.values().filter_map(Member::lack);
        let refusal = lacks().find_map(|lack| match lack {
            Lack::Refused(problem) => Some(problem.clone()),
            Lack::Descriptors => None,
        });
        let uncovered = lacks().filter(|lack| **lack == Lack::Descriptors).count();
        let limit = (uncovered > 0).then(|| {
            Problem::OutOfDescriptors(Uncovered::Threads {
                count: uncovered,
                of: Some(self.members.len()),
            })
        });
        let waiting = self
            .followed
            .as_ref()
            .filter(|_| self.members.is_empty())
            .map(|followed| Problem::WaitingFor {
                name: followed.name.clone(),
            });
        refusal.into_iter().chain(limit).chain(waiting).collect()
    }
}

/// The groups that a thread can have for itself beside inherited copies of them all.
fn own_groups(setup: &Setup) -> Vec<GroupPlan> {
    let plan = &setup.plan;
    let is_breakpoint = |counter: &usize| {
        matches!(
            plan.counters[*counter].probe,
            Some(Probe::Breakpoint { .. })
        )
    };
    let breakpoints_fit =
        (0..plan.counters.len()).filter(is_breakpoint).count() * 2 <= BREAKPOINT_REGISTERS;
    let hardware_fits = setup.fits_twice();
    let fitting = |group: &GroupPlan| {
        let members = group
            .members
            .iter()
            .copied()
            .filter(|counter| breakpoints_fit || !is_breakpoint(counter));
        (group.role == Role::Free || hardware_fits).then(|| GroupPlan {
            role: group.role,
            members: members.collect(),
        })
    };
    setup
        .task_groups()
        .filter_map(fitting)
        .filter(|group| !group.members.is_empty())
        .collect()
}

impl Collector for Family {
    fn start(&mut self, _setup: &Setup) {
        if !std::mem::take(&mut self.from_exec) {
            self.members.values_mut().for_each(Member::enable);
        }
    }

    fn stop(&mut self) {
        self.members
            .values_mut()
            .chain(&mut self.ancestors)
            .for_each(Member::disable);
        self.stopped = true;
    }

    fn is_complete(&self) -> bool {
        self.members.values().all(|member| member.lack().is_none())
    }

    fn harvest(&mut self, setup: &Setup) -> Harvest {
        let mut harvest = Harvest::default();
        let mut processes = self.fresh_processes();
        let (mut inherited, mut in_rows) = (Observed::nothing(setup), Observed::nothing(setup));
        let mut uncounted = Vec::new();
        let mut anything_ran = false;
        for member in self.members.values_mut().chain(&mut self.ancestors) {
            let (pid, had_ended) = (member.thread.process.pid, member.ended);
            let turnout = member.take(setup, &mut self.proc, |proc| processes.get(proc, pid));
            anything_ran |= turnout.ran();
            let Turnout {
                own,
                with_offspring,
                accounts,
            } = turnout;
            if let Some(with_offspring) = &with_offspring {
                inherited.extend(with_offspring);
                harvest.trouble = harvest
                    .trouble
                    .or(with_offspring.starved.then_some(Trouble::Starved));
            }
            if had_ended {
                continue;
            }
            let sample = TaskSample {
                owner: Owner::Thread(member.thread.clone()),
                cpu: None,
                busy_seconds: own
                    .as_ref()
                    .map_or_else(|_| accounts.busy_seconds(), Observed::seconds),
                counts: setup.task_counts(own.as_ref().map_err(|absence| *absence), &accounts),
            };
            match &own {
                Ok(own) => in_rows.extend(own),
                Err(_) => uncounted.push(sample.clone()),
            }
            harvest.tasks.push(sample);
        }
        let unowned = |owner: Owner, observed: &Observed| TaskSample {
            owner,
            cpu: None,
            busy_seconds: observed.seconds(),
            counts: setup.task_counts(Ok(observed), &Accounts::default()),
        };
        let short_lived = self.short_lived.rest(&inherited, &in_rows);
        harvest.tasks.extend(
            short_lived
                .iter()
                .map(|rest| unowned(Owner::ShortLived, rest)),
        );

        let ended: Vec<u32> = self
            .members
            .iter()
            .filter(|(_, member)| member.ended)
            .map(|(tid, _)| *tid)
            .collect();
        let ended = ended.iter().filter_map(|tid| self.members.remove(tid));
        self.ancestors.extend(ended.filter(Member::has_inherited));
        if !self.stopped
            && let Some(unseen) = self.take_in_newcomers(setup, anything_ran, short_lived.is_some())
        {
            harvest.resumed = Some(Instant::now());
            uncounted.extend_from_slice(&unseen);
            harvest.tasks.extend(unseen);
        }
        if self.tight && inherited.time > 0 {
            uncounted.push(unowned(Owner::ShortLived, &inherited));
            harvest.whole = Some(whole(setup, &uncounted, &harvest.tasks));
        }
        harvest.warnings = self.warnings();
        // Orphans that were never seen with their parent show only by running.
        self.attend(Duration::ZERO);
        let was_over = std::mem::take(&mut self.over);
        harvest.target_ended = self.followed.is_none()
            && self.members.is_empty()
            && (was_over || short_lived.is_none());
        harvest
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.exits.iter().map(AsFd::as_fd).collect()
    }

    fn attend(&mut self, _interval: Duration) {
        let awaited = self.exits.len();
        self.exits.retain(|exit| {
            poll(
                &mut [PollFd::new(exit, PollFlags::IN)],
                Some(&Timespec::default()),
            ) == Ok(0)
        });
        self.over |= awaited > 0 && self.exits.is_empty();
    }

    fn is_over(&self) -> bool {
        self.over
    }

    fn processes(&self) -> Vec<u32> {
        self.lineage.members().iter().copied().collect()
    }
}

/// The total from the inherited counters, which is exact even where the rows are shared out.
fn whole(setup: &Setup, by_counters: &[TaskSample], rows: &[TaskSample]) -> Whole {
    let count = |index: usize| -> Value {
        let parts = if setup.routes[index].parts.is_empty() {
            rows
        } else {
            by_counters
        };
        sum_over(parts, |sample| sample.counts[index])
    };
    Whole {
        busy_seconds: sum_over(by_counters, |sample| sample.busy_seconds),
        counts: (0..setup.routes.len()).map(count).collect(),
    }
}

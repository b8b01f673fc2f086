//! Asks the kernel which groups it accepts, and whether they then get their counters.

use std::{cell::RefCell, sync::Once};

use rustc_hash::FxHashMap;
use rustix::io::Errno;

use super::{
    group::{Attach, Group, MOST_MEMBERS, Reading},
    trials::{self, Reach, TrialScope},
};
use crate::{
    machine::{Machine, Pmu, PmuKind},
    plan::{CounterId, GroupPlan, GroupTrial, Plan, Role},
    problem::Problem,
    registry::{Encoding, Mode},
};

/// No PMU has more general counters for others to take.
pub(super) const MAX_TAKEN: u32 = 20;

/// A group that is only opened interrupts no CPU here. Arm's driver leaves a disabled leader out
/// of its check, unless an exec would enable it.
const UNSTARTED: Attach = Attach::Task {
    tid: 0,
    inherit: false,
    from_exec: true,
};

/// A generic event in the form in which this user may open it, if there is one.
fn allowed(machine: &Machine, pmu: &Pmu, config: u64) -> Option<Encoding> {
    let encoding = Encoding {
        mode: Mode::User,
        ..Encoding::generic(machine, pmu, config)
    };
    let grant = trials::grant(machine, &encoding, Attach::CallingThread);
    grant.ok().map(|grant| grant.encoding)
}

/// Opens one disabled hardware event, which stays open until the process ends.
///
/// On Intel the first event to open allocates PEBS buffers on every CPU, and the last to close frees
/// them. The first event on a task patches the kernel's code likewise. Both interrupt all CPUs.
pub(super) fn hold_core_pmu(machine: &Machine) {
    static HELD: Once = Once::new();
    let Some(pmu) = machine.core_pmus().next() else {
        return;
    };
    let encoding = Encoding {
        mode: Mode::User,
        // Otherwise KVM would start no guest with a mediated PMU.
        exclude_guest: true,
        ..Encoding::generic(machine, pmu, Encoding::CYCLES)
    };
    HELD.call_once(|| std::mem::forget(Group::open(&[&encoding], Attach::CallingThread)));
}

/// The size of the largest group that the PMU accepts of an event that has no fixed counter.
pub(super) fn general_counters(machine: &Machine, pmu: &Pmu) -> Option<u32> {
    let events = [Encoding::BRANCHES, Encoding::INSTRUCTIONS];
    let encoding = events
        .into_iter()
        .find_map(|config| allowed(machine, pmu, config))?;
    let refusal = Group::open(&[&encoding; MOST_MEMBERS], UNSTARTED).err()?;
    (refusal.member > 0 && refusal.errno != Errno::MFILE).then_some(refusal.member as u32)
}

/// Tries groups on the running kernel.
pub(super) struct Scheduler<'a> {
    machine: &'a Machine,
    scope: TrialScope<'a>,
    /// For each core PMU by name, an event that takes the NMI watchdog's counter.
    watchdogs: RefCell<FxHashMap<String, Option<Encoding>>>,
}

/// A plan, and what its trials showed of other users of the hardware counters.
pub(super) struct Scheduled {
    pub plan: Plan,
    /// General counters that others hold for good.
    pub taken: u32,
    /// Some group had to wait for its counters.
    pub contended: bool,
    /// The counters that cannot be had beside the others at all.
    pub refused: Vec<(CounterId, Problem)>,
}

impl GroupTrial for Scheduler<'_> {
    fn accepts(&self, events: &[&Encoding]) -> Option<bool> {
        let leader = events.first()?;
        let mut group = events.to_vec();
        let mut watchdogs = self.watchdogs.borrow_mut();
        let attach = match leader.kind {
            PmuKind::Core => UNSTARTED,
            PmuKind::Free | PmuKind::Package => self.scope.attach(self.machine, leader).ok()?,
        };
        // A driver checks a group against an empty PMU.
        if leader.kind == PmuKind::Core && self.machine.nmi_watchdog {
            let pmu = self.machine.pmu(&leader.pmu)?;
            let watchdog = watchdogs
                .entry(pmu.name.clone())
                .or_insert_with(|| allowed(self.machine, pmu, Encoding::CYCLES));
            group.push(watchdog.as_ref()?);
        }
        match Group::open(&group, attach) {
            Ok(_) => Some(true),
            Err(refusal) if refusal.member == 0 => None,
            Err(refusal) if [Errno::MFILE, Errno::NFILE].contains(&refusal.errno) => None,
            Err(_) => Some(false),
        }
    }
}

impl<'a> Scheduler<'a> {
    pub fn new(machine: &'a Machine, scope: TrialScope<'a>) -> Self {
        Self {
            machine,
            scope,
            watchdogs: RefCell::default(),
        }
    }

    /// Opening proves nothing: a group also needs counters that others may hold. Plans on fewer and
    /// fewer of them, from `taken` on, until no group would starve.
    pub fn schedule(&self, wanted: &[Vec<Encoding>], mut taken: u32) -> Scheduled {
        let mut contended = false;
        let mut plan = loop {
            let plan = Plan::new(self.machine, wanted, taken, self);
            let multiplexed = plan.groups.iter().filter(|group| group.role == Role::Turn);
            let waiting: Vec<Vec<&Encoding>> = multiplexed
                .map(|group| plan.encodings(&group.members))
                .filter(|group| self.runs(group, false) == Some(false))
                .collect();
            contended |= !waiting.is_empty();
            if taken >= MAX_TAKEN || !waiting.iter().any(|group| self.is_too_large(group)) {
                break plan;
            }
            taken += 1;
        };
        let refused = self.split_until_groups_open(&mut plan);
        Scheduled {
            plan,
            taken,
            contended,
            refused,
        }
    }

    /// Whether a waiting group would never run, although each of its events would.
    fn is_too_large(&self, group: &[&Encoding]) -> bool {
        // The kernel rotates the groups on a CPU, so only pinned ones can starve them. A task's
        // groups get what those leave.
        let pinned = self.scope.reach == Reach::WholeCpus;
        group.len() > 1
            && (!pinned || self.runs(group, true) == Some(false))
            && (group.iter()).all(|event| self.runs(&[event], pinned) == Some(true))
    }

    /// Whether the group gets its counters at once. None if that cannot be tried.
    fn runs(&self, group: &[&Encoding], pinned: bool) -> Option<bool> {
        let attach = self.scope.attach(self.machine, group[0]).ok()?;
        let pmu = self.machine.pmu(&group[0].pmu)?;
        let is_on_its_cores = || match attach {
            Attach::Cpu(_) => true,
            _ => pmu.covers(rustix::thread::sched_getcpu() as u32),
        };
        if !is_on_its_cores() {
            return None;
        }
        let opened = Group::open_with(group, attach, |member, builder| {
            builder.pinned(pinned && member == 0);
        });
        let mut opened = opened.ok()?;
        opened.enable().ok()?;
        // A pinned group that does not fit cannot be read.
        let mut reading = Reading::default();
        let ran = opened.read(&mut reading).is_ok() && reading.running > 0;
        is_on_its_cores().then_some(ran)
    }

    /// Moves each member that the kernel refuses out of the groups that the planner did not try.
    /// Returns the counters that cannot be had beside the others at all.
    fn split_until_groups_open(&self, plan: &mut Plan) -> Vec<(CounterId, Problem)> {
        let mut refused = Vec::new();
        let mut index = 0;
        while let Some(group) = plan.groups.get(index) {
            let role = group.role;
            let Some((member, errno, problem)) = self.refused_member(plan, group) else {
                index += 1;
                continue;
            };
            let counter = plan.groups[index].members.remove(member);
            if [Errno::NOSPC, Errno::MFILE].contains(&errno) || role == Role::Apart {
                refused.push((counter, problem));
            } else {
                plan.groups.push(GroupPlan {
                    role: Role::Apart,
                    members: vec![counter],
                });
            }
        }
        refused
    }

    fn refused_member(&self, plan: &Plan, group: &GroupPlan) -> Option<(usize, Errno, Problem)> {
        let encodings = plan.encodings(&group.members);
        let all_software = encodings.len() <= MOST_MEMBERS
            && (encodings.iter()).all(|encoding| encoding.type_id == Encoding::TYPE_SOFTWARE);
        let was_tried = matches!(group.role, Role::Turn | Role::Package);
        if encodings.len() == 1 || all_software || was_tried {
            return None;
        }
        let attach = self.scope.attach(self.machine, encodings[0]).ok()?;
        let refusal = Group::open(&encodings, attach).err()?;
        let problem = trials::explain(
            self.machine,
            encodings[refusal.member],
            attach,
            refusal.errno,
        );
        (refusal.member > 0).then_some((refusal.member, refusal.errno, problem))
    }
}

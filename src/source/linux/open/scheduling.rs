//! Asks the kernel which groups it accepts, and whether they then get their counters.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use rustix::io::Errno;

use super::{
    errors::explain,
    trials::{CountOn, TrialScope, try_open},
};
use crate::{
    machine::{Pmu, PmuKind},
    plan::{CounterId, GroupKind, GroupPlan, GroupTrial, Plan},
    problem::Problem,
    registry::{Encoding, Mode},
    source::linux::{
        host::Host,
        perf::{Attach, GroupError, MAX_MEMBERS, Reading},
    },
};

/// The most general counters that other programs can hold, since no PMU has more.
pub(crate) const MAX_TAKEN: u32 = 20;

/// Where to attach a group that is only opened, so that no CPU is interrupted. `from_exec` is set
/// because Arm's driver otherwise leaves a disabled leader out of its check.
pub(super) const NEVER_ENABLED: Attach = Attach::Task {
    tid: 0,
    inherit: false,
    from_exec: true,
};

/// A generic hardware event in the form in which this user may open it, if there is one.
pub(super) fn generic_event(host: &Host, pmu: &Pmu, config: u64) -> Option<Encoding> {
    let encoding = Encoding {
        mode: Mode::User,
        ..Encoding::generic(&host.machine, pmu, config)
    };
    let accepted = try_open(host, &encoding, Attach::CallingThread).ok()?;
    Some(accepted.encoding)
}

/// Tries the planner's groups on the kernel.
pub(super) struct Scheduler<'a> {
    host: &'a Host,
    scope: TrialScope<'a>,
    /// For each core PMU by name, an event that takes the same counter as the NMI watchdog.
    watchdogs: RefCell<FxHashMap<String, Option<Encoding>>>,
}

/// A plan, and what its trials showed of other users of the hardware counters.
pub(super) struct Scheduled {
    pub plan: Plan,
    /// The number of general counters that others have pinned.
    pub taken: u32,
    /// Some group had to wait for its counters.
    pub contended: bool,
    /// The counters that cannot be opened beside the others at all.
    pub refused: Vec<(CounterId, Problem)>,
}

impl GroupTrial for Scheduler<'_> {
    fn accepts(&self, events: &[&Encoding]) -> Option<bool> {
        let machine = &self.host.machine;
        let leader = events.first()?;
        let mut group = events.to_vec();
        let mut watchdogs = self.watchdogs.borrow_mut();
        let attach = match leader.kind {
            PmuKind::Core => NEVER_ENABLED,
            PmuKind::Software | PmuKind::Package => self.scope.attach(machine, leader).ok()?,
        };
        // A driver checks a group against an empty PMU, so the watchdog's event has to be in it.
        if leader.kind == PmuKind::Core && machine.nmi_watchdog {
            let pmu = machine.pmu(&leader.pmu)?;
            let watchdog = watchdogs
                .entry(pmu.name.clone())
                .or_insert_with(|| generic_event(self.host, pmu, Encoding::CYCLES));
            group.push(watchdog.as_ref()?);
        }
        match self.host.calls.open_group(&group, attach) {
            Ok(_) => Some(true),
            Err(error) if error.member == 0 => None,
            Err(error) if [Errno::MFILE, Errno::NFILE].contains(&error.errno) => None,
            Err(_) => Some(false),
        }
    }
}

impl<'a> Scheduler<'a> {
    pub fn new(host: &'a Host, scope: TrialScope<'a>) -> Self {
        Self {
            host,
            scope,
            watchdogs: RefCell::default(),
        }
    }

    /// Plans groups that run. A group that opens may still need counters that others have pinned, so
    /// this plans on fewer and fewer of them, from `taken` on, until no group would starve.
    pub fn schedule(&self, wanted: &[Vec<Encoding>], mut taken: u32) -> Scheduled {
        let mut contended = false;
        let mut plan = loop {
            let plan = Plan::new(&self.host.machine, wanted, taken, self);
            let waiting: Vec<Vec<&Encoding>> = (plan.groups.iter())
                .filter(|group| group.kind == GroupKind::Multiplexed)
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
        // The kernel multiplexes a CPU's groups, so only pinned events can starve them, and a pinned
        // trial tells. A task's groups get only what all of the CPU's leave.
        let pinned = self.scope.on == CountOn::Cpus;
        group.len() > 1
            && (!pinned || self.runs(group, true) == Some(false))
            && (group.iter()).all(|event| self.runs(&[event], pinned) == Some(true))
    }

    /// Whether the group gets its counters as soon as it is enabled. None if that cannot be tried.
    fn runs(&self, group: &[&Encoding], pinned: bool) -> Option<bool> {
        let Host { machine, calls, .. } = self.host;
        let attach = self.scope.attach(machine, group[0]).ok()?;
        let pmu = machine.pmu(&group[0].pmu)?;
        if !is_on_cores_of(pmu, attach) {
            return None;
        }
        let mut opened = if pinned {
            calls.open_pinned_group(group, attach).ok()?
        } else {
            calls.open_group(group, attach).ok()?
        };
        opened.enable().ok()?;
        // A pinned group that does not fit cannot be read.
        let mut reading = Reading::default();
        let ran = opened.read(&mut reading).is_ok() && reading.running > 0;
        // The thread may have moved to another core type meanwhile.
        is_on_cores_of(pmu, attach).then_some(ran)
    }

    /// Moves each member that the kernel refuses out of the groups that the planner did not try.
    /// Returns the counters that cannot be opened beside the others at all.
    fn split_until_groups_open(&self, plan: &mut Plan) -> Vec<(CounterId, Problem)> {
        let mut refused = Vec::new();
        let mut index = 0;
        while let Some(group) = plan.groups.get(index) {
            let kind = group.kind;
            let Some((error, problem)) = self.refused_member(plan, group) else {
                index += 1;
                continue;
            };
            let counter = plan.groups[index].members.remove(error.member);
            if [Errno::NOSPC, Errno::MFILE].contains(&error.errno) || kind == GroupKind::Standalone
            {
                refused.push((counter, problem));
            } else {
                plan.groups.push(GroupPlan {
                    kind: GroupKind::Standalone,
                    members: vec![counter],
                });
            }
        }
        refused
    }

    /// The first member, other than the leader, that the kernel refuses.
    fn refused_member(&self, plan: &Plan, group: &GroupPlan) -> Option<(GroupError, Problem)> {
        let encodings = plan.encodings(&group.members);
        let all_software = encodings.len() <= MAX_MEMBERS
            && (encodings.iter()).all(|encoding| encoding.type_id == Encoding::TYPE_SOFTWARE);
        let was_tried = matches!(group.kind, GroupKind::Multiplexed | GroupKind::Package);
        if encodings.len() == 1 || all_software || was_tried {
            return None;
        }
        let attach = self.scope.attach(&self.host.machine, encodings[0]).ok()?;
        let error = self.host.calls.open_group(&encodings, attach).err()?;
        if error.member == 0 {
            return None;
        }
        let problem = explain(self.host, encodings[error.member], attach, error.errno);
        Some((error, problem))
    }
}

/// Whether a trial that is attached so is now on a core of this PMU.
fn is_on_cores_of(pmu: &Pmu, attach: Attach) -> bool {
    matches!(attach, Attach::Cpu(_)) || pmu.covers(rustix::thread::sched_getcpu() as u32)
}

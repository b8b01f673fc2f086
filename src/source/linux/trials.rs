//! Finds out by opening it whether, and in which mode, an event can be counted.

use std::{
    collections::HashMap,
    fs::File,
    sync::{Arc, Mutex, PoisonError},
};

use rustix::io::Errno;

use super::{
    accounting::ProcField,
    group::{Attach, Group, MOST_MEMBERS},
};
use crate::{
    machine::{
        CpuId, Machine, Pmu, PmuKind, Problem,
        diagnosis::{self, Privilege},
    },
    plan::{self, software},
    registry::{Availability, Counting, Encoding, Event, Mode, Probe},
    value::Absence,
};

/// Whose counts are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    OwnTasks,
    WholeCpus,
}

/// An encoding that the kernel accepts.
#[derive(Debug)]
pub(crate) struct Grant {
    /// In user mode only, if that is all that is allowed.
    pub encoding: Encoding,
    /// Why kernel mode is left out although it was asked for.
    pub user_only: Option<Problem>,
    /// Closing the last counter of a software event, tracepoint or probe patches the kernel's code
    /// on every CPU, so the trial's stays open while the real ones come and go.
    _trial: Option<Group>,
}

impl Grant {
    /// With this software event allowed in both modes, so are the others that every kernel has.
    pub(super) fn vouch_for(&self, encoding: &Encoding) -> Option<Self> {
        let is_basic = (software::CPU_CLOCK..=software::MAJOR_FAULTS)
            .any(|config| software::is(encoding, config));
        (is_basic && self.encoding.mode == Mode::Both).then(|| Self {
            encoding: encoding.clone(),
            user_only: None,
            _trial: None,
        })
    }
}

/// Where a trial of this encoding opens: `cpus` are those that may be touched.
pub(super) fn trial_attach(
    machine: &Machine,
    encoding: &Encoding,
    reach: Reach,
    cpus: &[u32],
) -> Attach {
    let pmu = machine.pmu(&encoding.pmu);
    let own_cpus = || pmu.and_then(|pmu| pmu.cpus.as_ref()?.iter().next());
    let watched = cpus
        .iter()
        .copied()
        .find(|cpu| pmu.is_none_or(|pmu| pmu.covers(*cpu)));
    match (encoding.kind, reach) {
        (PmuKind::Package, _) => Attach::Cpu(watched.or_else(own_cpus).unwrap_or(0)),
        (_, Reach::WholeCpus) => watched.map_or(Attach::CallingThread, Attach::Cpu),
        (_, Reach::OwnTasks) => Attach::CallingThread,
    }
}

pub(crate) fn grant(
    machine: &Machine,
    encoding: &Encoding,
    attach: Attach,
) -> Result<Grant, Problem> {
    if arm_lacks(machine, encoding) {
        return Err(Problem::unsupported(
            "this CPU does not implement the event",
        ));
    }
    let granted = |encoding: Encoding, trial: Group, user_only: Option<Problem>| {
        let slow_to_close = [Encoding::TYPE_SOFTWARE, Encoding::TYPE_TRACEPOINT]
            .contains(&encoding.type_id)
            || is_uprobe(&encoding);
        Grant {
            encoding,
            user_only,
            _trial: slow_to_close.then_some(trial),
        }
    };
    let errno = match open_alone(machine, encoding, attach) {
        Ok(trial) => return Ok(granted(encoding.clone(), trial, None)),
        Err(errno) => errno,
    };
    let problem = explain(machine, encoding, attach, errno);
    if errno != Errno::ACCESS || encoding.mode != Mode::Both || attach != Attach::CallingThread {
        return Err(problem);
    }
    let in_user_mode = Encoding {
        mode: Mode::User,
        ..encoding.clone()
    };
    match open_alone(machine, &in_user_mode, attach) {
        // These would read 0 whatever happened.
        Ok(_) if happens_in_kernel(encoding) => Err(problem),
        // The clocks include kernel time in any mode.
        Ok(trial) if software::is_clock(encoding) => Ok(granted(in_user_mode, trial, None)),
        Ok(trial) => Ok(granted(in_user_mode, trial, Some(problem))),
        // The check of the mode comes first, and hid these.
        Err(errno @ (Errno::NOENT | Errno::ACCESS)) => {
            Err(explain(machine, &in_user_mode, attach, errno))
        }
        Err(_) => Err(problem),
    }
}

/// A top-down metric opens only behind `slots`.
fn open_alone(machine: &Machine, encoding: &Encoding, attach: Attach) -> Result<Group, Errno> {
    let leader = plan::required_leader(machine, encoding);
    let encodings: Vec<&Encoding> = leader.iter().chain([encoding]).collect();
    Group::open(&encodings, attach).map_err(|refusal| refusal.errno)
}

pub(crate) fn stale_probe() -> Problem {
    Problem::new(
        Absence::NotCounted,
        "the program changed after its function was looked up",
    )
    .with_remedy("build it first, and then start pmtop")
}

fn is_uprobe(encoding: &Encoding) -> bool {
    matches!(encoding.probe, Some(Probe::Uprobe { .. }))
}

pub(super) fn happens_in_kernel(encoding: &Encoding) -> bool {
    encoding.type_id == Encoding::TYPE_TRACEPOINT
        || [
            software::CONTEXT_SWITCHES,
            software::MIGRATIONS,
            software::CGROUP_SWITCHES,
        ]
        .iter()
        .any(|config| software::is(encoding, *config))
}

/// An Arm PMU opens any event number and counts 0 for one that it lacks. Its driver lists those
/// of the common events that the CPU implements.
fn arm_lacks(machine: &Machine, encoding: &Encoding) -> bool {
    const COMMON_EVENTS: std::ops::RangeInclusive<u64> = 0x01..=0x3f;
    let Some(pmu) = machine.pmu(&encoding.pmu) else {
        return false;
    };
    let number = |terms: &str| u64::from_str_radix(terms.strip_prefix("event=0x")?, 16).ok();
    matches!(machine.cpu_id, Some(CpuId::Arm { .. }))
        && pmu.kind == PmuKind::Core
        && [pmu.type_id, Encoding::TYPE_RAW].contains(&encoding.type_id)
        && COMMON_EVENTS.contains(&encoding.config)
        && !pmu.aliases.is_empty()
        && !pmu
            .aliases
            .values()
            .any(|alias| number(&alias.terms) == Some(encoding.config))
}

/// What the kernel's answer to an open means, and what helps.
pub(crate) fn explain(
    machine: &Machine,
    encoding: &Encoding,
    attach: Attach,
    errno: Errno,
) -> Problem {
    let wanted = match attach {
        _ if is_uprobe(encoding) => Privilege::Capability,
        Attach::Cpu(_) => Privilege::WholeCpus,
        _ if encoding.mode == Mode::User => Privilege::OwnTasks,
        _ => Privilege::KernelMode,
    };
    let sees_pmus = !machine.pmus.is_empty();
    let lacks_pmu = encoding.kind == PmuKind::Core && machine.core_pmus().next().is_none();
    match errno {
        // No privilege would bring the counters, so none is recommended.
        _ if lacks_pmu && (sees_pmus || errno == Errno::NOENT) => diagnosis::no_pmu(machine),
        Errno::ACCESS => diagnosis::denied(machine, wanted),
        Errno::PERM if call_works() => diagnosis::denied(machine, Privilege::Capability),
        Errno::PERM | Errno::NOSYS => diagnosis::call_blocked(machine),
        Errno::MFILE | Errno::NFILE => diagnosis::out_of_descriptors("this event"),
        Errno::STALE => stale_probe(),
        Errno::BUSY => diagnosis::counters_taken(machine),
        Errno::NOSPC => Problem::new(
            Absence::NotCounted,
            "the CPU has no breakpoint register left",
        )
        .with_remedy("watch fewer addresses at once"),
        Errno::INVAL
            if encoding.kind != PmuKind::Core
                && encoding.mode != Mode::Both
                && encoding.probe.is_none() =>
        {
            Problem::unsupported(format!(
                "the {} PMU cannot tell user from kernel mode",
                encoding.pmu
            ))
            .with_remedy("drop the u or k modifier")
        }
        Errno::NOENT | Errno::OPNOTSUPP | Errno::NODEV | Errno::INVAL => {
            Problem::unsupported(format!(
                "this machine's {} PMU does not have the event",
                encoding.pmu
            ))
        }
        _ => Problem::unsupported(format!("the kernel refused the event: {errno}")),
    }
}

/// An event that whoever may count at all may open.
fn harmless() -> Encoding {
    Encoding {
        mode: Mode::User,
        ..Encoding::software(software::TASK_CLOCK)
    }
}

/// Tells a sandbox, which answers every call alike, from the refusal of one event.
fn call_works() -> bool {
    let opened = Group::open(&[&harmless()], Attach::CallingThread);
    !opened.is_err_and(|refusal| [Errno::PERM, Errno::NOSYS].contains(&refusal.errno))
}

/// The size of the largest group that the PMU accepts of an event that has no fixed counter.
pub(super) fn general_counters(pmu: &Pmu, hybrid: bool) -> Option<u32> {
    const INSTRUCTIONS: u64 = 1;
    const BRANCHES: u64 = 4;
    let extended_type = if hybrid {
        u64::from(pmu.type_id) << 32
    } else {
        0
    };
    [BRANCHES, INSTRUCTIONS].into_iter().find_map(|config| {
        let generic = Encoding::new(
            &pmu.name,
            PmuKind::Core,
            Encoding::TYPE_HARDWARE,
            extended_type | config,
        );
        let encoding = Encoding {
            mode: Mode::User,
            ..generic
        };
        // Arm's driver leaves a disabled leader out of its check, so the leader takes no counter.
        let leader = harmless();
        let mut group = [&encoding; MOST_MEMBERS];
        group[0] = &leader;
        let refusal = Group::open(&group, Attach::CallingThread).err()?;
        (refusal.member > 1 && refusal.errno != Errno::MFILE).then(|| refusal.member as u32 - 1)
    })
}

/// Whether one of the machine's powercap zones for this event can be read.
pub(super) fn powercap(machine: &Machine, event: &str) -> Result<(), Problem> {
    let zone = machine.energy_zones.iter().find(|zone| zone.event == event);
    let zone =
        zone.ok_or_else(|| Problem::unsupported("this machine does not report that energy"))?;
    File::open(&zone.counter).map(drop).map_err(|_| {
        Problem::new(
            Absence::PermissionDenied,
            "only root can read energy from powercap",
        )
        .with_remedy("run with sudo")
    })
}

/// Availability on this machine, for this user, in at least one kind of row.
#[derive(Debug)]
pub(crate) struct Trials {
    machine: Arc<Machine>,
    known: Mutex<HashMap<Arc<str>, Result<(), Problem>>>,
}

impl Trials {
    pub fn new(machine: Arc<Machine>) -> Self {
        Self {
            machine,
            known: Mutex::default(),
        }
    }

    fn try_encoding(&self, encoding: &Encoding) -> Result<(), Problem> {
        // Tracepoints are thousands and slow to close; any event of the kernel's answers for them.
        let stand_in = Encoding::software(software::CONTEXT_SWITCHES);
        let encoding = if encoding.type_id == Encoding::TYPE_TRACEPOINT {
            &stand_in
        } else {
            encoding
        };
        let attach = trial_attach(&self.machine, encoding, Reach::OwnTasks, &[]);
        grant(&self.machine, encoding, attach).map(drop)
    }
}

impl Availability for Trials {
    fn of(&self, event: &Event) -> Result<(), Problem> {
        match &event.counting {
            Counting::Missing(problem) => Err(problem.clone()),
            Counting::Powercap(name) => powercap(&self.machine, name),
            Counting::Accounting(_) => Ok(()),
            Counting::Perf { .. } if ProcField::standing_in_for(event).is_some() => Ok(()),
            Counting::Perf { encodings, .. } => {
                let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
                let answer = known.entry(event.key.clone()).or_insert_with(|| {
                    // One core type is enough, but every uncore instance is needed for a true sum.
                    let mut answers = encodings.iter().map(|encoding| self.try_encoding(encoding));
                    if event.is_per_package() {
                        answers.collect()
                    } else {
                        answers.by_ref().reduce(Result::or).unwrap_or(Ok(()))
                    }
                });
                answer.clone()
            }
        }
    }
}

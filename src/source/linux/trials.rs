//! Finds out by opening it whether, and in which mode, an event can be counted.

use std::fs::File;

use rustix::io::Errno;

use super::group::{Attach, Group};
use crate::{
    machine::{CpuSet, Machine, PmuKind},
    plan,
    plan::software,
    problem::{Privilege, Problem, Uncovered},
    registry::{Encoding, Mode, Probe, arm_lacks},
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

/// Where trials open.
#[derive(Clone, Copy, Debug)]
pub(super) struct TrialScope<'a> {
    pub reach: Reach,
    /// The CPUs that may be interrupted, in rising order.
    pub cpus: &'a [u32],
}

impl TrialScope<'_> {
    /// Fails for a package PMU that is read only on other CPUs.
    pub fn attach(&self, machine: &Machine, encoding: &Encoding) -> Result<Attach, Problem> {
        if encoding.kind == PmuKind::Package {
            let readers: CpuSet = plan::readers(machine, encoding).map(|cpu| cpu.id).collect();
            let allowed = readers.iter().find(|cpu| self.cpus.contains(cpu));
            return allowed
                .map(Attach::Cpu)
                .ok_or_else(|| Problem::ReadOnOtherCpus(readers.clone()));
        }
        let pmu = machine.pmu(&encoding.pmu);
        let mut cpus = self.cpus.iter().copied();
        Ok(match self.reach {
            Reach::WholeCpus => cpus
                .find(|cpu| pmu.is_none_or(|pmu| pmu.covers(*cpu)))
                .map_or(Attach::CallingThread, Attach::Cpu),
            Reach::OwnTasks => Attach::CallingThread,
        })
    }
}

pub(crate) fn grant(
    machine: &Machine,
    encoding: &Encoding,
    attach: Attach,
) -> Result<Grant, Problem> {
    if arm_lacks(machine, encoding) {
        return Err(Problem::NotImplemented);
    }
    let errno = match open_alone(machine, encoding.clone(), attach) {
        Ok(grant) => return Ok(grant),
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
    match open_alone(machine, in_user_mode.clone(), attach) {
        // These would read 0 whatever happened.
        Ok(_) if happens_in_kernel(encoding) => Err(problem),
        // The clocks include kernel time in any mode.
        Ok(grant) if software::is_clock(encoding) => Ok(grant),
        Ok(grant) => Ok(Grant {
            user_only: Some(problem),
            ..grant
        }),
        // The check of the mode comes first, and hid these.
        Err(errno @ (Errno::NOENT | Errno::ACCESS)) => {
            Err(explain(machine, &in_user_mode, attach, errno))
        }
        Err(_) => Err(problem),
    }
}

fn open_alone(machine: &Machine, encoding: Encoding, attach: Attach) -> Result<Grant, Errno> {
    // A top-down metric opens only behind `slots`.
    let leader = plan::required_leader(machine, &encoding);
    let encodings: Vec<&Encoding> = leader.iter().chain([&encoding]).collect();
    match Group::open(&encodings, attach).map_err(|refusal| refusal.errno) {
        Ok(trial) => {
            let slow_to_close = [Encoding::TYPE_SOFTWARE, Encoding::TYPE_TRACEPOINT]
                .contains(&encoding.type_id)
                || is_uprobe(&encoding);
            Ok(Grant {
                encoding,
                user_only: None,
                _trial: slow_to_close.then_some(trial),
            })
        }
        // Apple's PMU cannot count inside virtual machines, nor can one that KVM passes through.
        Err(Errno::OPNOTSUPP) if encoding.kind == PmuKind::Core && !encoding.exclude_guest => {
            let on_host = Encoding {
                exclude_guest: true,
                ..encoding
            };
            open_alone(machine, on_host, attach)
        }
        Err(errno) => Err(errno),
    }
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
        _ if errno == Errno::ACCESS && is_mode_allowed(encoding.mode) => Privilege::WiderEvent,
        _ if encoding.mode == Mode::User => Privilege::OwnTasks,
        _ => Privilege::KernelMode,
    };
    let sees_pmus = !machine.pmus.is_empty();
    let lacks_pmu = encoding.kind == PmuKind::Core && machine.core_pmus().next().is_none();
    let (access, pmu) = (machine.access, encoding.pmu.to_string());
    match errno {
        // No privilege would bring the counters, so none is recommended.
        _ if lacks_pmu && (sees_pmus || errno == Errno::NOENT) => Problem::no_core_pmu(machine),
        Errno::ACCESS => Problem::Denied { access, wanted },
        Errno::PERM if call_works() => Problem::Denied {
            access,
            wanted: Privilege::Capability,
        },
        Errno::PERM | Errno::NOSYS if access.paranoid.is_none() && !access.seccomp => {
            Problem::NoPerfEvents
        }
        Errno::PERM | Errno::NOSYS => Problem::SyscallBlocked(access),
        Errno::MFILE | Errno::NFILE => Problem::OutOfDescriptors(Uncovered::Event),
        Errno::STALE => Problem::StaleUprobe,
        Errno::BUSY => Problem::counters_in_use(machine),
        Errno::NOSPC => Problem::OutOfBreakpoints,
        Errno::INVAL
            if encoding.kind != PmuKind::Core
                && encoding.mode != Mode::Both
                && encoding.probe.is_none() =>
        {
            Problem::PmuHasNoModes { pmu }
        }
        Errno::NOENT | Errno::OPNOTSUPP | Errno::NODEV | Errno::INVAL => {
            Problem::RefusedByPmu { pmu }
        }
        _ => Problem::RefusedByKernel(errno),
    }
}

/// Opens a clock in this mode, which needs no privilege beyond that of the mode.
fn open_clock(mode: Mode) -> Result<Group, Errno> {
    let clock = Encoding {
        mode,
        ..Encoding::software(software::TASK_CLOCK)
    };
    Group::open(&[&clock], Attach::CallingThread).map_err(|refusal| refusal.errno)
}

fn is_mode_allowed(mode: Mode) -> bool {
    open_clock(mode).is_ok()
}

/// Tells a sandbox, which answers every call alike, from the refusal of one event.
fn call_works() -> bool {
    !matches!(open_clock(Mode::User), Err(Errno::PERM | Errno::NOSYS))
}

/// Whether one of the machine's powercap zones for this event can be read.
pub(super) fn powercap(machine: &Machine, event: &str) -> Result<(), Problem> {
    let zone = machine.energy_zones.iter().find(|zone| zone.event == event);
    let zone = zone.ok_or(Problem::NoPowercapZone)?;
    match File::open(&zone.counter) {
        Ok(_) => Ok(()),
        Err(_) => Err(Problem::PowercapNeedsRoot),
    }
}

//! What an errno of `perf_event_open` means for the user.

use rustix::io::Errno;

use crate::{
    machine::PmuKind,
    plan::software,
    problem::{Privilege, Problem, Uncovered},
    registry::{Encoding, Mode, Probe},
    source::linux::{host::Host, perf::Attach},
};

/// The problem behind the kernel's refusal of this event. It may open a clock to narrow that down.
pub(crate) fn explain(host: &Host, encoding: &Encoding, attach: Attach, errno: Errno) -> Problem {
    let machine = &host.machine;
    let lacks_pmu = encoding.kind == PmuKind::Core && machine.core_pmus().next().is_none();
    // Without sysfs no PMU is known, whether or not there is one.
    if lacks_pmu && (!machine.pmus.is_empty() || errno == Errno::NOENT) {
        // No privilege would bring the counters, so none is recommended.
        return Problem::no_core_pmu(machine);
    }
    let access = machine.access;
    let pmu = encoding.pmu.to_string();
    match errno {
        Errno::ACCESS => Problem::Denied {
            access,
            wanted: missing_privilege(host, encoding, attach),
        },
        Errno::PERM if !is_call_blocked(host) => Problem::Denied {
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

pub(super) fn is_uprobe(encoding: &Encoding) -> bool {
    matches!(encoding.probe, Some(Probe::Uprobe { .. }))
}

/// The privilege for want of which the kernel answered EACCES.
fn missing_privilege(host: &Host, encoding: &Encoding, attach: Attach) -> Privilege {
    if is_uprobe(encoding) {
        Privilege::Capability
    } else if matches!(attach, Attach::Cpu(_)) {
        Privilege::WholeCpus
    } else if try_clock(host, encoding.mode).is_ok() {
        Privilege::WiderEvent
    } else if encoding.mode == Mode::User {
        Privilege::OwnTasks
    } else {
        Privilege::KernelMode
    }
}

/// Tells a sandbox, which answers every call alike, from the refusal of one event.
fn is_call_blocked(host: &Host) -> bool {
    matches!(try_clock(host, Mode::User), Err(Errno::PERM | Errno::NOSYS))
}

/// Opens `task-clock`, which needs no privilege beyond that of its mode.
fn try_clock(host: &Host, mode: Mode) -> Result<(), Errno> {
    let clock = Encoding {
        mode,
        ..Encoding::software(software::TASK_CLOCK)
    };
    match host.calls.open_group(&[&clock], Attach::CallingThread) {
        Ok(_) => Ok(()),
        Err(error) => Err(error.errno),
    }
}

//! Finds out whether, and in which mode, an event can be counted, by opening it alone.

use std::fs::File;

use rustix::io::Errno;

use super::errors::{explain, is_uprobe};
use crate::{
    machine::{CpuSet, Machine, PmuKind},
    plan::{self, software},
    problem::Problem,
    registry::{Encoding, Mode, arm_lacks},
    source::linux::{
        host::Host,
        perf::{Attach, CounterGroup},
    },
};

/// What the real counters will be attached to, which decides the privilege that they need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CountOn {
    Tasks,
    Cpus,
}

/// Where trials may open counters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TrialScope<'a> {
    pub on: CountOn,
    /// The CPUs that may be interrupted, in rising order.
    pub cpus: &'a [u32],
}

/// An encoding in the form in which the kernel accepts it.
#[derive(Debug)]
pub(crate) struct AcceptedEncoding {
    /// In user mode only, if that is all that is allowed.
    pub encoding: Encoding,
    /// Why kernel mode is left out although it was asked for.
    pub user_only: Option<Problem>,
    /// Closing the last counter of a software event, tracepoint or uprobe patches the kernel's code
    /// on every CPU, so the trial's stays open while the real ones come and go.
    _trial: Option<Box<dyn CounterGroup>>,
}

impl AcceptedEncoding {
    /// What this software event's acceptance implies for another encoding, which then needs no
    /// trial. If it is allowed in both modes, so are the software events that every kernel has.
    pub(super) fn implies(&self, other: &Encoding) -> Option<Self> {
        let is_basic = (software::CPU_CLOCK..=software::MAJOR_FAULTS)
            .any(|config| software::is(other, config));
        if !is_basic || self.encoding.mode != Mode::Both {
            return None;
        }
        Some(Self {
            encoding: other.clone(),
            user_only: None,
            _trial: None,
        })
    }
}

impl TrialScope<'_> {
    /// What to attach this event's trial to. Fails for a package PMU that is read only on CPUs
    /// outside the scope.
    pub fn attach(&self, machine: &Machine, encoding: &Encoding) -> Result<Attach, Problem> {
        if encoding.kind == PmuKind::Package {
            let readers: CpuSet = plan::readers(machine, encoding).map(|cpu| cpu.id).collect();
            let allowed = readers.iter().find(|cpu| self.cpus.contains(cpu));
            return (allowed.map(Attach::Cpu)).ok_or(Problem::ReadOnOtherCpus(readers));
        }
        if self.on == CountOn::Tasks {
            return Ok(Attach::CallingThread);
        }
        let pmu = machine.pmu(&encoding.pmu);
        let cpu = (self.cpus.iter()).find(|cpu| pmu.is_none_or(|pmu| pmu.covers(**cpu)));
        Ok(cpu.map_or(Attach::CallingThread, |cpu| Attach::Cpu(*cpu)))
    }

    pub fn try_open(&self, host: &Host, encoding: &Encoding) -> Result<AcceptedEncoding, Problem> {
        try_open(host, encoding, self.attach(&host.machine, encoding)?)
    }
}

/// Opens the event, and falls back to user mode if kernel mode is denied.
pub(crate) fn try_open(
    host: &Host,
    encoding: &Encoding,
    attach: Attach,
) -> Result<AcceptedEncoding, Problem> {
    if arm_lacks(&host.machine, encoding) {
        return Err(Problem::NotImplemented);
    }
    let errno = match open_alone(host, encoding.clone(), attach) {
        Ok(accepted) => return Ok(accepted),
        Err(errno) => errno,
    };
    let problem = explain(host, encoding, attach, errno);
    if errno != Errno::ACCESS || encoding.mode != Mode::Both || attach != Attach::CallingThread {
        return Err(problem);
    }
    let in_user_mode = Encoding {
        mode: Mode::User,
        ..encoding.clone()
    };
    match open_alone(host, in_user_mode.clone(), attach) {
        // These would read 0 whatever happened.
        Ok(_) if happens_in_kernel(encoding) => Err(problem),
        // The clocks include kernel time in any mode.
        Ok(accepted) if software::is_clock(encoding) => Ok(accepted),
        Ok(accepted) => Ok(AcceptedEncoding {
            user_only: Some(problem),
            ..accepted
        }),
        // The kernel checks the mode first, which hid these errors.
        Err(errno @ (Errno::NOENT | Errno::ACCESS)) => {
            Err(explain(host, &in_user_mode, attach, errno))
        }
        Err(_) => Err(problem),
    }
}

fn open_alone(host: &Host, encoding: Encoding, attach: Attach) -> Result<AcceptedEncoding, Errno> {
    // A top-down metric opens only behind `slots`.
    let leader = plan::required_leader(&host.machine, &encoding);
    let encodings: Vec<&Encoding> = leader.iter().chain([&encoding]).collect();
    match (host.calls.open_group(&encodings, attach)).map_err(|error| error.errno) {
        Ok(trial) => {
            let is_slow_to_close = is_uprobe(&encoding)
                || [Encoding::TYPE_SOFTWARE, Encoding::TYPE_TRACEPOINT].contains(&encoding.type_id);
            Ok(AcceptedEncoding {
                encoding,
                user_only: None,
                _trial: is_slow_to_close.then_some(trial),
            })
        }
        // Apple's PMU cannot count inside virtual machines, nor can one that KVM passes through.
        Err(Errno::OPNOTSUPP) if encoding.kind == PmuKind::Core && !encoding.exclude_guest => {
            let on_host = Encoding {
                exclude_guest: true,
                ..encoding
            };
            open_alone(host, on_host, attach)
        }
        Err(errno) => Err(errno),
    }
}

/// Whether the event only ever happens in kernel mode.
pub(crate) fn happens_in_kernel(encoding: &Encoding) -> bool {
    encoding.type_id == Encoding::TYPE_TRACEPOINT
        || [
            software::CONTEXT_SWITCHES,
            software::MIGRATIONS,
            software::CGROUP_SWITCHES,
        ]
        .iter()
        .any(|config| software::is(encoding, *config))
}

/// Whether one of the machine's powercap zones for this event can be read.
pub(super) fn try_powercap(machine: &Machine, event: &str) -> Result<(), Problem> {
    let zone = machine.energy_zones.iter().find(|zone| zone.event == event);
    let zone = zone.ok_or(Problem::NoPowercapZone)?;
    match File::open(&zone.counter) {
        Ok(_) => Ok(()),
        Err(_) => Err(Problem::PowercapNeedsRoot),
    }
}

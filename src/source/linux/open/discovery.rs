//! Describes the machine, and asks its core PMUs how many counters they have.

use std::sync::{Arc, Once};

use rustix::io::Errno;

use super::scheduling::{NEVER_ENABLED, generic_event};
use crate::{
    machine::{Pmu, PmuKind},
    registry::{Encoding, Mode},
    source::linux::{
        host::Host,
        perf::{Attach, MAX_MEMBERS},
        sysfs,
    },
};

/// The same host, with its machine described afresh.
pub(crate) fn discover(old: &Host) -> Host {
    let mut host = Host {
        machine: Arc::new(sysfs::describe(&old.roots)),
        ..old.clone()
    };
    hold_core_pmu(&host);
    for index in 0..host.machine.pmus.len() {
        let pmu = &host.machine.pmus[index];
        if pmu.kind == PmuKind::Core {
            let counters = general_counters(&host, pmu);
            Arc::make_mut(&mut host.machine).pmus[index].general_counters = counters;
        }
    }
    host
}

/// Opens one disabled hardware event, which stays open until the process ends.
///
/// On Intel the first event to open allocates PEBS buffers on every CPU, and the last to close frees
/// them. The first event on a task patches the kernel's code likewise. Both interrupt all CPUs.
fn hold_core_pmu(host: &Host) {
    static HELD: Once = Once::new();
    let Some(pmu) = host.machine.core_pmus().next() else {
        return;
    };
    let cycles = Encoding {
        mode: Mode::User,
        // Otherwise KVM would start no guest with a mediated PMU.
        exclude_guest: true,
        ..Encoding::generic(&host.machine, pmu, Encoding::CYCLES)
    };
    HELD.call_once(|| std::mem::forget(host.calls.open_group(&[&cycles], Attach::CallingThread)));
}

/// The size of the largest group that the PMU accepts of an event that has no fixed counter.
fn general_counters(host: &Host, pmu: &Pmu) -> Option<u32> {
    let event = [Encoding::BRANCHES, Encoding::INSTRUCTIONS]
        .into_iter()
        .find_map(|config| generic_event(host, pmu, config))?;
    let error = (host.calls.open_group(&[&event; MAX_MEMBERS], NEVER_ENABLED)).err()?;
    (error.member > 0 && error.errno != Errno::MFILE).then_some(error.member as u32)
}

//! Which events an Arm core lacks. Its PMU opens any event number, and counts 0 for such a one.

use std::ops::RangeInclusive;

use super::{
    encoding::Encoding,
    kernel::{self, Version},
    terms,
};
use crate::machine::{CpuId, Machine, Pmu, PmuKind};

/// The common events for which Linux has names, and a version that has them. sysfs shows such a
/// name only if the core implements the event. It says nothing of the other common events.
const NAMED_SINCE: [(Version, &[RangeInclusive<u64>]); 4] = [
    ((0, 0), &[0x01..=0x1d, 0x1f..=0x30]),
    ((5, 4), &[0x31..=0x38]),
    (
        (5, 9),
        &[
            0x39..=0x3f,
            0x4000..=0x4006,
            0x4009..=0x400b,
            0x4020..=0x4022,
            0x4024..=0x4026,
        ],
    ),
    (
        (6, 1),
        &[
            0x400c..=0x400c,
            0x400e..=0x400e,
            0x4010..=0x4013,
            0x4018..=0x401b,
        ],
    ),
];

/// The driver ignores the rest of a raw event's `config`.
const EVENT_NUMBER: u64 = 0xffff;

/// Whether a PMU is Apple's own, and not the PMUv3 that a virtual machine there emulates.
pub(super) fn is_apple_pmu(name: &str) -> bool {
    name.starts_with("apple_")
}

/// Whether sysfs shows that an Arm core does not implement a raw or named event. False where it
/// cannot tell, and for generic events, which the kernel itself refuses.
pub(crate) fn arm_lacks(machine: &Machine, encoding: &Encoding) -> bool {
    let Some(pmu) = machine.pmu(&encoding.pmu) else {
        return false;
    };
    if !is_pmuv3(machine, pmu) || ![pmu.type_id, Encoding::TYPE_RAW].contains(&encoding.type_id) {
        return false;
    }
    let code = encoding.config & EVENT_NUMBER;
    let Some(needed) = named_since(code) else {
        return false;
    };
    let listed = pmu.aliases.values();
    let implemented: Vec<u64> = listed
        .filter_map(|alias| terms::number(alias.terms.trim().strip_prefix("event=")?))
        .collect();
    if implemented.is_empty() || implemented.contains(&code) {
        return false;
    }
    // Distributions bring names back to older kernels, which the names that are listed betray.
    let versions = implemented.into_iter().filter_map(named_since);
    versions
        .chain(kernel::version(&machine.kernel))
        .any(|version| version >= needed)
}

fn is_pmuv3(machine: &Machine, pmu: &Pmu) -> bool {
    let id = pmu.cpu_id.as_ref().or(machine.cpu_id.as_ref());
    matches!(id, Some(CpuId::Arm { .. })) && pmu.kind == PmuKind::Core && !is_apple_pmu(&pmu.name)
}

fn named_since(code: u64) -> Option<Version> {
    let (version, _) = NAMED_SINCE
        .iter()
        .find(|(_, ranges)| ranges.iter().any(|range| range.contains(&code)))?;
    Some(*version)
}

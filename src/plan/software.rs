//! The kernel's software events that counting itself relies on.

use crate::{machine::PmuKind, registry::Encoding};

pub(crate) const CPU_CLOCK: u64 = 0;
pub(crate) const TASK_CLOCK: u64 = 1;
pub(crate) const FAULTS: u64 = 2;
pub(crate) const CONTEXT_SWITCHES: u64 = 3;
pub(crate) const MIGRATIONS: u64 = 4;
pub(crate) const MINOR_FAULTS: u64 = 5;
pub(crate) const MAJOR_FAULTS: u64 = 6;
pub(crate) const DUMMY: u64 = 9;
pub(crate) const CGROUP_SWITCHES: u64 = 11;

pub(crate) fn is(encoding: &Encoding, config: u64) -> bool {
    encoding.kind == PmuKind::Software
        && encoding.type_id == Encoding::TYPE_SOFTWARE
        && encoding.config == config
}

pub(crate) fn is_clock(encoding: &Encoding) -> bool {
    is(encoding, CPU_CLOCK) || is(encoding, TASK_CLOCK)
}

//! What the running kernel knows about the CPU.

use crate::machine::Machine;

/// A version of Linux: major and minor.
pub(crate) type Version = (u32, u32);

/// The version at the start of a text such as `6.1.0-18-amd64`.
pub(crate) fn version(text: &str) -> Option<Version> {
    let mut numbers = text.split(|character: char| !character.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// Whether Linux drives an Intel CPU as a model that it does not know. It then has one PMU for
/// all core types, and puts any event on any counter.
pub(super) fn has_generic_driver(machine: &Machine) -> bool {
    let mut names = machine
        .core_pmus()
        .filter_map(|pmu| pmu.caps.get("pmu_name"));
    names.any(|name| name.starts_with("generic_arch"))
}

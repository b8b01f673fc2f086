//! From the name of one event to the way in which it is counted. Nothing here knows of formulas.
//!
//! `syntax` takes a name apart and `registry` resolves it. For an event of a PMU, `search` finds it
//! in the CPU's tables or in sysfs, and `encoder` makes an encoding for each PMU that counts it.

pub(super) mod arm;
mod breakpoint;
pub(super) mod cpu_pattern;
mod encoder;
pub(super) mod encoding;
pub(super) mod error;
pub(super) mod event;
pub(super) mod family;
pub(super) mod generic;
pub(super) mod kernel;
pub(super) mod list;
pub(super) mod modifiers;
pub(super) mod pmu_event;
pub(super) mod pmus;
pub(super) mod registry;
mod remedy;
mod search;
mod spellings;
pub(super) mod syntax;
pub(super) mod synthetic;
pub(super) mod table;
pub(super) mod tables;
mod terms;
pub(super) mod tracepoints;
pub(super) mod uprobe;
pub(super) mod vendor;
pub(super) mod well_known;

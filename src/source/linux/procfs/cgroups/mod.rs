//! Which cgroup a task is in, and what cgroups' own files say of them.

mod hierarchy;
mod ids;
mod membership;
#[cfg(test)]
mod tests;
mod times;

#[cfg(feature = "cli")]
pub(crate) use self::times::cpu_limit;
pub(crate) use self::{
    hierarchy::{Hierarchy, is_missing, open_for_counters},
    ids::CgroupIds,
    membership::{Membership, occupied},
    times::{CgroupUsage, Throttles},
};

//! Thin wrappers of `perf_event_open`, and the decoding of what it returns.

mod attr;
mod deltas;
mod descendants;
mod group;
#[cfg(feature = "cli")]
pub(crate) mod records;
#[cfg(feature = "cli")]
pub(crate) mod ring;
#[cfg(feature = "cli")]
mod timestamps;
mod uprobe;

#[cfg(feature = "cli")]
pub(crate) use self::group::descriptor;
pub(crate) use self::{
    attr::{Attach, leader_attr},
    deltas::{
        CounterDeltas, GroupState, STARVATION_TIMEOUT, core_type_of, estimated_for_task,
        max_read_skew, scaled_to_task,
    },
    descendants::DescendantWatch,
    group::{CounterGroup, Group, GroupError, MAX_MEMBERS, Reading},
    uprobe::open_path,
};

//! A planned group, and the trial that can check one.

use crate::registry::Encoding;

/// An index into `Plan::counters`.
pub(crate) type CounterId = usize;

/// How a group shares its PMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GroupKind {
    /// It needs no hardware counter, so it always runs.
    Software,
    /// It is on a core PMU's counters, and is multiplexed with that PMU's other such groups, if
    /// there are any.
    Multiplexed,
    /// It can be neither joined with others nor sampled, as `slots` with its top-down metrics.
    Standalone,
    /// It is on a package PMU, such as an uncore or `power`.
    Package,
}

/// Counters that are to be opened as one perf event group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GroupPlan {
    pub kind: GroupKind,
    /// The leader first.
    pub members: Vec<CounterId>,
}

/// The kernel's answer to whether events of one PMU fit on its counters together.
pub(crate) trait GroupTrial {
    /// None if it cannot be asked, so that pmtop's own prediction stands.
    fn accepts(&self, events: &[&Encoding]) -> Option<bool>;
}

/// For planning with no kernel to ask.
pub(crate) struct NoTrial;

impl GroupTrial for NoTrial {
    fn accepts(&self, _events: &[&Encoding]) -> Option<bool> {
        None
    }
}

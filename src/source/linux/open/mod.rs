//! From wanted events to counters that are known to open and to run.
//!
//! [`OpenPlan`] tries each event (`trials`), has the events packed into groups that really get the
//! counters (`scheduling`), and notes how each event's value follows from them (`resolver`).
//! Collectors then open its groups as [`Counters`].

#[cfg(feature = "cli")]
mod availability;
mod counters;
mod discovery;
pub(crate) mod errors;
mod plan;
mod resolver;
mod scheduling;
mod task;
#[cfg(test)]
mod tests;
pub(crate) mod trials;

#[cfg(feature = "cli")]
pub(crate) use self::availability::TrialCache;
pub(crate) use self::{
    counters::Counters,
    discovery::discover,
    plan::{OpenPlan, PlanOptions},
    resolver::EventMapping,
    scheduling::MAX_TAKEN,
    task::{TaskMode, TaskOpenError, TaskOpener},
    trials::CountOn,
};

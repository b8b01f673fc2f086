//! Counting on the running Linux kernel.
#![allow(unsafe_code)]

#[cfg(feature = "cli")]
pub(crate) mod launch;

mod accounting;
pub(crate) mod descriptors;
#[cfg(test)]
pub(crate) mod fixtures;
pub(crate) mod group;
mod probe;
mod roots;
pub(crate) mod tracefs;
pub(crate) mod trials;

pub(crate) use self::{probe::probe, roots::Roots, trials::Trials};

//! Counting on the running Linux kernel.
#![allow(unsafe_code)]

#[cfg(feature = "cli")]
pub(crate) mod launch;

//! The nodes by which a row is explained: those of `explain.toml`, of users' files and of vendors.

#[cfg(feature = "cli")]
pub(super) mod build;
mod built_in;
pub(super) mod check;
pub(super) mod definition;
#[cfg(feature = "cli")]
pub(crate) mod tree;

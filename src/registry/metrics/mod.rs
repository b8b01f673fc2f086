//! Metrics, views and users' definitions, on top of `events`.
//!
//! `namespace` says what a name means. `compile` has `build` follow a name or a formula down to its
//! events, which gives a `Quantity`. `registry` puts these together for callers.

mod build;
pub(super) mod built_in;
pub(super) mod catalogue;
mod compile;
pub(super) mod definition;
#[cfg(feature = "cli")]
mod export;
pub(super) mod facts;
pub(super) mod file;
mod file_items;
mod latency;
mod load;
mod namespace;
pub(super) mod nodes;
#[cfg(feature = "cli")]
pub(super) mod presentation;
pub(super) mod quantity;
pub(super) mod recipe;
pub(super) mod registry;
#[cfg(feature = "cli")]
pub(super) mod save;
pub(super) mod selection;
pub(super) mod unit;
pub(super) mod view;

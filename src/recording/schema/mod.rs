//! Format 1 as serde types, and their conversions to and from the program's own.
//!
//! The names and the order of the fields are the released format: add to them, and never rename.
//! Unknown keys are ignored, and each enum has an `Unknown` variant for what a later release adds.

mod count;
mod error;
mod event;
mod line;
mod machine;
mod owner;
mod problem;
mod profile;
mod system;
mod tick;
mod unknown;

pub(super) use self::{
    error::InconsistentTick,
    line::{FORMAT, FormatOnly, StoredHeader, StoredLine},
    owner::{nanoseconds, system_time},
    tick::StoredTick,
};

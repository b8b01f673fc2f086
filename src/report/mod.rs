//! Values as text for people and for programs.

pub(crate) mod batch;
mod csv;
pub(crate) mod doctor;
pub(crate) mod json;
pub(crate) mod list;
pub(crate) mod number;
pub(crate) mod prometheus;
pub(crate) mod stat;

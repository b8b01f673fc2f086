//! Values as text for people and for programs.

pub(crate) mod batch;
pub(crate) mod doctor;
pub(crate) mod json;
pub(crate) mod list;
pub(crate) mod number;
pub(crate) mod prometheus;

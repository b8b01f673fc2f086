//! Themes: the styles of the screen, in the colours that a terminal has.

mod depth;
mod roles;
mod style;

pub(super) use self::{depth::ColorDepth, roles::Theme};

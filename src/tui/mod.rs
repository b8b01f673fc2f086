//! The screen.

mod canvas;
mod keymap;
pub(crate) mod terminal;
pub(crate) mod theme;
mod widgets;

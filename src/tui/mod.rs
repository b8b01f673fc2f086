//! The screen: `app` is its state, `layout` its geometry, and `panels` draw it on a `terminal`.

pub(crate) mod app;
mod canvas;
mod keymap;
mod layout;
mod panels;
pub(crate) mod runtime;
pub(crate) mod terminal;
pub(crate) mod theme;
mod widgets;

#[cfg(test)]
mod tests;

pub(crate) use self::panels::draw;

//! The screen.
//!
//! `app` routes input to `pages`, which change the shared `state` and draw with `widgets` on a
//! `canvas`. None of these does I/O or reads a clock: they ask for an `Effect` instead. `runtime`
//! has the threads and carries the effects out, with the help of `lookup` and `terminal`.

mod app;
mod canvas;
mod keymap;
mod layout;
mod lookup;
mod pages;
pub(crate) mod runtime;
mod state;
mod terminal;
mod theme;
mod widgets;

#[cfg(test)]
mod tests;

//! The terminal, behind the trait `Console`.

mod console;
mod painter;
mod tty;

pub(super) use self::{
    console::Console,
    tty::{Terminal, has_hung_up, wait_for_hang_up},
};

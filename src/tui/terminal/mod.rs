//! The terminal, behind the trait `Console`.

mod console;
mod input;
mod painter;
mod tty;

pub(super) use self::{
    console::Console,
    input::{InputDecoder, TerminalInput},
    tty::{Terminal, open_keyboard, restore_stalled, wait_for_hang_up},
};

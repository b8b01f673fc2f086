//! The screen's I/O: one loop that handles events, carries out effects and draws, and the threads
//! that feed it.

mod channel;
mod checkpoints;
mod counting;
mod event;
mod event_loop;
mod launched;
mod look;
mod playing;
mod recorder;
mod replay;
mod scanning;
mod start;
#[cfg(test)]
mod tests;
mod threads;
mod transcript;

pub(crate) use self::{look::LookOptions, start::run};

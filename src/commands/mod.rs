//! The commands: each has its flags, and wires a session to an output.

pub(crate) mod check;
pub(crate) mod compare;
pub(crate) mod doctor;
pub(crate) mod explain;
pub(crate) mod import;
pub(crate) mod list;
pub(crate) mod manual;
mod progress;
pub(crate) mod record;
pub(crate) mod replay;
pub(crate) mod serve;
pub(crate) mod stat;
pub(crate) mod watch;
mod width;

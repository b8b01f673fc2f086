//! Thin wrappers of the `bpf` system call. Nothing is pinned, so all of it goes with its descriptors,
//! however pmtop ends.

mod btf;
mod map;
mod object;
mod program;
pub(crate) mod programs;
mod syscall;
mod wakeup_ring;

pub(crate) use self::{
    map::{Map, MapSize},
    object::RelocatedObject,
    program::{Link, LoadedProgram},
    wakeup_ring::WakeupRing,
};

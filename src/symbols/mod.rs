//! From addresses to functions, source lines and callers.
//!
//! The files that are read here belong to other users, and may be damaged or huge. None is mapped,
//! since its owner could truncate it, and every read has a limit.

mod demangle;
mod elf;
mod kallsyms;
mod lines;
mod perf_map;
mod table;
mod unwind;

pub(crate) use self::{
    demangle::demangled,
    elf::{ElfSymbols, build_id},
    kallsyms::KernelSymbols,
    lines::SourceLines,
    perf_map::PerfMap,
    unwind::{SpaceUnwinder, StackWalk, USER_REGISTERS, UnwindCache, UnwindTables},
};

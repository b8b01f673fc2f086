//! A loaded BPF program, and the ways to run it.

use std::{
    ffi::CStr,
    os::fd::{AsRawFd, OwnedFd},
};

use aya_obj::generated::{bpf_attach_type, bpf_cmd, bpf_insn, bpf_prog_type};
use rustix::io::Errno;

use super::syscall;

const BPF_F_TEST_RUN_ON_CPU: u32 = 1;

/// What runs a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    /// The tracepoint of this name, with typed arguments.
    Tracepoint(&'static str),
    /// [`LoadedProgram::visit_tasks`].
    TaskIterator,
    /// [`LoadedProgram::run`].
    Caller,
}

/// A program that the verifier has accepted.
#[derive(Debug)]
pub(crate) struct LoadedProgram(OwnedFd);

/// Keeps a program on its tracepoint.
#[derive(Debug)]
pub(crate) struct Link {
    _descriptor: OwnedFd,
}

impl LoadedProgram {
    /// `btf_id` is the hook's in the kernel's BTF.
    pub(super) fn load(
        name: &str,
        instructions: &[bpf_insn],
        licence: &CStr,
        hook: Hook,
        btf_id: u32,
    ) -> Result<Self, Errno> {
        let (kind, attachment) = match hook {
            Hook::Tracepoint(_) => (
                bpf_prog_type::BPF_PROG_TYPE_TRACING,
                bpf_attach_type::BPF_TRACE_RAW_TP as u32,
            ),
            Hook::TaskIterator => (
                bpf_prog_type::BPF_PROG_TYPE_TRACING,
                bpf_attach_type::BPF_TRACE_ITER as u32,
            ),
            Hook::Caller => (bpf_prog_type::BPF_PROG_TYPE_RAW_TRACEPOINT, 0),
        };
        let mut attr = syscall::blank();
        attr.__bindgen_anon_3.prog_type = kind as u32;
        attr.__bindgen_anon_3.expected_attach_type = attachment;
        attr.__bindgen_anon_3.attach_btf_id = btf_id;
        attr.__bindgen_anon_3.insns = instructions.as_ptr() as u64;
        attr.__bindgen_anon_3.insn_cnt = instructions.len() as u32;
        attr.__bindgen_anon_3.license = licence.as_ptr() as u64;
        attr.__bindgen_anon_3.prog_name = syscall::listed_name(name);
        loop {
            // SAFETY: the kernel reads `insn_cnt` instructions, and a string that ends in a zero.
            match unsafe { syscall::open(bpf_cmd::BPF_PROG_LOAD, &mut attr) } {
                // The verifier gives up when a signal is pending.
                Err(Errno::AGAIN) => {}
                outcome => return outcome.map(Self),
            }
        }
    }

    /// Puts it on the tracepoint for which it was loaded.
    pub fn attach(&self) -> Result<Link, Errno> {
        let mut attr = syscall::blank();
        attr.raw_tracepoint.prog_fd = self.0.as_raw_fd() as u32;
        // SAFETY: there is no address among the attributes.
        let link = unsafe { syscall::open(bpf_cmd::BPF_RAW_TRACEPOINT_OPEN, &mut attr) };
        Ok(Link { _descriptor: link? })
    }

    /// Runs it once, and returns its result. On another CPU it runs in an interrupt.
    pub fn run(&self, arguments: &[u64], cpu: Option<u32>) -> Result<u32, Errno> {
        let mut attr = syscall::blank();
        attr.test.prog_fd = self.0.as_raw_fd() as u32;
        attr.test.ctx_in = arguments.as_ptr() as u64;
        attr.test.ctx_size_in = size_of_val(arguments) as u32;
        if let Some(cpu) = cpu {
            attr.test.flags = BPF_F_TEST_RUN_ON_CPU;
            attr.test.cpu = cpu;
        }
        // SAFETY: the kernel reads the arguments. All fields of the union are integers.
        unsafe {
            syscall::call(bpf_cmd::BPF_PROG_TEST_RUN, &mut attr)?;
            Ok(attr.test.retval)
        }
    }

    /// Runs it once for every task.
    pub fn visit_tasks(&self) -> Result<(), Errno> {
        let mut attr = syscall::blank();
        attr.link_create.__bindgen_anon_1.prog_fd = self.0.as_raw_fd() as u32;
        attr.link_create.attach_type = bpf_attach_type::BPF_TRACE_ITER as u32;
        // SAFETY: there is no address among the attributes.
        let link = unsafe { syscall::open(bpf_cmd::BPF_LINK_CREATE, &mut attr)? };
        let mut attr = syscall::blank();
        attr.iter_create.link_fd = link.as_raw_fd() as u32;
        // SAFETY: as above.
        let iterator = unsafe { syscall::open(bpf_cmd::BPF_ITER_CREATE, &mut attr)? };
        loop {
            match rustix::io::read(&iterator, &mut [0; 1]) {
                // The kernel pauses after a million tasks.
                Err(Errno::AGAIN) => {}
                outcome => return outcome.map(drop),
            }
        }
    }
}

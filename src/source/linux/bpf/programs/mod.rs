//! The compiled form of `sums.bpf.c`, relocated once for the running kernel.

pub(crate) mod layout;

use std::sync::OnceLock;

use rustix::io::Errno;

use super::{object::RelocatedObject, program::Hook};
use crate::{problem::BpfObstacle, source::linux::host::Host};

/// The place of the system call's number in `struct pt_regs`: `orig_ax`, or `syscallno`.
pub(crate) const SYSCALL_OFFSET: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(120)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(280)
} else {
    None
};

const PROGRAMS: [(&str, Hook); 9] = [
    ("on_switch", Hook::Tracepoint("sched_switch")),
    ("on_wakeup", Hook::Tracepoint("sched_wakeup")),
    ("on_fork", Hook::Tracepoint("sched_process_fork")),
    ("on_rename", Hook::Tracepoint("task_rename")),
    ("on_mkdir", Hook::Tracepoint("cgroup_mkdir")),
    ("visit_present", Hook::TaskIterator),
    ("add_member", Hook::Caller),
    ("flush", Hook::Caller),
    ("time_since_wakeup", Hook::Caller),
];

/// Bytes with the alignment that the parser of ELF files needs.
#[repr(C, align(8))]
struct Aligned<Bytes: ?Sized>(Bytes);

static OBJECT: &Aligned<[u8]> = &Aligned(*include_bytes!("sums.bpf.o"));

/// The object, unless something is known to keep it from running.
pub(crate) fn relocated(host: &Host) -> Result<&'static RelocatedObject, BpfObstacle> {
    static RELOCATED: OnceLock<Result<RelocatedObject, BpfObstacle>> = OnceLock::new();
    if let Some(obstacle) = BpfObstacle::of_access(&host.machine.access) {
        return Err(obstacle);
    }
    if SYSCALL_OFFSET.is_none() {
        return Err(BpfObstacle::Architecture);
    }
    let btf = host.roots.sys.join("kernel/btf/vmlinux");
    if !btf.exists() {
        return Err(BpfObstacle::NoBtf);
    }
    let relocated = RELOCATED.get_or_init(|| RelocatedObject::new(&OBJECT.0, &PROGRAMS, &btf));
    relocated.as_ref().map_err(|obstacle| *obstacle)
}

/// The obstacle for which the `bpf` system call has failed.
pub(crate) fn refused(errno: Errno) -> BpfObstacle {
    match errno {
        Errno::PERM | Errno::NOSYS => BpfObstacle::Forbidden,
        // The verifier's answers to a field or a helper that the kernel lacks.
        Errno::INVAL | Errno::ACCESS => BpfObstacle::UnknownKernel,
        _ => BpfObstacle::Failed(errno),
    }
}

//! This process's privileges and confinement.

use std::fs;

use crate::{
    machine::Access,
    source::linux::roots::{Roots, field, parsed, text},
};

const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;
const CAP_BPF: u32 = 39;
/// The kernel gives its first namespaces fixed inode numbers.
const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";
const FIRST_USER_NAMESPACE: &str = "user:[4026531837]";

pub(super) fn read(roots: &Roots) -> Access {
    let status = text(roots.proc.join("self/status")).unwrap_or_default();
    let capabilities = field(&status, "CapEff").and_then(|mask| u64::from_str_radix(mask, 16).ok());
    let capabilities = capabilities.unwrap_or(0);
    Access {
        uid: rustix::process::geteuid().as_raw(),
        paranoid: parsed(roots.proc.join("sys/kernel/perf_event_paranoid")),
        cap_perfmon: capabilities & 1 << CAP_PERFMON != 0,
        cap_bpf: capabilities & 1 << CAP_BPF != 0,
        cap_sys_admin: capabilities & 1 << CAP_SYS_ADMIN != 0,
        predates_cap_perfmon: parsed::<u32>(roots.proc.join("sys/kernel/cap_last_cap"))
            .is_some_and(|last| last < CAP_PERFMON),
        user_namespace: has_left(roots, "user", FIRST_USER_NAMESPACE),
        pid_namespace: has_left(roots, "pid", FIRST_PID_NAMESPACE),
        seccomp: field(&status, "Seccomp").is_some_and(|mode| mode != "0"),
    }
}

/// Whether this process is in another namespace of this kind than the kernel's first.
fn has_left(roots: &Roots, kind: &str, first: &str) -> bool {
    let link = fs::read_link(roots.proc.join("self/ns").join(kind));
    link.is_ok_and(|link| link.as_os_str() != first)
}

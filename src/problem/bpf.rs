//! Why the BPF collector is not used, and what would allow it.

use rustix::io::Errno;

use super::wording::{Wording, cause, remedied};
use crate::machine::Access;

/// What keeps the BPF collector from running, or from being the choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BpfObstacle {
    Unprivileged,
    UserNamespace,
    PidNamespace,
    /// The system call is refused although the capabilities are there.
    Forbidden,
    Architecture,
    NoBtf,
    /// The kernel lacks a field, a helper or a tracepoint.
    UnknownKernel,
    /// The hook would run on CPUs that are isolated, or that were not asked for.
    OtherCpus,
    /// A uprobe or a breakpoint is wanted for some processes only.
    Probes,
    LongName,
    Label,
    /// With the most that it reads.
    TooManyCounters(usize),
    Failed(Errno),
}

impl BpfObstacle {
    /// The one that follows from this process's privileges and namespaces.
    pub fn of_access(access: &Access) -> Option<Self> {
        if access.user_namespace {
            Some(Self::UserNamespace)
        } else if !(access.cap_sys_admin || (access.cap_bpf && access.cap_perfmon)) {
            Some(Self::Unprivileged)
        } else if access.pid_namespace {
            Some(Self::PidNamespace)
        } else {
            None
        }
    }

    pub fn is_denial(self) -> bool {
        matches!(
            self,
            Self::Unprivileged | Self::UserNamespace | Self::Forbidden
        )
    }

    pub(super) fn wording(self) -> Wording {
        match self {
            Self::Unprivileged => remedied(
                "BPF needs the capabilities cap_bpf and cap_perfmon",
                "run with sudo",
            )
            .or("sudo setcap cap_bpf,cap_perfmon+ep $(which pmtop)"),
            Self::UserNamespace => remedied(
                "BPF is not allowed in a user namespace",
                "run as root on the host",
            ),
            Self::PidNamespace => remedied(
                "BPF sees tasks by other ids than this PID namespace has",
                "run in the host's namespace (--pid=host, hostPID)",
            ),
            Self::Forbidden => remedied(
                "the bpf system call is refused, as by seccomp, lockdown or SELinux",
                "allow it in that policy",
            ),
            Self::Architecture => cause("the BPF programs are for x86-64 and arm64 only"),
            Self::NoBtf => remedied(
                "BPF needs /sys/kernel/btf/vmlinux, which cannot be read",
                "use a kernel built with CONFIG_DEBUG_INFO_BTF",
            ),
            Self::UnknownKernel => remedied(
                "this kernel does not accept pmtop's BPF programs",
                "use Linux 5.14 or later, built with CONFIG_BPF_EVENTS and CONFIG_SCHED_INFO",
            ),
            Self::OtherCpus => remedied(
                "BPF would also run on CPUs that are isolated or left out",
                "--collector bpf allows that",
            ),
            Self::Probes => remedied(
                "under BPF a uprobe or breakpoint would hit every process, and not only the watched",
                "leave out that event",
            ),
            Self::LongName => {
                remedied("BPF follows names of at most 15 bytes", "give the first 15")
            }
            Self::Label => remedied("BPF cannot follow a label", "give a name or a PID"),
            Self::TooManyCounters(most) => remedied(
                format!("BPF reads at most {most} counters on a CPU"),
                "count fewer events",
            ),
            Self::Failed(errno) => cause(format!("BPF cannot be set up: {errno}")),
        }
    }
}

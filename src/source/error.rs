//! Why a target cannot be watched at all.

use crate::{machine::CpuSet, problem::Problem};

/// A target that does not exist. What merely cannot be counted is a `Problem` in the ticks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum OpenError {
    #[cfg_attr(target_os = "linux", allow(dead_code))]
    #[error(
        "{}; here pmtop can replay, list --cpuid and check",
        Problem::NeedsLinux
    )]
    NeedsLinux,
    #[error("the list of CPUs is empty; choose from {online}")]
    NoCpus { online: CpuSet },
    #[error("CPU {missing} is not online; choose from {online}")]
    OfflineCpus { missing: CpuSet, online: CpuSet },
    #[error("there is no process {0}; find its id with ps or pgrep")]
    NoProcess(u32),
    #[error("there is no thread {0}; find its id with ps -L")]
    NoThread(u32),
    #[error(
        "there is no cgroup {0}; pmtop --by cgroup --format csv -n 1 lists those that are busy"
    )]
    NoCgroup(String),
    #[error("process {0} cannot be seen: {why}", why = Problem::HiddenProcesses)]
    HiddenProcess(u32),
    #[error("{tid} is a thread of process {pid}; watch {pid} instead")]
    NotAProcess { tid: u32, pid: u32 },
    #[error(
        "/proc is missing, or shows another PID namespace; mount this namespace's own, as unshare \
         --mount-proc does"
    )]
    NoProcfs,
    #[error("--collector {0} cannot run: {1}")]
    Collector(&'static str, Box<Problem>),
    #[error("--collector threads counts only some processes; add -p, --follow or -- COMMAND")]
    CollectorOfProcesses,
    #[error("--collector {0} counts the whole machine; for some processes use bpf or threads")]
    CollectorOfMachine(&'static str),
}

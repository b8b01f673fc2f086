//! Why something cannot be counted, and the smallest change that helps.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Access, CpuSet, Machine};
use crate::value::Absence;

/// A lack and its remedy, each a lower-case phrase with no full stop.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Problem {
    pub absence: Absence,
    pub cause: String,
    pub remedy: Option<String>,
}

impl Problem {
    pub fn new(absence: Absence, cause: impl Into<String>) -> Self {
        Self {
            absence,
            cause: cause.into(),
            remedy: None,
        }
    }

    pub fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(Absence::Unsupported, cause)
    }

    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self {
            remedy: Some(remedy.into()),
            ..self
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)?;
        self.remedy
            .as_ref()
            .map_or(Ok(()), |remedy| write!(out, "; {remedy}"))
    }
}

/// What the kernel was asked to allow, in rising order of privilege.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Privilege {
    OwnTasks,
    KernelMode,
    /// An event that sees more than its own task, as one with Intel's `any` does.
    WiderEvent,
    WholeCpus,
    /// No paranoid level allows this: other users' tasks, and probes.
    Capability,
}

impl Privilege {
    fn highest_paranoid_level(self) -> Option<i32> {
        match self {
            Self::OwnTasks => Some(2),
            Self::KernelMode => Some(1),
            Self::WiderEvent | Self::WholeCpus => Some(0),
            Self::Capability => None,
        }
    }

    fn subject(self) -> &'static str {
        match self {
            Self::OwnTasks => "all counting",
            Self::KernelMode => "counting in kernel mode",
            Self::WiderEvent => "an event that also counts other tasks",
            Self::WholeCpus => "counting whole CPUs and other users' tasks",
            Self::Capability => "this",
        }
    }
}

/// The last of a list of remedies, where the kernel has the capability.
fn or_setcap(access: &Access) -> &'static str {
    if access.predates_cap_perfmon {
        ""
    } else {
        ", or: sudo setcap cap_perfmon+ep $(which pmtop)"
    }
}

/// The least capability that allows counting, as container runtimes spell it.
fn capability(access: &Access) -> &'static str {
    if access.predates_cap_perfmon {
        "SYS_ADMIN"
    } else {
        "PERFMON"
    }
}

/// The kernel answered EACCES.
pub(crate) fn denied(machine: &Machine, wanted: Privilege) -> Problem {
    let access = &machine.access;
    let problem = |cause: String| Problem::new(Absence::PermissionDenied, cause);
    let level = access.paranoid.unwrap_or(2);
    let capable = !access.user_namespace && (access.cap_sys_admin || access.cap_perfmon);
    // Debian's and Ubuntu's kernels test for CAP_SYS_ADMIN at their own levels above 2.
    let above_mainline = level > 2 && (access.user_namespace || !access.cap_sys_admin);
    let Some(enough) = wanted.highest_paranoid_level() else {
        return problem("this needs root's privileges".to_owned()).with_remedy("run with sudo");
    };
    if level <= enough || (capable && !above_mainline) {
        return problem(
            "a security module such as SELinux or lockdown forbids counting".to_owned(),
        )
        .with_remedy("allow perf_event in its policy; the kernel log names the rule");
    }
    let sysctl = format!("sysctl kernel.perf_event_paranoid={enough}");
    let remedy = if access.user_namespace {
        format!("root in a user namespace does not help: on the host, run {sysctl}")
    } else if access.uid == 0 {
        let name = capability(access);
        format!("give this container CAP_{name} (--cap-add {name}), or on the host run {sysctl}")
    } else if above_mainline && !access.predates_cap_perfmon {
        format!("run with sudo, or: sudo {sysctl} (cap_perfmon alone may not pass level {level})")
    } else {
        format!("run with sudo, or: sudo {sysctl}{}", or_setcap(access))
    };
    problem(format!(
        "perf_event_paranoid is {level}, which forbids {}",
        wanted.subject()
    ))
    .with_remedy(remedy)
}

/// The kernel refused a task that this user could not trace either.
pub(crate) fn foreign_task(machine: &Machine, pid: u32) -> Problem {
    Problem::new(
        Absence::PermissionDenied,
        format!("process {pid} belongs to another user, or is not dumpable"),
    )
    .with_remedy(format!("run with sudo{}", or_setcap(&machine.access)))
}

pub(crate) fn privileged_exec() -> Problem {
    Problem::new(
        Absence::PermissionDenied,
        "the kernel stops counting a program that gains privileges, as sudo does",
    )
    .with_remedy("put sudo before pmtop instead")
}

/// The call itself was answered with EPERM or ENOSYS.
pub(crate) fn call_blocked(machine: &Machine) -> Problem {
    if machine.access.paranoid.is_none() && !machine.access.seccomp {
        return Problem::unsupported(
            "this kernel, or the sandbox that stands in for it, has no perf events",
        )
        .with_remedy("root would not help: it takes a kernel with CONFIG_PERF_EVENTS");
    }
    Problem::new(
        Absence::PermissionDenied,
        "the container or sandbox blocks perf_event_open",
    )
    .with_remedy(format!(
        "allow it in the seccomp profile; with Docker or Podman, --cap-add {}",
        capability(&machine.access)
    ))
}

pub(crate) fn no_pmu(machine: &Machine) -> Problem {
    if machine.hypervisor.is_some() {
        Problem::unsupported("no hardware counters in this virtual machine").with_remedy(
            "root would not help: turn on its virtual PMU (QEMU: -cpu host,pmu=on), or use a metal instance",
        )
    } else {
        Problem::unsupported("the kernel found no hardware counters on this CPU").with_remedy(
            "root would not help: it takes a kernel that knows the CPU; see dmesg | grep -i pmu",
        )
    }
}

pub(crate) fn out_of_descriptors(what: &str) -> Problem {
    Problem::new(
        Absence::NotCounted,
        format!("the limit on open files leaves {what} uncovered"),
    )
    .with_remedy("raise it (ulimit -n), or show fewer columns")
}

pub(crate) fn counters_taken(machine: &Machine) -> Problem {
    let problem = Problem::new(
        Absence::NotCounted,
        "another program is using the hardware counters",
    );
    if machine.nmi_watchdog {
        problem.with_remedy("stop it, or free one with: sudo sysctl kernel.nmi_watchdog=0")
    } else {
        problem.with_remedy("stop it for exact counts")
    }
}

/// A count of whole sockets would interrupt CPUs that were not asked for.
pub(crate) fn read_elsewhere(readers: &CpuSet) -> Problem {
    Problem::new(
        Absence::NotCounted,
        format!("it is read on CPU {readers}, which is left alone"),
    )
    .with_remedy("name that with -C")
}

pub(crate) fn guests_excluded() -> Problem {
    Problem::new(
        Absence::NotCounted,
        "hardware counts leave out what runs in virtual machines, to which KVM has given the PMU",
    )
    .with_remedy("count inside them")
}

pub(crate) fn pid_namespace() -> Problem {
    Problem::unsupported("tasks outside this PID namespace cannot be seen or told from idle time")
        .with_remedy("run in the host's namespace (--pid=host, hostPID)")
}

pub(crate) fn shared_samples() -> Problem {
    Problem::new(
        Absence::NotCounted,
        "another program samples context switches, and this kernel then numbers tasks as that \
         program's PID namespace does",
    )
    .with_remedy("stop it, or watch one process with -p")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn as_user(paranoid: i32) -> Machine {
        let access = Access {
            uid: 1000,
            paranoid: Some(paranoid),
            ..Access::default()
        };
        Machine {
            access,
            ..Machine::default()
        }
    }

    #[test]
    fn a_denial_gives_the_level_and_the_smallest_change() {
        for (level, wanted, enough) in [
            (4, Privilege::OwnTasks, 2),
            (3, Privilege::OwnTasks, 2),
            (2, Privilege::KernelMode, 1),
            (1, Privilege::WholeCpus, 0),
        ] {
            let message = denied(&as_user(level), wanted).to_string();
            assert!(
                message.contains(&format!("perf_event_paranoid is {level}")),
                "{message}"
            );
            assert!(
                message.contains(&format!("perf_event_paranoid={enough}")),
                "{message}"
            );
            assert_eq!(message.contains("setcap"), level <= 2, "{message}");
        }
    }

    #[test]
    fn a_denial_that_the_level_does_not_explain_is_not_blamed_on_it() {
        let message = denied(&as_user(-1), Privilege::WholeCpus).to_string();
        assert!(message.contains("security module") && !message.contains("paranoid"));
    }

    #[test]
    fn a_kernel_without_cap_perfmon_gets_other_remedies() {
        for (uid, level) in [(1000, 2), (1000, 3), (0, 2)] {
            let mut machine = as_user(level);
            machine.access.uid = uid;
            machine.access.seccomp = true;
            machine.access.predates_cap_perfmon = true;
            for problem in [
                denied(&machine, Privilege::WholeCpus),
                foreign_task(&machine, 1),
                call_blocked(&machine),
            ] {
                let remedy = problem.remedy.unwrap().to_lowercase();
                assert!(!remedy.contains("perfmon"), "{remedy}");
                assert!(
                    remedy.contains("sudo") || remedy.contains("sys_admin"),
                    "{remedy}"
                );
            }
        }
    }

    #[test]
    fn root_in_a_container_is_not_told_to_use_sudo() {
        let mut machine = as_user(2);
        machine.access.uid = 0;
        assert!(
            !denied(&machine, Privilege::WholeCpus)
                .to_string()
                .contains("sudo")
        );
        machine.access.user_namespace = true;
        machine.access.cap_sys_admin = true;
        assert!(
            denied(&machine, Privilege::WholeCpus)
                .to_string()
                .contains("user namespace")
        );
    }
}

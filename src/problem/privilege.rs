//! What to say when the kernel denies counting: the rule that forbids it, and the smallest change
//! that helps.

use super::wording::{Wording, remedied};
use crate::machine::Access;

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

/// Adds the remedy of a file capability, where the kernel has it.
fn or_setcap(wording: Wording, access: &Access) -> Wording {
    if access.predates_cap_perfmon {
        wording
    } else {
        wording.or("sudo setcap cap_perfmon+ep $(which pmtop)")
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

pub(super) fn denied(access: &Access, wanted: Privilege) -> Wording {
    let level = access.paranoid.unwrap_or(2);
    let capable = !access.user_namespace && (access.cap_sys_admin || access.cap_perfmon);
    // Debian's and Ubuntu's kernels test for CAP_SYS_ADMIN at their own levels above 2.
    let above_mainline = level > 2 && (access.user_namespace || !access.cap_sys_admin);
    let Some(enough) = wanted.highest_paranoid_level() else {
        return remedied("this needs root's privileges", "run with sudo");
    };
    if level <= enough || (capable && !above_mainline) {
        return remedied(
            "a security module such as SELinux or lockdown forbids counting",
            "allow perf_event in its policy; the kernel log names the rule",
        );
    }
    let cause = format!(
        "perf_event_paranoid is {level}, which forbids {}",
        wanted.subject()
    );
    let sysctl = format!("sysctl kernel.perf_event_paranoid={enough}");
    if access.user_namespace {
        let remedy = format!("root in a user namespace does not help: on the host, run {sysctl}");
        remedied(cause, remedy)
    } else if access.uid == 0 {
        let name = capability(access);
        let remedy = format!(
            "give this container CAP_{name} (--cap-add {name}), or on the host run {sysctl}"
        );
        remedied(cause, remedy)
    } else if above_mainline && !access.predates_cap_perfmon {
        remedied(cause, "run with sudo").or(format!(
            "sudo {sysctl} (cap_perfmon alone may not pass level {level})"
        ))
    } else {
        or_setcap(
            remedied(cause, "run with sudo").or(format!("sudo {sysctl}")),
            access,
        )
    }
}

pub(super) fn foreign_task(access: &Access, pid: u32) -> Wording {
    let cause = format!("process {pid} belongs to another user, or is not dumpable");
    or_setcap(remedied(cause, "run with sudo"), access)
}

pub(super) fn syscall_blocked(access: &Access) -> Wording {
    let name = capability(access);
    remedied(
        "the container or sandbox blocks perf_event_open",
        format!("allow it in the seccomp profile; with Docker or Podman, --cap-add {name}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn as_user(paranoid: i32) -> Access {
        Access {
            uid: 1000,
            paranoid: Some(paranoid),
            ..Access::default()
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
            let Wording { cause, remedies } = denied(&as_user(level), wanted);
            let remedies = remedies.concat();
            assert!(
                cause.contains(&format!("perf_event_paranoid is {level}")),
                "{cause}"
            );
            assert!(
                remedies.contains(&format!("perf_event_paranoid={enough}")),
                "{remedies}"
            );
            assert_eq!(remedies.contains("setcap"), level <= 2, "{remedies}");
        }
    }

    #[test]
    fn a_denial_that_the_level_does_not_explain_is_not_blamed_on_it() {
        let Wording { cause, remedies } = denied(&as_user(-1), Privilege::WholeCpus);
        assert!(cause.contains("security module"));
        assert!(!(cause + &remedies.concat()).contains("paranoid"));
    }

    #[test]
    fn a_kernel_without_cap_perfmon_gets_other_remedies() {
        for (uid, level) in [(1000, 2), (1000, 3), (0, 2)] {
            let access = Access {
                uid,
                predates_cap_perfmon: true,
                ..as_user(level)
            };
            for wording in [
                denied(&access, Privilege::WholeCpus),
                foreign_task(&access, 1),
                syscall_blocked(&access),
            ] {
                let remedy = wording.remedies.concat().to_lowercase();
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
        let remedy = |access: &Access| denied(access, Privilege::WholeCpus).remedies.concat();
        let mut access = Access {
            uid: 0,
            ..as_user(2)
        };
        assert!(!remedy(&access).contains("sudo"));
        access.user_namespace = true;
        access.cap_sys_admin = true;
        assert!(remedy(&access).contains("user namespace"));
    }
}

//! What containers and hardened services hide in `/proc`, or put in its place.

use procfs::process::MountInfo;

use super::{mounts, reader::Procfs};
use crate::{
    machine::Access,
    problem::Problem,
    source::linux::roots::{Roots, field, text},
};

const CAP_SYS_PTRACE: u32 = 19;

/// Why a table of the whole machine lacks tasks or CPUs' times, or shows others than the machine's.
pub(crate) fn limits_of_view(roots: &Roots, access: &Access, with_tasks: bool) -> Vec<Problem> {
    let mounts = mounts::read(roots);
    let mut limits = Vec::new();
    if with_tasks {
        if !Procfs::new(roots).is_usable() {
            limits.push(Problem::ForeignProc);
        }
        if access.pid_namespace {
            limits.push(Problem::PidNamespace);
        }
        let proc = mounts.iter().rfind(|it| it.mount_point == roots.proc);
        if proc.is_some_and(|proc| hides_processes(roots, proc)) {
            limits.push(Problem::HiddenProcesses);
        }
    }
    let stat = roots.proc.join("stat");
    if mounts.iter().any(|it| it.mount_point == stat) {
        limits.push(Problem::RewrittenProc);
    } else if !mounts.is_empty() && !stat.exists() {
        limits.push(Problem::ProcSubset);
    }
    limits
}

/// Whether the mount has `hidepid`, and neither a capability nor its `gid` exempts this process.
fn hides_processes(roots: &Roots, proc: &MountInfo) -> bool {
    let Some(Some(level)) = proc.super_options.get("hidepid") else {
        return false;
    };
    let status = text(roots.proc.join("self/status")).unwrap_or_default();
    let capabilities = field(&status, "CapEff").and_then(|it| u64::from_str_radix(it, 16).ok());
    if capabilities.is_some_and(|mask| mask >> CAP_SYS_PTRACE & 1 == 1) {
        return false;
    }
    let exempt = proc.super_options.get("gid").and_then(Option::as_deref);
    let groups = ["Gid", "Groups"].map(|key| field(&status, key).unwrap_or_default());
    let mut groups = groups.iter().flat_map(|list| list.split_whitespace());
    level == "ptraceable" || !groups.any(|group| group == exempt.unwrap_or("0"))
}

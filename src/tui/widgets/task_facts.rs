//! Who a task is, in words: its command line, its parents, and how and where it may run.

use crate::{
    model::cgroup,
    registry::Unit,
    report::number,
    source::{Process, TaskStatus},
};

/// Each fact with its heading. Without a `status` there is only what ticks hold.
pub(crate) fn of(process: &Process, status: Option<&TaskStatus>) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    if let Some(command) = &process.invocation.command {
        facts.push(("command", command.text()));
    }
    if let Some(status) = status.filter(|it| !it.ancestors.is_empty()) {
        let ancestors = status.ancestors.iter();
        let names = Vec::from_iter(ancestors.map(|(pid, label)| format!("{label} {pid}")));
        facts.push(("parents", names.join(" ‹ ")));
    } else if let Some(ppid @ 1..) = process.invocation.ppid {
        facts.push(("parent", format!("PID {ppid}")));
    }
    let path = status.and_then(|it| it.cgroup.as_ref());
    if let Some(path) = path.or(process.cgroup.as_ref()) {
        let mut parts = vec![cgroup::readable(path)];
        parts.extend(status.map(limits));
        if parts[0] != path.trim_start_matches('/') && parts[0] != **path {
            parts.push(path.to_string());
        }
        facts.push(("cgroup", parts.join(" · ")));
    }
    if let Some(status) = status {
        let mut parts = vec![state(status.state), format!("nice {}", status.nice)];
        parts.extend(
            status
                .affinity
                .iter()
                .map(|cpus| format!("may run on CPUs {cpus}")),
        );
        facts.push(("now", parts.join(" · ")));
    }
    facts
}

fn limits(status: &TaskStatus) -> String {
    let mut limits = Vec::new();
    if let Some(cpus) = status.limits.cpus {
        limits.push(cgroup::cpu_limit(cpus));
    }
    if let Some(bytes) = status.limits.memory_bytes {
        limits.push(format!(
            "{} of memory",
            number::figure(bytes, &Unit::named("B"))
        ));
    }
    if limits.is_empty() {
        return "no limit on CPU or memory in sight".to_owned();
    }
    format!("limited to {}", limits.join(" and "))
}

fn state(letter: char) -> String {
    let word = match letter {
        'R' => "running",
        'S' => "sleeping",
        'D' => "in uninterruptible sleep",
        'T' | 't' => "stopped",
        'Z' | 'X' => "ended",
        'I' => "idle",
        _ => "state",
    };
    format!("{word} ({letter})")
}

//! The doctor's findings that are neither good nor bad: what the machine is.

use std::collections::BTreeSet;

use crate::{
    machine::{Cpu, Machine, PmuKind},
    problem::Finding,
};

pub(super) fn facts(machine: &Machine) -> Vec<Finding> {
    let access = &machine.access;
    let virtualisation = match machine.hypervisor.as_deref() {
        None => "none found".to_owned(),
        Some("unknown") => "a virtual machine".to_owned(),
        Some(name) => format!("a virtual machine under {name}"),
    };
    let paranoid = match access.paranoid {
        Some(level) => level.to_string(),
        None => "no such setting".to_owned(),
    };
    let capabilities = [
        (access.cap_perfmon, "cap_perfmon"),
        (access.cap_bpf, "cap_bpf"),
        (access.cap_sys_admin, "cap_sys_admin"),
    ];
    let sandbox = [
        (access.seccomp, "a seccomp filter"),
        (access.user_namespace, "a user namespace"),
        (access.pid_namespace, "a PID namespace"),
    ];
    let watchdog = if machine.nmi_watchdog {
        "on, and holds a counter; sudo sysctl kernel.nmi_watchdog=0 frees it"
    } else {
        "off"
    };
    vec![
        Finding::fact("cpu", cpu(machine)),
        Finding::fact("topology", topology(machine)),
        Finding::fact("smt", if machine.smt { "on" } else { "off" }),
        Finding::fact(
            "kernel",
            machine.kernel.split(' ').next().unwrap_or_default(),
        ),
        Finding::fact("virtualisation", virtualisation),
        Finding::fact("pmus", pmu_names(machine)),
        Finding::fact("paranoid", paranoid),
        Finding::fact(
            "capabilities",
            list(&capabilities, "neither cap_perfmon nor cap_sys_admin"),
        ),
        Finding::fact("sandbox", list(&sandbox, "none found")),
        Finding::fact("watchdog", watchdog),
    ]
}

/// The items that hold, or `none`.
fn list(items: &[(bool, &str)], none: &str) -> String {
    let held: Vec<&str> = items.iter().filter(|it| it.0).map(|it| it.1).collect();
    if held.is_empty() {
        none.to_owned()
    } else {
        held.join(", ")
    }
}

fn cpu(machine: &Machine) -> String {
    match (&machine.cpu_model, &machine.cpu_id) {
        (Some(model), Some(id)) => format!("{model} ({id})"),
        (Some(model), None) => model.clone(),
        (None, Some(id)) => id.to_string(),
        (None, None) => "unknown".to_owned(),
    }
}

fn topology(machine: &Machine) -> String {
    let counts = [
        count(machine, "CPU", |cpu| (cpu.id, 0)),
        count(machine, "core", |cpu| (cpu.socket, cpu.core)),
        count(machine, "socket", |cpu| (cpu.socket, 0)),
        count(machine, "node", |cpu| (cpu.node, 0)),
    ];
    counts.join(", ")
}

/// The number of distinct keys among the CPUs, with its noun.
fn count(machine: &Machine, noun: &str, key: fn(&Cpu) -> (u32, u32)) -> String {
    match machine.cpus.iter().map(key).collect::<BTreeSet<_>>().len() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// The PMUs' names, with the instances of an uncore PMU as one.
fn pmu_names(machine: &Machine) -> String {
    let mut instances: Vec<(&str, usize)> = Vec::new();
    for pmu in &machine.pmus {
        let without_number = pmu.name.trim_end_matches(|c: char| c.is_ascii_digit());
        let name = match without_number.strip_suffix('_') {
            Some(stem) if pmu.kind == PmuKind::Package => stem,
            _ => &pmu.name,
        };
        match instances.iter_mut().find(|(known, _)| *known == name) {
            Some((_, count)) => *count += 1,
            None => instances.push((name, 1)),
        }
    }
    if instances.is_empty() {
        return "none found".to_owned();
    }
    let names = instances.into_iter().map(|(name, count)| match count {
        1 => name.to_owned(),
        _ => format!("{name} ({count})"),
    });
    names.collect::<Vec<_>>().join(", ")
}

//! What this machine has, and whether its counters really count.

use std::{collections::BTreeSet, hint::black_box, sync::Arc, time::Duration};

use super::{Live, Trials, group::Attach, meter::LinuxMeter, tracefs::Tracefs, trials};
use crate::{
    machine::{Cpu, Machine, PmuKind},
    plan,
    plan::software,
    problem::{Finding, Problem},
    registry::{Availability, Encoding, Event, Registry},
    source::{Demand, Meter, Next, Owner, Source, Target},
    value::{Note, Value},
};

pub(crate) fn checkup(machine: &Arc<Machine>) -> Vec<Finding> {
    let registry = Registry::new(machine.clone()).with_tracepoints(Tracefs::host());
    let doctor = Doctor {
        machine,
        registry,
        trials: Trials::new(machine.clone()),
    };
    let mut findings = facts(machine);
    findings.extend([
        Finding::tried("counters", counters(machine)),
        Finding::tried("hardware-events", doctor.hardware_events()),
        Finding::tried("software-events", doctor.software_events()),
        Finding::tried("kernel-mode", doctor.kernel_mode()),
        Finding::tried("all-tasks", doctor.all_tasks()),
        Finding::tried(
            "tracepoints",
            doctor
                .available("sched:sched_switch")
                .map(|()| "sched:sched_switch is known and allowed".to_owned()),
        ),
        Finding::tried("energy", doctor.energy()),
    ]);
    findings
}

fn facts(machine: &Machine) -> Vec<Finding> {
    let access = &machine.access;
    let distinct = |place: fn(&Cpu) -> (u32, u32)| {
        machine
            .cpus
            .iter()
            .map(place)
            .collect::<BTreeSet<_>>()
            .len()
    };
    let counted =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let listed = |items: &[(bool, &str)], none: &str| {
        let held: Vec<&str> = items
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, item)| *item)
            .collect();
        if held.is_empty() {
            none.to_owned()
        } else {
            held.join(", ")
        }
    };
    let cpu = match (&machine.cpu_model, &machine.cpu_id) {
        (Some(model), Some(id)) => format!("{model} ({id})"),
        (model, id) => model
            .clone()
            .or(id.as_ref().map(ToString::to_string))
            .unwrap_or_else(|| "unknown".to_owned()),
    };
    let topology = [
        counted(machine.cpus.len(), "CPU"),
        counted(distinct(|cpu| (cpu.socket, cpu.core)), "core"),
        counted(distinct(|cpu| (cpu.socket, 0)), "socket"),
        counted(distinct(|cpu| (cpu.node, 0)), "node"),
    ];
    let virtualisation = match machine.hypervisor.as_deref() {
        None => "none found".to_owned(),
        Some("unknown") => "a virtual machine".to_owned(),
        Some(name) => format!("a virtual machine under {name}"),
    };
    let capabilities = [
        (access.cap_perfmon, "cap_perfmon"),
        (access.cap_sys_admin, "cap_sys_admin"),
    ];
    let confinement = [
        (access.seccomp, "a seccomp filter"),
        (access.user_namespace, "a user namespace"),
        (access.pid_namespace, "a PID namespace"),
    ];
    let watchdog = match machine.nmi_watchdog {
        true => "on, and holds a counter; sudo sysctl kernel.nmi_watchdog=0 frees it",
        false => "off",
    };
    vec![
        Finding::fact("cpu", cpu),
        Finding::fact("topology", topology.join(", ")),
        Finding::fact("smt", if machine.smt { "on" } else { "off" }),
        Finding::fact(
            "kernel",
            machine.kernel.split(' ').next().unwrap_or_default(),
        ),
        Finding::fact("virtualisation", virtualisation),
        Finding::fact("pmus", pmu_names(machine)),
        Finding::fact(
            "paranoid",
            access
                .paranoid
                .map_or("no such setting".to_owned(), |level| level.to_string()),
        ),
        Finding::fact(
            "capabilities",
            listed(&capabilities, "neither cap_perfmon nor cap_sys_admin"),
        ),
        Finding::fact("sandbox", listed(&confinement, "none found")),
        Finding::fact("watchdog", watchdog),
    ]
}

/// With the instances of an uncore PMU as one.
fn pmu_names(machine: &Machine) -> String {
    let mut families: Vec<(&str, usize)> = Vec::new();
    for pmu in &machine.pmus {
        let stem = pmu
            .name
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .strip_suffix('_');
        let name = stem
            .filter(|_| pmu.kind == PmuKind::Package)
            .unwrap_or(&pmu.name);
        match families.iter_mut().find(|(known, _)| *known == name) {
            Some((_, count)) => *count += 1,
            None => families.push((name, 1)),
        }
    }
    let named = |(name, count): &(&str, usize)| {
        if *count == 1 {
            (*name).to_owned()
        } else {
            format!("{name} ({count})")
        }
    };
    if families.is_empty() {
        "none found".to_owned()
    } else {
        families.iter().map(named).collect::<Vec<_>>().join(", ")
    }
}

fn counters(machine: &Machine) -> Result<String, Problem> {
    let each = machine.core_pmus().map(|pmu| {
        let (general, fixed) = plan::counters_of(machine, pmu);
        let assumed = if pmu.general_counters.is_none() {
            " (assumed: no trial was possible)"
        } else {
            ""
        };
        format!(
            "{general} general and {fixed} fixed on {}{assumed}",
            pmu.name
        )
    });
    each.reduce(|all, one| format!("{all}; {one}"))
        .ok_or_else(|| Problem::no_core_pmu(machine))
}

struct Doctor<'a> {
    machine: &'a Arc<Machine>,
    registry: Registry,
    trials: Trials,
}

impl Doctor<'_> {
    fn events(&self, name: &str) -> Result<Vec<Arc<Event>>, Problem> {
        let quantity = self
            .registry
            .quantity(name)
            .map_err(|unknown| Problem::BadDefinition(unknown.message))?;
        Ok(quantity.bundle())
    }

    fn available(&self, name: &str) -> Result<(), Problem> {
        self.events(name)?
            .iter()
            .try_for_each(|event| self.trials.of(event))
    }

    /// By a counter, on this thread.
    fn count(&self, name: &str, work: impl FnOnce()) -> Result<f64, Problem> {
        let mut meter = LinuxMeter::open(
            self.machine.clone(),
            &[self.events(name)?],
            Target::CallingThread,
        )
        .map_err(|_| Problem::NoSamples)?;
        meter.start();
        work();
        let totals = meter.stop().totals;
        match (
            totals.counts.first(),
            totals
                .events
                .into_iter()
                .next()
                .and_then(|counted| counted.problem),
        ) {
            (Some(count @ Value::Number(number, _)), _) if !count.has(Note::FromProc) => {
                Ok(*number)
            }
            (_, Some(problem)) => Err(problem),
            _ => Err(Problem::counters_in_use(self.machine)),
        }
    }

    fn hardware_events(&self) -> Result<String, Problem> {
        const STEPS: u32 = 1_000_000;
        let spin = || (0..STEPS).for_each(|step| _ = black_box(step));
        let (instructions, cycles) = (
            self.count("instructions", spin)?,
            self.count("cycles", spin)?,
        );
        let outcome = format!(
            "a loop of {STEPS} steps took {instructions:.0} instructions and {cycles:.0} cycles"
        );
        // No CPU does a step in less than an instruction, or twenty steps in a cycle.
        if instructions < f64::from(STEPS) || cycles < f64::from(STEPS / 20) {
            return Err(Problem::CountersDoNotCount { outcome });
        }
        Ok(outcome)
    }

    fn software_events(&self) -> Result<String, Problem> {
        // Too little for a huge page, and so much that the allocator maps it afresh.
        const BYTES: usize = 1 << 20;
        let pages = BYTES / rustix::param::page_size();
        let faults = self.count("page-faults", || drop(black_box(vec![1u8; BYTES])))?;
        let outcome = format!("touching {pages} new pages took {faults:.0} faults");
        if faults == 0.0 {
            Err(Problem::NoFaultsCounted { outcome })
        } else {
            Ok(outcome)
        }
    }

    fn kernel_mode(&self) -> Result<String, Problem> {
        let switches = Encoding::software(software::CONTEXT_SWITCHES);
        trials::grant(self.machine, &switches, Attach::CallingThread).map(|_| "counted".to_owned())
    }

    fn all_tasks(&self) -> Result<String, Problem> {
        let demand = Demand {
            bundles: Vec::new(),
            interval: Duration::from_millis(20),
            tasks: true,
            idle_tasks: false,
            cgroups: false,
        };
        let live = Live::open(self.machine.clone(), Target::Cpus(None), &demand);
        let next = live.map_err(|_| Problem::NoSamples)?.next(None);
        let Ok(Next::Tick(tick)) = next else {
            return Err(Problem::NoSamples);
        };
        let sampled = tick.tasks.iter().any(|sample| {
            matches!(&sample.owner, Owner::Thread(thread) if thread.process.pid == std::process::id()) && !sample.busy_seconds.has(Note::FromProc)
        });
        match tick
            .status
            .warnings
            .into_iter()
            .find(|warning| !sampled || *warning == Problem::PidNamespace)
        {
            Some(problem) => Err(problem),
            None => Ok(format!(
                "task switches are sampled on {} of {} CPUs",
                tick.cpus.len(),
                tick.online_cpus
            )),
        }
    }

    fn energy(&self) -> Result<String, Problem> {
        let domains = ["energy-pkg", "energy-cores", "energy-ram"];
        let working: Vec<&str> = domains
            .into_iter()
            .filter(|domain| self.available(domain).is_ok())
            .collect();
        if !working.is_empty() {
            let from = if self.machine.pmu("power").is_some() {
                "the power PMU"
            } else {
                "powercap"
            };
            return Ok(format!("{}, from {from}", working.join(", ")));
        }
        if self.machine.pmu("power").is_some() || !self.machine.energy_zones.is_empty() {
            self.available(domains[0])?;
        }
        Err(Problem::NoRapl {
            in_vm: self.machine.hypervisor.is_some(),
        })
    }
}

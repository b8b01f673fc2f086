//! `pmtop doctor`: whether this machine's counters really count, tried on small workloads.

mod facts;

use std::{hint::black_box, time::Duration};

use super::{
    host::Host,
    live::LiveSource,
    meter::LinuxMeter,
    open::{TrialCache, trials},
    perf::Attach,
    procfs::limits_of_view,
};
use crate::{
    machine::Machine,
    plan::{self, software},
    problem::{Finding, Problem},
    registry::{Availability, Encoding, NameRegistry},
    source::{
        CollectorKind, Demand, EventSet, Meter, MeterTarget, Next, Owner, Source, Target,
        TaskCounts, Tick,
    },
    value::{Note, Value},
};

pub(super) fn findings(host: &Host, registry: NameRegistry) -> Vec<Finding> {
    let doctor = Doctor {
        host,
        machine: &host.machine,
        registry,
        trials: TrialCache::new(host),
    };
    let table = doctor.process_table();
    let mut findings = facts::facts(&host.machine);
    findings.extend([
        Finding::tried("counters", counters(&host.machine)),
        Finding::tried("hardware-events", doctor.hardware_events()),
        Finding::tried("software-events", doctor.software_events()),
        Finding::tried("kernel-mode", doctor.kernel_mode()),
        Finding::tried(
            "all-tasks",
            table.clone().and_then(|(tick, _)| doctor.all_tasks(tick)),
        ),
        Finding::tried("collector", table.and_then(collector)),
        Finding::tried("tracepoints", doctor.tracepoints()),
        Finding::tried("energy", doctor.energy()),
    ]);
    findings
}

fn collector((tick, fallback): (Tick, Option<Problem>)) -> Result<String, Problem> {
    let name = tick.status.collector.map_or("", CollectorKind::as_str);
    match fallback {
        None => Ok(format!(
            "{name}, which sums each task's counts in the kernel"
        )),
        Some(problem) => Err(Problem::CollectorReplaced {
            by: name,
            problem: Box::new(problem),
        }),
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

/// The checks. Each gives what it saw, or the problem.
struct Doctor<'a> {
    host: &'a Host,
    machine: &'a Machine,
    registry: NameRegistry,
    trials: TrialCache,
}

impl Doctor<'_> {
    fn events(&self, name: &str) -> Result<EventSet, Problem> {
        let quantity = self
            .registry
            .quantity(name)
            .map_err(|unknown| Problem::BadDefinition(unknown.message))?;
        Ok(quantity.events())
    }

    fn available(&self, name: &str) -> Result<(), Problem> {
        self.events(name)?
            .iter()
            .try_for_each(|event| self.trials.of(event))
    }

    /// Counts an event while this thread does some work. A value from `/proc` does not do.
    fn count(&self, name: &str, work: impl FnOnce()) -> Result<f64, Problem> {
        let target = MeterTarget::Whole(Target::CallingThread);
        let meter = LinuxMeter::open(self.host, &target, &[self.events(name)?]);
        let mut meter = meter.map_err(|_| Problem::NoSamples)?;
        meter.start();
        work();
        let totals = meter.stop().totals;
        if let Some(count @ Value::Number(number, _)) = totals.counts.first()
            && !count.has(Note::FromProc)
        {
            return Ok(*number);
        }
        let problem = totals.events.first().and_then(|it| it.problem.clone());
        Err(problem.unwrap_or_else(|| Problem::counters_in_use(self.machine)))
    }

    fn hardware_events(&self) -> Result<String, Problem> {
        const STEPS: u32 = 1_000_000;
        let spin = || (0..STEPS).for_each(|step| _ = black_box(step));
        let instructions = self.count("instructions", spin)?;
        let cycles = self.count("cycles", spin)?;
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
        trials::try_open(self.host, &switches, Attach::CallingThread).map(|_| "counted".to_owned())
    }

    /// A tick of the process table, and why its collector is not the best.
    fn process_table(&self) -> Result<(Tick, Option<Problem>), Problem> {
        let demand = Demand {
            event_sets: Vec::new(),
            interval: Duration::from_millis(20),
            tasks: true,
            ..Demand::default()
        };
        let live = LiveSource::open(self.host, &Target::Cpus(None), &demand, None);
        let mut live = live.map_err(|_| Problem::NoSamples)?;
        match live.next(None) {
            Ok(Next::Tick(tick)) => Ok((tick, live.fallback().cloned())),
            _ => Err(Problem::NoSamples),
        }
    }

    fn all_tasks(&self, tick: Tick) -> Result<String, Problem> {
        let is_sampled = tick.tasks.iter().any(is_own_sampled_thread);
        let mut problems = limits_of_view(&self.host.roots, &self.machine.access, true);
        if !is_sampled {
            // A user is told first of what hides even `/proc`'s part.
            problems.retain(|it| *it != Problem::PidNamespace);
            problems.extend(tick.status.warnings);
        }
        match problems.into_iter().next() {
            Some(problem) => Err(problem),
            None => Ok(format!(
                "every task is counted on {} of {} CPUs",
                tick.cpus.len(),
                tick.online_cpus
            )),
        }
    }

    fn tracepoints(&self) -> Result<String, Problem> {
        self.available("sched:sched_switch")?;
        Ok("sched:sched_switch is known and allowed".to_owned())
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

/// Whether the row is of one of pmtop's own threads, and came from samples.
fn is_own_sampled_thread(row: &TaskCounts) -> bool {
    matches!(&row.owner, Owner::Thread(thread) if thread.process.pid == std::process::id())
        && !row.busy_seconds.has(Note::FromProc)
}

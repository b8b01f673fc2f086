//! One collector with all its open counters, from which ticks are taken.

use std::{
    path::Path,
    sync::Arc,
    time::{Instant, SystemTime},
};

use super::{
    collect::{ReopenReason, TickCollector, UncoreCounters, WatchedProcesses},
    open::OpenPlan,
    procfs::MachineCounters,
};
use crate::{
    machine::CpuSet,
    plan::CounterUse,
    problem::Problem,
    source::{CollectorKind, CountedEvent, Tick, TickStatus, reconcile::reconcile},
};

/// Everything that is open for one demand.
pub(super) struct CounterSession {
    // Dropped before the plan, whose trials keep the closing of its counters cheap.
    pub collector: Box<dyn TickCollector>,
    /// Set for a live source.
    pub kind: Option<CollectorKind>,
    /// Why a better collector, or the one that was asked for, did not open.
    pub fallback: Option<Problem>,
    pub plan: OpenPlan,
    uncore: UncoreCounters,
    events: Arc<[CountedEvent]>,
    counter_use: Option<CounterUse>,
    /// When the current interval began.
    pub began: Instant,
}

/// A tick, and what its session's owner needs to know besides.
pub(super) struct FinishedTick {
    pub tick: Tick,
    pub ended: Instant,
    pub reopen: Option<ReopenReason>,
    pub accounted: Option<MachineCounters>,
}

impl CounterSession {
    /// Opens the plan's uncore counters beside the collector. `events` are the plan's.
    pub fn new(
        plan: OpenPlan,
        collector: Box<dyn TickCollector>,
        mut events: Vec<CountedEvent>,
        only_cpus: Option<&CpuSet>,
    ) -> Self {
        let uncore = UncoreCounters::open(&plan, only_cpus);
        uncore.explain(&mut events);
        Self {
            collector,
            kind: None,
            fallback: None,
            uncore,
            events: events.into(),
            counter_use: plan.layout.counter_use(plan.machine(), plan.taken),
            began: Instant::now(),
            plan,
        }
    }

    /// Begins an interval, from zero.
    pub fn start(&mut self) {
        self.uncore.enable();
        // In the order in which a tick ends, so that each counter's interval has the tick's length.
        self.began = Instant::now();
        self.uncore.read_delta(&self.plan);
        self.collector.start(&self.plan);
    }

    /// Ends the interval, and begins the next.
    pub fn finish_tick(&mut self) -> FinishedTick {
        let ended = Instant::now();
        let time = SystemTime::now();
        let mut uncore = self.uncore.read_delta(&self.plan);
        let mut collected = self.collector.collect(&self.plan);
        uncore.add_to_cpus(&mut collected.cpus);
        let ended = collected.ended.unwrap_or(ended);
        let duration = collected.duration.unwrap_or(ended - self.began);
        self.began = ended;
        let mut cgroups = (collected.tasks.iter()).filter_map(|row| row.owner.cgroup());
        if cgroups.any(|path| Path::new(&**path).starts_with("/..")) {
            collected.warnings.push(Problem::CgroupNamespace);
        }
        let mut tick = Tick {
            time,
            seconds: duration.as_secs_f64(),
            online_cpus: self.plan.machine().cpus.len() as u32,
            events: self.events.clone(),
            cpus: collected.cpus,
            tasks: collected.tasks,
            total: collected.total,
            sockets: uncore.sockets,
            throttling: Vec::new(),
            memory: None,
            profile: None,
            status: TickStatus {
                neighbours: None,
                collector: self.kind,
                kernel_mode_counted: self.plan.counts_kernel_mode,
                counters: self.counter_use,
                warnings: collected.warnings,
                target_ended: collected.target_ended,
                unattributed: collected.unattributed,
                system: None,
            },
        };
        if let Some(independent) = &collected.independent {
            reconcile(&mut tick, independent);
        }
        FinishedTick {
            tick,
            ended,
            reopen: collected.reopen,
            accounted: collected.accounted,
        }
    }

    /// The processes that its collector has found; none if it counts on CPUs.
    pub fn watched(&self) -> WatchedProcesses {
        self.collector.watched().unwrap_or_default()
    }
}

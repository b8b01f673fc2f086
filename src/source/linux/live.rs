//! Ticks from the running kernel: keeps their pace, and opens the counters anew when the demand or
//! the machine changes.

use std::{
    io,
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use super::{
    clock,
    collect::{ReopenReason, Serviced, WatchedProcesses, choice::CollectorRequest, watched_cpus},
    gauges::Gauges,
    heap::{self, HeapTrimmer},
    host::Host,
    open::{MAX_TAKEN, discover},
    procfs::{Procfs, check_pids, limits_of_view},
    profile::Profiler,
    session::{CounterSession, FinishedTick},
    sysfs::OnlineCpus,
    wakeups,
};
use crate::{
    problem::Problem,
    registry::KernelStat,
    source::{CollectorKind, Demand, Next, OpenError, Source, Target, Tick, zero_check::ZeroCheck},
    value::{Absence, Value},
};

/// After this long, counters that another program held are tried again.
const YIELD_TIMEOUT: Duration = Duration::from_secs(30);
/// Two clocks that are read one after the other can differ by less than this without any suspend.
const MIN_SUSPEND: Duration = Duration::from_millis(200);
/// Opening the CPUs' counters anew takes longer than this, so less is not worth a tick.
const MIN_CUT_TICK: Duration = Duration::from_millis(10);

/// What pmtop has given up to another user of the hardware counters.
#[derive(Clone, Copy, Debug)]
struct Yielded {
    /// The number of general counters that the other has pinned.
    counters: u32,
    since: Instant,
}

impl Yielded {
    fn from_now(counters: u32) -> Self {
        Self {
            counters,
            since: Instant::now(),
        }
    }
}

/// The source of ticks from counters.
pub(super) struct LiveSource {
    host: Host,
    target: Target,
    /// The target is a child that has yet to reach its exec.
    awaits_exec: bool,
    demand: Demand,
    /// The one that the user has asked for.
    collector: Option<CollectorKind>,
    /// What `/proc` hides from this demand, and that the collector is not the one asked for.
    limits: Vec<Problem>,
    /// None once the watched processes have ended.
    session: Option<CounterSession>,
    yielded: Option<Yielded>,
    /// When the interval should have begun, so that ticks keep their pace.
    scheduled: Instant,
    /// How long the machine had been suspended since its boot, as of the last tick.
    suspended: Duration,
    online: OnlineCpus,
    trimmer: HeapTrimmer,
    zeros: ZeroCheck,
    gauges: Gauges,
    profiler: Profiler,
    /// A source of the whole machine from `/proc`, while the demand wants neighbours.
    neighbours: Option<Box<LiveSource>>,
    /// Ticks that a change of demand cut short, oldest first.
    queued: std::collections::VecDeque<Tick>,
}

impl LiveSource {
    pub fn open(
        host: &Host,
        target: &Target,
        demand: &Demand,
        collector: Option<CollectorKind>,
    ) -> Result<Self, OpenError> {
        check_collector(target, collector)?;
        match target {
            Target::Cpus(only) => drop(watched_cpus(&host.machine, only.as_ref())?),
            Target::Processes(pids) => check_pids(&Procfs::new(&host.roots), pids)?,
            Target::Child(_) | Target::Named(_) => check_pids(&Procfs::new(&host.roots), &[])?,
            Target::CallingThread => {}
        }
        heap::configure();
        let mut live = Self {
            host: host.clone(),
            target: target.clone(),
            awaits_exec: matches!(target, Target::Child(_)),
            demand: demand.clone(),
            collector,
            limits: Vec::new(),
            session: None,
            yielded: None,
            scheduled: Instant::now(),
            suspended: clock::suspended(),
            online: OnlineCpus::open(&host.roots),
            trimmer: HeapTrimmer::default(),
            zeros: ZeroCheck::default(),
            gauges: Gauges::default(),
            profiler: Profiler::default(),
            neighbours: None,
            queued: Default::default(),
        };
        live.reopen();
        match (collector, live.fallback()) {
            (Some(kind), Some(problem)) => Err(OpenError::Collector(
                kind.as_str(),
                Box::new(problem.clone()),
            )),
            _ => Ok(live),
        }
    }

    /// Why a better collector, or the one that was asked for, is not in use.
    pub fn fallback(&self) -> Option<&Problem> {
        self.session.as_ref()?.fallback.as_ref()
    }

    /// `known` are the processes that the last session has found.
    fn open_session(&self, demand: &Demand, known: Option<&WatchedProcesses>) -> CounterSession {
        let request = CollectorRequest {
            host: &self.host,
            target: &self.target,
            demand,
            kind: self.collector,
            // Samplers share the hardware counters as another program would.
            yielded: (self.yielded.map(|it| it.counters)).or(demand.profile.and(Some(0))),
            known,
            awaits_exec: self.awaits_exec,
        };
        let mut chosen = request.open();
        for counted in &mut chosen.events {
            if counted.event.is(KernelStat::ThrottledTime) && self.has_tasks(demand) {
                counted.idle_value = Value::ZERO;
            }
        }
        let only_cpus = match &self.target {
            Target::Cpus(only) => only.as_ref(),
            Target::CallingThread | Target::Processes(_) | Target::Child(_) | Target::Named(_) => {
                None
            }
        };
        let mut session =
            CounterSession::new(chosen.plan, chosen.collector, chosen.events, only_cpus);
        session.kind = Some(chosen.kind);
        session.fallback = chosen.fallback;
        session
    }

    fn has_tasks(&self, demand: &Demand) -> bool {
        demand.tasks || !matches!(self.target, Target::Cpus(_))
    }

    /// Closes the counters, and opens and starts new ones.
    fn reopen(&mut self) {
        let known = self.session.as_ref().map(CounterSession::watched);
        // The old counters go first, to make room. Their plan keeps tracepoints registered meanwhile.
        let _old_plan = self.session.take().map(|old| old.plan);
        self.profiler.pause();
        let mut session = self.open_session(&self.demand, known.as_ref());
        // Nothing rotates multiplexed groups while the gauges take their first reading.
        self.start_gauges();
        session.start();
        self.install(session);
    }

    fn start_gauges(&mut self) {
        let has_tasks = self.has_tasks(&self.demand);
        (self.gauges).start(&self.host.roots, &self.demand, &self.target, has_tasks);
        if !self.demand.neighbours || matches!(self.target, Target::Cpus(_)) {
            self.neighbours = None;
        } else if self.neighbours.is_none() {
            let demand = Demand {
                tasks: true,
                interval: self.demand.interval,
                ..Demand::default()
            };
            let source = Self::open(
                &self.host,
                &Target::Cpus(None),
                &demand,
                Some(CollectorKind::Proc),
            );
            self.neighbours = source.ok().map(Box::new);
        }
    }

    fn install(&mut self, session: CounterSession) {
        if session.plan.contended && self.yielded.is_none() {
            self.yielded = Some(Yielded::from_now(0));
        }
        let (roots, access) = (&self.host.roots, &self.host.machine.access);
        match self.target {
            Target::Cpus(_) => self.limits = limits_of_view(roots, access, self.demand.tasks),
            Target::Named(_) => {
                self.limits = limits_of_view(roots, access, true);
                self.limits.retain(|it| *it == Problem::HiddenProcesses);
            }
            Target::Processes(_) | Target::Child(_) | Target::CallingThread => self.limits.clear(),
        }
        if let (Some(_), Some(kind), Some(problem)) =
            (self.collector, session.kind, &session.fallback)
        {
            self.limits.push(Problem::CollectorReplaced {
                by: kind.as_str(),
                problem: Box::new(problem.clone()),
            });
        }
        let mut watched = Vec::from_iter(session.watched().tree.members().iter().copied());
        match &self.target {
            Target::Processes(pids) => watched.extend(pids),
            Target::Child(pid) => watched.push(*pid),
            Target::Cpus(_) | Target::Named(_) | Target::CallingThread => {}
        }
        (self.profiler).start(
            &session.plan,
            &self.target,
            &self.demand,
            watched,
            self.awaits_exec,
        );
        self.scheduled = session.began;
        self.session = Some(session);
    }

    /// Ends the tick early, for a new demand on processes. Their totals would miss whatever they do
    /// while counters are being opened, so the old ones run until the new ones are ready.
    fn hand_over(&mut self, demand: &Demand) -> Option<Tick> {
        let successor = self.start_successor(demand);
        let mut tick = self.finish_tick(clock::suspended())?;
        self.demand = demand.clone();
        let has_ended = self.session.is_none();
        match successor {
            Some(next) if !has_ended => {
                self.start_gauges();
                self.install(next);
            }
            _ if !has_ended => self.reopen(),
            _ => {}
        }
        tick.status.target_ended = self.session.is_none();
        Some(tick)
    }

    /// Opens a session beside the current one, and switches counting over to it. None if there are
    /// too few descriptors for both, or if a child has yet to reach its exec.
    fn start_successor(&mut self, demand: &Demand) -> Option<CounterSession> {
        if self.awaits_exec {
            return None;
        }
        let known = self.session.as_ref()?.watched();
        let mut successor = self.open_session(demand, Some(&known));
        if successor.watched().lack_counters {
            return None;
        }
        // Its trials had to wait for the counters of the session that it replaces.
        successor.plan.contended = false;
        self.session.as_mut()?.collector.stop();
        successor.start();
        Some(successor)
    }

    /// `suspended` is how long the machine has slept since it booted.
    fn finish_tick(&mut self, suspended: Duration) -> Option<Tick> {
        let session = self.session.as_mut()?;
        let FinishedTick {
            mut tick,
            ended,
            mut reopen,
            accounted,
        } = session.finish_tick();
        // After a delay the next tick gets its full length, rather than making up for it.
        let due = self.scheduled + self.demand.interval;
        let is_on_time = due <= ended && session.began - due < self.demand.interval / 10;
        self.scheduled = if is_on_time { due } else { session.began };

        self.gauges.add_to(&mut tick, accounted);
        self.profiler.add_to(&mut tick);
        let of_machine = self
            .neighbours
            .as_mut()
            .and_then(|it| it.finish_tick(suspended));
        tick.status.neighbours = of_machine.map(|it| it.tasks.into());
        let machine = &self.host.machine;
        let online = self.online.read(&self.host.roots);
        tick.online_cpus = online.len() as u32;
        if !online.iter().eq(machine.cpus.iter().map(|cpu| cpu.id)) {
            reopen = Some(ReopenReason::CpusChanged);
        }
        let warnings = &mut tick.status.warnings;
        let has_rival = matches!(
            reopen,
            Some(ReopenReason::Contended | ReopenReason::Starved)
        );
        if has_rival || self.yielded.is_some() {
            warnings.push(Problem::counters_in_use(machine));
        }
        warnings.extend_from_slice(&self.limits);
        if self.target == Target::Cpus(None) && !machine.isolated.is_empty() {
            warnings.push(Problem::IsolatedCpus(machine.isolated.clone()));
        }
        if suspended > self.suspended + MIN_SUSPEND {
            discard_counts(&mut tick);
            tick.status.warnings.insert(0, Problem::Suspended);
            reopen = Some(ReopenReason::Suspended);
        }
        self.suspended = suspended;
        self.zeros.check_tick(machine, &mut tick);
        self.trimmer.after_tick(tick.tasks.len());
        self.prepare_next_tick(&tick, reopen);
        Some(tick)
    }

    /// Opens the counters anew, or closes them for good, if the tick calls for it.
    fn prepare_next_tick(&mut self, tick: &Tick, reason: Option<ReopenReason>) {
        if tick.tasks.iter().any(|row| row.busy_seconds != Value::ZERO) {
            self.awaits_exec = false;
        }
        if tick.status.target_ended {
            self.session = None;
            return;
        }
        let taken = self.session.as_ref().map_or(0, |it| it.plan.taken);
        match reason {
            Some(ReopenReason::CpusChanged | ReopenReason::Suspended) => {
                self.host = discover(&self.host);
            }
            Some(ReopenReason::Starved) if taken < MAX_TAKEN => {
                self.yielded = Some(Yielded::from_now(taken + 1));
            }
            Some(ReopenReason::Contended) => self.yielded = Some(Yielded::from_now(0)),
            Some(ReopenReason::Starved) | None => {
                if (self.yielded).is_none_or(|it| it.since.elapsed() <= YIELD_TIMEOUT) {
                    return;
                }
                self.yielded = None;
            }
        }
        self.reopen();
    }
}

impl Source for LiveSource {
    fn set_demand(&mut self, demand: &Demand) {
        self.demand.interval = demand.interval;
        if self.demand == *demand {
            return;
        }
        if matches!(self.target, Target::Cpus(_)) {
            if (self.session.as_ref()).is_some_and(|it| it.began.elapsed() >= MIN_CUT_TICK) {
                let tick = self.finish_tick(clock::suspended());
                self.queued.extend(tick);
            }
            self.demand = demand.clone();
            self.reopen();
        } else {
            let tick = self.hand_over(demand);
            self.queued.extend(tick);
        }
    }

    fn next(&mut self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<Next> {
        if let Some(tick) = self.queued.pop_front() {
            return Ok(Next::Tick(tick));
        }
        let interval = self.demand.interval;
        let deadline = self.scheduled + interval;
        while let Some(CounterSession { collector, .. }) = &mut self.session {
            let mut wakeups = collector.wakeups(interval);
            wakeups.no_later_than(deadline);
            if wakeups::wait(&wakeups, interrupt)? {
                return Ok(Next::Interrupted);
            }
            if Instant::now() >= deadline || collector.service(interval) == Serviced::TargetEnded {
                break;
            }
        }
        let tick = self.finish_tick(clock::suspended());
        Ok(tick.map_or(Next::End, Next::Tick))
    }
}

/// Checks that a collector is one for this kind of target.
fn check_collector(target: &Target, collector: Option<CollectorKind>) -> Result<(), OpenError> {
    let is_machine = matches!(target, Target::Cpus(_));
    match collector {
        Some(CollectorKind::Threads) if is_machine => Err(OpenError::CollectorOfProcesses),
        Some(kind @ (CollectorKind::Switches | CollectorKind::Proc)) if !is_machine => {
            Err(OpenError::CollectorOfMachine(kind.as_str()))
        }
        Some(_) | None => Ok(()),
    }
}

/// Makes every number `not-counted`, since no counter is known to survive a suspend.
fn discard_counts(tick: &mut Tick) {
    let all_counts = (tick.cpus.iter_mut().map(|it| &mut it.counts))
        .chain(tick.tasks.iter_mut().map(|it| &mut it.counts))
        .chain(tick.total.iter_mut().map(|it| &mut it.counts))
        .chain(tick.sockets.iter_mut().map(|it| &mut it.counts));
    for count in all_counts.flatten() {
        if count.number().is_some() {
            *count = Value::Absent(Absence::NotCounted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::NameRegistry;

    #[test]
    fn the_tick_of_a_suspend_has_no_counts_and_the_next_one_has() {
        let host = discover(&Host::running(Default::default()));
        let demand = Demand {
            event_sets: vec![
                NameRegistry::new(host.machine.clone())
                    .quantity("user-time")
                    .unwrap()
                    .events(),
            ],
            interval: Duration::from_millis(10),
            tasks: false,
            ..Demand::default()
        };
        let mut live = LiveSource::open(&host, &Target::Cpus(None), &demand, None).unwrap();
        let mut absence = |suspended_for: Duration| {
            let tick = live.finish_tick(live.suspended + suspended_for).unwrap();
            tick.cpus[0].counts[0].absence()
        };
        assert_eq!(absence(Duration::from_secs(60)), Some(Absence::NotCounted));
        assert_eq!(absence(Duration::ZERO), None);
    }
}

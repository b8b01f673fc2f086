//! Ticks from the running kernel: keeps time, and opens the counters anew when the demand or the
//! machine changes.

use std::{
    collections::VecDeque,
    io,
    os::fd::BorrowedFd,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};

use super::{
    Roots, clock,
    collector::{Collector, Harvest, Trouble},
    cpu_watch::watched_cpus,
    heap::Trimmer,
    lineage,
    probe::{online_cpus, probe},
    proc::Proc,
    rig::{Order, Rig},
    scheduling::MAX_TAKEN,
};
use crate::{
    machine::Machine,
    problem::Problem,
    source::{
        Counts, Demand, Next, OpenError, Owner, Source, Status, Target, Tick,
        plausibility::ZeroCheck,
    },
    value::{Absence, Value},
};

/// After this long, counters that another program held are tried again.
const YIELD_FOR: Duration = Duration::from_secs(30);
/// Reading two clocks one after the other can differ by less than this without any suspend.
const SHORTEST_SUSPEND: Duration = Duration::from_millis(200);

/// What pmtop has given up to another user of the hardware counters.
#[derive(Clone, Copy, Debug)]
struct Yielded {
    counters: u32,
    since: Instant,
}

pub(crate) struct Live {
    roots: Roots,
    machine: Arc<Machine>,
    target: Target,
    demand: Demand,
    /// None once the watched processes have ended.
    rig: Option<Rig>,
    yielded: Option<Yielded>,
    began: Instant,
    /// When the interval should have begun, so that ticks keep their pace.
    scheduled: Instant,
    suspended: Duration,
    trimmer: Trimmer,
    zeros: ZeroCheck,
    /// Ticks that a change of demand cut short.
    queued: VecDeque<Tick>,
}

impl Live {
    /// Fails for a wrong PID or CPU only. What cannot be counted is absent from the ticks.
    pub fn open(machine: Arc<Machine>, target: Target, demand: &Demand) -> Result<Self, OpenError> {
        let roots = Roots::host();
        match &target {
            Target::Cpus(only) => drop(watched_cpus(&machine, only.as_ref())?),
            Target::Processes(pids) => lineage::check_pids(&Proc::new(&roots), pids)?,
            Target::CallingThread | Target::Child(_) | Target::Named(_) => {
                lineage::check_pids(&Proc::new(&roots), &[])?
            }
        }
        let now = Instant::now();
        let mut live = Self {
            roots,
            machine,
            target,
            demand: demand.clone(),
            rig: None,
            yielded: None,
            began: now,
            scheduled: now,
            suspended: clock::suspended(),
            trimmer: Trimmer::default(),
            zeros: ZeroCheck::default(),
            queued: VecDeque::new(),
        };
        live.reopen();
        Ok(live)
    }

    fn order(&self) -> Order<'_> {
        Order {
            roots: &self.roots,
            machine: &self.machine,
            target: &self.target,
            demand: &self.demand,
            yielded: self.yielded.map(|yielded| yielded.counters),
        }
    }

    fn reopen(&mut self) {
        // The old counters go first, to make room. Their setup keeps tracepoints registered meanwhile.
        let (known, _old_setup) = self
            .rig
            .take()
            .map(|rig| (rig.collector.processes(), rig.setup))
            .unzip();
        let mut rig = Rig::open(&self.order(), known);
        let began = rig.start();
        self.install(rig, began);
    }

    fn install(&mut self, rig: Rig, began: Instant) {
        if rig.setup.contended {
            self.yielded.get_or_insert(Yielded {
                counters: 0,
                since: began,
            });
        }
        (self.rig, self.began, self.scheduled) = (Some(rig), began, began);
    }

    /// Ends the tick early, for a new demand. A process's totals would miss whatever it does while
    /// counters are being opened, so the old ones run until the new ones are ready, if both fit.
    fn hand_over(&mut self, demand: &Demand) -> Option<Tick> {
        let known = self.rig.as_ref()?.collector.processes();
        let is_running = !matches!(self.target, Target::Child(_));
        let successor = is_running.then(|| {
            Rig::open(
                &Order {
                    demand,
                    ..self.order()
                },
                Some(known),
            )
        });
        let started = successor
            .filter(|rig| rig.collector.is_complete())
            .map(|mut rig| {
                self.rig.iter_mut().for_each(|old| old.collector.stop());
                let began = rig.start();
                (rig, began)
            });
        let tick = self.finish_tick(clock::suspended());
        self.demand = demand.clone();
        match started {
            Some((rig, began)) if !rig.collector.processes().is_empty() || self.rig.is_some() => {
                self.install(rig, began)
            }
            _ if self.rig.is_some() => self.reopen(),
            _ => {}
        }
        tick.map(|mut tick| {
            tick.status.target_ended = self.rig.is_none();
            tick
        })
    }

    /// `suspended` is how long the machine has slept since it booted.
    fn finish_tick(&mut self, suspended: Duration) -> Option<Tick> {
        let rig = self.rig.as_mut()?;
        let (ended, time) = (Instant::now(), SystemTime::now());
        let mut packages = rig.packages.take(&rig.setup);
        let Harvest {
            mut cpus,
            tasks,
            whole,
            mut warnings,
            mut trouble,
            target_ended,
            resumed,
        } = rig.collector.harvest(&rig.setup);
        packages.add_to_cpus(&mut cpus);
        let seconds = (ended - self.began).as_secs_f64();
        self.began = resumed.unwrap_or(ended);
        if resumed.is_some() {
            rig.packages.take(&rig.setup);
        }
        // After a delay the next tick gets its full length, rather than making up for it.
        let on_time = self.scheduled + self.demand.interval;
        self.scheduled = if on_time <= ended && self.began - on_time < self.demand.interval / 10 {
            on_time
        } else {
            self.began
        };

        let online = online_cpus(&self.roots);
        if !online.iter().eq(self.machine.cpus.iter().map(|cpu| cpu.id)) {
            trouble = Some(Trouble::CpusChanged);
        }
        if self.yielded.is_some() || matches!(trouble, Some(Trouble::Contended | Trouble::Starved))
        {
            warnings.push(Problem::counters_in_use(&self.machine));
        }
        if self.target == Target::Cpus(None) && !self.machine.isolated.is_empty() {
            warnings.push(Problem::IsolatedCpus(self.machine.isolated.clone()));
        }
        let cgroups = tasks.iter().filter_map(|sample| match &sample.owner {
            Owner::Thread(thread) => thread.process.cgroup.as_deref(),
            Owner::Process(process) => process.cgroup.as_deref(),
            _ => None,
        });
        let mut tick = Tick {
            time,
            seconds,
            online_cpus: online.len() as u32,
            events: rig.events.clone(),
            throttling: rig
                .throttles
                .as_mut()
                .map(|throttles| throttles.take(cgroups))
                .unwrap_or_default(),
            cpus,
            tasks,
            whole,
            sockets: packages.sockets,
            status: Status {
                kernel_mode_counted: rig.setup.kernel_mode,
                counters: rig.setup.plan.counter_use(&self.machine, rig.setup.taken),
                warnings,
                target_ended,
            },
        };
        if suspended > std::mem::replace(&mut self.suspended, suspended) + SHORTEST_SUSPEND {
            void(&mut tick);
            trouble = Some(Trouble::CpusChanged);
        }
        self.zeros.check_tick(&self.machine, &mut tick);
        self.trimmer.after_tick(tick.tasks.len());
        self.recover(&tick, trouble);
        Some(tick)
    }

    /// Opens the counters anew if the tick calls for it.
    fn recover(&mut self, tick: &Tick, trouble: Option<Trouble>) {
        if let Target::Child(pid) = self.target
            && tick
                .tasks
                .iter()
                .any(|sample| sample.busy_seconds != Value::ZERO)
        {
            self.target = Target::Processes(vec![pid]);
        }
        if tick.status.target_ended {
            self.rig = None;
            return;
        }
        let taken = self.rig.as_ref().map_or(0, |rig| rig.setup.taken);
        let yielding = |counters: u32| {
            Some(Yielded {
                counters,
                since: Instant::now(),
            })
        };
        match trouble {
            Some(Trouble::CpusChanged) => self.machine = Arc::new(probe(&self.roots)),
            Some(Trouble::Starved) if taken < MAX_TAKEN => self.yielded = yielding(taken + 1),
            Some(Trouble::Contended) => self.yielded = yielding(0),
            _ if self
                .yielded
                .is_some_and(|yielded| yielded.since.elapsed() > YIELD_FOR) =>
            {
                self.yielded = None
            }
            _ => return,
        }
        self.reopen();
    }

    /// Sleeps until `until`, or until there is work. Returns whether `interrupt` is readable.
    fn wait(
        collector: &dyn Collector,
        until: Instant,
        interrupt: Option<BorrowedFd<'_>>,
    ) -> io::Result<bool> {
        let descriptors = interrupt.into_iter().chain(collector.descriptors());
        let mut polled: Vec<PollFd<'_>> = descriptors
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        loop {
            let timeout = Timespec::try_from(until.saturating_duration_since(Instant::now()))
                .map_err(io::Error::other)?;
            match poll(&mut polled, Some(&timeout)) {
                Ok(0) | Err(Errno::INTR) => return Ok(false),
                Err(errno) => return Err(errno.into()),
                Ok(_) if interrupt.is_some() && !polled[0].revents().is_empty() => return Ok(true),
                Ok(_) if polled.iter().any(|fd| fd.revents().contains(PollFlags::IN)) => {
                    return Ok(false);
                }
                // The ring of a CPU that went offline has hung up, and would never let a poll sleep.
                Ok(_) => polled.retain(|fd| fd.revents().is_empty()),
            }
        }
    }
}

impl Source for Live {
    fn set_demand(&mut self, demand: &Demand) {
        self.demand.interval = demand.interval;
        if self.demand == *demand {
            return;
        }
        if matches!(self.target, Target::Cpus(_)) {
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
        while let Some(Rig { collector, .. }) = &mut self.rig {
            let until = collector
                .due(interval)
                .map_or(deadline, |due| due.min(deadline));
            if Self::wait(collector.as_ref(), until, interrupt)? {
                return Ok(Next::Interrupted);
            }
            if Instant::now() >= deadline {
                break;
            }
            collector.attend(interval);
            if collector.is_over() {
                break;
            }
        }
        Ok(self
            .finish_tick(clock::suspended())
            .map_or(Next::End, Next::Tick))
    }
}

/// No count is known to span a suspend.
fn void(tick: &mut Tick) {
    let void = |counts: &mut Counts| {
        let known = counts.iter_mut().filter(|count| count.number().is_some());
        known.for_each(|count| *count = Value::Absent(Absence::NotCounted));
    };
    tick.cpus
        .iter_mut()
        .for_each(|sample| void(&mut sample.counts));
    tick.tasks
        .iter_mut()
        .for_each(|sample| void(&mut sample.counts));
    tick.whole
        .iter_mut()
        .for_each(|whole| void(&mut whole.counts));
    tick.sockets
        .iter_mut()
        .for_each(|sample| void(&mut sample.counts));
    tick.status.warnings.insert(0, Problem::Suspended);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::Registry;

    #[test]
    fn the_tick_of_a_suspend_has_no_counts_and_the_next_one_has() {
        let machine = Arc::new(probe(&Roots::host()));
        let demand = Demand {
            bundles: vec![
                Registry::new(machine.clone())
                    .quantity("user-time")
                    .unwrap()
                    .bundle(),
            ],
            interval: Duration::from_millis(10),
            tasks: false,
            idle_tasks: false,
            cgroups: false,
        };
        let mut live = Live::open(machine, Target::Cpus(None), &demand).unwrap();
        let mut absence = |suspended_for: Duration| {
            let tick = live.finish_tick(live.suspended + suspended_for).unwrap();
            tick.cpus[0].counts[0].absence()
        };
        assert_eq!(absence(Duration::from_secs(60)), Some(Absence::NotCounted));
        assert_eq!(absence(Duration::ZERO), None);
    }
}

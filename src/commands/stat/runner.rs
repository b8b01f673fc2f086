//! One run: start counting, let the command or the tasks end, and read the totals.

use std::{os::fd::BorrowedFd, time::Instant};

use anyhow::Context as _;

use super::{
    awaited::Awaited,
    parts,
    setup::{Counted, RunSetup},
    warnings,
};
use crate::{
    model::{By, Grouping, Part, PartRun, RegionRun, Run},
    problem::{Problem, ProblemSet},
    process::{Child, Exit, LaunchOptions, Supervisor, SuspendedChild},
    registry::{Context, Quantity},
    session::Failure,
    source::{Backend, EventSet, Meter, MeterReading, OpenError, Totals},
    value::{Absence, Value},
};

/// Makes the runs of one command, and gathers their problems.
pub(in crate::commands) struct Runner<'a> {
    setup: &'a RunSetup,
    backend: &'a dyn Backend,
    supervisor: &'a Supervisor,
    columns: &'a [Quantity],
    event_sets: Vec<EventSet>,
    /// Replacements for the command's standard input, output and error.
    pub streams: [Option<BorrowedFd<'a>>; 3],
    problems: ProblemSet,
    refused_regions: u64,
    ended_in_delay: bool,
}

/// Takes the figures of each interval, with the seconds from the start of counting to its end.
pub(super) type IntervalHandler<'a, 'r> =
    &'a mut dyn FnMut(&Runner<'r>, Run, f64) -> Result<(), Failure>;

/// An open meter, with its cgroup if there are any.
type OpenMeter = (Option<String>, Box<dyn Meter>);

impl<'a> Runner<'a> {
    pub fn new(
        setup: &'a RunSetup,
        backend: &'a dyn Backend,
        supervisor: &'a Supervisor,
        columns: &'a [Quantity],
    ) -> Self {
        Self {
            setup,
            backend,
            supervisor,
            columns,
            event_sets: columns.iter().map(Quantity::events).collect(),
            streams: [None; 3],
            problems: ProblemSet::default(),
            refused_regions: 0,
            ended_in_delay: false,
        }
    }

    /// What went wrong in counting, over all runs so far, and why a view's columns were left out.
    pub fn warnings(&self, left_out: &[Problem]) -> Vec<String> {
        let mut lines = warnings::lines(&self.problems, left_out);
        lines.extend(warnings::refused_regions(self.refused_regions));
        if self.ended_in_delay {
            lines.push("it ended before --delay was over; give a shorter one".to_owned());
        }
        lines
    }

    pub fn run(&mut self) -> Result<Run, Failure> {
        self.run_in_intervals(&mut |_, _, _| Ok(()))
    }

    /// Makes a run. If it has intervals, the result is the last of them.
    pub(super) fn run_in_intervals(
        &mut self,
        handler: IntervalHandler<'_, 'a>,
    ) -> Result<Run, Failure> {
        if self.setup.counted == Counted::Regions {
            return self.count_regions();
        }
        let (command, mut meters) = match &self.setup.command[..] {
            [] => (None, self.open(0)?),
            words => {
                let options = LaunchOptions {
                    streams: self.streams,
                    ..LaunchOptions::default()
                };
                let (command, meters) =
                    SuspendedChild::spawn_during(words, options, |pid| self.open(pid))?;
                (Some(command), meters?)
            }
        };
        meters.iter_mut().for_each(|(_, meter)| meter.start());
        let started = Instant::now();
        let child = command.map(|it| self.release(it)).transpose()?;
        match child {
            Some(child) if !self.setup.is_timed() => {
                let exit = self.reap(child)?;
                let mut run = self.read(&mut meters, <dyn Meter>::stop);
                self.add_exit(&mut run, &exit);
                Ok(run)
            }
            child => self.count_timed(child, started, &mut meters, handler),
        }
    }

    fn open(&self, command: u32) -> Result<Vec<OpenMeter>, OpenError> {
        let mut meters = Vec::new();
        for (cgroup, target) in self.setup.targets(command, &self.backend.machine()) {
            meters.push((cgroup, self.backend.open_meter(&target, &self.event_sets)?));
        }
        Ok(meters)
    }

    /// Counts until the end or the timeout, and then ends a command that is still running.
    fn count_timed(
        &mut self,
        child: Option<Child>,
        started: Instant,
        meters: &mut [OpenMeter],
        handler: IntervalHandler<'_, 'a>,
    ) -> Result<Run, Failure> {
        let counted = self.count_intervals(child.as_ref(), started, meters, handler);
        match (child, counted) {
            (Some(child), Ok(mut run)) if child.has_exited() => {
                let exit = self.reap(child)?;
                if self.setup.timing.delay.is_none() && self.setup.timing.interval.is_none() {
                    self.add_exit(&mut run, &exit);
                }
                run.exit_status = Some(exit.code());
                Ok(run)
            }
            (Some(child), counted) => {
                let _ = self.supervisor.terminate(child);
                counted
            }
            (None, counted) => counted,
        }
    }

    fn count_intervals(
        &mut self,
        child: Option<&Child>,
        mut began: Instant,
        meters: &mut [OpenMeter],
        handler: IntervalHandler<'_, 'a>,
    ) -> Result<Run, Failure> {
        let (timing, supervisor) = (self.setup.timing, self.supervisor);
        let awaited = Awaited::new(child).context("cannot wait")?;
        let wait = |meters: &mut [OpenMeter], deadline| {
            (awaited.wait(&mut *meters[0].1, supervisor, deadline)).context("cannot wait")
        };
        if let Some(delay) = timing.delay {
            if wait(meters, Some(began + delay))? {
                self.ended_in_delay = true;
                return Ok(self.uncounted_run());
            }
            meters.iter_mut().for_each(|(_, meter)| drop(meter.read()));
            began = Instant::now();
        }
        let timeout = timing.timeout.map(|it| began + it);
        let mut number = 0;
        loop {
            number += 1;
            // After a stall, the intervals that were missed are not made up for.
            let due = timing.interval.map(|it| {
                let passed = began.elapsed().div_duration_f64(it).floor();
                began + it.mul_f64(passed + 1.0)
            });
            let has_ended = wait(meters, due.into_iter().chain(timeout).min())?;
            let now = Instant::now();
            let is_last = has_ended
                || timeout.is_some_and(|it| it <= now)
                || timing.max_intervals == Some(number);
            let run = match is_last {
                true => self.read(meters, <dyn Meter>::stop),
                false => self.read(meters, <dyn Meter>::read),
            };
            if timing.interval.is_some() {
                handler(self, run.clone(), (now - began).as_secs_f64())?;
            }
            if is_last {
                return Ok(run);
            }
        }
    }

    fn uncounted_run(&self) -> Run {
        let absent = Value::Absent(Absence::NotCounted);
        Run {
            exit_status: None,
            times: [Value::ZERO, absent, absent],
            values: vec![absent; self.columns.len()],
            enabled_seconds: 0.0,
            regions: Vec::new(),
            parts: Vec::new(),
        }
    }

    /// Takes each meter's reading. Several cgroups have no total, since one may hold another.
    fn read(
        &mut self,
        meters: &mut [OpenMeter],
        take: fn(&mut (dyn Meter + 'static)) -> MeterReading,
    ) -> Run {
        let readings = Vec::from_iter(meters.iter_mut().map(|(_, meter)| take(&mut **meter)));
        let mut run = self.uncounted_run();
        for ((cgroup, _), reading) in meters.iter().zip(&readings) {
            let MeterReading {
                totals,
                cpu_times,
                tick,
            } = reading;
            if let Some(problem) = &cpu_times.problem {
                self.problems.add("user-time", problem);
                self.problems.add("system-time", problem);
            }
            let values = self.values(totals, None);
            let is_on_throughout = tick.as_ref().is_some_and(|it| !it.cpus.is_empty())
                && cgroup.as_ref().is_none_or(String::is_empty);
            let enabled_seconds = match is_on_throughout {
                true => totals.seconds * f64::from(totals.cpus),
                false => totals.busy_seconds.number().unwrap_or(0.0),
            };
            if let (Some(by), Some(tick)) = (self.setup.by, tick) {
                let grouping = Grouping {
                    strict: self.setup.strict,
                    ..Grouping::by(by)
                };
                let machine = self.backend.machine();
                run.parts.extend(parts::of_tick(
                    tick,
                    &grouping,
                    &machine,
                    self.columns,
                    cgroup.as_ref(),
                ));
            } else if cgroup.is_some() {
                let part = Part {
                    by: By::Cgroup,
                    name: String::new(),
                    cgroup: cgroup.clone(),
                    cpus: totals.cpus,
                };
                run.parts.push(PartRun {
                    part,
                    enabled_seconds,
                    values: values.clone(),
                });
            }
            run.times[0] = Value::exact(totals.seconds);
            if readings.len() == 1 {
                run.times[1..].copy_from_slice(&[cpu_times.user, cpu_times.system]);
                (run.values, run.enabled_seconds) = (values, enabled_seconds);
            }
        }
        if self.setup.by == Some(By::Thread) && matches!(self.setup.counted, Counted::Cpus(..)) {
            run.parts.retain(|it| it.enabled_seconds > 0.0);
        }
        run
    }

    /// Beside `-p` or `-t` a command is only a timer, whose own times say nothing.
    fn add_exit(&self, run: &mut Run, exit: &Exit) {
        run.exit_status = Some(exit.code());
        if !matches!(
            self.setup.counted,
            Counted::Processes(_) | Counted::Threads(_)
        ) {
            run.times[1] = Value::exact(exit.user_time.as_secs_f64());
            run.times[2] = Value::exact(exit.system_time.as_secs_f64());
        }
    }

    fn count_regions(&mut self) -> Result<Run, Failure> {
        let doing = "cannot count regions";
        let meter = self.backend.open_regions(&self.event_sets).context(doing)?;
        let options = LaunchOptions {
            environment: vec![meter.variable().context(doing)?],
            passed: vec![meter.descriptor()],
            ..LaunchOptions::default()
        };
        let command = SuspendedChild::spawn(&self.setup.command, options)?;
        let started = Instant::now();
        let exit = self.reap(self.release(command)?)?;
        let mut run = self.uncounted_run();
        run.times[0] = Value::exact(started.elapsed().as_secs_f64());
        self.add_exit(&mut run, &exit);

        let marked = meter.read();
        self.refused_regions = self.refused_regions.saturating_add(marked.refused);
        let calls = marked.regions.iter().map(|it| it.calls as f64).sum();
        run.values = self.values(&marked.all, Some(calls));
        run.enabled_seconds = marked.all.busy_seconds.number().unwrap_or(0.0);
        for region in marked.regions {
            run.regions.push(RegionRun {
                values: self.values(&region.totals, Some(region.calls as f64)),
                name: region.name,
                calls: region.calls,
                unfinished: region.unfinished,
                stray_stops: region.stray_stops,
                seconds: region.totals.seconds,
            });
        }
        Ok(run)
    }

    fn release(&self, command: SuspendedChild) -> Result<Child, Failure> {
        let child = command.release()?;
        self.supervisor.supervise(&child);
        Ok(child)
    }

    fn reap(&self, child: Child) -> Result<Exit, Failure> {
        let exit = self.supervisor.reap(child);
        Ok(exit.context("cannot wait for the command")?)
    }

    /// Each column's value. Notes the problems of the events that they need.
    fn values(&mut self, totals: &Totals, calls: Option<f64>) -> Vec<Value> {
        let context = Context {
            calls,
            ..totals.context(&self.backend.machine())
        };
        let mut values = Vec::new();
        for column in self.columns {
            for (event, problem) in totals.problems(column) {
                self.problems.add(event, problem);
            }
            let value = totals.value(column, &context);
            values.push(if self.setup.strict {
                value.strict()
            } else {
                value
            });
        }
        values
    }
}

//! One run: start counting, let the command or the processes end, and read the totals.

use std::time::Instant;

use anyhow::Context as _;

use super::{StatOptions, warnings};
use crate::{
    model::{RegionRun, Run},
    problem::{Problem, ProblemSet},
    process::{Exit, Interruptions, LaunchOptions, Supervisor, SuspendedChild},
    registry::{Context, Quantity},
    session::Failure,
    source::{Backend, EventSet, MeterReading, Target, Totals},
    value::Value,
};

/// Makes the runs of one `pmtop stat`, and gathers their problems.
pub(super) struct Runner<'a> {
    options: &'a StatOptions,
    backend: &'a dyn Backend,
    columns: &'a [Quantity],
    event_sets: Vec<EventSet>,
    supervisor: Supervisor,
    problems: ProblemSet,
    refused_regions: u64,
}

impl<'a> Runner<'a> {
    pub fn new(
        options: &'a StatOptions,
        backend: &'a dyn Backend,
        columns: &'a [Quantity],
    ) -> Result<Self, Failure> {
        let supervisor = Supervisor::install(Interruptions::NeverEnd);
        Ok(Self {
            options,
            backend,
            columns,
            event_sets: columns.iter().map(Quantity::events).collect(),
            supervisor: supervisor.context("cannot catch signals")?,
            problems: ProblemSet::default(),
            refused_regions: 0,
        })
    }

    /// The signal that has asked pmtop or its command to stop, if one has.
    pub fn interruption(&self) -> Option<u8> {
        self.supervisor.interruption()
    }

    /// What went wrong in counting, over all runs so far, and why a view's columns were left out.
    pub fn warnings(&self, left_out: &[Problem]) -> Vec<String> {
        let mut lines = warnings::lines(&self.problems, left_out);
        lines.extend(warnings::refused_regions(self.refused_regions));
        lines
    }

    pub fn run(&mut self) -> Result<Run, Failure> {
        if self.options.region {
            self.count_regions()
        } else {
            self.count_target()
        }
    }

    fn target(&self, command: Option<u32>) -> Target {
        let options = self.options;
        if !options.pid.is_empty() {
            return Target::Processes(options.pid.clone());
        }
        if options.cpu.is_some() {
            return Target::Cpus(options.cpu.clone());
        }
        match command {
            Some(pid) if !options.all => Target::Child(pid),
            // As in perf, `-a` includes the isolated CPUs.
            _ => {
                let machine = self.backend.machine();
                Target::Cpus(Some(machine.cpus.iter().map(|cpu| cpu.id).collect()))
            }
        }
    }

    fn count_target(&mut self) -> Result<Run, Failure> {
        let open = |pid| self.backend.open_meter(&self.target(pid), &self.event_sets);
        let (command, mut meter) = match &self.options.command[..] {
            [] => (None, open(None)?),
            words => {
                let options = LaunchOptions::default();
                let (command, meter) =
                    SuspendedChild::spawn_during(words, options, |pid| open(Some(pid)))?;
                (Some(command), meter?)
            }
        };
        meter.start();
        let exit = match command {
            Some(command) => Some(self.run_to_exit(command)?),
            None => {
                let stop = self.supervisor.stop_requested();
                meter.wait_for_end(stop).context("cannot wait")?;
                None
            }
        };
        let MeterReading { totals, cpu_times } = meter.stop();
        if let Some(problem) = &cpu_times.problem {
            self.problems.add("user-time", problem);
            self.problems.add("system-time", problem);
        }
        let wall = Value::exact(totals.seconds);
        let times = match &exit {
            // Beside -p a command is only a timer, whose own times say nothing.
            Some(exit) if self.options.pid.is_empty() => times_of(wall, exit),
            _ => [wall, cpu_times.user, cpu_times.system],
        };
        Ok(Run {
            exit_status: exit.map(|exit| exit.code()),
            times,
            values: self.values(&totals, None),
            regions: Vec::new(),
        })
    }

    fn count_regions(&mut self) -> Result<Run, Failure> {
        let doing = "cannot count regions";
        let meter = self.backend.open_regions(&self.event_sets).context(doing)?;
        let options = LaunchOptions {
            environment: vec![meter.variable().context(doing)?],
            passed: vec![meter.descriptor()],
            ..LaunchOptions::default()
        };
        let command = SuspendedChild::spawn(&self.options.command, options)?;
        let started = Instant::now();
        let exit = self.run_to_exit(command)?;
        let wall = Value::exact(started.elapsed().as_secs_f64());

        let marked = meter.read();
        self.refused_regions = self.refused_regions.saturating_add(marked.refused);
        let calls = marked.regions.iter().map(|it| it.calls as f64).sum();
        let values = self.values(&marked.all, Some(calls));
        let mut regions = Vec::new();
        for region in marked.regions {
            regions.push(RegionRun {
                values: self.values(&region.totals, Some(region.calls as f64)),
                name: region.name,
                calls: region.calls,
                unfinished: region.unfinished,
                stray_stops: region.stray_stops,
                seconds: region.totals.seconds,
            });
        }
        Ok(Run {
            exit_status: Some(exit.code()),
            times: times_of(wall, &exit),
            values,
            regions,
        })
    }

    fn run_to_exit(&self, command: SuspendedChild) -> Result<Exit, Failure> {
        let child = command.release()?;
        self.supervisor.supervise(&child);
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
            values.push(if self.options.strict {
                value.strict()
            } else {
                value
            });
        }
        values
    }
}

/// Wall, user and system seconds.
fn times_of(wall: Value, exit: &Exit) -> [Value; 3] {
    let user = Value::exact(exit.user_time.as_secs_f64());
    [wall, user, Value::exact(exit.system_time.as_secs_f64())]
}

//! One run: start counting, let the command or the processes end, and read the totals.

use std::{sync::Arc, time::Instant};

use anyhow::{Context as _, anyhow};

use super::{
    Stat,
    gaps::{self, Shortfall},
    warnings,
};
use crate::{
    commands::Failure,
    machine::Machine,
    problem::{Problem, ProblemSet},
    registry::{Account, Context, Counting, Event, EventUnit, Quantity},
    report::stat::{RegionRun, Run},
    source::{
        Bundle, Scope, Totals,
        linux::{
            Meter, launch,
            launch::{Exit, Held, Signals},
            regions::{RegionMeter, RegionTotals},
        },
    },
    value::Value,
};

pub(super) struct Runner<'a> {
    pub signals: Signals,
    options: &'a Stat,
    machine: Arc<Machine>,
    columns: &'a [Quantity],
    bundles: Vec<Bundle>,
    problems: ProblemSet,
    refused_regions: u64,
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a Stat, machine: Arc<Machine>, columns: &'a [Quantity]) -> Self {
        Self {
            signals: Signals::hold(),
            options,
            machine,
            columns,
            bundles: columns.iter().map(Quantity::bundle).collect(),
            problems: ProblemSet::default(),
            refused_regions: 0,
        }
    }

    /// What went wrong in counting, over all runs so far, and why a view's columns were left out.
    pub fn warnings(&self, left_out: &[Problem]) -> Vec<String> {
        let mut lines = warnings::lines(&self.problems, left_out);
        lines.extend(warnings::refused_regions(self.refused_regions));
        lines
    }

    pub fn run(&mut self) -> Result<Run, Failure> {
        if self.options.region {
            self.marked()
        } else {
            self.whole()
        }
    }

    fn whole(&mut self) -> Result<Run, Failure> {
        let options = self.options;
        let has_command = !options.command.is_empty();
        let scope = if !options.pid.is_empty() {
            Scope::Processes(options.pid.clone())
        } else if has_command && !options.all && options.cpu.is_none() {
            Scope::NextCommand
        } else {
            // As in perf, `-a` names the isolated CPUs too.
            let online = || self.machine.cpus.iter().map(|cpu| cpu.id).collect();
            Scope::Cpus(Some(options.cpu.clone().unwrap_or_else(online)))
        };
        let counts_command = scope == Scope::NextCommand;
        let counts_tasks = !matches!(scope, Scope::Cpus(_));
        // Beside -p a command is only a timer, whose own times say nothing.
        let times_command = has_command && options.pid.is_empty();
        let accounts = cpu_time_events();
        let mut bundles = self.bundles.clone();
        bundles.extend((!times_command).then(|| accounts.to_vec()));
        let meter = Meter::open(self.machine.clone(), &bundles, scope);
        let mut meter = meter.map_err(|problem| anyhow!("{problem}"))?;

        meter.start();
        let exit = match has_command {
            true => Some(self.see_through(&launch::start(&options.command)?)?),
            false => {
                self.signals
                    .wait_for_processes(&options.pid)
                    .context("cannot wait")?;
                None
            }
        };
        let usage = exit.as_ref().filter(|_| counts_command);
        let mut totals = meter.read(usage.map(|exit| &exit.rusage));
        let [user, system] = match exit.filter(|_| times_command) {
            Some(exit) => cpu_times(&exit),
            None => accounts.map(|event| totals.count(&event).map(|nanoseconds| nanoseconds / 1e9)),
        };
        let shortfall = Shortfall::between(&totals, [user, system]).filter(|_| counts_tasks);
        gaps::explain(&mut totals, shortfall);
        if shortfall == Some(Shortfall::OfAccounts) {
            for name in ["user-time", "system-time"] {
                self.problems.add(name, &Problem::UnwaitedDescendants);
            }
        }
        Ok(Run {
            exit_status: exit.map(|exit| exit.code()),
            times: [Value::exact(totals.seconds), user, system],
            values: self.values(&totals, None),
            regions: Vec::new(),
        })
    }

    fn marked(&mut self) -> Result<Run, Failure> {
        let doing = "cannot count regions";
        let meter = RegionMeter::open(self.machine.clone(), &self.bundles).context(doing)?;
        let surroundings = launch::Options {
            environment: vec![meter.variable().context(doing)?],
            passed: vec![meter.descriptor()],
            ..launch::Options::default()
        };
        let held = Held::spawn(&self.options.command, surroundings)?;
        let started = Instant::now();
        let exit = self.see_through(&held.release()?)?;
        let wall = Value::exact(started.elapsed().as_secs_f64());

        let marked = meter.read();
        self.refused_regions = self.refused_regions.saturating_add(marked.refused);
        let calls = marked.regions.iter().map(|it| it.calls as f64).sum();
        let values = self.values(&marked.all, Some(calls));
        let region = |region: RegionTotals| RegionRun {
            values: self.values(&region.totals, Some(region.calls as f64)),
            name: region.name,
            calls: region.calls,
            unfinished: region.unfinished,
            stray_stops: region.stray_stops,
            seconds: region.totals.seconds,
        };
        let [user, system] = cpu_times(&exit);
        Ok(Run {
            exit_status: Some(exit.code()),
            times: [wall, user, system],
            values,
            regions: marked.regions.into_iter().map(region).collect(),
        })
    }

    fn see_through(&mut self, child: &launch::Child) -> Result<Exit, Failure> {
        let exit = self.signals.wait_for(child);
        Ok(exit.context("cannot wait for the command")?)
    }

    fn values(&mut self, totals: &Totals, calls: Option<f64>) -> Vec<Value> {
        let context = Context {
            calls,
            ..totals.context(&self.machine)
        };
        let value = |column: &Quantity| {
            for (event, problem) in totals.problems(column) {
                self.problems.add(event, problem);
            }
            let value = totals.value(column, &context);
            if self.options.strict {
                value.strict()
            } else {
                value
            }
        };
        self.columns.iter().map(value).collect()
    }
}

fn cpu_times(exit: &Exit) -> [Value; 2] {
    [exit.user_time(), exit.system_time()].map(|time| Value::exact(time.as_secs_f64()))
}

fn cpu_time_events() -> [Arc<Event>; 2] {
    let accounts = [
        ("user-time", Account::UserTime),
        ("system-time", Account::SystemTime),
    ];
    accounts.map(|(key, account)| {
        Arc::new(Event {
            key: key.into(),
            unit: EventUnit::Nanoseconds,
            counting: Counting::Accounting(account),
        })
    })
}

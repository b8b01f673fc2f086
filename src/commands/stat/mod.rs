//! `pmtop stat`: totals for one command. `pmtop compare` is built from its parts.

mod awaited;
pub(super) mod conditions;
pub(super) mod destination;
mod options;
mod parts;
mod perf_columns;
pub(super) mod runner;
pub(super) mod setup;
pub(super) mod warnings;

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::Context as _;

pub(crate) use self::options::StatOptions;
use self::{
    conditions::{CONDITION_FAILED, Condition},
    destination::Destination,
    runner::Runner,
    setup::{Counted, RunSetup},
};
use super::progress::{ProgressLine, runs_so_far};
use crate::{
    files,
    model::{By, Run},
    problem::Problem,
    process::{Interruptions, Supervisor},
    registry::Quantity,
    report::{
        stat::{
            StatReport,
            baseline::Baseline,
            csv, json, markdown,
            separated::{self, SeparatedLayout},
            table,
        },
        text::TextOutput,
    },
    session::{Catalog, Failure, Outcome, flags::ReportFormat},
    source,
    text::printable,
};

/// One `pmtop stat`, with its flags checked.
struct Stat<'a> {
    options: &'a StatOptions,
    setup: RunSetup,
    columns: Vec<Quantity>,
    /// Why some of the view's columns were left out.
    left_out: Vec<Problem>,
    /// Faults in the definitions that were loaded.
    warnings: Vec<String>,
    baseline: Option<Baseline>,
    conditions: Vec<Condition>,
    layout: Option<SeparatedLayout>,
}

pub(crate) fn run(options: &StatOptions) -> Outcome {
    if options.command.is_empty() {
        stat(options)
    } else {
        stat(options).map_err(Failure::into_launch_failure)
    }
}

fn stat(options: &StatOptions) -> Outcome {
    let setup = options.setup()?;
    let backend = source::host();
    let catalog = options.names.extend(Catalog::of_host(&*backend))?;
    let stat = Stat::new(options, setup, catalog)?;
    let destination = Destination::check(options.output.as_deref())?;
    let supervisor =
        Supervisor::install(Interruptions::NeverEnd).context("cannot catch signals")?;
    let mut runner = Runner::new(&stat.setup, &*backend, &supervisor, &stat.columns);
    if stat.setup.timing.interval.is_some() {
        return stat.print_intervals(&mut runner, destination);
    }

    let (runs, cut_short) = repeat(&mut runner, &supervisor, options.repeat.unwrap_or(1))?;
    let mut report = stat.report(&runner, &runs);
    let baseline = stat.baseline.as_ref();
    report
        .warnings
        .extend(baseline.map(|it| it.warnings(&report)).unwrap_or_default());
    let failures = stat
        .conditions
        .iter()
        .filter_map(|it| it.failure(&report, baseline));
    report.failures = failures.collect();
    if cut_short.is_some() {
        report.warnings.push("the runs were interrupted".into());
    }
    stat.deliver(&report, true, &destination)
        .or_else(Failure::unless_closed_pipe)?;

    let failed = (!report.failures.is_empty()).then_some(CONDITION_FAILED);
    let status = report.exit_status.filter(|status| *status != 0);
    Ok(ExitCode::from(status.or(cut_short).or(failed).unwrap_or(0)))
}

impl<'a> Stat<'a> {
    fn new(
        options: &'a StatOptions,
        mut setup: RunSetup,
        mut catalog: Catalog,
    ) -> Result<Self, Failure> {
        let chosen =
            perf_columns::flags(options, &catalog.registry)?.resolve(&mut catalog, "stat")?;
        let (registry, mut columns) = (&catalog.registry, chosen.quantities);
        let baseline = options.baseline.as_deref().map(read_baseline).transpose()?;
        let conditions =
            Condition::parse_all(&options.fail_if, registry, baseline.is_some(), &mut columns)?;
        let mut layout = None;
        if let Some(separator) = &options.separator {
            let mut paired = &[][..];
            if let Counted::Cpus(_, cgroups) = &mut setup.counted {
                // perf counts the events that are left over for all tasks.
                if cgroups.len() > 1 && cgroups.len() < chosen.listed.len() {
                    cgroups.resize(chosen.listed.len(), String::new());
                }
                paired = cgroups;
            }
            layout = Some(perf_columns::layout(
                separator,
                &chosen.listed,
                paired,
                &mut columns,
                registry,
            ));
        }
        Ok(Self {
            options,
            setup,
            columns,
            left_out: chosen.missing,
            warnings: catalog.warnings,
            baseline,
            conditions,
            layout,
        })
    }

    fn report(&self, runner: &Runner<'_>, runs: &[Run]) -> StatReport {
        let has_cgroups = !self.options.cgroup.is_empty();
        let mut report = StatReport {
            command: self.options.words(),
            subject: self.options.subject(),
            repeated: self.options.repeat.is_some(),
            by: self.setup.by.or(has_cgroups.then_some(By::Cgroup)),
            warnings: [self.warnings.clone(), runner.warnings(&self.left_out)].concat(),
            ..StatReport::new(self.setup.scope(), self.columns.clone(), runs)
        };
        report.warnings.extend(warnings::about(&report, runs));
        report
    }

    /// Prints a report for each interval as it ends. Each warning is in the first that it concerns.
    fn print_intervals(&self, runner: &mut Runner<'_>, destination: Destination<'_>) -> Outcome {
        let destination = destination.into_stream()?;
        let (mut said, mut is_first) = (Vec::new(), true);
        let last = runner.run_in_intervals(&mut |runner, run, elapsed| {
            let mut report = self.report(runner, &[run]);
            report.elapsed = Some(elapsed);
            report.warnings.retain(|it| !said.contains(it));
            said.extend(report.warnings.clone());
            self.deliver(&report, std::mem::take(&mut is_first), &destination)
        })?;
        if is_first {
            self.deliver(
                &self.report(runner, std::slice::from_ref(&last)),
                true,
                &destination,
            )?;
        }
        Ok(last.exit_status.unwrap_or(0).into())
    }

    fn deliver(
        &self,
        report: &StatReport,
        is_first: bool,
        destination: &Destination<'_>,
    ) -> Result<(), Failure> {
        let (baseline, is_file) = (self.baseline.as_ref(), destination.is_file());
        let render =
            |out: &mut Vec<u8>, output: TextOutput| match (&self.layout, self.options.format) {
                (Some(layout), _) => {
                    if is_first && is_file {
                        write_start(out)?;
                    }
                    separated::write(out, report, layout)
                }
                (None, ReportFormat::Table) => table::write(out, report, baseline, output),
                (None, ReportFormat::Csv) => csv::write(out, report, is_first),
                (None, ReportFormat::Json) => json::write(out, report, baseline),
                (None, ReportFormat::Markdown) => markdown::write(out, report, baseline),
            };
        let written = destination.write(self.options.no_color, &render);
        let has_no_room = self.layout.is_some() || self.options.format == ReportFormat::Csv;
        destination.log(has_no_room, &report.warnings, &report.failures);
        written
    }
}

/// The two lines with which perf begins a file, and which scripts skip.
fn write_start(out: &mut impl Write) -> io::Result<()> {
    let now = jiff::Zoned::now();
    writeln!(
        out,
        "# started on {}\n",
        now.strftime("%a %b %e %H:%M:%S %Y")
    )
}

/// Makes the runs. Returns at least one, and the exit status if a signal cost some of the others.
fn repeat(
    runner: &mut Runner<'_>,
    supervisor: &Supervisor,
    times: u32,
) -> Result<(Vec<Run>, Option<u8>), Failure> {
    let mut runs = vec![];
    let mut progress = ProgressLine::after(Duration::ZERO);
    let started = Instant::now();
    for done in 0..times {
        if times > 1 {
            // Drawn between runs, so that it disturbs none.
            progress.show(|| runs_so_far(done, times, started.elapsed()));
        }
        let run = runner.run()?;
        let interruption = supervisor.interruption();
        // Part of a run would spoil the means of the whole ones.
        if interruption.is_none() || runs.is_empty() {
            runs.push(run);
        }
        if let Some(signal) = interruption {
            return Ok((runs, (times > 1).then_some(128 + signal)));
        }
    }
    Ok((runs, None))
}

fn read_baseline(path: &Path) -> Result<Baseline, Failure> {
    let text = files::read_text(path, Baseline::FILE_LIMIT).map_err(Failure::usage)?;
    Baseline::parse(&text)
        .map_err(|why| Failure::usage(printable(&format!("{}: {why}", path.display()))))
}

//! `pmtop stat`: totals for one command.

mod conditions;
mod destination;
mod options;
mod runner;
mod warnings;

use std::{
    io,
    path::Path,
    process::ExitCode,
    time::{Duration, Instant},
};

pub(crate) use self::options::StatOptions;
use self::{conditions::Condition, destination::Destination, runner::Runner};
use super::progress::ProgressLine;
use crate::{
    files,
    model::Run,
    report::{
        stat::{StatReport, baseline::Baseline},
        text::terminal_width,
    },
    session::{Catalog, Failure, Outcome},
    source,
    text::printable,
};

/// The exit status when a `--fail-if` holds.
const CONDITION_FAILED: u8 = 124;
const BAR_WIDTH: u32 = 20;

pub(crate) fn run(options: &StatOptions) -> Outcome {
    if options.command.is_empty() {
        stat(options)
    } else {
        stat(options).map_err(Failure::into_launch_failure)
    }
}

fn stat(options: &StatOptions) -> Outcome {
    let scope = options.scope()?;
    let backend = source::host();
    let mut catalog = options.names.extend(Catalog::of_host(&*backend))?;
    let columns = options.columns.resolve(&mut catalog, "stat")?;
    let Catalog {
        registry,
        mut warnings,
        ..
    } = catalog;
    let (mut columns, left_out) = (columns.quantities, columns.missing);
    let baseline = options.baseline.as_deref().map(read_baseline).transpose()?;
    let mut conditions = Vec::new();
    for text in &options.fail_if {
        let condition = Condition::new(text, &registry, baseline.is_some())?;
        condition.add_columns(&registry, &mut columns)?;
        conditions.push(condition);
    }
    let destination = Destination::check(options.output.as_deref())?;

    let mut runner = Runner::new(options, &*backend, &columns)?;
    let (runs, cut_short) = repeat(&mut runner, options.repeat.unwrap_or(1))?;
    warnings.extend(runner.warnings(&left_out));
    let mut report = StatReport {
        command: options.words(),
        subject: options.subject(),
        repeated: options.repeat.is_some(),
        warnings,
        ..StatReport::new(scope, columns, &runs)
    };
    report.warnings.extend(warnings::about(&report, &runs));
    let other_command = baseline.as_ref().and_then(|it| it.warning(&report));
    report.warnings.extend(other_command);
    let failures = conditions
        .iter()
        .filter_map(|it| it.failure(&report, baseline.as_ref()));
    report.failures = failures.collect();
    if cut_short.is_some() {
        report.warnings.push("the runs were interrupted".into());
    }
    destination.deliver(&report, baseline.as_ref(), options)?;

    let failed = (!report.failures.is_empty()).then_some(CONDITION_FAILED);
    let status = report.exit_status.filter(|status| *status != 0);
    Ok(ExitCode::from(status.or(cut_short).or(failed).unwrap_or(0)))
}

/// Makes the runs. Returns at least one, and the exit status if a signal cost some of the others.
fn repeat(runner: &mut Runner<'_>, times: u32) -> Result<(Vec<Run>, Option<u8>), Failure> {
    let mut runs = vec![];
    let mut progress = ProgressLine::after(Duration::ZERO);
    let started = Instant::now();
    for done in 0..times {
        if times > 1 {
            // Drawn between runs, so that it disturbs none.
            progress.show(|| progress_text(done, times, started.elapsed()));
        }
        let run = runner.run()?;
        let interruption = runner.interruption();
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

/// A bar for the runs so far. It is at the right, where the command's own lines are least likely to
/// run into it.
fn progress_text(done: u32, total: u32, elapsed: Duration) -> String {
    let bar = "#".repeat((BAR_WIDTH * done / total) as usize);
    let width = BAR_WIDTH as usize;
    let mut line = format!("[{bar:.<width$}] run {} of {total}", done + 1);
    if let Some(each) = elapsed.checked_div(done) {
        let left = (each * (total - done)).as_secs_f64().ceil();
        line += &format!(", {left:.0} s left");
    }
    let columns = terminal_width(io::stderr()).unwrap_or(0).saturating_sub(1);
    format!("{line:>columns$}")
}

//! `pmtop stat`: totals for one command.

mod conditions;
mod destination;
mod progress;
mod runner;
mod warnings;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::ExitCode,
};

use self::{conditions::Condition, destination::Destination, progress::Progress, runner::Runner};
use crate::{
    files,
    machine::CpuSet,
    model::Run,
    report::stat::{Coverage, StatReport, baseline::Baseline},
    session::{
        Catalog, Failure, Outcome,
        flags::{ColumnOptions, Format, NameOptions, parse_cpus, parse_pid},
    },
    source,
    text::printable,
};

const CONDITION_FAILED: u8 = 124;

#[derive(Debug, clap::Args)]
pub(crate) struct Stat {
    #[command(flatten)]
    columns: ColumnOptions,

    /// Count every online CPU, while COMMAND runs or until Ctrl-C
    #[arg(short, long = "all-cpus", short_alias = 's', group = "scope")]
    all: bool,

    /// Count these CPUs, as in 0,2-5, while COMMAND runs or until Ctrl-C
    #[arg(short = 'C', long, value_name = "LIST", value_parser = parse_cpus, conflicts_with_all = ["pid", "region"])]
    cpu: Option<CpuSet>,

    /// Count these processes and their descendants, while COMMAND runs or until they end
    #[arg(
        short,
        long,
        value_name = "PID,...",
        value_delimiter = ',',
        value_parser = parse_pid,
        group = "scope"
    )]
    pid: Vec<u32>,

    /// Count only the regions that the program has marked
    #[arg(long, group = "scope", requires = "command")]
    region: bool,

    /// Run COMMAND this many times, and report means and their spread
    #[arg(short, long, value_name = "N", requires = "command")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: Option<u32>,

    /// Refuse estimates: a multiplexed value is absent instead of scaled
    #[arg(long)]
    strict: bool,

    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Write the report here instead of to standard error; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Compare with an earlier report in JSON
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Exit with 124 if this is true or cannot be computed, as in
    /// 'instructions > 1.02 * baseline(instructions)'
    #[arg(long, value_name = "FORMULA")]
    fail_if: Vec<String>,

    #[arg(from_global)]
    no_color: bool,

    #[command(flatten)]
    names: NameOptions,

    /// The command to run, with its arguments
    #[arg(trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

fn stat(options: &Stat) -> Outcome {
    let coverage = options.coverage()?;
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
    let condition = |text: &String| Condition::new(text, &registry, baseline.is_some());
    let conditions = options
        .fail_if
        .iter()
        .map(condition)
        .collect::<Result<Vec<_>, _>>()?;
    for condition in &conditions {
        condition.add_columns(&registry, &mut columns)?;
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
        ..StatReport::new(coverage, columns, &runs)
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

/// At least one run; and if a signal cost some of the others, the exit status for that.
fn repeat(runner: &mut Runner<'_>, times: u32) -> Result<(Vec<Run>, Option<u8>), Failure> {
    let mut runs = vec![];
    let mut progress = Progress::new(times);
    for done in 0..times {
        progress.show(done);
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

impl Stat {
    pub fn run(&self) -> Outcome {
        if self.command.is_empty() {
            stat(self)
        } else {
            stat(self).map_err(Failure::into_launch_failure)
        }
    }

    fn coverage(&self) -> Result<Coverage, Failure> {
        Ok(if self.region {
            Coverage::Regions
        } else if !self.pid.is_empty() {
            Coverage::Processes
        } else if self.all || self.cpu.is_some() {
            Coverage::Cpus
        } else if !self.command.is_empty() {
            Coverage::Command
        } else {
            let ways = "give a command, as in `pmtop stat -- ls`, or -p PID, or -a for the machine";
            return Err(Failure::usage(format!("nothing to count; {ways}")));
        })
    }

    fn words(&self) -> Vec<String> {
        let words = self.command.iter();
        words
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    }

    fn subject(&self) -> String {
        let shell_word = |word: String| {
            let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@%".contains(c);
            if !word.is_empty() && word.chars().all(is_plain) {
                word
            } else {
                format!("'{}'", word.replace('\'', r"'\''"))
            }
        };
        let command = self
            .words()
            .into_iter()
            .map(shell_word)
            .collect::<Vec<_>>()
            .join(" ");
        let pids: Vec<_> = self.pid.iter().map(u32::to_string).collect();
        let counted = match (&self.cpu, &pids[..]) {
            (Some(cpus), _) => format!("CPU {cpus}"),
            (None, [pid]) => format!("process {pid}"),
            (None, [_, ..]) => format!("processes {}", pids.join(", ")),
            (None, []) if self.all => "the whole machine".into(),
            (None, []) => return command,
        };
        if command.is_empty() {
            counted
        } else {
            format!("{counted}, during {command}")
        }
    }
}

//! `pmtop compare`: runs commands in turn, and says whether they differ.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::fd::AsFd,
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::Context as _;

use super::{
    progress::{ProgressLine, runs_so_far},
    stat::{
        conditions::{CONDITION_FAILED, Condition},
        destination::Destination,
        runner::Runner,
        setup::RunSetup,
        warnings,
    },
};
use crate::{
    model::Run,
    problem::Problem,
    process::{Interruptions, Supervisor},
    registry::{Builds, Quantity},
    report::{
        compare::{CompareReport, data, table},
        stat::{StatReport, StatScope, baseline::Baseline},
    },
    session::{
        Catalog, Failure, Outcome,
        flags::{ColumnOptions, MAX_RUNS, NameOptions, ReportFormat},
        warn,
    },
    source::{self, Backend},
    text::printable,
};

const MAX_COMMANDS: usize = 64;
/// How much of a failed run's standard error is quoted, from its end.
const MAX_QUOTED_BYTES: u64 = 1000;
/// Words that only a shell would act on.
const SHELL_OPERATORS: [&str; 10] = ["|", "||", "&&", "&", ";", "<", ">", ">>", "2>", "2>&1"];

#[derive(Debug, clap::Args)]
pub(crate) struct CompareCommand {
    /// Two or more commands, each in quotes; the later ones are compared with the first
    #[arg(value_name = "COMMAND", required = true)]
    commands: Vec<String>,

    /// Run each command this many times
    #[arg(short, long, alias = "runs", value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_RUNS))]
    repeat: u32,

    /// First run each command this many times without measuring
    #[arg(short, long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=MAX_RUNS))]
    warmup: u32,

    #[command(flatten)]
    columns: ColumnOptions,

    /// Refuse estimates: a multiplexed value is absent instead of scaled
    #[arg(long)]
    strict: bool,

    /// Exit with 124 if this is true of a later command, or cannot be computed, as in
    /// 'instructions > 1.02 * baseline(instructions)'
    #[arg(long, value_name = "FORMULA")]
    fail_if: Vec<String>,

    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,

    /// Write the report here instead of to standard output
    #[arg(
        short,
        long,
        value_name = "FILE",
        default_value = "-",
        hide_default_value = true
    )]
    output: PathBuf,

    /// Let the commands print, on standard error
    #[arg(long)]
    show_output: bool,

    #[arg(from_global)]
    no_color: bool,

    #[command(flatten)]
    names: NameOptions,
}

/// One of the commands, with its names resolved for its own build.
struct Candidate {
    words: Vec<String>,
    setup: RunSetup,
    columns: Vec<Quantity>,
    conditions: Vec<Condition>,
    /// Why some of the view's columns were left out.
    left_out: Vec<Problem>,
    /// Faults in the definitions that were loaded.
    warnings: Vec<String>,
}

impl CompareCommand {
    pub fn run(self) -> Outcome {
        self.compare().map_err(Failure::into_launch_failure)
    }

    fn compare(&self) -> Outcome {
        let backend = source::host();
        let candidates = self.candidates(&*backend)?;
        let destination = Destination::check(Some(&self.output))?;
        let supervisor =
            Supervisor::install(Interruptions::NeverEnd).context("cannot catch signals")?;
        let null = File::options().read(true).write(true).open("/dev/null");
        let null = null.context("cannot open /dev/null")?;
        let errors = tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?;
        let own_errors = io::stderr();
        let streams = match self.show_output {
            true => [Some(null.as_fd()), Some(own_errors.as_fd()), None],
            false => [null.as_fd(), null.as_fd(), errors.as_fd()].map(Some),
        };
        let mut runners = Vec::new();
        for candidate in &candidates {
            let mut runner =
                Runner::new(&candidate.setup, &*backend, &supervisor, &candidate.columns);
            runner.streams = streams;
            runners.push(runner);
        }

        let runs = self.run_rounds(&mut runners, &supervisor, &errors)?;
        let interrupted = supervisor.interruption().map(|signal| 128 + signal);
        if runs[0].is_empty() {
            warn("interrupted before each command had been measured once");
            return Ok(interrupted.unwrap_or(1).into());
        }
        let mut report = self.report(&candidates, &runners, &runs);
        if interrupted.is_some() {
            report.warnings.push("the runs were interrupted".to_owned());
        }
        let written = destination.write(self.no_color, &|out, output| match self.format {
            ReportFormat::Table => table::write_text(out, &report, output),
            ReportFormat::Markdown => table::write_markdown(out, &report),
            ReportFormat::Csv => data::write_csv(out, &report),
            ReportFormat::Json => data::write_json(out, &report),
        });
        if destination.is_file() || self.format != ReportFormat::Table {
            destination.log(
                self.format == ReportFormat::Csv,
                &report.warnings,
                &report.failures,
            );
        }
        written.or_else(Failure::unless_closed_pipe)?;
        let failed = (!report.failures.is_empty()).then_some(CONDITION_FAILED);
        Ok(ExitCode::from(interrupted.or(failed).unwrap_or(0)))
    }

    fn candidates(&self, backend: &dyn Backend) -> Result<Vec<Candidate>, Failure> {
        if !(2..=MAX_COMMANDS).contains(&self.commands.len()) {
            return Err(Failure::usage(format!(
                "give 2 to {MAX_COMMANDS} commands, each in quotes: pmtop compare './old 5' './new 5'"
            )));
        }
        let commands = self.commands.iter().map(|text| split(text));
        let commands = commands.collect::<Result<Vec<_>, _>>()?;
        let mut candidates = Vec::new();
        for (current, words) in commands.iter().enumerate() {
            let mut catalog = Catalog::of_host(backend);
            catalog.registry.set_builds(Builds {
                commands: commands.clone(),
                current,
            });
            let mut catalog = self.names.extend(catalog)?;
            let chosen = self.columns.resolve(&mut catalog, "stat")?;
            let mut columns = chosen.quantities;
            let conditions =
                Condition::parse_all(&self.fail_if, &catalog.registry, true, &mut columns)?;
            candidates.push(Candidate {
                words: words.clone(),
                setup: RunSetup {
                    command: words.iter().map(Into::into).collect(),
                    strict: self.strict,
                    ..RunSetup::default()
                },
                columns,
                conditions,
                left_out: chosen.missing,
                warnings: catalog.warnings,
            });
        }
        Ok(candidates)
    }

    /// Each command's runs. A signal ends them, and the round that it cut short is dropped.
    fn run_rounds(
        &self,
        runners: &mut [Runner<'_>],
        supervisor: &Supervisor,
        mut errors: &File,
    ) -> Result<Vec<Vec<Run>>, Failure> {
        let (count, rounds) = (runners.len(), self.warmup + self.repeat);
        let mut runs = vec![Vec::new(); count];
        let mut progress = ProgressLine::after(Duration::ZERO);
        let (started, mut done) = (Instant::now(), 0);
        for round in 0..rounds {
            for turn in 0..count {
                // Each round starts one later, so that no command always follows the same one.
                let at = (round as usize + turn) % count;
                progress.show(|| runs_so_far(done, rounds * count as u32, started.elapsed()));
                (errors.set_len(0).and_then(|()| errors.rewind()))
                    .context("cannot empty a temporary file")?;
                let run = runners[at].run()?;
                done += 1;
                if supervisor.interruption().is_some() {
                    let whole = round.saturating_sub(self.warmup) as usize;
                    runs.iter_mut().for_each(|it| it.truncate(whole));
                    return Ok(runs);
                }
                if let Some(status @ 1..) = run.exit_status {
                    return Err(self.failed_run(at, round, status, errors));
                }
                if round >= self.warmup {
                    runs[at].push(run);
                }
            }
        }
        Ok(runs)
    }

    fn failed_run(&self, at: usize, round: u32, status: u8, mut errors: &File) -> Failure {
        let run = match round.checked_sub(self.warmup) {
            Some(run) => format!("run {}", run + 1),
            None => format!("warm-up run {}", round + 1),
        };
        let command = printable(&self.commands[at]);
        let mut message =
            format!("`{command}` ended with status {status} in {run}, so nothing is compared");
        let length = errors.metadata().map_or(0, |it| it.len());
        let mut said = Vec::new();
        if errors
            .seek(SeekFrom::Start(length.saturating_sub(MAX_QUOTED_BYTES)))
            .is_ok()
        {
            let _ = errors.take(MAX_QUOTED_BYTES).read_to_end(&mut said);
        }
        match String::from_utf8_lossy(&said).trim() {
            "" if self.show_output => {}
            "" => message += "; --show-output shows what it prints",
            said => message += &format!(". It said:\n{said}"),
        }
        Failure::Launch { status, message }
    }

    fn report(
        &self,
        candidates: &[Candidate],
        runners: &[Runner<'_>],
        runs: &[Vec<Run>],
    ) -> CompareReport {
        let (mut commands, mut doubts) = (Vec::new(), indexmap::IndexSet::new());
        for (at, candidate) in candidates.iter().enumerate() {
            let report = StatReport {
                command: candidate.words.clone(),
                subject: self.commands[at].trim().to_owned(),
                repeated: true,
                ..StatReport::new(StatScope::Command, candidate.columns.clone(), &runs[at])
            };
            doubts.extend(candidate.warnings.clone());
            doubts.extend(runners[at].warnings(&candidate.left_out));
            doubts.extend(warnings::about(&report, &runs[at]));
            commands.push(report);
        }
        if runs[0].len() == 1 {
            doubts.insert("a single run cannot tell a change from noise; give -r 10".to_owned());
        }
        let baseline = Baseline::of(&commands[0]);
        let mut failures = Vec::new();
        for (candidate, report) in candidates.iter().zip(&commands).skip(1) {
            for condition in &candidate.conditions {
                let failure = condition.failure(report, Some(&baseline));
                failures.extend(failure.map(|why| format!("`{}` {why}", report.subject)));
            }
        }
        CompareReport {
            commands,
            baseline,
            warnings: doubts.into_iter().collect(),
            failures,
        }
    }
}

/// A command's words, as a shell would split them.
fn split(text: &str) -> Result<Vec<String>, Failure> {
    let refusal = |why: &str| Failure::usage(format!("`{}` {why}", printable(text)));
    let words = shlex::split(text).ok_or_else(|| refusal("has a quote that is not closed"))?;
    let is_unquoted = |word: &&String| text.split_whitespace().any(|it| it == *word);
    let is_operator = |word: &String| {
        SHELL_OPERATORS.contains(&word.as_str())
            || word.starts_with(">/")
            || word.starts_with("2>/")
    };
    if let Some(operator) = words.iter().filter(is_unquoted).find(|it| is_operator(it)) {
        return Err(refusal(&format!(
            "has {operator}, and no shell is run; write \"sh -c '...'\""
        )));
    }
    match words.first() {
        None => Err(refusal("is no command")),
        Some(first) if first.contains('=') && !first.contains('/') => Err(refusal(
            "starts with a variable, and no shell is run; put env before it",
        )),
        Some(_) => Ok(words),
    }
}

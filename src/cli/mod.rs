//! What was typed, and the exit status.

mod habits;

use std::{ffi::OsString, process::ExitCode};

use clap::{
    CommandFactory, Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};

use crate::{
    commands::{
        self, compare::CompareCommand, explain::ExplainCommand, manual, record::RecordCommand,
        replay::Replay, serve::Serve, watch::Watch,
    },
    session::{Failure, Outcome, warn},
};

const EXAMPLES: &str = "\
Examples:
  sudo pmtop                               every process on the machine
  sudo pmtop explain                       the machine's largest problems, and whose they are
  pmtop -p 1234                            the threads of one process
  pmtop -m 'fps=faults / cs' -- make       a command, with a column of your own
  pmtop compare './old' './new'            whether a change has made a difference
  sudo pmtop --by cgroup --format json     one JSON object a second
  pmtop doctor                             what can be counted here, and why not";

/// top for hardware performance counters
///
/// Shows each process, thread, CPU or cgroup with its events per second, and with metrics such as
/// instructions per cycle. On screen, = adds a column from a formula and ? lists the keys. A value
/// that cannot be counted is never shown as 0: it says why it is missing.
#[derive(Debug, Parser)]
#[command(name = "pmtop", version, args_conflicts_with_subcommands = true)]
#[command(after_help = EXAMPLES, max_term_width = 100, subcommand_value_name = "SUBCOMMAND")]
#[command(arg = no_color_flag())]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    watch: Watch,
}

#[derive(Debug, clap::Subcommand)]
// Only the chosen command's flags are built, which a short `stat` notices.
#[command(defer = true)]
enum Command {
    /// Say in a sentence what limits a program or the machine, with the evidence
    Explain(ExplainCommand),
    /// Count one command and print its totals, like perf stat
    Stat(Box<commands::stat::StatOptions>),
    /// Run commands in turn, and say whether their times and counts differ
    Compare(CompareCommand),
    /// List the events and metrics that work here
    List(commands::list::ListOptions),
    /// Check a formula, and print the events that it needs
    Check(commands::check::CheckOptions),
    /// Take the event tables for this CPU from an installed perf
    Import(commands::import::ImportOptions),
    /// Say what can be counted here, what cannot, and the remedy
    Doctor(commands::doctor::DoctorOptions),
    /// Store raw counts, for replay here or on another machine
    Record(RecordCommand),
    /// Show or print a recording, with any columns that its events allow
    Replay(Replay),
    /// Expose counters and metrics to Prometheus
    Serve(Serve),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page; read it with `pmtop man | man -l -`
    Man,
}

/// `--no-color`, which every command accepts. Those that have colours read it with `from_global`.
fn no_color_flag() -> clap::Arg {
    clap::Arg::new("no_color")
        .long("no-color")
        .action(clap::ArgAction::SetTrue)
        .global(true)
        .help("Use no colour, as when NO_COLOR is set")
}

/// Runs the `pmtop` program.
pub fn run() -> ExitCode {
    let cli = parse(&Vec::from_iter(std::env::args_os())).unwrap_or_else(|error| error.exit());
    let (status, message) = match dispatch(cli) {
        Ok(status) => return status,
        Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Err(Failure::Usage(message)) => (2, message),
        Err(Failure::Runtime(error)) => (1, format!("{error:#}")),
        Err(Failure::Launch { status, message }) => (status, message),
    };
    warn(message);
    ExitCode::from(status)
}

/// Parses the arguments, or else those that were plainly meant.
fn parse(arguments: &[OsString]) -> Result<Cli, clap::Error> {
    let error = match Cli::try_parse_from(arguments) {
        Ok(cli) => {
            if let Some(Command::Stat(options)) = &cli.command
                && let Some(joined) = habits::with_ids_joined(arguments, options.command_length())
            {
                return Cli::try_parse_from(joined);
            }
            return Ok(cli);
        }
        Err(error) => error,
    };
    let word = match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::UnknownArgument, Some(ContextValue::String(word))) => word.clone(),
        _ => return Err(error),
    };
    let program = Cli::command();
    let first = arguments.get(1).cloned().unwrap_or_default();
    if program.find_subcommand(&first).is_some() {
        return Err(match habits::instead_of_perf_flag(&word) {
            Some(way) if first == "stat" => with_tip(error, format!("that is perf's flag: {way}")),
            _ => error,
        });
    } else if word.starts_with('-') {
        return Err(error);
    }
    // A stray word is mostly a misspelt subcommand, or a command that lacks its `--`.
    let mut names = program.get_subcommands().map(clap::Command::get_name);
    let tip = match names.find(|name| strsim::osa_distance(name, &word) <= 1) {
        Some(name) if name == word => format!("options go after the subcommand: pmtop {name} ..."),
        Some(name) => format!("did you mean pmtop {name}?"),
        None => match habits::with_stray_word_placed(arguments, &word) {
            Some(placed) => return Cli::try_parse_from(placed),
            None => "a command to launch goes after --, and a running process after -p or --follow"
                .into(),
        },
    };
    Err(with_tip(error, tip))
}

fn with_tip(mut error: clap::Error, tip: String) -> clap::Error {
    error.remove(ContextKind::SuggestedArg);
    error.insert(
        ContextKind::Suggested,
        ContextValue::StyledStrs(vec![tip.into()]),
    );
    error
}

fn dispatch(cli: Cli) -> Outcome {
    match cli.command {
        Some(Command::Explain(explain)) => explain.run(),
        Some(Command::Stat(options)) => commands::stat::run(&options),
        Some(Command::Compare(compare)) => compare.run(),
        Some(Command::Record(record)) => record.run(),
        Some(Command::Replay(replay)) => replay.run(),
        Some(Command::Serve(serve)) => serve.run(),
        Some(Command::List(options)) => commands::list::run(&options),
        Some(Command::Check(options)) => commands::check::run(&options),
        Some(Command::Import(options)) => commands::import::run(&options),
        Some(Command::Completions { shell }) => manual::completions(shell, Cli::command()),
        Some(Command::Doctor(options)) => commands::doctor::run(&options),
        Some(Command::Man) => manual::man(Cli::command()),
        None => cli.watch.run(),
    }
}

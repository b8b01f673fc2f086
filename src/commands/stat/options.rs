//! The flags of `pmtop stat`.

use std::{ffi::OsString, path::PathBuf};

use crate::{
    machine::CpuSet,
    report::stat::StatScope,
    session::{
        Failure,
        flags::{ColumnOptions, Format, NameOptions, parse_cpus, parse_pid},
    },
};

#[derive(Debug, clap::Args)]
pub(crate) struct StatOptions {
    #[command(flatten)]
    pub(super) columns: ColumnOptions,

    /// Count every online CPU, while COMMAND runs or until Ctrl-C
    #[arg(short, long = "all-cpus", short_alias = 's', group = "scope")]
    pub(super) all: bool,

    /// Count these CPUs, as in 0,2-5, while COMMAND runs or until Ctrl-C
    #[arg(short = 'C', long, value_name = "LIST", value_parser = parse_cpus, conflicts_with_all = ["pid", "region"])]
    pub(super) cpu: Option<CpuSet>,

    /// Count these processes and their descendants, while COMMAND runs or until they end
    #[arg(
        short,
        long,
        value_name = "PID,...",
        value_delimiter = ',',
        value_parser = parse_pid,
        group = "scope"
    )]
    pub(super) pid: Vec<u32>,

    /// Count only the regions that the program has marked
    #[arg(long, group = "scope", requires = "command")]
    pub(super) region: bool,

    /// Run COMMAND this many times, and report means and their spread
    #[arg(short, long, value_name = "N", requires = "command")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub(super) repeat: Option<u32>,

    /// Refuse estimates: a multiplexed value is absent instead of scaled
    #[arg(long)]
    pub(super) strict: bool,

    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    pub(super) format: Format,

    /// Write the report here instead of to standard error; - is standard output
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    /// Compare with an earlier report in JSON
    #[arg(long, value_name = "FILE")]
    pub(super) baseline: Option<PathBuf>,

    /// Exit with 124 if this is true or cannot be computed, as in
    /// 'instructions > 1.02 * baseline(instructions)'
    #[arg(long, value_name = "FORMULA")]
    pub(super) fail_if: Vec<String>,

    #[arg(from_global)]
    pub(super) no_color: bool,

    #[command(flatten)]
    pub(super) names: NameOptions,

    /// The command to run, with its arguments
    #[arg(trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    pub(super) command: Vec<OsString>,
}

impl StatOptions {
    /// Whose work is counted.
    pub(super) fn scope(&self) -> Result<StatScope, Failure> {
        Ok(if self.region {
            StatScope::Regions
        } else if !self.pid.is_empty() {
            StatScope::Processes
        } else if self.all || self.cpu.is_some() {
            StatScope::Cpus
        } else if !self.command.is_empty() {
            StatScope::Command
        } else {
            let ways = "give a command, as in `pmtop stat -- ls`, or -p PID, or -a for the machine";
            return Err(Failure::usage(format!("nothing to count; {ways}")));
        })
    }

    /// The command, as text.
    pub(super) fn words(&self) -> Vec<String> {
        let words = self.command.iter();
        words
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    }

    /// The report's title: what was counted, and during which command.
    pub(super) fn subject(&self) -> String {
        let words = self.words();
        let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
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

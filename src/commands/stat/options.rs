//! The flags of `pmtop stat`.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use super::setup::{Counted, RunSetup, Timing};
use crate::{
    machine::CpuSet,
    model::By,
    session::{
        Failure,
        flags::{
            ColumnOptions, MAX_RUNS, NameOptions, ReportFormat, TaskIdList, parse_cpus,
            parse_milliseconds,
        },
    },
};

#[derive(Debug, clap::Args)]
pub(crate) struct StatOptions {
    #[command(flatten)]
    pub(super) columns: ColumnOptions,

    /// Add events of the caches; -dd and -ddd add more
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub(super) detailed: u8,

    /// Metrics, views or a vendor's groups of metrics, as in perf
    #[arg(short = 'M', long, value_name = "NAME,...", value_delimiter = ',')]
    pub(super) metrics: Vec<String>,

    /// Count every online CPU, while COMMAND runs or until Ctrl-C
    #[arg(short, long = "all-cpus", short_alias = 's', group = "scope")]
    pub(super) all: bool,

    /// Count these CPUs, as in 0,2-5, while COMMAND runs or until Ctrl-C
    #[arg(short = 'C', long, value_name = "LIST", value_parser = parse_cpus, conflicts_with_all = ["pid", "tid", "region", "per_thread"])]
    pub(super) cpu: Option<CpuSet>,

    /// Count these processes and their descendants, while COMMAND runs or until they end
    #[arg(short, long, value_name = "PID,...", value_parser = TaskIdList::parse, group = "scope")]
    pid: Vec<TaskIdList>,

    /// The same for these threads, and the tasks that they start
    #[arg(short, long, value_name = "TID,...", value_parser = TaskIdList::parse, group = "scope")]
    tid: Vec<TaskIdList>,

    /// Count the tasks of these cgroups, on all CPUs or those of -C
    #[arg(short = 'G', long, value_name = "PATH,...", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["pid", "tid", "region", "per_thread"])]
    pub(super) cgroup: Vec<String>,

    /// Count only the regions that the program has marked
    #[arg(long, group = "scope", requires = "command")]
    pub(super) region: bool,

    /// Give each CPU its own figures; implies -a
    #[arg(short = 'A', long, group = "parts", conflicts_with_all = ["pid", "tid", "region"])]
    no_aggr: bool,

    /// The same for each core
    #[arg(long, group = "parts", conflicts_with_all = ["pid", "tid", "region"])]
    per_core: bool,

    /// The same for each socket
    #[arg(long, group = "parts", conflicts_with_all = ["pid", "tid", "region"])]
    per_socket: bool,

    /// The same for each NUMA node
    #[arg(long, group = "parts", conflicts_with_all = ["pid", "tid", "region"])]
    per_node: bool,

    /// Give each thread of -p, -t or -a its own figures
    #[arg(long, group = "parts", conflicts_with = "region")]
    per_thread: bool,

    /// Print the counts of each interval of so many milliseconds
    #[arg(short = 'I', long, value_name = "MS", value_parser = parse_milliseconds)]
    #[arg(conflicts_with_all = ["region", "repeat", "baseline", "fail_if"])]
    interval_print: Option<Duration>,

    /// Stop after N intervals
    #[arg(long, value_name = "N", requires = "interval_print", value_parser = clap::value_parser!(u32).range(1..))]
    interval_count: Option<u32>,

    /// Begin to count after so many milliseconds
    #[arg(short = 'D', long, value_name = "MS", value_parser = parse_milliseconds)]
    #[arg(conflicts_with = "region", allow_negative_numbers = true)]
    delay: Option<Duration>,

    /// Stop counting, and end COMMAND, after so many milliseconds
    #[arg(long, value_name = "MS", value_parser = parse_milliseconds, conflicts_with = "region")]
    timeout: Option<Duration>,

    /// Run COMMAND this many times, and report means and their spread
    #[arg(short, long, value_name = "N", requires = "command")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_RUNS))]
    pub(super) repeat: Option<u32>,

    /// Refuse estimates: a multiplexed value is absent instead of scaled
    #[arg(long)]
    pub(super) strict: bool,

    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    pub(super) format: ReportFormat,

    /// Print the lines and fields of perf stat -x, with this between the fields
    #[arg(
        short = 'x',
        long = "field-separator",
        value_name = "TEXT",
        conflicts_with = "format"
    )]
    #[arg(allow_hyphen_values = true)]
    pub(super) separator: Option<String>,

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
    pub fn command_length(&self) -> usize {
        self.command.len()
    }

    pub(super) fn setup(&self) -> Result<RunSetup, Failure> {
        let unless_zero = |time: Option<Duration>| time.filter(|it| !it.is_zero());
        Ok(RunSetup {
            command: self.command.clone(),
            counted: self.counted()?,
            by: self.by(),
            strict: self.strict,
            timing: Timing {
                delay: unless_zero(self.delay),
                interval: unless_zero(self.interval_print),
                max_intervals: self.interval_count,
                timeout: unless_zero(self.timeout),
            },
        })
    }

    fn by(&self) -> Option<By> {
        let flags = [
            (self.no_aggr, By::Cpu),
            (self.per_core, By::Core),
            (self.per_socket, By::Socket),
            (self.per_node, By::Node),
            (self.per_thread, By::Thread),
        ];
        flags
            .into_iter()
            .find(|(is_given, _)| *is_given)
            .map(|(_, by)| by)
    }

    fn counted(&self) -> Result<Counted, Failure> {
        let implies_all = !self.cgroup.is_empty() || self.by().is_some_and(By::is_topology);
        if self.region {
            Ok(Counted::Regions)
        } else if !self.pid.is_empty() {
            Ok(Counted::Processes(TaskIdList::joined(&self.pid)))
        } else if !self.tid.is_empty() {
            Ok(Counted::Threads(TaskIdList::joined(&self.tid)))
        } else if self.all || self.cpu.is_some() || implies_all {
            Ok(Counted::Cpus(self.cpu.clone(), self.cgroup.clone()))
        } else if self.per_thread {
            Err(Failure::usage(
                "--per-thread needs -p, -t or -a; for a command's threads use pmtop --totals -- COMMAND",
            ))
        } else if !self.command.is_empty() {
            Ok(Counted::Command)
        } else {
            let ways = "give a command, as in `pmtop stat -- ls`, or -p PID, or -a for the machine";
            Err(Failure::usage(format!("nothing to count; {ways}")))
        }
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
        let listed = |one: &str, many: &str, ids: &[u32]| {
            let texts = Vec::from_iter(ids.iter().map(u32::to_string));
            format!(
                "{} {}",
                if ids.len() == 1 { one } else { many },
                texts.join(", ")
            )
        };
        let counted = match self.counted() {
            Ok(Counted::Cpus(Some(cpus), _)) => format!("CPU {cpus}"),
            Ok(Counted::Cpus(None, _)) => "the whole machine".into(),
            Ok(Counted::Processes(pids)) => listed("process", "processes", &pids),
            Ok(Counted::Threads(tids)) => listed("thread", "threads", &tids),
            Ok(Counted::Command | Counted::Regions) | Err(_) => return command,
        };
        if command.is_empty() {
            counted
        } else {
            format!("{counted}, during {command}")
        }
    }
}

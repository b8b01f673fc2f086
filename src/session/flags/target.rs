//! The flags that say what to watch.

use std::ffi::OsString;

use clap::{Args, ValueHint};

use crate::{machine::CpuSet, session::Subject, source::Target};

#[derive(Debug, Args)]
#[command(next_help_heading = "What to watch")]
pub(crate) struct TargetOptions {
    /// These processes, with their threads and descendants, present and future
    #[arg(short, long, value_name = "PID,...", num_args = 1.., value_parser = TaskIdList::parse,
          conflicts_with_all = ["follow", "cpu", "command"])]
    pid: Vec<TaskIdList>,

    /// Whichever processes have this name, across restarts
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new(),
          conflicts_with_all = ["cpu", "command"])]
    follow: Option<String>,

    /// Only these CPUs, such as 0,2-5; the others are never touched
    #[arg(short = 'C', long, value_name = "LIST", value_parser = parse_cpus, conflicts_with = "command")]
    cpu: Option<CpuSet>,

    /// A command to launch and watch
    #[arg(last = true, value_name = "COMMAND", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl TargetOptions {
    pub fn subject(self) -> Subject {
        if !self.command.is_empty() {
            Subject::Command(self.command)
        } else if let Some(name) = self.follow {
            Subject::Live(Target::Named(name))
        } else if self.pid.is_empty() {
            Subject::Live(Target::Cpus(self.cpu))
        } else {
            Subject::Live(Target::Processes(TaskIdList::joined(&self.pid)))
        }
    }
}

/// The ids in one argument, between commas or, as `"$(pgrep java)"` gives them, on lines.
#[derive(Clone, Debug)]
pub(crate) struct TaskIdList(Vec<u32>);

impl TaskIdList {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const REMEDY: &str =
            "a PID is a number above 0; `pmtop --follow` takes a name, and a command goes after --";
        let mut ids = Vec::new();
        for word in text.replace(',', " ").split_whitespace() {
            match word.parse::<i32>() {
                Ok(id @ 1..) => ids.push(id.unsigned_abs()),
                _ => return Err(REMEDY),
            }
        }
        if ids.is_empty() {
            Err(REMEDY)
        } else {
            Ok(Self(ids))
        }
    }

    pub fn joined(lists: &[Self]) -> Vec<u32> {
        lists.iter().flat_map(|list| list.0.clone()).collect()
    }
}

pub(crate) fn parse_cpus(text: &str) -> Result<CpuSet, String> {
    match text.parse::<CpuSet>() {
        Ok(cpus) if cpus.is_empty() => Err("name a CPU, or a list such as 0,2-5".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

//! The flags that the live screen, `record`, `replay` and `serve` share.

use std::{ffi::OsString, time::Duration};

use clap::{Args, ValueHint, value_parser};

use super::{Failure, Format, session::Subject};
use crate::{
    machine::CpuSet,
    model::{By, Filter, Grouping, cgroup},
    source::Target,
};

const SHORTEST_DELAY: Duration = Duration::from_millis(10);
const LONGEST_DELAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Args)]
#[command(next_help_heading = "What to watch")]
pub(crate) struct TargetOptions {
    /// These processes, with their threads and descendants, present and future
    #[arg(short, long, value_name = "PID,...", value_delimiter = ',', value_parser = pid,
          conflicts_with_all = ["follow", "cpu", "command"])]
    pid: Vec<u32>,

    /// Whichever processes have this name, across restarts
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new(),
          conflicts_with_all = ["cpu", "command"])]
    follow: Option<String>,

    /// Only these CPUs, such as 0,2-5; the others are never touched
    #[arg(short = 'C', long, value_name = "LIST", value_parser = cpus, conflicts_with = "command")]
    cpu: Option<CpuSet>,

    /// A command to launch and watch
    #[arg(last = true, value_name = "COMMAND", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Rows")]
pub(crate) struct RowOptions {
    /// What a row is [default: process; thread with -p, --follow or a command]
    #[arg(long, value_name = "KIND")]
    by: Option<By>,

    /// Only the tasks in this cgroup and beneath it
    #[arg(long, value_name = "PATH")]
    cgroup: Option<String>,

    /// How many levels, below --cgroup or the root, make a cgroup row
    #[arg(long, value_name = "N")]
    depth: Option<usize>,

    /// Refuse estimates: a multiplexed value is absent instead of scaled
    #[arg(long)]
    strict: bool,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Rows")]
pub(crate) struct OrderOptions {
    /// Sort by a column, or by pid, name or user; descending without :asc
    #[arg(long, value_name = "COLUMN[:asc]")]
    pub sort: Option<String>,

    /// Only rows with this text in their name or user, or with this PID
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,

    /// Hide rows that used less than this share of one CPU
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_cpu: Option<f64>,

    /// Also show tasks that did not run
    #[arg(long)]
    idle: bool,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Time")]
pub(crate) struct PaceOptions {
    /// The tick, such as 0.5, 250ms or 2s; at least 10ms [default: 1]
    #[arg(short, long, value_name = "TIME", value_parser = delay, allow_negative_numbers = true)]
    pub delay: Option<Duration>,

    /// Stop after N ticks
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputOptions {
    /// Print each tick instead of drawing; automatic when the output is no terminal
    #[arg(short, long)]
    batch: bool,

    /// How to print; implies --batch [default: table]
    #[arg(long, value_name = "FORMAT")]
    format: Option<Format>,
}

impl TargetOptions {
    pub fn subject(self) -> Subject {
        if !self.command.is_empty() {
            Subject::Command(self.command)
        } else if let Some(name) = self.follow {
            Subject::Live(Target::Named(name))
        } else if self.pid.is_empty() {
            Subject::Live(Target::Machine(self.cpu))
        } else {
            Subject::Live(Target::Processes(self.pid))
        }
    }
}

impl RowOptions {
    pub fn by(by: Option<By>) -> Self {
        Self {
            by,
            ..Self::default()
        }
    }

    pub fn shape(self, usual: By) -> Result<Grouping, Failure> {
        let by = self.by.unwrap_or(match self.depth {
            Some(_) => By::Cgroup,
            None => usual,
        });
        if self
            .cgroup
            .as_deref()
            .is_some_and(|path| path.split('/').any(|part| part == ".."))
        {
            return Err(Failure::usage("--cgroup takes a path without `..`"));
        }
        Ok(Grouping {
            by,
            within: None,
            cgroup: self.cgroup.as_deref().map(cgroup::normalise),
            depth: self.depth,
            strict: self.strict,
        })
    }
}

impl OrderOptions {
    pub fn filter(&self) -> Filter {
        Filter {
            text: self.filter.clone().unwrap_or_default(),
            min_cpu: self.min_cpu,
            idle: self.idle,
        }
    }
}

impl OutputOptions {
    /// How to print ticks; none if they are to be drawn.
    pub fn batch(&self) -> Option<Format> {
        use std::io::{IsTerminal, stdout};
        let prints = self.batch || !stdout().is_terminal();
        self.format.or(prints.then_some(Format::Table))
    }
}

fn pid(text: &str) -> Result<u32, &'static str> {
    let pid = text.trim().parse::<i32>().ok().filter(|pid| *pid > 0);
    pid.map(i32::unsigned_abs)
        .ok_or("a PID is a number above 0; --follow takes a name")
}

pub(super) fn cpus(text: &str) -> Result<CpuSet, String> {
    match text.parse::<CpuSet>() {
        Ok(cpus) if cpus.is_empty() => Err("name a CPU, or a list such as 0,2-5".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
    (number.filter(|number| number.is_finite() && *number >= 0.0))
        .ok_or("write a percentage of one CPU, such as 1 or 0.5")
}

fn delay(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim();
    let (digits, unit) = [("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1.0));
    let number = (digits.trim().parse::<f64>().ok())
        .filter(|number| !number.is_nan())
        .ok_or("write seconds, such as 0.5, or a time such as 250ms, 2s or 1m")?;
    match Duration::try_from_secs_f64((number * unit).max(0.0)) {
        Ok(delay) if delay < SHORTEST_DELAY => Err("the shortest tick is 10ms"),
        Ok(delay) if delay <= LONGEST_DELAY => Ok(delay),
        _ => Err("the longest tick is 24h"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_are_seconds_unless_they_have_a_unit() {
        for (text, milliseconds) in [
            ("1", 1000),
            (".5", 500),
            ("10ms", 10),
            ("2s", 2000),
            ("1m", 60_000),
        ] {
            assert_eq!(delay(text), Ok(Duration::from_millis(milliseconds)));
        }
        for text in ["0", "9ms", "-1", "nan", "inf", "1e99", "", "soon", "1,5"] {
            assert!(delay(text).is_err(), "{text}");
        }
    }
}

//! The flags that say what a row is, and which rows are shown in what order.

use clap::Args;

use crate::{
    model::{By, Filter, Grouping, cgroup},
    session::Failure,
};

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

    /// As --filter, and the text may also be in a label or command line
    #[arg(long = "match", value_name = "TEXT", conflicts_with = "filter")]
    matching: Option<String>,

    /// Hide rows that used less than this share of one CPU
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    min_cpu: Option<f64>,

    /// Also show tasks that did not run
    #[arg(long)]
    idle: bool,

    /// Nest processes under their parents
    #[arg(long)]
    tree: bool,
}

impl RowOptions {
    pub fn by(by: Option<By>) -> Self {
        Self {
            by,
            ..Self::default()
        }
    }

    pub fn in_cgroup(by: By, cgroup: Option<String>) -> Self {
        Self {
            cgroup,
            ..Self::by(Some(by))
        }
    }

    /// Chooses the kind of row that another flag needs, unless the user has chosen another.
    pub fn require(&mut self, by: By, flag: &str) -> Result<(), Failure> {
        if *self.by.get_or_insert(by) != by {
            return Err(Failure::usage(format!("{flag} needs --by {}", by.as_str())));
        }
        Ok(())
    }

    pub fn grouping(self, usual: By) -> Result<Grouping, Failure> {
        let by = self.by.unwrap_or(match self.depth {
            Some(_) => By::Cgroup,
            None => usual,
        });
        // From inside a cgroup namespace, the paths of other cgroups start with `/..`.
        let below_top = self
            .cgroup
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches("/..");
        if below_top.split('/').any(|part| part == "..") {
            return Err(Failure::usage("--cgroup takes a path without `..`"));
        }
        Ok(Grouping {
            by,
            within: None,
            cgroup: self.cgroup.as_deref().map(cgroup::normalise),
            depth: self.depth,
            sample_filter: None,
            strict: self.strict,
        })
    }
}

impl OrderOptions {
    pub fn filter(&self) -> Filter {
        Filter {
            text: (self.matching.clone().or(self.filter.clone())).unwrap_or_default(),
            searches_commands: self.matching.is_some(),
            user: None,
            min_cpu: self.min_cpu,
            idle: self.idle,
            nests: self.tree,
        }
    }
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => Err("write a percentage of one CPU, such as 1 or 0.5"),
    }
}

//! The flags that choose between the screen and printed output.

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};

/// The value of `--format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

/// The value of `--format` for `stat` and `compare`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum ReportFormat {
    #[default]
    Table,
    Csv,
    Json,
    #[value(alias = "md")]
    Markdown,
}

/// The value of `--format` where ticks are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum TickFormat {
    #[default]
    Table,
    Csv,
    Json,
    #[value(alias = "md")]
    Markdown,
    // A doc comment here would go into the help.
    Folded,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputOptions {
    /// Print each tick instead of drawing; automatic when the output is no terminal
    #[arg(short, long)]
    batch: bool,

    /// How to print; implies --batch. folded gives functions' stacks, at the end [default: table]
    #[arg(long, value_name = "FORMAT")]
    format: Option<TickFormat>,

    /// Print one table for the whole run, in which events are totals; implies --batch
    #[arg(long)]
    pub totals: bool,

    /// Print only the first N rows; implies --batch
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

impl OutputOptions {
    /// How to print ticks; none if they are to be drawn.
    pub fn batch(&self) -> Option<TickFormat> {
        if self.batch || self.totals || self.top.is_some() || !io::stdout().is_terminal() {
            Some(self.format.unwrap_or_default())
        } else {
            self.format
        }
    }
}

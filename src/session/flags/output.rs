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

/// The value of `--format` where ticks are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum TickFormat {
    #[default]
    Table,
    Csv,
    Json,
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
}

impl OutputOptions {
    /// How to print ticks; none if they are to be drawn.
    pub fn batch(&self) -> Option<TickFormat> {
        if self.batch || !io::stdout().is_terminal() {
            Some(self.format.unwrap_or_default())
        } else {
            self.format
        }
    }
}

//! Plain `pmtop`: the machine or some processes, live.

use super::{
    Outcome, batch,
    columns::ColumnOptions,
    names::NameOptions,
    options::{OrderOptions, OutputOptions, PaceOptions, RowOptions, TargetOptions},
    screen::{self, LookOptions},
    session::{Choices, Session},
};
use crate::model::By;

#[derive(Debug, clap::Args)]
pub(crate) struct Watch {
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten, next_help_heading = "Columns")]
    columns: ColumnOptions,
    #[command(flatten, next_help_heading = "Columns")]
    names: NameOptions,
    #[command(flatten)]
    rows: RowOptions,
    #[command(flatten)]
    order: OrderOptions,
    #[command(flatten)]
    pace: PaceOptions,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    look: LookOptions,
}

impl Watch {
    pub fn run(self) -> Outcome {
        let choices = Choices {
            names: &self.names,
            columns: &self.columns,
            rows: self.rows,
            order: self.order,
            pace: self.pace,
        };
        let session = Session::live(self.target.subject(), choices, By::Process)?;
        match self.output.batch() {
            Some(format) => batch::run(session, format),
            None => screen::run(session, &self.look),
        }
    }
}

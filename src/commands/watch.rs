//! Plain `pmtop`: the machine or some processes, live.

use super::{
    Failure, Outcome, batch,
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
    #[command(flatten)]
    viewing: Viewing,
}

/// The flags that say what to show and how, live or in a replay.
#[derive(Debug, clap::Args)]
pub(super) struct Viewing {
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
        let subject = self.target.subject();
        self.viewing
            .show(|choices| Session::live(subject, choices, By::Process))
    }
}

impl Viewing {
    pub fn show(self, start: impl FnOnce(Choices<'_>) -> Result<Session, Failure>) -> Outcome {
        let choices = Choices {
            names: &self.names,
            columns: &self.columns,
            rows: self.rows,
            order: self.order,
            pace: self.pace,
        };
        let session = start(choices)?;
        match self.output.batch() {
            Some(format) => self.look.check().and_then(|()| batch::run(session, format)),
            None => screen::run(session, &self.look),
        }
    }
}

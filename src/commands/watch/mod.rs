//! Plain `pmtop`: the machine or some processes, live.

mod batch;

use crate::{
    model::By,
    session::{
        Outcome, PRINTED_VIEW, SCREEN_VIEW, Session, SessionFlags, Subject,
        flags::{
            CollectorOptions, ColumnOptions, NameOptions, OrderOptions, OutputOptions, PaceOptions,
            RowOptions, TargetOptions, TickFormat,
        },
    },
    tui::runtime::{self, LookOptions},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Watch {
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten, next_help_heading = "What to watch")]
    collector: CollectorOptions,
    #[command(flatten)]
    viewing: Viewing,
}

// The flags that say what to show and how, live or in a replay. A doc comment would go into the help.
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
        self.viewing.show(self.target.subject(), self.collector)
    }
}

impl Viewing {
    pub fn show(self, subject: Subject, collector: CollectorOptions) -> Outcome {
        let format = self.output.batch();
        let mut rows = self.rows;
        if format == Some(TickFormat::Folded) {
            rows.require(By::Function, "--format folded")?;
        }
        let flags = SessionFlags {
            default_view: if format.is_some() {
                PRINTED_VIEW
            } else {
                SCREEN_VIEW
            },
            names: &self.names,
            columns: &self.columns,
            rows,
            order: self.order,
            pace: self.pace,
            collector,
        };
        let mut session = Session::new(subject, flags, By::Process)?;
        match format {
            Some(format) => self
                .look
                .check()
                .and_then(|()| batch::run(session, format, &self.output)),
            None => {
                if self.columns.is_default() {
                    session.add_saved_columns();
                }
                runtime::run(session, &self.look)
            }
        }
    }
}

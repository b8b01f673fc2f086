//! A recording that the user started from the screen.

use std::{io, path::PathBuf};

use crate::{
    files::{self, Cause},
    recording::{Columns, Header, Watched, Writer},
    registry::{NameRegistry, Quantity},
    report::recording::stored,
    source::Tick,
    tui::state::{ScreenState, ScreenSubject},
};

/// An open recording, which follows the screen's columns.
pub(super) struct Recorder {
    /// The path as the user typed it.
    path: String,
    writer: Writer,
    /// The names and formulas of the columns that were last written.
    columns: Vec<(String, Option<String>)>,
}

impl Recorder {
    /// Creates the file, which must not exist. The error is a message for the user.
    pub fn start(path: &str, state: &ScreenState, registry: &NameRegistry) -> Result<Self, String> {
        let file = files::create(&expand_home(path), false).map_err(|error| match error.cause {
            Cause::Exists => format!("{error}; press R and name another file"),
            _ => format!("cannot create {error}"),
        })?;
        let watched = if state.run.subject == ScreenSubject::Machine {
            Watched::Machine
        } else {
            Watched::Processes
        };
        let header = Header::new(state.run.machine.clone(), watched, state.run.delay);
        let writer = Writer::start(file, header, recorded_columns(state, registry))
            .map_err(|error| format!("cannot write {path}: {error}"))?;
        Ok(Self {
            path: path.to_owned(),
            writer,
            columns: definitions(state.columns.all()),
        })
    }

    /// Writes a tick, after the columns if they have changed.
    pub fn write(
        &mut self,
        tick: &Tick,
        state: &ScreenState,
        registry: &NameRegistry,
    ) -> io::Result<()> {
        let columns = definitions(state.columns.all());
        if columns != self.columns {
            self.columns = columns;
            self.writer.columns(recorded_columns(state, registry))?;
        }
        self.writer.tick(tick)
    }

    /// How much has been stored, and where.
    pub fn summary(&self) -> String {
        stored(&self.writer, &self.path)
    }
}

/// No shell has seen the path, so a leading `~/` is expanded here.
fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(path),
    }
}

fn definitions(columns: &[Quantity]) -> Vec<(String, Option<String>)> {
    columns
        .iter()
        .map(|column| (column.name.clone(), column.formula.clone()))
        .collect()
}

fn recorded_columns(state: &ScreenState, registry: &NameRegistry) -> Columns {
    Columns::new(
        registry,
        state.columns.all(),
        &Vec::from_iter(state.columns.hidden().cloned()),
    )
}

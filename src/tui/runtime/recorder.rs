//! A recording that the user started from the screen.

use std::path::PathBuf;

use crate::{
    files::{self, Cause},
    recording::{Columns, Header, Storage, Watched, Writer},
    registry::{NameRegistry, Quantity},
    report::recording::{kept_without, stored},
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
    /// Creates the file, which must not exist, with the ticks that the screen still has. The error is a message for the user.
    pub fn start(path: &str, state: &ScreenState, registry: &NameRegistry) -> Result<Self, String> {
        let expanded = expand_home(path);
        let file = files::create(&expanded, false).map_err(|error| match error.cause {
            Cause::Exists => format!("{error}; press R and name another file"),
            _ => format!("cannot create {error}"),
        })?;
        let watched = if state.run.subject == ScreenSubject::Machine {
            Watched::Machine
        } else {
            Watched::Processes
        };
        let header = Header::new(state.run.machine.clone(), watched, state.run.delay);
        let storage = Storage::of(&expanded, &file);
        let writer = Writer::start(file, storage, header, recorded_columns(state, registry))
            .map_err(|error| format!("cannot write {path}: {error}"))?;
        let mut recorder = Self {
            path: path.to_owned(),
            writer,
            columns: definitions(state.columns.all()),
        };
        for tick in state.timeline.all_ticks() {
            recorder.write(&tick, state, registry)?;
        }
        Ok(recorder)
    }

    /// Writes a tick, after the columns if they have changed. The error is a message for the user.
    pub fn write(
        &mut self,
        tick: &Tick,
        state: &ScreenState,
        registry: &NameRegistry,
    ) -> Result<(), String> {
        let mut written = Ok(());
        let columns = definitions(state.columns.all());
        if columns != self.columns {
            self.columns = columns;
            written = self.writer.columns(recorded_columns(state, registry));
        }
        written
            .and_then(|()| self.writer.tick(tick))
            .map_err(|error| {
                let kept = kept_without(&self.writer, tick);
                format!(
                    "the recording stopped: cannot write {}: {error}; {kept}",
                    self.path
                )
            })
    }

    pub fn ticks(&self) -> u64 {
        self.writer.ticks()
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

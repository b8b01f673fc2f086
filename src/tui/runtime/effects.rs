//! Does what the screen's state asked for: saving, recording, rerunning and seeking.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Screen, launched::Launched};
use crate::{
    files,
    files::Cause,
    recording::{Columns, Header, Watched, Writer},
    registry::Quantity,
    report::recording::stored,
    session::{Failure, flags::user_file},
    source::Tick,
    text::printable,
    tui::app::Effect,
};

pub(super) struct Recorder {
    path: String,
    writer: Writer,
    /// Those that the file knows of.
    columns: Vec<(String, Option<String>)>,
}

impl Recorder {
    pub fn summary(&self) -> String {
        stored(&self.writer, &printable(&self.path))
    }
}

fn definitions(columns: &[Quantity]) -> Vec<(String, Option<String>)> {
    let definition = |column: &Quantity| (column.name.clone(), column.formula.clone());
    columns.iter().map(definition).collect()
}

impl Screen {
    pub(super) fn carry_out(&mut self, effect: Effect) -> Result<(), Failure> {
        let registry = &self.app.names.registry;
        match effect {
            Effect::Quit => self.is_done = true,
            Effect::Suspend => self.terminal.signal_job().context("cannot stop")?,
            Effect::Redraw => self.redraw(),
            Effect::Rerun if self.launched.as_mut().is_some_and(Launched::interrupt) => {
                self.app.end("restarting; r again kills it".to_owned());
            }
            Effect::Rerun => self.rerun(),
            Effect::Wind(reel) => {
                if let Some(playing) = &mut self.playing {
                    playing.wind(reel, self.app.shows_totals());
                }
            }
            Effect::SaveMetric { name, formula } => {
                let saved = save(&name, |path| {
                    registry
                        .save_metric(path, &name, &formula)
                        .map_err(|error| error.to_string())
                });
                self.report(saved);
            }
            Effect::SaveView { name, columns } => {
                let saved = save(&name, |path| {
                    registry
                        .save_view(path, &name, &columns)
                        .map_err(|error| error.to_string())
                });
                if saved.is_ok() {
                    self.app.adopt_view(name, columns);
                }
                self.report(saved);
            }
            Effect::StartRecording { path } => {
                let started = self.start_recording(path);
                self.report(started);
            }
            Effect::StopRecording => {
                self.app.is_recording = false;
                if let Some(recorder) = self.recorder.take() {
                    self.app.say(recorder.summary());
                }
            }
        }
        Ok(())
    }

    fn report(&mut self, outcome: Result<String, String>) {
        match outcome {
            Ok(text) => self.app.say(text),
            Err(text) => self.app.complain(text),
        }
    }

    /// The program may be missing for a moment, while it is rebuilt, which ends nothing.
    pub(super) fn rerun(&mut self) {
        if let Err(fault) = self.app.resolve_columns() {
            return self.app.complain(format!("not rerun: {fault}"));
        }
        match self.launch() {
            Err(Failure::Launch { message, .. } | Failure::Usage(message)) => {
                self.app.complain(message);
            }
            Err(Failure::Runtime(error)) => self.app.complain(format!("{error:#}")),
            Ok(()) | Err(Failure::ClosedPipe) => {}
        }
    }

    fn start_recording(&mut self, path: String) -> Result<String, String> {
        let in_home = path.strip_prefix("~/").zip(std::env::home_dir());
        let place = in_home.map_or_else(|| PathBuf::from(&path), |(rest, home)| home.join(rest));
        let file = files::create(&place, false).map_err(|error| match error.cause {
            Cause::Exists => format!("{error}; press R and name another file"),
            _ => format!("cannot create {error}"),
        })?;
        let watched = match self.app.watches_machine() {
            true => Watched::Machine,
            false => Watched::Processes,
        };
        let header = Header::new(self.machine.clone(), watched, self.app.demand().interval);
        let writer = Writer::start(file, header, self.recorded_columns())
            .map_err(|error| format!("cannot write {path}: {error}"))?;
        let told = format!("recording in {path}; R stops");
        self.app.is_recording = true;
        self.recorder = Some(Recorder {
            path,
            writer,
            columns: definitions(self.app.columns()),
        });
        Ok(told)
    }

    fn recorded_columns(&self) -> Columns {
        let (registry, power) = (&self.app.names.registry, self.app.power.as_slice());
        Columns::new(registry, self.app.columns(), power)
    }

    /// A full disk ends the recording, and not the screen.
    pub(super) fn record(&mut self, tick: &Tick) {
        let Some(mut recorder) = self.recorder.take() else {
            return;
        };
        let columns = definitions(self.app.columns());
        let mut written = Ok(());
        if columns != recorder.columns {
            recorder.columns = columns;
            written = recorder.writer.columns(self.recorded_columns());
        }
        match written.and_then(|()| recorder.writer.tick(tick)) {
            Ok(()) => self.recorder = Some(recorder),
            Err(error) => {
                self.app.is_recording = false;
                let summary = recorder.summary();
                (self.app).warn(format!("the recording stopped: {error}; {summary}"));
            }
        }
    }
}

fn save(name: &str, write: impl FnOnce(&Path) -> Result<(), String>) -> Result<String, String> {
    let path = user_file().ok_or("not saved: neither HOME nor XDG_CONFIG_HOME is set")?;
    write(&path).map_err(|why| format!("not saved: {why}"))?;
    Ok(format!("saved {name} in {}", path.display()))
}

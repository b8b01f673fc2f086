//! Where the report goes, and in what form.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsFd,
    path::Path,
};

use anyhow::anyhow;

use super::StatOptions;
use crate::{
    files,
    report::{
        stat::{StatReport, baseline::Baseline, csv, json, table},
        text::TextOutput,
    },
    session::{Failure, flags::Format, warn},
    text::printable,
};

/// The place of the report.
pub(super) enum Destination<'a> {
    StandardError,
    StandardOutput,
    Open(File),
    /// A file that holds an earlier report, which stays until there is a new one.
    Occupied(&'a Path),
}

impl<'a> Destination<'a> {
    /// Finds out before the command runs that its report could not be written.
    pub fn check(path: Option<&'a Path>) -> Result<Self, Failure> {
        let Some(path) = path else {
            return Ok(Self::StandardError);
        };
        // Opened by name, a redirected stream would lose what the command wrote to it.
        match path.to_str() {
            Some("-" | "/dev/stdout") => return Ok(Self::StandardOutput),
            Some("/dev/stderr") => return Ok(Self::StandardError),
            _ => {}
        }
        match files::create(path, false) {
            Ok(file) => Ok(Self::Open(file)),
            Err(error) if matches!(error.cause, files::Cause::Exists) => Ok(Self::Occupied(path)),
            Err(error) => Err(anyhow!("{error}").into()),
        }
    }

    pub fn deliver(
        self,
        report: &StatReport,
        baseline: Option<&Baseline>,
        options: &StatOptions,
    ) -> Result<(), Failure> {
        let on_standard_error = matches!(self, Self::StandardError);
        let duplicate = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
        let mut file = match self {
            Self::StandardError => duplicate(&io::stderr()).map_err(Failure::writing)?,
            Self::StandardOutput => duplicate(&io::stdout()).map_err(Failure::writing)?,
            Self::Open(file) => file,
            Self::Occupied(path) => {
                files::create(path, true).map_err(|error| anyhow!("{error}"))?
            }
        };
        let mut text = Vec::new();
        let written = match options.format {
            Format::Table => table::write(
                &mut text,
                report,
                baseline,
                TextOutput::of(&file, options.no_color),
            ),
            Format::Csv => csv::write(&mut text, report),
            Format::Json => json::write(&mut text, report),
        };
        let written = written.and_then(|()| file.write_all(&text));

        // A job's log should say why it failed, wherever the report went. CSV has no room for it.
        let is_csv = options.format == Format::Csv;
        if is_csv && !on_standard_error {
            report.warnings.iter().for_each(|it| warn(printable(it)));
        }
        if is_csv || !on_standard_error {
            report.failures.iter().for_each(|it| warn(printable(it)));
        }
        match written.map_err(Failure::writing) {
            // The command's status still has to be passed on.
            Err(Failure::ClosedPipe) => Ok(()),
            outcome => outcome,
        }
    }
}

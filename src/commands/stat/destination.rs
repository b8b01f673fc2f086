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
        let render = |output| {
            let mut text = Vec::new();
            match options.format {
                Format::Table => table::write(&mut text, report, baseline, output),
                Format::Csv => csv::write(&mut text, report),
                Format::Json => json::write(&mut text, report),
            }
            .map(|()| text)
        };
        let write_to = |stream: &dyn AsFd| {
            let mut file = File::from(stream.as_fd().try_clone_to_owned()?);
            file.write_all(&render(TextOutput::of(&file, options.no_color))?)
        };
        let written = match self {
            Self::StandardError => write_to(&io::stderr()),
            Self::StandardOutput => write_to(&io::stdout()),
            Self::Open(file) => write_to(&file),
            Self::Occupied(path) => {
                let text = render(TextOutput::default()).map_err(Failure::writing)?;
                files::rewrite(path, &text).map_err(|error| anyhow!("{error}"))?;
                Ok(())
            }
        };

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

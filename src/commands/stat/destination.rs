//! Where a report goes.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsFd,
    path::Path,
};

use anyhow::anyhow;

use crate::{
    files,
    report::text::TextOutput,
    session::{Failure, warn},
    text::printable,
};

/// The place of the report.
pub(in crate::commands) enum Destination<'a> {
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

    pub fn is_file(&self) -> bool {
        matches!(self, Self::Open(_) | Self::Occupied(_))
    }

    /// The same place, ready to be written to again and again.
    pub fn into_stream(self) -> Result<Self, Failure> {
        match self {
            Self::Occupied(path) => Ok(Self::Open(
                files::create(path, true).map_err(|error| anyhow!("{error}"))?,
            )),
            other => Ok(other),
        }
    }

    /// Writes what `render` makes, in the way that the place shows text.
    pub fn write(
        &self,
        no_color: bool,
        render: &dyn Fn(&mut Vec<u8>, TextOutput) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut text = Vec::new();
        let mut write_to = |stream: &dyn AsFd| {
            let mut file = File::from(stream.as_fd().try_clone_to_owned()?);
            render(&mut text, TextOutput::of(&file, no_color))?;
            file.write_all(&text)
        };
        let written = match self {
            Self::StandardError => write_to(&io::stderr()),
            Self::StandardOutput => write_to(&io::stdout()),
            Self::Open(file) => write_to(file),
            Self::Occupied(path) => {
                render(&mut text, TextOutput::default()).map_err(Failure::writing)?;
                files::rewrite(path, &text).map_err(|error| anyhow!("{error}"))?;
                Ok(())
            }
        };
        written.map_err(Failure::writing)
    }

    /// Says on standard error why a job failed, wherever its report went. If the report's format
    /// `has_no_room` for warnings, they are said too, unless that would mix them into the report.
    pub fn log(&self, has_no_room: bool, warnings: &[String], failures: &[String]) {
        let on_standard_error = matches!(self, Self::StandardError);
        if has_no_room && !on_standard_error {
            warnings.iter().for_each(|it| warn(printable(it)));
        }
        if has_no_room || !on_standard_error {
            failures.iter().for_each(|it| warn(printable(it)));
        }
    }
}

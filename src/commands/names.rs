//! The flags that add names: metrics files and vendors' tables.

use std::{path::PathBuf, sync::Arc};

use super::Failure;
use crate::{
    files::{self, FileError},
    machine::Machine,
    registry::Registry,
    source::linux::tracefs::Tracefs,
};

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct NameOptions {
    /// Definitions on top of the built-in ones and ~/.config/pmtop/metrics.toml
    #[arg(long, value_name = "FILE")]
    pub metrics_file: Vec<PathBuf>,

    /// Vendors' event tables, in Linux perf's or intel/perfmon's JSON layout
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub event_dir: Vec<PathBuf>,
}

/// The user's own metrics file, where the screen saves metrics and views.
pub(crate) fn user_file() -> Option<PathBuf> {
    Some(files::config_dir()?.join("metrics.toml"))
}

/// The user's own folder of vendors' tables.
pub(super) fn tables_folder() -> Option<PathBuf> {
    Some(files::config_dir()?.join("events"))
}

impl NameOptions {
    /// The names of the running machine, and printable warnings about the user's own file.
    pub fn registry(&self, machine: Arc<Machine>) -> Result<(Registry, Vec<String>), Failure> {
        self.extend(Registry::new(machine).with_tracepoints(Tracefs::host()))
    }

    /// Adds the user's names to a registry that was made otherwise, such as for a recording.
    pub fn extend(&self, mut registry: Registry) -> Result<(Registry, Vec<String>), Failure> {
        for folder in &self.event_dir {
            if let Err(error) = std::fs::read_dir(folder) {
                return Err(Failure::usage(format!(
                    "--event-dir {}",
                    FileError::new(folder, error)
                )));
            }
            registry.add_tables(folder, true);
        }
        if let Some(folder) = tables_folder() {
            registry.add_tables(&folder, false);
        }
        let mut warnings = Vec::new();
        match user_file().map(|path| registry.load(&path)) {
            Some(Ok(faults)) => warnings.extend(faults.iter().map(ToString::to_string)),
            Some(Err(error)) if !error.is_missing() => warnings.push(error.to_string()),
            _ => {}
        }
        for path in &self.metrics_file {
            let faults = registry.load(path).map_err(Failure::usage)?;
            if !faults.is_empty() {
                let lines: Vec<_> = faults.iter().map(ToString::to_string).collect();
                return Err(Failure::usage(lines.join("\npmtop: ")));
            }
        }
        Ok((registry, warnings))
    }
}

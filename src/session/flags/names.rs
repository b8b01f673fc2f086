//! The flags that add names: metrics files and vendors' tables.

use std::path::PathBuf;

use crate::{
    files::{self, FileError},
    session::{Catalog, Failure},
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
pub(crate) fn tables_folder() -> Option<PathBuf> {
    Some(files::config_dir()?.join("events"))
}

impl NameOptions {
    /// Adds the user's tables and metrics files. A fault in a file that was named is a failure, and
    /// one in the user's own file only a warning.
    pub fn extend(&self, mut catalog: Catalog) -> Result<Catalog, Failure> {
        let Catalog {
            registry, warnings, ..
        } = &mut catalog;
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
        Ok(catalog)
    }
}

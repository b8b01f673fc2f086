//! A machine with its event tables, which are read only when a name needs them.

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use super::{
    family,
    table::EventTable,
    vendor::{self, TableFolder, VendorTables},
};
use crate::machine::Machine;

/// The two tables of a machine's CPU: the built-in one from `cpus/`, and the vendor's from disk.
/// Clones share what has been read.
#[derive(Clone)]
pub(crate) struct CpuTables {
    pub machine: Arc<Machine>,
    family: Arc<OnceLock<EventTable>>,
    folders: Vec<TableFolder>,
    vendor: Arc<OnceLock<VendorTables>>,
}

impl CpuTables {
    pub fn new(machine: Arc<Machine>) -> Self {
        Self {
            machine,
            family: Arc::default(),
            folders: Vec::new(),
            vendor: Arc::default(),
        }
    }

    /// Adds a folder of vendors' tables, below those that were added before.
    pub fn add_folder(&mut self, path: &Path, is_expected: bool) {
        self.folders.push(TableFolder {
            path: path.to_owned(),
            is_expected,
        });
        self.vendor = Arc::default();
    }

    /// The built-in table.
    pub fn family(&self) -> &EventTable {
        self.family.get_or_init(|| family::table(&self.machine))
    }

    /// The vendor's table. The first call reads megabytes of JSON, so ask it last.
    pub fn vendor(&self) -> &EventTable {
        let vendor = self
            .vendor
            .get_or_init(|| vendor::load(&self.folders, &self.machine));
        &vendor.table
    }

    /// The vendor's table and its warnings, if something has needed it.
    pub fn vendor_if_read(&self) -> Option<&VendorTables> {
        self.vendor.get()
    }
}

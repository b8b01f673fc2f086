//! The four kinds of line, and the two that describe the recording: its header and its columns.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    event::{StoredCountedEvent, StoredEvent},
    machine::StoredMachine,
    tick::StoredTick,
};
use crate::{
    recording::{
        columns::Columns,
        header::{Header, Watched},
    },
    registry::Event,
};

/// The version of the format. It rises only with a change that an older reader would misread.
pub(in crate::recording) const FORMAT: u64 = 1;

/// One line: an object with one key, which says what it holds.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::recording) enum StoredLine {
    #[serde(rename = "pmtop-recording")]
    Header(Box<StoredHeader>),
    Columns(StoredColumns),
    Events(Vec<StoredCountedEvent>),
    Tick(Box<StoredTick>),
}

/// The part of the first line that every format has.
#[derive(Deserialize)]
pub(in crate::recording) enum FormatOnly {
    #[serde(rename = "pmtop-recording")]
    Header { format: u64 },
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::recording) struct StoredHeader {
    format: u64,
    /// The version of pmtop that wrote it.
    version: String,
    watched: StoredWatched,
    delay_seconds: f64,
    machine: StoredMachine,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_functions: bool,
    /// Last, where the writer can change it in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredWatched {
    Machine,
    Cpus,
    Processes,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::recording) struct StoredColumns {
    shown: Vec<String>,
    events: BTreeMap<String, StoredEvent>,
    definitions: Vec<String>,
}

impl From<Header> for StoredHeader {
    fn from(header: Header) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            watched: match header.watched {
                Watched::Machine => StoredWatched::Machine,
                Watched::Cpus => StoredWatched::Cpus,
                Watched::Processes => StoredWatched::Processes,
            },
            delay_seconds: header.delay_seconds,
            machine: StoredMachine::from(&*header.machine),
            has_functions: header.has_functions,
            finished: None,
        }
    }
}

impl From<StoredHeader> for Header {
    fn from(stored: StoredHeader) -> Self {
        Self {
            watched: match stored.watched {
                StoredWatched::Machine | StoredWatched::Unknown => Watched::Machine,
                StoredWatched::Cpus => Watched::Cpus,
                StoredWatched::Processes => Watched::Processes,
            },
            delay_seconds: stored.delay_seconds,
            machine: Arc::new(stored.machine.into()),
            has_functions: stored.has_functions,
        }
    }
}

impl From<Columns> for StoredColumns {
    fn from(columns: Columns) -> Self {
        let events = columns.events.into_iter();
        Self {
            shown: columns.shown,
            events: events
                .map(|(name, event)| (name, StoredEvent::from(&*event)))
                .collect(),
            definitions: columns.definitions,
        }
    }
}

impl From<StoredColumns> for Columns {
    fn from(stored: StoredColumns) -> Self {
        let events = stored.events.into_iter();
        Self {
            shown: stored.shown,
            events: events
                .map(|(name, event)| (name, Arc::new(Event::from(event))))
                .collect(),
            definitions: stored.definitions,
        }
    }
}

//! Events and metrics by name.
//!
//! `events` resolves the name of one event to the way in which it is counted. `metrics` builds on
//! it: it follows definitions and formulas down to events, and has the one type that callers use,
//! `NameRegistry`. `docs/events.md` gives the order in which a name is looked up.

#[cfg(feature = "bench")]
pub mod benchmark;
mod events;
mod metrics;
mod similar;
#[cfg(test)]
mod tests;

#[cfg(feature = "cli")]
pub(crate) use self::metrics::{
    nodes::tree::{NodeMeasure, NodeTree, TimePart},
    presentation::Presentation,
    save::SAVED_VIEW,
};
pub(crate) use self::{
    events::{
        arm::arm_lacks,
        encoding::{Encoding, Mode, Probe, VirtualSide},
        event::{Availability, Counting, Event, EventUnit, KernelStat},
        kernel::version as kernel_version,
        list::{ListedName, given_name, is_pattern, split_groups},
        synthetic::SyntheticMachine,
        tracepoints::Tracepoints,
        uprobe::Builds,
        vendor::{ListingFormat, MAX_TABLE_BYTES, read_listing},
    },
    metrics::{
        catalogue::CatalogueEntry,
        file::MAX_METRICS_FILE_BYTES,
        quantity::{Input, Quantity},
        recipe::Context,
        registry::NameRegistry,
        selection::Selection,
        unit::{Better, Kind, Unit},
        view::View,
    },
};

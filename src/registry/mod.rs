//! Events and metrics by name.
//!
//! `events` resolves the name of one event to the way in which it is counted. `metrics` builds on
//! it: it follows definitions and formulas down to events, and has the one type that callers use,
//! `Registry`. `docs/events.md` gives the order in which a name is looked up.

mod events;
mod metrics;
mod similar;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    events::{
        arm::arm_lacks,
        encoding::{Encoding, Mode, Probe},
        event::{Account, Availability, Counting, Event, EventUnit},
        syntax::split_list,
        synthetic::Described,
        tracepoints::Tracepoints,
        vendor::{ListingFormat, TABLE_LIMIT, read_listing},
    },
    metrics::{
        catalogue::Entry,
        file::FILE_LIMIT,
        quantity::{Input, Quantity},
        recipe::Context,
        registry::Registry,
        selection::Selection,
        unit::{Better, Kind, Unit},
        view::View,
    },
};

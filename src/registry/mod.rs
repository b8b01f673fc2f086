//! Events and metrics by name.

mod event;

pub(crate) use self::event::{
    Account, Availability, Counting, Encoding, Event, EventUnit, Mode, Probe,
};

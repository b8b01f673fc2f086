//! The pages. Each owns its state, its keys and its drawing, behind the trait `Page`.

mod chooser;
pub(super) mod common_keys;
mod details;
mod editor;
mod events;
mod flame;
mod function;
mod help;
pub(super) mod incident_keys;
mod menu;
mod notices;
mod output;
mod page;
mod prompt;
mod range;
mod table;
mod time_keys;
mod why;

pub(crate) use self::output::OutputTail;
pub(super) use self::{
    events::EventsPage,
    output::OutputPage,
    page::{Page, Placement, Response},
    table::TablePage,
};

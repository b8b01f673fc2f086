//! The parts that pages and the frame around them are drawn from.

mod activities;
mod bars;
pub(super) mod cell;
mod chart;
mod cpus;
pub(super) mod footer;
mod heat;
pub(super) mod input;
pub(super) mod name_line;
pub(super) mod notice_line;
pub(super) mod phrase;
pub(super) mod playback_bar;
pub(super) mod selection_line;
mod severity;
pub(super) mod status_line;
pub(super) mod system_line;
mod table;
mod table_layout;
pub(super) mod tabs;
pub(crate) mod task_facts;
mod tiles;
pub(super) mod title;

pub(super) use self::{
    bars::{Scale, levels, sparkline},
    chart::{area_chart, axis_chart},
    cpus::CpuMeters,
    severity::{ALARMING, ValueSeverity},
    table::TableWidget,
    table_layout::{TableLayout, TableRole},
    tiles::Tiles,
};

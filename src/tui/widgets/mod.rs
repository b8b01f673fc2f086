//! The parts that pages and the frame around them are drawn from.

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
pub(super) mod status_line;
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
    table::{RowLevels, TableWidget},
    table_layout::{TableLayout, TableRole},
    tiles::Tiles,
};

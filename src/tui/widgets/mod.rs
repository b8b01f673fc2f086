//! Pictures of series. A series runs from old to new, and has NaN where a value is absent.

mod chart;
mod heat;
mod sparkline;

pub(super) use self::{
    chart::{area_chart, axis_chart},
    heat::HeatStrip,
    sparkline::{Scale, sparkline},
};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Stands where a value is absent, so that a gap never looks like a zero.
const GAP: char = '·';

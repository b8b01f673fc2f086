//! A series as bars: its scale, and the sparkline.
//!
//! A series runs from old to new, and has NaN where a value is absent.

use crate::{
    tui::{canvas::Pen, state::MarkedTick},
    value::Value,
};

pub(super) const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The highest bar of a sparkline, which keeps it apart from the one on the line above.
const SPARKLINE_TOP: u8 = 4;

/// What stands where a value is absent, so that a gap never looks like a zero.
pub(super) const GAP: char = '·';

/// Values as a series. The time before a task was born, or an event first counted, is left out.
pub(crate) fn levels(values: &[Value]) -> Vec<f32> {
    let levels = values
        .iter()
        .map(|value| value.number().map_or(f32::NAN, |it| it as f32));
    levels.skip_while(|level| level.is_nan()).collect()
}

/// The values at the foot and the top of a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    pub low: f32,
    pub high: f32,
}

impl Scale {
    pub const UNIT: Self = Self {
        low: 0.0,
        high: 1.0,
    };

    /// The range of a series. It always includes zero, so that jitter on a steady value stays flat.
    pub fn of(series: &[f32]) -> Self {
        Self {
            low: series.iter().copied().fold(0.0, f32::min),
            high: series.iter().copied().fold(0.0, f32::max),
        }
    }

    /// This scale with its ends moved out to round numbers, for an axis.
    pub fn rounded(self) -> Self {
        Self {
            // Subtracting from zero never gives -0.
            low: 0.0 - round_up(-self.low),
            high: round_up(self.high),
        }
    }

    /// Where a value lies on the scale, from 0 to 1.
    pub(super) fn level(self, value: f32) -> f32 {
        if self.high > self.low {
            ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
        } else {
            0.0
        }
    }
}

/// The least round number that `size` does not exceed by more than a rounding error.
fn round_up(size: f32) -> f32 {
    let decade = 10f32.powf(size.log10().floor());
    let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0];
    let mut ends = steps.into_iter().map(|step| step * decade);
    ends.find(|end| *end * 1.005 >= size).unwrap_or(size)
}

/// Draws the newest values of `series` that fit in `cells`, with the newest at the right.
pub(crate) fn sparkline(pen: &mut Pen, series: &[f32], cells: u16, scale: Scale) {
    let cells = cells.min(pen.room());
    let shown = &series[series.len().saturating_sub(cells.into())..];
    pen.skip(cells - shown.len() as u16);
    for value in shown {
        bar(pen, *value, scale, SPARKLINE_TOP);
    }
}

/// Writes each moment's letter in the cell that its tick has in a sparkline of `cells`.
pub(super) fn mark_moments(pen: &mut Pen, moments: &[MarkedTick], cells: u16) {
    for age in (0..usize::from(cells.min(pen.room()))).rev() {
        match moments.iter().rfind(|it| it.age == age) {
            Some(moment) => pen.symbol(moment.letter, pen.theme.accent),
            None => pen.skip(1),
        };
    }
}

/// Draws one value in one cell. `top` is the index in `BARS` for the top of the scale.
pub(super) fn bar(pen: &mut Pen, value: f32, scale: Scale, top: u8) {
    let theme = pen.theme;
    if value.is_nan() {
        pen.symbol(GAP, theme.border);
    } else if value == 0.0 && scale.low == 0.0 {
        pen.symbol(BARS[0], theme.border);
    } else {
        let level = scale.level(value);
        let bar = BARS[(level * f32::from(top)).round() as usize];
        pen.symbol(bar, theme.graph(level));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::canvas::tests::drawn;

    fn shown(series: &[f32], cells: u16) -> String {
        drawn(cells, 1, |canvas, area| {
            let scale = Scale::of(series);
            sparkline(&mut canvas.line(area, 0), series, cells, scale);
        })
        .remove(0)
    }

    #[test]
    fn an_absent_value_is_a_gap_and_not_a_zero() {
        assert_eq!(shown(&[0.0, 3.0, f32::NAN, 6.0], 6), "  ▁▃·▅");
        assert_eq!(shown(&[6.0, 1.0, 2.0], 2), "▂▂");
        assert_eq!(shown(&[-6.0, 0.0, f32::INFINITY], 3).chars().count(), 3);
    }

    #[test]
    fn an_axis_ends_on_round_numbers() {
        let scale = Scale::of(&[-0.7, 27_300.0]).rounded();
        assert_eq!((scale.low, scale.high), (-0.8, 30_000.0));
        assert_eq!(Scale::of(&[]).rounded(), Scale::of(&[0.0]));
    }
}

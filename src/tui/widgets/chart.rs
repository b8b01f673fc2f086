//! A series over several lines.

use ratatui::layout::Rect;

use super::bars::{BARS, GAP, Scale};
use crate::tui::{
    canvas::{Canvas, cut_bottom, cut_left, width},
    state::MarkedTick,
};

/// Draws the newest values that fit, each `stride` cells wide, with the newest at the right.
pub(crate) fn area_chart(
    canvas: &mut Canvas,
    area: Rect,
    series: &[f32],
    scale: Scale,
    stride: u16,
) {
    let theme = canvas.theme;
    let shown = &series[series.len().saturating_sub((area.width / stride).into())..];
    let height = f32::from(area.height);
    for line in 0..area.height {
        let lines_below = f32::from(area.height - 1 - line);
        let foot = lines_below == 0.0;
        let style = theme.graph((lines_below + 0.5) / height);
        let mut pen = canvas.line(area, line.into());
        pen.leave(shown.len() as u16 * stride);
        for value in shown {
            let eighths = ((scale.level(*value) * height - lines_below) * 8.0).round();
            match eighths as usize {
                _ if foot && value.is_nan() => pen.repeat(GAP, stride, theme.border),
                0 if foot && *value == 0.0 => pen.repeat(BARS[0], stride, theme.border),
                0 if !foot => pen.skip(stride),
                eighths => pen.repeat(BARS[eighths.clamp(1, 8) - 1], stride, style),
            };
        }
    }
}

/// Draws an area chart with a value axis and a time axis. `figure` labels a level, and `age` the
/// tick that lies so many before the newest.
pub(crate) fn axis_chart(
    canvas: &mut Canvas,
    mut area: Rect,
    series: &[f32],
    moments: &[MarkedTick],
    figure: &dyn Fn(f32) -> String,
    age: &dyn Fn(usize) -> String,
) {
    const MARK_SPACING: u16 = 12;
    let theme = canvas.theme;
    let mut time_axis = cut_bottom(&mut area, 1);
    let label_width = width(&figure(0.5)).clamp(7, 10);
    let value_axis = cut_left(&mut area, label_width + 1);
    let series = &series[series.len().saturating_sub(area.width.into())..];
    // A short history is drawn wider, so that it does not huddle at the right.
    let stride = (area.width / series.len().max(1) as u16).clamp(1, 3);
    let scale = Scale::of(series).rounded();
    for line in 0..area.height {
        let label = match line {
            0 if scale.high > scale.low => figure(scale.high),
            _ if line + 1 == area.height => figure(scale.low),
            _ if area.height >= 5 && line == area.height / 2 && scale.high > scale.low => {
                figure(scale.low.midpoint(scale.high))
            }
            _ => String::new(),
        };
        let edge = if label.is_empty() { '│' } else { '┤' };
        let mut pen = canvas.line(value_axis, line.into());
        pen.right(&label, label_width, theme.dim)
            .symbol(edge, theme.border);
    }
    area_chart(canvas, area, series, scale, stride);
    for moment in moments.iter().filter(|it| it.age < series.len()) {
        for line in 0..area.height {
            let symbol = if line == 0 { moment.letter } else { '┊' };
            let mut pen = canvas.line(area, line.into());
            pen.leave(moment.age as u16 * stride + 1)
                .symbol(symbol, theme.accent);
        }
    }

    cut_left(&mut time_axis, label_width);
    let mut pen = canvas.line(time_axis, 0);
    pen.symbol('└', theme.border)
        .repeat('─', area.width, theme.border);
    for from_right in (0..area.width).step_by(MARK_SPACING.into()) {
        let ticks = usize::from(from_right / stride);
        let label = format!(" {}┘", age(ticks));
        let cells = from_right + width(&label);
        if ticks < series.len() && cells <= area.width {
            canvas.line(time_axis, 0).leave(cells).dim(&label);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::canvas::tests::drawn;

    #[test]
    fn bars_rise_through_the_lines_in_proportion() {
        let series = [0.0, 1.0, 2.0, f32::NAN, 3.0, 4.0];
        let shown = drawn(7, 2, |canvas, area| {
            area_chart(canvas, area, &series, Scale::of(&series), 1);
        });
        assert_eq!(shown, ["     ▄█", " ▁▄█·██"]);
    }
}

//! The seek bar of a recording: a chart of the sort column over the whole file, which can be clicked.

use ratatui::layout::Rect;

use super::{
    bars::{BARS, Scale, bar},
    chart::area_chart,
};
use crate::{
    model::Peak,
    report::number,
    tui::{
        canvas::{Canvas, cut_bottom, cut_left, cut_right, padded, width},
        state::{Click, Playback, ScreenState},
    },
};

const LABEL_WIDTH: u16 = 11;

/// Which ticks the cells of the bar stand for.
#[derive(Clone, Copy)]
struct SeekAxis {
    last_cell: usize,
    last_tick: usize,
}

impl SeekAxis {
    fn cell(self, tick: usize) -> usize {
        self.last_cell * tick.min(self.last_tick) / self.last_tick.max(1)
    }

    fn tick(self, cell: usize) -> usize {
        (cell * self.last_tick + self.last_cell / 2) / self.last_cell
    }

    /// The highest peak in each cell. In a short recording a tick takes several cells.
    fn spread(self, peaks: impl Iterator<Item = Peak>) -> Vec<Option<Peak>> {
        let mut cells = vec![None::<Peak>; self.last_cell + 1];
        for peak in peaks {
            for (at, cell) in cells.iter_mut().enumerate() {
                let is_there = self.cell(peak.position) == at || self.tick(at) == peak.position;
                if is_there && cell.is_none_or(|known| peak.value > known.value) {
                    *cell = Some(peak);
                }
            }
        }
        cells
    }
}

/// In one line the chart is the track. With more, it stands above it.
pub(crate) fn draw(state: &ScreenState, canvas: &mut Canvas, area: Rect) {
    let Some(playback) = state
        .run
        .playback
        .filter(|it| it.length > 0 && area.height > 0)
    else {
        return;
    };
    let theme = canvas.theme;
    let mut chart = padded(area);
    let left = cut_left(&mut chart, LABEL_WIDTH);
    let right = cut_right(&mut chart, 11 + 2 * width(&playback.length.to_string()));
    let axis = SeekAxis {
        last_cell: usize::from(chart.width.max(2) - 1),
        last_tick: playback.length - 1,
    };
    let survey = state.incident.survey.iter();
    let peaks = axis.spread(survey.flat_map(|it| it.of(state.charted_column())));
    let series = Vec::from_iter(
        peaks
            .iter()
            .map(|it| it.map_or(f32::NAN, |it| it.value as f32)),
    );
    let scale = Scale::of(&series);
    for (cell, zone) in chart.columns().enumerate() {
        let tick = peaks[cell].map_or(axis.tick(cell), |it| it.position);
        canvas.zones.push((zone, Click::Seek(tick)));
    }
    let track = cut_bottom(&mut chart, 1);
    draw_labels(state, playback, canvas, [left, right]);
    let here = axis.cell(playback.position);
    let mut pen = canvas.line(track, 0);
    if chart.height > 0 {
        pen.repeat('━', here as u16, theme.accent)
            .repeat('─', track.width, theme.border);
        area_chart(canvas, chart, &series, scale, 1);
    } else {
        for value in &series {
            bar(&mut pen, *value, scale, BARS.len() as u8 - 1);
        }
    }
    if let Some(marked) = &state.incident.marked {
        let other = if marked.is_empty() {
            playback.position
        } else {
            marked.end - 1
        };
        let ends = [marked.start.min(other), marked.start.max(other)];
        for (end, bracket) in ends.into_iter().zip(['[', ']']) {
            canvas
                .line(track, 0)
                .skip(axis.cell(end) as u16)
                .symbol(bracket, theme.warning);
        }
    }
    if state
        .incident
        .marked
        .as_ref()
        .is_none_or(|it| it.is_empty() || !it.contains(&playback.position))
    {
        canvas
            .line(track, 0)
            .skip(here as u16)
            .symbol('●', theme.accent);
    }
}

fn draw_labels(
    state: &ScreenState,
    playback: Playback,
    canvas: &mut Canvas,
    [mut left, mut right]: [Rect; 2],
) {
    let theme = canvas.theme;
    let status = if let Some(percent) = state.run.seeking {
        format!("seek {percent}%")
    } else if playback.playing {
        format!("play ×{}", playback.speed)
    } else if playback.has_ended() {
        "end".to_owned()
    } else {
        "paused".to_owned()
    };
    let style = if playback.playing {
        theme.good
    } else {
        theme.warning
    };
    canvas
        .line(cut_bottom(&mut left, 1), 0)
        .text(&status, style);
    let quantity = &state.columns.all()[state.charted_column()];
    canvas.line(left, 0).clipped(
        &number::heading(quantity, false),
        LABEL_WIDTH - 1,
        theme.dim,
    );

    let mut count = format!("tick {} of {}", playback.position + 1, playback.length);
    let mut summary = String::new();
    match &state.incident.survey {
        Some(survey) if survey.is_complete() => {
            let peak = survey
                .of(state.charted_column())
                .map(|it| it.value)
                .reduce(f64::max);
            summary.extend(peak.map(|it| format!("peak {}", number::figure(it, &quantity.unit))));
        }
        // The chart has only some of the ticks, which has to be said wherever it is drawn.
        Some(survey) if right.height == 1 => {
            count = format!("read {}%", 100 * survey.read / playback.length)
        }
        Some(survey) => summary = format!("read {}%", 100 * survey.read / playback.length),
        None => {}
    }
    let line = cut_bottom(&mut right, 1);
    canvas.line(line, 0).right(&count, line.width, theme.dim);
    canvas
        .line(right, 0)
        .right(&summary, right.width, theme.dim);
}

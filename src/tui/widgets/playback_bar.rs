//! The position in a recording, as a bar that can be clicked.

use ratatui::layout::Rect;

use crate::tui::{
    canvas::{Canvas, cut_left, cut_right, padded, width},
    state::{Click, RunStatus},
};

pub(crate) fn draw(run: &RunStatus, canvas: &mut Canvas, area: Rect) {
    let Some(playback) = run.playback.filter(|playback| playback.length > 0) else {
        return;
    };
    let theme = canvas.theme;
    let mut track = padded(area);
    let status = if let Some(percent) = run.seeking {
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
        .line(cut_left(&mut track, 11), 0)
        .text(&status, style);
    let place = cut_right(&mut track, 11 + 2 * width(&playback.length.to_string()));
    let count = format!("tick {} of {}", playback.position + 1, playback.length);
    canvas.line(place, 0).right(&count, place.width, theme.dim);

    let (last_cell, last_tick) = (usize::from(track.width.max(2) - 1), playback.length - 1);
    let played = (last_cell * playback.position / last_tick.max(1)) as u16;
    let mut pen = canvas.line(track, 0);
    pen.repeat('━', played, theme.accent)
        .symbol('●', theme.accent)
        .repeat('─', track.width, theme.border);
    for (cell, zone) in track.columns().enumerate() {
        let tick = (cell * last_tick + last_cell / 2) / last_cell;
        canvas.zones.push((zone, Click::Seek(tick)));
    }
}

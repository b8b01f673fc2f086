//! A line that is being typed, with the terminal's cursor in it.

use ratatui::layout::Rect;

use crate::tui::{
    canvas::{Canvas, width},
    state::InputLine,
};

/// Draws a line scrolled to its cursor, and returns the offset of the first byte that is shown.
pub(crate) fn draw(line: &InputLine, canvas: &mut Canvas, area: Rect) -> usize {
    let (text, cursor) = (line.text(), line.cursor());
    // The cursor and an ellipsis after it take a cell each.
    let mut room = area.width.saturating_sub(2);
    let mut first = cursor;
    for (at, _) in text[..cursor].char_indices().rev() {
        let Some(rest) = room.checked_sub(width(&text[at..first])) else {
            break;
        };
        room = rest;
        first = at;
    }
    canvas.line(area, 0).plain(&text[first..]);
    let mut pen = canvas.line(area, 0);
    pen.skip(width(&text[first..cursor]));
    if pen.room() > 0 {
        canvas.cursor = Some(pen.position());
    }
    first
}

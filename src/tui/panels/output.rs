//! The Output tab: the end of what the launched command has written.

use ratatui::layout::Rect;

use super::tabs;
use crate::{
    registry::Unit,
    report::number,
    tui::{
        app::App,
        canvas::{Canvas, padded},
    },
};

pub(super) fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let inner = tabs::frame(app, canvas, area);
    let lines = &app.output.lines;
    let first = (lines.len()).saturating_sub(usize::from(inner.height) + app.output_scroll);
    for (line, text) in inner.rows().zip(&lines[first..]) {
        canvas.line(padded(line), 0).plain(text);
    }
    if lines.is_empty() {
        let mut pen = canvas.line(padded(inner), 0);
        pen.dim("The command has written nothing to the terminal.");
    }
    canvas.scrollbar(inner, first, lines.len());
    let size = number::figure(app.output.bytes as f64, &Unit::Other("B".to_owned()));
    let style = canvas.theme.dim;
    (canvas.bottom_edge(area)).label(&format!("{size}, kept for when pmtop ends"), style);
}

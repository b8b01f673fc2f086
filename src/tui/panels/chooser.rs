//! The column chooser.

use ratatui::{layout::Rect, style::Style};

use crate::{
    report::number,
    tui::{
        app::{Chooser, Click},
        canvas::{Canvas, padded},
    },
};

pub(super) fn draw(chooser: &Chooser, canvas: &mut Canvas, area: Rect) {
    let theme = canvas.theme;
    let inner = canvas.frame(area, "columns");
    let visible = chooser.cursor.visible();
    for (at, line) in visible.clone().zip(inner.rows()) {
        let (quantity, is_shown) = &chooser.items[at];
        let mut pen = canvas.line(padded(line), 0);
        match is_shown {
            true => pen.text("[x] ", theme.accent),
            false => pen.dim("[ ] "),
        };
        pen.left(&number::heading(quantity, false), 13, theme.heading)
            .skip(1)
            .left(&quantity.name, 26, Style::new())
            .skip(1)
            .dim(&quantity.description);
        canvas.zones.push((line, Click::Line(at)));
        if at == chooser.cursor.at {
            canvas.highlight(line, theme.selected);
        }
    }
    canvas.scrollbar(inner, visible.start, chooser.items.len());
    (canvas.bottom_edge(area)).label("the Events tab has every other name", theme.dim);
}

//! The totals above the table: charts on a tall screen, and sparklines on a short one.

use ratatui::layout::Rect;

use super::cell;
use crate::{
    report::number,
    tui::{
        app::App,
        canvas::{Canvas, padded, width},
        layout::share,
        widgets::{Scale, area_chart, sparkline},
    },
};

pub(super) fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let theme = canvas.theme;
    let table = app.rows.table.as_ref();
    let tiles = app.tiles(area.width);
    for (at, quantity) in tiles.iter().enumerate().filter(|_| area.height > 0) {
        let (left, length) = share(area.width, tiles.len(), at);
        let tile = Rect::new(area.x + left, area.y, length, area.height);
        let label = number::heading(quantity, table.is_some_and(|table| table.cumulative));
        let (figure, style) = table.map_or_else(Default::default, |table| {
            let value = table.value(&table.total, quantity);
            let style = cell::style(theme, value, quantity, theme.heading);
            (cell::marked(value, quantity), style)
        });
        let series = cell::series(app.totals.of(quantity));
        let scale = Scale::of(&series);
        if area.height == 1 {
            let mut pen = canvas.line(padded(tile), 0);
            pen.clipped(&label, 11, theme.title)
                .skip(1)
                .right(&figure, width(&figure).max(7), style)
                .skip(1);
            sparkline(&mut pen, &series, length, scale, scale.doubled());
        } else {
            let inner = canvas.frame(tile, "");
            let mut pen = canvas.top_edge(tile);
            let room = pen.room().saturating_sub(width(&figure) + 5);
            pen.plain(" ").clipped(&label, room, theme.title).plain(" ");
            if !figure.is_empty() {
                pen.leave(width(&figure) + 2).label(&figure, style);
            }
            area_chart(canvas, inner, &series, scale.rounded(), 1);
            if scale.high > 0.0 {
                let peak = number::figure(scale.high.into(), &quantity.unit);
                let peak = format!("peak {peak}");
                let mut pen = canvas.bottom_edge(tile);
                pen.leave(width(&peak) + 2).label(&peak, theme.dim);
            }
        }
    }
}

//! The totals above the table: charts on a tall screen, and sparklines on a short one.

use ratatui::{layout::Rect, style::Style};

use super::{
    bars::{Scale, levels, sparkline},
    cell,
    chart::area_chart,
    severity::ValueSeverity,
};
use crate::{
    model::{Grouping, RowKey, is_rate},
    registry::Quantity,
    report::number,
    tui::{
        canvas::{Canvas, equal_part, padded, width},
        state::{RowSeries, ScreenState},
    },
    value::Absence,
};

const MIN_TILE_WIDTH: u16 = 25;

/// A line of tiles, each with the total of one column and its past.
pub(crate) struct Tiles {
    series: RowSeries,
}

impl Tiles {
    /// `grouping` is one whose total the tiles show.
    pub fn new(grouping: Grouping) -> Self {
        Self {
            series: RowSeries::new(grouping, RowKey::TOTAL),
        }
    }

    pub fn update(&mut self, state: &ScreenState, width: u16) {
        let quantities = quantities(state, width);
        let ticks = width / quantities.len().max(1) as u16;
        self.series.update(&state.timeline, quantities, ticks);
    }

    pub fn draw(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect) {
        if area.height == 0 {
            return;
        }
        let quantities = quantities(state, area.width);
        for (at, quantity) in quantities.iter().enumerate() {
            let (left, width) = equal_part(area.width, quantities.len(), at);
            let tile = Rect {
                x: area.x + left,
                width,
                ..area
            };
            self.draw_tile(state, quantity, canvas, tile);
        }
    }

    fn draw_tile(&self, state: &ScreenState, quantity: &Quantity, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let label = number::heading(quantity, state.table.rows.is_cumulative());
        let (figure, style) = match state.counts() {
            Some(table) => {
                let value = table.value(&table.total, quantity);
                let severity = ValueSeverity::of(value, quantity, &table.total, table);
                (
                    cell::marked(value, quantity),
                    cell::style(theme, value, severity, theme.heading),
                )
            }
            None => (String::new(), Style::new()),
        };
        let series = levels(self.series.of(quantity));
        let scale = Scale::of(&series);
        if area.height == 1 {
            let mut pen = canvas.line(padded(area), 0);
            pen.clipped(&label, 11, theme.title)
                .skip(1)
                .right(&figure, width(&figure).max(7), style)
                .skip(1);
            return sparkline(&mut pen, &series, area.width, scale);
        }
        let inner = canvas.frame(area, "");
        let mut pen = canvas.top_edge(area);
        let room = pen.room().saturating_sub(width(&figure) + 5);
        pen.plain(" ").clipped(&label, room, theme.title).plain(" ");
        if !figure.is_empty() {
            pen.leave(width(&figure) + 2).label(&figure, style);
        }
        area_chart(canvas, inner, &series, scale.rounded(), 1);
        // Beside a total, the peak of a rate would read as one of totals.
        let has_one_unit = !(state.table.rows.is_cumulative() && is_rate(quantity));
        if scale.high > 0.0 && has_one_unit {
            let peak = format!("peak {}", number::figure(scale.high.into(), &quantity.unit));
            canvas
                .bottom_edge(area)
                .leave(width(&peak) + 2)
                .label(&peak, theme.dim);
        }
    }
}

/// The totals that a width has room for: the first columns that have any, and the power.
fn quantities(state: &ScreenState, width: u16) -> Vec<&Quantity> {
    let room = usize::from(width / MIN_TILE_WIDTH);
    let columns = state
        .columns
        .all()
        .iter()
        .filter(|it| may_have_total(state, it));
    let mut tiles: Vec<_> = columns.take(room).collect();
    if let Some(power) = &state.columns.power
        && room > 1
        && tiles.iter().all(|tile| tile.name != power.name)
    {
        tiles.truncate(room - 1);
        tiles.push(power);
    }
    tiles
}

/// Whether a quantity has a total, or lacks one for no lasting reason.
fn may_have_total(state: &ScreenState, quantity: &Quantity) -> bool {
    let Some(table) = state.counts() else {
        return true;
    };
    let column = table.column(quantity);
    match column.value(&table.total).absence() {
        None => true,
        Some(Absence::Unsupported | Absence::PermissionDenied) => false,
        Some(_) => column.problems().is_empty(),
    }
}

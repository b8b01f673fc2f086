//! How busy each CPU is: meters for a few, a heat strip for many.

use ratatui::{layout::Rect, style::Style};

use crate::tui::{
    app::App,
    canvas::{Canvas, padded, take_left},
    layout::share,
    widgets::HeatStrip,
};

const LEAST_METER_WIDTH: u16 = 19;
const LABEL_WIDTH: u16 = 7;

/// How many meters stand on a line, if there is room for meters.
fn meters_across(cpus: usize, width: u16, most_lines: u16) -> Option<usize> {
    let most_across = usize::from(width / LEAST_METER_WIDTH).max(1);
    let lines = cpus.div_ceil(most_across).max(1);
    (lines <= most_lines.into()).then(|| cpus.div_ceil(lines).max(1))
}

pub(in crate::tui) fn lines(cpus: usize, width: u16, most_lines: u16) -> u16 {
    match meters_across(cpus, width, most_lines) {
        Some(across) => cpus.div_ceil(across) as u16,
        None => HeatStrip::fit(cpus, width.saturating_sub(LABEL_WIDTH), most_lines).lines,
    }
}

pub(super) fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let mut area = padded(area);
    let theme = canvas.theme;
    let Some(across) = meters_across(app.cpus.len(), area.width, area.height) else {
        let label = take_left(&mut area, LABEL_WIDTH);
        let strip = HeatStrip::fit(app.cpus.len(), area.width, area.height);
        let mut pen = canvas.line(label, 0);
        pen.text("CPUs", theme.title);
        if strip.cpus_per_cell > 1 {
            pen.dim(&format!("/{}", strip.cpus_per_cell));
        }
        let busy: Vec<_> = app.cpus.iter().map(|(_, busy)| *busy).collect();
        return strip.draw(canvas, area, &busy);
    };
    let digits = app.cpus.last().map_or(1, |(id, _)| id.to_string().len());
    for (at, (id, busy)) in app.cpus.iter().enumerate() {
        let (left, length) = share(area.width + 2, across, at % across);
        let track = length.saturating_sub(11 + digits as u16);
        let filled = (busy.clamp(0.0, 1.0) * f32::from(track)).round() as u16;
        let mut pen = canvas.line(area, at / across);
        pen.skip(left).dim(&format!("cpu{id:<digits$} "));
        for cell in 0..filled {
            pen.symbol('━', theme.graph(f32::from(cell) / f32::from(track)));
        }
        pen.repeat('─', track - filled, theme.border);
        match busy.is_nan() {
            true => pen.right("n/a", 5, theme.dim),
            false => pen.right(&format!("{:.0}%", busy * 100.0), 5, Style::new()),
        };
    }
}

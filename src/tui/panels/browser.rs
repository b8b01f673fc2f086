//! The Events tab: the search, the matching names, and all about the highlighted one.

use ratatui::{layout::Rect, style::Style};

use super::{cell, tabs};
use crate::{
    registry::Kind,
    report::{encoding, number},
    tui::{
        app::{App, Checked, Click},
        canvas::{Canvas, Pen, padded, take_bottom, take_left, take_top, width},
        layout::BrowserLayout,
        widgets::{Scale, area_chart, sparkline},
    },
};

pub(super) fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let (theme, browser) = (canvas.theme, &app.browser);
    tabs::frame(app, canvas, area);
    let layout = BrowserLayout::of(area);
    let mut query = padded(layout.query);
    (canvas.line(take_left(&mut query, 8), 0)).text("search:", theme.accent);
    if browser.is_searching {
        cell::typed(canvas, query, &browser.query);
    } else if browser.query.text().is_empty() {
        canvas.line(query, 0).dim("type a name or a few words");
    } else {
        canvas.line(query, 0).plain(browser.query.text());
    }

    let entries = app.names.registry.entries();
    let name_width = (layout.list.width * 3 / 8).min(40);
    let positions = browser.cursor.visible();
    for ((position, (entry, checked)), line) in
        positions.zip(&browser.visible).zip(layout.list.rows())
    {
        let mut pen = canvas.line(padded(line), 0);
        match checked {
            Some(checked) => entry_line(&mut pen, checked, name_width),
            None => _ = pen.dim(&entries[*entry].name),
        }
        canvas.zones.push((line, Click::Line(position)));
        if position == browser.cursor.at {
            canvas.highlight(line, theme.selected);
        }
    }
    if browser.len() == 0 {
        let advice = "Nothing matches. --event-dir and pmtop import add a vendor's events.";
        canvas.paragraph(&mut padded(layout.list), advice, theme.dim);
    }
    let count = format!("{} of {} names", browser.len(), entries.len());
    let mut pen = canvas.bottom_edge(area);
    pen.leave(width(&count) + 2).label(&count, theme.dim);
    if let Some(checked) = browser.highlighted() {
        about(app, checked, canvas, layout.entry);
    }
}

/// A name, its description, and whether it can be counted.
pub(super) fn entry_line(pen: &mut Pen, checked: &Checked, name_width: u16) {
    let (theme, quantity) = (pen.theme, &checked.quantity);
    let (name_style, state, state_style) = match &checked.problem {
        Some(problem) => (
            theme.dim,
            crate::report::marks::absent(problem.absence()),
            theme.dim,
        ),
        None => (Style::new(), "available", theme.good),
    };
    pen.left(&quantity.name, name_width, name_style).skip(2);
    let room = pen.room().saturating_sub(10);
    pen.left(&quantity.description, room, theme.dim)
        .right(state, 10, state_style);
}

fn about(app: &App, checked: &Checked, canvas: &mut Canvas, area: Rect) {
    let (theme, quantity) = (canvas.theme, &checked.quantity);
    let mut inner = padded(canvas.frame(area, &quantity.name));
    let kind = if quantity.kind == Kind::Event {
        "event"
    } else {
        "metric"
    };
    (canvas.top_edge(area).leave(width(kind) + 2)).label(kind, theme.dim);
    let gap = u16::from(inner.height >= 16);
    match &checked.problem {
        Some(problem) => {
            canvas.paragraph(
                &mut inner,
                &format!("Not available: {problem}"),
                theme.warning,
            );
            take_top(&mut inner, gap);
        }
        None => live(app, checked, canvas, take_bottom(&mut inner, 1 + 6 * gap)),
    }
    if !quantity.description.is_empty() {
        canvas.paragraph(&mut inner, &quantity.description, Style::new());
        take_top(&mut inner, gap);
    }
    if let Some(formula) = quantity
        .formula
        .as_ref()
        .filter(|_| quantity.event().is_none())
    {
        canvas.paragraph(&mut inner, &cell::formula(formula), theme.heading);
        take_top(&mut inner, gap);
    }
    for input in quantity
        .inputs
        .iter()
        .filter(|it| it.event.lack().is_none())
    {
        let text = format!("{}: {}", input.name, encoding::summary(&input.event));
        canvas.paragraph(&mut inner, &text, theme.dim);
    }
}

fn live(app: &App, checked: &Checked, canvas: &mut Canvas, mut area: Rect) {
    let (theme, quantity) = (canvas.theme, &checked.quantity);
    let values = app
        .browser
        .traces
        .as_ref()
        .map(|traces| traces.of(quantity));
    let values = values.unwrap_or_default();
    let series = cell::series(values);
    let scale = Scale::of(&series);
    let mut pen = canvas.line(take_top(&mut area, 1), 0);
    pen.dim(&format!("total {} ", number::heading(quantity, false)));
    match values.last().filter(|_| !series.is_empty()) {
        Some(value) => pen.text(&cell::marked(*value, quantity), theme.heading),
        None => pen.dim("not counted yet"),
    };
    if area.height == 0 {
        sparkline(pen.skip(2), &series, area.width, scale, scale.doubled());
    } else {
        area_chart(canvas, area, &series, scale.rounded(), 2);
    }
}

//! An event or metric in one line of a list.

use ratatui::style::Style;

use crate::{
    report::marks,
    tui::{canvas::Pen, state::CheckedQuantity},
};

const STATUS_WIDTH: u16 = 10;

/// Writes the name, the description, and whether it can be counted.
pub(crate) fn write(pen: &mut Pen, checked: &CheckedQuantity, name_width: u16) {
    let (theme, quantity) = (pen.theme, &checked.quantity);
    let (name_style, status, status_style) = match &checked.problem {
        Some(problem) => (theme.dim, marks::absent(problem.absence()), theme.dim),
        None => (Style::new(), "available", theme.good),
    };
    pen.left(&quantity.name, name_width, name_style).skip(2);
    let room = pen.room().saturating_sub(STATUS_WIDTH);
    pen.left(&quantity.description, room, theme.dim)
        .right(status, STATUS_WIDTH, status_style);
}

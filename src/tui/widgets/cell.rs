//! How a value and its change against the baseline are written.

use ratatui::style::Style;

use super::severity::ValueSeverity;
use crate::{
    model::{CellComparison, ChangeVerdict},
    registry::Quantity,
    report::{marks, number},
    tui::{
        canvas::{Pen, width},
        theme::Theme,
    },
    value::{Note, Value},
};

// Each meaning has a sign as well as a colour, for terminals and eyes that do without colour.
pub(crate) const BETTER: char = '✓';
pub(crate) const WORSE: char = '✗';
pub(crate) const CHANGED: char = '≠';
pub(crate) const NO_DIFFERENCE: char = '≈';

/// A value with its mark, as it stands in a sentence.
pub(crate) fn marked(value: Value, quantity: &Quantity) -> String {
    let mut text = number::cell_of(value, quantity);
    text.extend(marks::mark(value));
    text
}

/// The style of a value, which is `usual` unless the value is severe, zero or absent.
pub(crate) fn style(theme: &Theme, value: Value, severity: ValueSeverity, usual: Style) -> Style {
    match value.number() {
        None | Some(0.0) => severity.style(theme, theme.dim),
        Some(_) => severity.style(theme, usual),
    }
}

/// Writes a value at the right of `cells`, with the last cell kept for the mark.
pub(crate) fn value(
    pen: &mut Pen,
    value: Value,
    quantity: &Quantity,
    severity: ValueSeverity,
    cells: u16,
    usual: Style,
) {
    let mut text = severity.signed(number::cell_of(value, quantity));
    if width(&text) >= cells {
        text.retain(|character| character != ' ');
    }
    let style = style(pen.theme, value, severity, usual);
    pen.right(&text, cells.saturating_sub(1), style);
    mark(pen, value);
}

/// Writes a value's mark, or skips its cell.
pub(crate) fn mark(pen: &mut Pen, value: Value) {
    let is_grave = value.has(Note::Suspect) || value.multiplexed_coverage().is_some();
    let theme = pen.theme;
    match marks::mark(value) {
        Some(mark) => pen.symbol(mark, if is_grave { theme.warning } else { theme.dim }),
        None => pen.skip(1),
    };
}

/// A change with its verdict, such as `-45.0% ✓`, and its style.
pub(crate) fn change(
    theme: &Theme,
    compared: CellComparison,
    quantity: &Quantity,
) -> Option<(String, Style)> {
    let (change, verdict) = compared.judge(quantity)?;
    let (sign, style) = match verdict {
        Some(ChangeVerdict::Better) => (BETTER, theme.good),
        Some(ChangeVerdict::Worse) => (WORSE, theme.bad),
        Some(ChangeVerdict::Changed) => (CHANGED, Style::new()),
        Some(ChangeVerdict::NoDifference) => (NO_DIFFERENCE, theme.dim),
        None => (' ', Style::new()),
    };
    let figure = number::change(change, number::ChangeFormat::Short);
    Some((format!("{figure} {sign}"), style))
}

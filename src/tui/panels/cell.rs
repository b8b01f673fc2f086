//! How values, changes and typed lines are written, in whichever panel.

use ratatui::style::Style;
use unicode_width::UnicodeWidthChar;

use crate::{
    model::Change,
    registry::Quantity,
    report::number,
    text::printable,
    tui::{
        app::Line,
        canvas::{Canvas, Pen, width},
        theme::Theme,
    },
    value::{Note, Value},
};

/// Each meaning has a sign as well as a colour, for terminals and eyes that do without colour.
pub(super) const ALARMING: char = '!';
pub(super) const BETTER: char = '✓';
pub(super) const WORSE: char = '✗';
pub(super) const WITHIN_SPREAD: char = '≈';

pub(super) fn is_alarming(value: Value, quantity: &Quantity) -> bool {
    (value.number()).is_some_and(|number| quantity.is_alarming(number))
}

/// A value with its mark, as it stands in a sentence.
pub(super) fn marked(value: Value, quantity: &Quantity) -> String {
    let mut text = number::cell_of(value, quantity);
    text.extend(crate::report::marks::mark(value));
    text
}

pub(super) fn style(theme: &Theme, value: Value, quantity: &Quantity, usual: Style) -> Style {
    match value.number() {
        _ if is_alarming(value, quantity) => theme.bad,
        None | Some(0.0) => theme.dim,
        Some(_) => usual,
    }
}

/// Right-aligned, with the last cell kept for the mark.
pub(super) fn value(pen: &mut Pen, value: Value, quantity: &Quantity, cells: u16, usual: Style) {
    let mut text = number::cell_of(value, quantity);
    if is_alarming(value, quantity) {
        text.insert(0, ALARMING);
    }
    let style = style(pen.theme, value, quantity, usual);
    pen.right(&text, cells.saturating_sub(1), style);
    mark(pen, value);
}

pub(super) fn mark(pen: &mut Pen, value: Value) {
    let is_grave = value.has(Note::Suspect) || value.has(Note::Estimated);
    let theme = pen.theme;
    match crate::report::marks::mark(value) {
        Some(mark) => pen.symbol(mark, if is_grave { theme.warning } else { theme.dim }),
        None => pen.skip(1),
    };
}

/// `-45.0% ✓`
pub(super) fn change(theme: &Theme, change: Change, quantity: &Quantity) -> (String, Style) {
    let (sign, style) = match change.is_significant_gain(quantity.better) {
        _ if change.within_spread == Some(true) => (WITHIN_SPREAD, theme.dim),
        Some(true) => (BETTER, theme.good),
        Some(false) => (WORSE, theme.bad),
        None => (' ', Style::new()),
    };
    let figure = number::change(change, number::ChangeFormat::Short);
    (format!("{figure} {sign}"), style)
}

/// For the widgets. The time before a task was born, or an event first counted, is left out.
pub(super) fn series(values: &[Value]) -> Vec<f32> {
    let level = |value: &Value| value.number().map_or(f32::NAN, |number| number as f32);
    let levels = values.iter().map(level);
    levels.skip_while(|level| level.is_nan()).collect()
}

/// A formula without the quotes that only a saved one needs.
pub(super) fn formula(text: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c);
    let pieces = text.split('\'').enumerate().map(|(at, piece)| {
        let needs_quotes = at % 2 == 1 && !piece.chars().all(is_bare);
        if needs_quotes {
            format!("'{piece}'")
        } else {
            piece.to_owned()
        }
    });
    format!("= {}", pieces.collect::<String>())
}

/// `250 ms`, `1 s`, `2.5 s`, `3 min`, `1 h 5 min`
pub(super) fn span_of_time(seconds: f64) -> String {
    let minutes = (seconds / 60.0) as u64;
    match seconds {
        ..0.9995 => format!("{:.0} ms", seconds * 1000.0),
        ..9.95 => format!("{} s", (seconds * 10.0).round() / 10.0),
        ..120.0 => format!("{seconds:.0} s"),
        ..3600.0 => format!("{minutes} min"),
        _ => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}

/// Draws a line that is being typed, scrolled to its cursor, and gives the first byte shown.
pub(super) fn typed(canvas: &mut Canvas, area: ratatui::layout::Rect, line: &Line) -> usize {
    let (text, cursor) = (line.text(), line.cursor());
    let mut room = usize::from(area.width.saturating_sub(2));
    let before = text[..cursor].char_indices().rev();
    let fitting = before.map_while(|(at, character)| {
        let escaped = printable(&text[at..at + character.len_utf8()]);
        let cells: usize = escaped.chars().filter_map(|shown| shown.width()).sum();
        room = room.checked_sub(cells)?;
        Some(at)
    });
    let first = fitting.last().unwrap_or(cursor);
    canvas.line(area, 0).plain(&text[first..]);
    let mut pen = canvas.line(area, 0);
    pen.skip(width(&text[first..cursor]));
    let position = (pen.room() > 0).then(|| pen.position());
    canvas.cursor = position;
    first
}

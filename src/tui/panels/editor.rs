//! The formula editor, below the table.

use ratatui::{layout::Rect, style::Style};

use super::{browser, cell};
use crate::{
    formula::{Diagnostic, Severity},
    model::is_rate,
    tui::{
        app::{App, Checked, Editor},
        canvas::{Canvas, padded, take_top, width, wrap},
    },
    value::Absence,
};

const EXAMPLE: &str = "NAME = FORMULA, as in  faults-per-switch = page-faults / context-switches";

pub(super) fn draw(app: &App, editor: &Editor, canvas: &mut Canvas, area: Rect) {
    let title = match &editor.redefines {
        Some(old) => {
            let formula = old.formula.as_deref().map(cell::formula);
            format!("replaces {} {}", old.name, formula.unwrap_or_default())
        }
        None if editor.replaces.is_some() => "edit column".to_owned(),
        None => "new metric".to_owned(),
    };
    let mut inner = padded(canvas.frame(area, title.trim_end()));
    let first = cell::typed(canvas, take_top(&mut inner, 1), &editor.line);
    match (editor.diagnostic(), editor.checked()) {
        _ if editor.line.text().trim().is_empty() => {
            canvas.line(inner, 0).dim(EXAMPLE);
        }
        (Some(diagnostic), _) => point_out(editor, &diagnostic, first, canvas, &mut inner),
        (None, Some(checked)) => preview(app, editor, checked, canvas, &mut inner),
        (None, None) => {}
    }
    let lines = usize::from(inner.height);
    let scrolled = (editor.chosen + 1).saturating_sub(lines);
    let names = editor.candidates.iter();
    let name_width = names.map(|candidate| width(&candidate.quantity.name)).max();
    let name_width = name_width.unwrap_or(0).min(inner.width / 2);
    let candidates = editor.candidates.iter().enumerate().skip(scrolled);
    for (at, candidate) in candidates.take(lines) {
        let line = take_top(&mut inner, 1);
        browser::entry_line(&mut canvas.line(line, 0), candidate, name_width);
        if at == editor.chosen {
            canvas.highlight(line, canvas.theme.selected);
        }
    }
}

/// Carets under the span, and the message beside them if it fits, or else below.
fn point_out(
    editor: &Editor,
    diagnostic: &Diagnostic,
    first: usize,
    canvas: &mut Canvas,
    area: &mut Rect,
) {
    let style = match diagnostic.severity {
        Severity::Error => canvas.theme.error,
        Severity::Warning => canvas.theme.warning,
        Severity::Hint => canvas.theme.dim,
    };
    let text = editor.line.text();
    let cells_to = |byte: usize| text.get(first..byte).map_or(0, width);
    let (start, end) = (
        cells_to(diagnostic.span.start),
        cells_to(diagnostic.span.end),
    );
    let message = match diagnostic.severity {
        Severity::Hint if !editor.candidates.is_empty() => "Tab completes".to_owned(),
        _ => diagnostic.to_string(),
    };
    let line = take_top(area, 1);
    let mut pen = canvas.line(line, 0);
    if diagnostic.span.end < first {
        pen.symbol('←', style);
    } else if start >= line.width {
        pen.leave(1).symbol('→', style);
    } else {
        pen.skip(start)
            .repeat('^', end.saturating_sub(start).max(1), style);
    }
    if width(&message) < pen.room() || area.height == 0 {
        pen.skip(1).text(&message, style);
    } else {
        for text in wrap(&message, area.width) {
            canvas.line(take_top(area, 1), 0).text(&text, style);
        }
    }
}

/// The value for the selected row, and the cost in counters.
fn preview(app: &App, editor: &Editor, checked: &Checked, canvas: &mut Canvas, area: &mut Rect) {
    let (theme, quantity) = (canvas.theme, &checked.quantity);
    let mut pen = canvas.line(take_top(area, 1), 0);
    pen.text("= ", theme.good);
    if let Some(table) = &app.rows.table {
        let row = app.rows.selected().unwrap_or(&table.total);
        let value = table.value(row, quantity);
        if value.absence() != Some(Absence::NotCounted) {
            let per = if is_rate(quantity) && !table.cumulative {
                " a second"
            } else {
                ""
            };
            pen.text(&cell::marked(value, quantity), theme.heading)
                .dim(&format!("{per} for "))
                .plain(&row.identity.name());
        } else if editor.fits_counters() {
            pen.dim("not counted yet");
        } else {
            pen.dim("not counted until it is added");
        }
    }
    let (cost, style) = match editor.cost {
        Some((before, after)) if after.used > before.used => {
            let more = after.used - before.used;
            let cost = format!(
                "+{more} makes {} of {} counters",
                after.used, after.available
            );
            match after.used > after.available {
                true => (format!("{cost}: estimates"), theme.warning),
                false => (cost, Style::new()),
            }
        }
        _ => ("needs no further counter".to_owned(), theme.dim),
    };
    pen.skip(2).leave(width(&cost)).text(&cost, style);
    if quantity.inputs.len() == 1 && !is_rate(quantity) && grows_with_the_tick(editor) {
        let hint = "An event is its count over a tick; rate(EVENT) is its count a second.";
        canvas.line(take_top(area, 1), 0).dim(hint);
    }
}

fn grows_with_the_tick(editor: &Editor) -> bool {
    let text = editor.line.text();
    let inputs = editor.checked().map(|checked| &checked.quantity.inputs);
    let names_event = inputs.is_some_and(|all| all.iter().any(|one| text.contains(&one.name)));
    names_event && !text.contains("rate") && !text.contains("seconds")
}

//! What is missing: the gravest in one line, and all of it on a page.

use ratatui::{layout::Rect, style::Style};

use crate::tui::{
    app::{App, Click},
    canvas::{Canvas, inside, padded, take_right, width, wrap},
    keymap::Action,
};

pub(super) fn line(app: &App, canvas: &mut Canvas, area: Rect) {
    let notices = app.notices();
    let Some(first) = notices.first() else {
        return;
    };
    let theme = canvas.theme;
    canvas.zones.push((area, Click::Act(Action::Notices)));
    let mut area = padded(area);
    let headline = first.headline.clone();
    let remedy = first
        .remedy
        .as_ref()
        .map_or(String::new(), |remedy| format!("; {remedy}"));
    if notices.len() > 1 || width(&headline).saturating_add(width(&remedy)) > area.width {
        let more = match notices.len() {
            1 => "more".to_owned(),
            all => format!("all {all}"),
        };
        let mut pen = canvas.line(take_right(&mut area, width(&more) + 3), 0);
        pen.label("!", theme.accent).plain(&more);
    }
    let mut pen = canvas.line(area, 0);
    pen.text(&headline, theme.warning).dim(&remedy);
}

/// Each with whether it states a lack.
fn lines(app: &App, area: Rect) -> Vec<(String, bool)> {
    let room = padded(inside(area)).width;
    let mut lines = Vec::new();
    let mut add = |text: &str, is_lack| {
        lines.extend(wrap(text, room).into_iter().map(|line| (line, is_lack)));
    };
    let notices = app.notices();
    for notice in &notices {
        add(&notice.headline, true);
        if let Some(remedy) = &notice.remedy {
            add(&format!("→ {remedy}"), false);
        }
        add("", false);
    }
    if notices.is_empty() {
        add("Nothing is missing from these columns.", false);
    }
    add("pmtop doctor says what else can be counted here.", false);
    lines
}

pub(super) fn length(app: &App, area: Rect) -> usize {
    lines(app, area).len()
}

pub(super) fn page(app: &App, canvas: &mut Canvas, area: Rect, scrolled: usize) {
    let inner = canvas.frame(area, "what is missing");
    let lines = lines(app, area);
    for (at, (text, is_lack)) in lines.iter().skip(scrolled).enumerate() {
        let style = if *is_lack {
            canvas.theme.warning
        } else {
            Style::new()
        };
        canvas.line(padded(inner), at).text(text, style);
    }
    canvas.scrollbar(inner, scrolled, lines.len());
}

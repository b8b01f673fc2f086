//! The gravest notice, in one line above the body.

use ratatui::layout::Rect;

use crate::tui::{
    canvas::{Canvas, cut_right, padded, width},
    keymap::Action,
    state::{Click, ScreenState},
};

pub(crate) fn draw(state: &ScreenState, canvas: &mut Canvas, area: Rect) {
    let notices = state.notices();
    let Some(first) = notices.first() else {
        return;
    };
    let theme = canvas.theme;
    canvas.zones.push((area, Click::Act(Action::Notices)));
    let mut area = padded(area);
    let remedy = match &first.remedy {
        Some(remedy) => format!("; {remedy}"),
        None => String::new(),
    };
    if notices.len() > 1 || width(&first.headline) + width(&remedy) > area.width {
        let more = match notices.len() {
            1 => "more".to_owned(),
            all => format!("all {all}"),
        };
        let mut pen = canvas.line(cut_right(&mut area, width(&more) + 3), 0);
        pen.label("!", theme.accent).plain(&more);
    }
    canvas
        .line(area, 0)
        .text(&first.headline, theme.warning)
        .dim(&remedy);
}

//! The gravest notice, in one line above the body.

use ratatui::layout::Rect;

use crate::tui::{
    canvas::{Canvas, cut_right, padded, width},
    keymap::Action,
    state::{Click, Notice, ScreenState},
};

pub(crate) fn draw(state: &ScreenState, canvas: &mut Canvas, area: Rect) {
    let Some(Notice { headline, remedy }) = state.shown_notice() else {
        return;
    };
    let theme = canvas.theme;
    canvas.zones.push((area, Click::Act(Action::Notices)));
    let mut area = padded(area);
    let length = width(&headline).saturating_add(remedy.as_deref().map_or(0, width));
    let fits = |area: Rect| length.saturating_add(2) <= area.width;
    let count = state.notices().len();
    if count > 1 || !fits(area) {
        let more = match count {
            1 => "more".to_owned(),
            all => format!("all {all}"),
        };
        let mut pen = canvas.line(cut_right(&mut area, width(&more) + 3), 0);
        pen.label("!", theme.accent).plain(&more);
    }
    let mut pen = canvas.line(area, 0);
    match remedy {
        None => pen.text(&headline, theme.warning),
        Some(remedy) if fits(area) => pen.text(&headline, theme.warning).dim("; ").dim(&remedy),
        // The cause gives way, so that the start of the remedy is seen.
        Some(remedy) => {
            let room = area.width.saturating_sub(width(&remedy).saturating_add(2));
            pen.clipped(&headline, room.max(area.width * 2 / 5), theme.warning)
                .dim("; ")
                .dim(&remedy)
        }
    };
}

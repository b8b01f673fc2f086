//! The frame of a tab, with the tabs and the view on its top edge.

use ratatui::layout::Rect;

use crate::tui::{
    canvas::{Canvas, Pen, width},
    keymap::Action,
    state::{Click, ScreenState},
};

/// With less room than this for each tab, only the current one has its title.
const TITLED_TAB_WIDTH: u16 = 12;

/// Draws the frame, and returns the space inside.
pub(crate) fn draw_frame(state: &ScreenState, canvas: &mut Canvas, area: Rect) -> Rect {
    let theme = canvas.theme;
    let inner = canvas.frame(area, "");
    let mut pen = canvas.top_edge(area);
    let has_titles = pen.room() >= TITLED_TAB_WIDTH * state.tabs().len() as u16;
    for (number, tab) in (1..).zip(state.tabs()) {
        let start = pen.position();
        if *tab == state.tab {
            pen.label(&format!("{number} {}", tab.title()), theme.tab);
        } else {
            pen.label(&format!("{number}"), theme.accent);
            if has_titles {
                pen.plain(&tab.title()).plain(" ");
            }
        }
        pen.zone_from(start, Click::Tab(*tab));
    }
    if state.tab.is_table() {
        write_view(&mut pen, state.columns.view.as_deref().unwrap_or("custom"));
    }
    inner
}

/// Writes the view's name between two arrows at the right, if there is room.
fn write_view(pen: &mut Pen, view: &str) {
    let theme = pen.theme;
    let cells = width(view) + 6;
    if pen.room() < cells {
        return;
    }
    if pen.room() > cells + 5 {
        pen.leave(cells + 5).dim(" view");
    }
    pen.leave(cells)
        .clickable(Click::Act(Action::PreviousView), |pen| pen.dim(" ‹ "))
        .clickable(Click::Act(Action::NextView), |pen| {
            pen.text(view, theme.title).dim(" › ")
        });
}

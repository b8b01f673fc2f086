//! The frame of a tab, with the tabs and the view on its top edge.

use ratatui::layout::Rect;

use crate::tui::{
    app::{App, Click, Tab},
    canvas::{Canvas, width},
    keymap::Action,
};

/// Gives the space inside.
pub(super) fn frame(app: &App, canvas: &mut Canvas, area: Rect) -> Rect {
    let theme = canvas.theme;
    let inner = canvas.frame(area, "");
    let mut pen = canvas.top_edge(area);
    let is_narrow = pen.room() < 12 * app.tabs().len() as u16;
    for (at, tab) in app.tabs().iter().enumerate() {
        let name = match tab {
            Tab::Processes => "Processes",
            Tab::Threads => "Threads",
            Tab::Cpus => "CPUs",
            Tab::Cgroups => "Cgroups",
            Tab::Events => "Events",
            Tab::Output => "Output",
        };
        let number = at + 1;
        pen.clickable(Click::Tab(*tab), |pen| match *tab == app.tab {
            true => pen.label(&format!("{number} {name}"), theme.tab),
            false if is_narrow => pen.label(&number.to_string(), theme.accent),
            false => pen
                .label(&number.to_string(), theme.accent)
                .plain(name)
                .plain(" "),
        });
    }
    let view = app.view.as_deref().unwrap_or("custom");
    let cells = width(view).saturating_add(6);
    if app.tab.usual_rows().is_some() && pen.room() >= cells {
        if pen.room() > cells + 5 {
            pen.leave(cells + 5).dim(" view");
        }
        pen.leave(cells)
            .clickable(Click::Act(Action::PreviousView), |pen| pen.dim(" ‹ "))
            .clickable(Click::Act(Action::NextView), |pen| {
                pen.text(view, theme.title).dim(" › ")
            });
    }
    inner
}

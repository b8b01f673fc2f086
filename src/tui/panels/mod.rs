//! Drawing, a file for each panel. Nothing here changes the state.

mod browser;
mod cell;
mod chooser;
mod cpus;
mod details;
mod editor;
mod footer;
mod header;
mod help;
mod notices;
mod output;
mod status;
mod table;
mod tabs;
mod tiles;

use ratatui::layout::Rect;

pub(super) use self::{cpus::lines as cpu_lines, details::breakdown};
use super::{
    app::{App, Overlay, Tab},
    canvas::Canvas,
    layout::Areas,
};

pub(crate) fn draw(app: &App, canvas: &mut Canvas) {
    let areas = Areas::of(app);
    header::title(app, canvas, areas.title);
    header::reel(app, canvas, areas.reel);
    tiles::draw(app, canvas, areas.tiles);
    cpus::draw(app, canvas, areas.cpus);
    notices::line(app, canvas, areas.notice);
    let body = areas.body;
    match (&app.overlay, &app.details, app.tab) {
        (Overlay::Help(page), ..) => help::draw(canvas, body, page.at),
        (Overlay::Notices(page), ..) => notices::page(app, canvas, body, page.at),
        (Overlay::Chooser(chooser), ..) => chooser::draw(chooser, canvas, body),
        (_, Some(details), _) => details::draw(app, details, canvas, body),
        (.., Tab::Events) => browser::draw(app, canvas, body),
        (.., Tab::Output) => output::draw(app, canvas, body),
        _ => table::draw(app, canvas, body),
    }
    if let Overlay::Editor(editor) = &app.overlay {
        editor::draw(app, editor, canvas, areas.editor);
    }
    footer::draw(app, canvas, areas.footer);
}

/// The lines of the help or of the notices, whichever is open.
pub(super) fn page_length(app: &App, body: Rect) -> usize {
    match app.overlay {
        Overlay::Help(_) => help::length(body),
        _ => notices::length(app, body),
    }
}

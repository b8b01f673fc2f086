//! All that is missing or doubtful, with the remedies.

use ratatui::{layout::Rect, style::Style};

use super::page::{Page, Placement, Response, SCROLL_AND_BACK};
use crate::tui::{
    canvas::{Canvas, inside, padded, wrap},
    keymap::{Action, KeyMode},
    state::{Cursor, ScreenState},
    widgets::footer::Hint,
};

/// The dialogue that lists the notices. Any key but a movement closes it.
#[derive(Default)]
pub(super) struct NoticesPage {
    scroll: Cursor,
    lines: Vec<(String, Style)>,
}

impl Page for NoticesPage {
    fn placement(&self) -> Placement {
        Placement::Full
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Table
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        SCROLL_AND_BACK.to_vec()
    }

    fn act(&mut self, action: Action, _: &mut ScreenState) -> Response {
        Response::close_unless(self.scroll.act(action))
    }

    fn settle(&mut self, state: &mut ScreenState, area: Rect) {
        let inner = padded(inside(area));
        self.lines.clear();
        for (text, style) in paragraphs(state) {
            let lines = wrap(&text, inner.width).into_iter();
            self.lines.extend(lines.map(|line| (line, style)));
        }
        self.scroll.fit_page(self.lines.len(), inner.height.into());
    }

    fn draw(&self, _: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.frame(area, "what is missing");
        for (at, (text, style)) in self.lines.iter().skip(self.scroll.at).enumerate() {
            canvas.line(padded(inner), at).text(text, *style);
        }
        canvas.scrollbar(inner, self.scroll.at, self.lines.len());
    }
}

fn paragraphs(state: &ScreenState) -> Vec<(String, Style)> {
    let plain = Style::new();
    let mut paragraphs = Vec::new();
    for notice in state.notices() {
        paragraphs.push((notice.headline, state.theme().warning));
        if let Some(remedy) = notice.remedy {
            paragraphs.push((format!("→ {remedy}"), plain));
        }
        paragraphs.push((String::new(), plain));
    }
    if paragraphs.is_empty() {
        paragraphs.push(("Nothing is missing from these columns.".to_owned(), plain));
    }
    paragraphs.push((
        "pmtop doctor says what else can be counted here.".to_owned(),
        plain,
    ));
    paragraphs
}

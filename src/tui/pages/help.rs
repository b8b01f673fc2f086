//! The help, made from the keymap and the table of marks.

use ratatui::layout::Rect;

use super::page::{Page, Placement, Response, SCROLL_AND_BACK};
use crate::{
    report::marks::{ABSENCES, ENDED, MARKS},
    tui::{
        canvas::{Canvas, equal_part, inside},
        keymap::{Action, KeyMode, SECTIONS},
        state::{Cursor, ScreenState},
        widgets::{
            ALARMING,
            cell::{BETTER, CHANGED, NO_DIFFERENCE, WORSE},
            footer::Hint,
        },
    },
};

const MIN_COLUMN_WIDTH: u16 = 52;
const MAX_COLUMNS: usize = 3;
const KEY_WIDTH: u16 = 13;

/// The dialogue that lists the keys and the marks. Any key but a movement closes it.
#[derive(Default)]
pub(super) struct HelpPage {
    scroll: Cursor,
    /// The lines of each column of text.
    columns: Vec<Vec<HelpLine>>,
}

enum HelpLine {
    Title(&'static str),
    /// Keys or a mark, and what they mean.
    Entry(String, &'static str),
    Blank,
}

impl HelpPage {
    /// The number of lines in the longest column, without the blank one at its end.
    fn length(&self) -> usize {
        self.columns.iter().map(Vec::len).max().unwrap_or(1) - 1
    }
}

impl Page for HelpPage {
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

    fn settle(&mut self, _: &mut ScreenState, area: Rect) {
        let inner = inside(area);
        let count = usize::from(inner.width / MIN_COLUMN_WIDTH).clamp(1, MAX_COLUMNS);
        if self.columns.len() != count {
            self.columns = columns(count);
        }
        self.scroll.fit_page(self.length(), inner.height.into());
    }

    fn draw(&self, _: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let inner = canvas.frame(area, "help");
        for (index, lines) in self.columns.iter().enumerate() {
            let (left, width) = equal_part(inner.width, self.columns.len(), index);
            let column = Rect {
                x: inner.x + left + 1,
                width: width.saturating_sub(1),
                ..inner
            };
            for (at, line) in lines.iter().skip(self.scroll.at).enumerate() {
                let mut pen = canvas.line(column, at);
                match line {
                    HelpLine::Title(title) => pen.text(title, theme.heading),
                    HelpLine::Entry(keys, help) => {
                        pen.left(keys, KEY_WIDTH, theme.accent).plain(help)
                    }
                    HelpLine::Blank => continue,
                };
            }
        }
        canvas.scrollbar(inner, self.scroll.at, self.length());
    }
}

/// Whole sections side by side, in `count` columns of about the same length.
fn columns(count: usize) -> Vec<Vec<HelpLine>> {
    let sections = sections();
    let total: usize = sections.iter().map(Vec::len).sum();
    let mut columns: Vec<Vec<HelpLine>> = (0..count).map(|_| Vec::new()).collect();
    let mut before = 0;
    for section in sections {
        let middle = before + section.len() / 2;
        before += section.len();
        columns[middle * count / total].extend(section);
    }
    columns
}

fn sections() -> Vec<Vec<HelpLine>> {
    let mut sections = Vec::new();
    for keys in SECTIONS {
        let entries = keys.bindings.iter().map(|binding| {
            let keys: Vec<_> = binding.keys.iter().map(ToString::to_string).collect();
            (keys.join(" "), binding.help)
        });
        sections.push(section(keys.title, entries));
    }
    let signs = [
        (ALARMING, "past the metric's threshold"),
        (BETTER, "better than the baseline"),
        (WORSE, "worse than the baseline"),
        (CHANGED, "changed, for better or worse"),
        (NO_DIFFERENCE, "no difference beyond the noise"),
    ];
    let marks = MARKS.map(|(_, mark, meaning)| (mark, meaning));
    sections.push(section("Beside a figure", marks.into_iter().chain(signs)));
    let absences = ABSENCES.map(|(_, word, meaning)| (word, meaning));
    sections.push(section(
        "In place of a figure",
        absences.into_iter().chain([ENDED]),
    ));
    sections
}

fn section(
    title: &'static str,
    entries: impl IntoIterator<Item = (impl ToString, &'static str)>,
) -> Vec<HelpLine> {
    let mut lines = vec![HelpLine::Title(title)];
    for (keys, meaning) in entries {
        lines.push(HelpLine::Entry(keys.to_string(), meaning));
    }
    lines.push(HelpLine::Blank);
    lines
}

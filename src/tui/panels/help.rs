//! The help, made from the keymap and the table of marks.

use ratatui::layout::Rect;

use super::cell::{ALARMING, BETTER, WITHIN_SPREAD, WORSE};
use crate::{
    report::marks::{ABSENCES, MARKS},
    tui::{
        canvas::{Canvas, inside},
        keymap::SECTIONS,
        layout::share,
    },
};

const LEAST_COLUMN_WIDTH: u16 = 52;
const KEY_WIDTH: u16 = 13;

enum Line {
    Title(&'static str),
    Entry(String, &'static str),
    Blank,
}

fn sections() -> Vec<Vec<Line>> {
    let keys = SECTIONS.iter().map(|section| {
        let entries = section.bindings.iter().map(|binding| {
            let keys: Vec<_> = binding.keys.iter().map(ToString::to_string).collect();
            (keys.join(" "), binding.help)
        });
        (section.title, entries.collect::<Vec<_>>())
    });
    let signs = [
        (ALARMING, "past the metric's threshold"),
        (BETTER, "better than the baseline"),
        (WORSE, "worse than the baseline"),
        (WITHIN_SPREAD, "within the baseline's own spread"),
    ];
    let marks = MARKS.iter().map(|(_, mark, meaning)| (*mark, *meaning));
    let marks = (marks.chain(signs)).map(|(mark, meaning)| (mark.to_string(), meaning));
    let absences = (ABSENCES.iter()).map(|(_, word, meaning)| ((*word).to_owned(), *meaning));
    let legends = [
        ("Beside a figure", marks.collect()),
        ("In place of a figure", absences.collect()),
    ];
    let lines = |(title, entries): (_, Vec<_>)| {
        let entries = entries
            .into_iter()
            .map(|(key, help)| Line::Entry(key, help));
        let lines = [Line::Title(title)].into_iter().chain(entries);
        lines.chain([Line::Blank]).collect()
    };
    keys.chain(legends).map(lines).collect()
}

/// Whole sections side by side, in columns of about the same length.
fn columns(area: Rect) -> Vec<Vec<Line>> {
    let count = usize::from(inside(area).width / LEAST_COLUMN_WIDTH).clamp(1, 3);
    let sections = sections();
    let total: usize = sections.iter().map(Vec::len).sum();
    let mut columns: Vec<Vec<Line>> = (0..count).map(|_| Vec::new()).collect();
    let mut before = 0;
    for section in sections {
        let middle = before + section.len() / 2;
        before += section.len();
        columns[middle * count / total].extend(section);
    }
    columns
}

pub(super) fn length(area: Rect) -> usize {
    columns(area).iter().map(Vec::len).max().unwrap_or(1) - 1
}

pub(super) fn draw(canvas: &mut Canvas, area: Rect, scrolled: usize) {
    let theme = canvas.theme;
    let inner = canvas.frame(area, "help");
    let columns = columns(area);
    for (at, lines) in columns.iter().enumerate() {
        let (left, width) = share(inner.width, columns.len(), at);
        let column = Rect::new(
            inner.x + left + 1,
            inner.y,
            width.saturating_sub(1),
            inner.height,
        );
        for (at, line) in lines.iter().skip(scrolled).enumerate() {
            let mut pen = canvas.line(column, at);
            match line {
                Line::Title(title) => pen.text(title, theme.heading),
                Line::Entry(keys, help) => pen.left(keys, KEY_WIDTH, theme.accent).plain(help),
                Line::Blank => &mut pen,
            };
        }
    }
    canvas.scrollbar(inner, scrolled, length(area));
}

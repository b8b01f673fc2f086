//! The last line: a message, or the keys that matter now.

use ratatui::layout::Rect;

use crate::tui::{
    canvas::{Canvas, padded, width},
    keymap::{self, Action, KeyMode},
    state::{Click, FooterMessage},
};

/// An action, and the words beside its key. One with no words shares those of the next.
pub(crate) type Hint = (Action, &'static str);

pub(crate) fn draw_message(message: &FooterMessage, canvas: &mut Canvas, area: Rect) {
    let theme = canvas.theme;
    let style = if message.is_error {
        theme.error
    } else {
        theme.good
    };
    canvas.line(padded(area), 0).text(&message.text, style);
}

/// Draws as many hints as fit. The last two, which lead to everything else, always stay.
pub(crate) fn draw_hints(hints: &[Hint], mode: KeyMode, canvas: &mut Canvas, area: Rect) {
    let theme = canvas.theme;
    let area = padded(area);
    let mut shown = Vec::new();
    for (action, label) in hints {
        if let Some(key) = keymap::key_for(mode, *action) {
            shown.push((*action, key.to_string(), *label));
        }
    }
    // The two spaces after the last hint need no room.
    while shown.len() > 2 && length(&shown) > area.width + 2 {
        shown.remove(shown.len() - 3);
        if shown.len() > 2 && shown[shown.len() - 3].2.is_empty() {
            shown.remove(shown.len() - 3);
        }
    }
    let mut pen = canvas.line(area, 0);
    for (action, key, label) in shown {
        let start = pen.position();
        pen.text(&key, theme.accent);
        if !label.is_empty() {
            pen.skip(1).plain(label).skip(1);
        }
        pen.zone_from(start, Click::Act(action)).skip(1);
    }
}

fn length(hints: &[(Action, String, &str)]) -> u16 {
    hints
        .iter()
        .map(|(_, key, label)| width(key) + width(label) + 3)
        .sum()
}

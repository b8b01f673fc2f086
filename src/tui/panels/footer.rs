//! The last line: a prompt, a message, or the keys that matter now.

use ratatui::layout::Rect;

use super::cell;
use crate::tui::{
    app::{App, Click, Overlay, Question, Subject, Tab},
    canvas::{Canvas, padded, take_left, width},
    keymap::{self, Action},
};

pub(super) fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let theme = canvas.theme;
    let mut area = padded(area);
    let prompt = match &app.overlay {
        Overlay::Filter => Some(("filter: ", &app.filter)),
        Overlay::Prompt(Question::ViewName, line) => Some(("save the view as: ", line)),
        Overlay::Prompt(Question::RecordingPath, line) => Some(("record in: ", line)),
        _ => None,
    };
    if let Some((question, line)) = prompt.filter(|_| app.message.is_none()) {
        let place = take_left(&mut area, width(question));
        canvas.line(place, 0).text(question, theme.accent);
        cell::typed(canvas, area, line);
        return;
    }
    let mut pen = canvas.line(area, 0);
    if let Some(message) = &app.message {
        let style = if message.is_error {
            theme.error
        } else {
            theme.good
        };
        pen.text(&message.text, style);
        return;
    }
    let hint = |(action, label): (Action, &'static str)| {
        let key = keymap::key_for(app.mode(), action)?;
        Some((action, key.to_string(), label))
    };
    let mut hints: Vec<_> = hints(app).into_iter().filter_map(hint).collect();
    let length = |hints: &[(Action, String, &str)]| -> u16 {
        let cells = hints
            .iter()
            .map(|(_, key, label)| width(key) + width(label) + 3);
        cells.sum()
    };
    // The last two, which lead to everything else, stay.
    while hints.len() > 2 && length(&hints) > area.width + 2 {
        hints.remove(hints.len() - 3);
    }
    for (action, key, label) in hints {
        pen.clickable(Click::Act(action), |pen| match label {
            "" => pen.text(&key, theme.accent),
            _ => pen.text(&key, theme.accent).skip(1).plain(label).skip(1),
        })
        .skip(1);
    }
}

/// The most needed first.
fn hints(app: &App) -> Vec<(Action, &'static str)> {
    use Action::*;
    let mut hints = match (&app.overlay, app.tab) {
        (Overlay::Editor(editor), _) => {
            let up = if editor.candidates.len() > 1 {
                "choose"
            } else {
                "history"
            };
            let accept = if editor.replaces.is_some() {
                "apply"
            } else {
                "add"
            };
            return vec![
                (Accept, accept),
                (Save, "save too"),
                (Up, up),
                (Complete, "complete"),
                (Back, "cancel"),
            ];
        }
        (Overlay::Chooser(_), _) => {
            return vec![
                (Toggle, "show or hide"),
                (MoveUp, ""),
                (MoveDown, "move"),
                (SaveView, "save as a view"),
                (Accept, "done"),
            ];
        }
        (Overlay::Help(_) | Overlay::Notices(_), _) => {
            return vec![(Up, ""), (Down, "scroll"), (Back, "back")];
        }
        (_, Tab::Events) if app.browser.is_searching => {
            return vec![(Accept, "add as a column"), (Back, "clear")];
        }
        (_, Tab::Events) => vec![
            (Filter, "search"),
            (Open, "add as a column"),
            (Back, "back"),
        ],
        (_, Tab::Output) => vec![(Up, ""), (Down, "scroll"), (Rerun, "rerun")],
        _ if app.details.is_some() => vec![
            (Back, "back"),
            (Focus, "focus"),
            (Down, "more charts"),
            (Pause, "pause"),
            (Baseline, "baseline"),
            (Totals, "totals"),
        ],
        _ => table_hints(app),
    };
    hints.extend([(Help, "help"), (Quit, "quit")]);
    hints
}

fn table_hints(app: &App) -> Vec<(Action, &'static str)> {
    use Action::*;
    let mut hints = Vec::new();
    if !app.outer.is_empty() {
        hints.push((Back, "back"));
    }
    let is_playing = match app.reel {
        Some(reel) => reel.playing,
        None => app.timeline.ticks_behind().is_none(),
    };
    if !is_playing || app.reel.is_some() {
        let pause = if is_playing { "pause" } else { "go on" };
        hints.extend([(Pause, pause), (StepBack, ""), (StepForward, "step")]);
    } else if matches!(app.subject, Subject::Command(_)) && app.ending.is_some() {
        hints.extend([(Rerun, "rerun"), (Totals, "totals")]);
    }
    let opens = match app.rows.selected() {
        Some(row) if row.identity.process().is_none() && !row.key.is_special() => "tasks",
        _ => "details",
    };
    let usual = [
        (NewFormula, "formula"),
        (Filter, "filter"),
        (SortLeft, ""),
        (SortRight, "sort"),
        (NextView, "view"),
        (Open, opens),
        (Baseline, "baseline"),
        (ChooseColumns, "columns"),
        (Group, "group"),
        (Totals, "totals"),
        (Pause, "pause"),
        (Record, "record"),
    ];
    for hint in usual {
        let is_barred = hint.0 == Record && app.subject == Subject::Recording;
        if !is_barred && hints.iter().all(|(known, _)| *known != hint.0) {
            hints.push(hint);
        }
    }
    hints
}

//! A question in the footer: a filter or search, a time, a view's name, or a recording's path.

use std::time::Duration;

use ratatui::layout::Rect;

use super::page::{Page, Placement, Response};
use crate::{
    recording::Moment,
    tui::{
        canvas::{Canvas, cut_left, padded, width},
        keymap::{Action, KeyMode},
        state::{Effect, InputLine, ScreenState, Typed},
        widgets::{footer::Hint, input},
    },
};

/// A dialogue that takes one line of text.
pub(super) enum PromptPage {
    /// It edits the main table's own filter, so that the rows follow each key.
    Filter,
    ViewName(InputLine),
    RecordingPath(InputLine),
    /// The time to go to in a recording.
    Time(InputLine),
    /// What to look for in every tick of one.
    Search(InputLine),
}

impl PromptPage {
    pub fn view_name() -> Self {
        Self::ViewName(InputLine::default())
    }

    /// Proposes a name with the time of the tick on screen.
    pub fn recording_path(state: &ScreenState) -> Self {
        let stamp = match state.counts() {
            Some(table) => state.run.local_time(table.time, "-%Y%m%d-%H%M%S"),
            None => String::new(),
        };
        Self::RecordingPath(InputLine::new(format!("pmtop{stamp}.pmtop")))
    }

    fn accept(&self, state: &mut ScreenState) -> Response {
        match self {
            Self::Filter => {}
            Self::ViewName(line)
            | Self::RecordingPath(line)
            | Self::Time(line)
            | Self::Search(line)
                if line.text().trim().is_empty() =>
            {
                return Response::Done;
            }
            Self::ViewName(line) => {
                let name = line.text().trim().to_owned();
                let columns = state
                    .columns
                    .all()
                    .iter()
                    .map(|it| it.name.clone())
                    .collect();
                state.request(Effect::SaveView { name, columns });
            }
            Self::RecordingPath(line) => {
                let path = line.text().trim().to_owned();
                state.request(Effect::StartRecording { path });
            }
            Self::Time(line) => {
                if let Err(refusal) = go_to_time(line.text(), state) {
                    state.show_error(refusal);
                    return Response::Done;
                }
            }
            Self::Search(line) => {
                state.table.filter = InputLine::new(line.text().trim().to_owned());
                (state.table.searches_commands, state.incident.awaits_peak) = (true, true);
                state.show_message("searching every tick…");
            }
        }
        Response::Close
    }
}

impl Page for PromptPage {
    fn placement(&self) -> Placement {
        Placement::Footer
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Typing
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        Vec::new()
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        match action {
            Action::Accept => self.accept(state),
            Action::Back => {
                if matches!(self, Self::Filter) {
                    state.table.filter = InputLine::default();
                }
                Response::Close
            }
            _ => Response::done_if(state.table.rows.move_selection(action)),
        }
    }

    fn settle(&mut self, _: &mut ScreenState, _: Rect) {}

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let (question, line) = match self {
            Self::Filter => ("filter: ", &state.table.filter),
            Self::ViewName(line) => ("save the view as: ", line),
            Self::RecordingPath(line) => ("record in: ", line),
            Self::Time(line) => ("go to (14:02, +90s, -5m): ", line),
            Self::Search(line) => ("search every tick for: ", line),
        };
        let theme = canvas.theme;
        let mut area = padded(area);
        canvas
            .line(cut_left(&mut area, width(question)), 0)
            .text(question, theme.accent);
        input::draw(line, canvas, area);
    }

    fn edit(&mut self, typed: Typed<'_>, state: &mut ScreenState) -> Result<(), String> {
        match self {
            Self::Filter => state.table.filter.edit(typed),
            Self::ViewName(line)
            | Self::RecordingPath(line)
            | Self::Time(line)
            | Self::Search(line) => line.edit(typed),
        }
    }
}

fn go_to_time(text: &str, state: &mut ScreenState) -> Result<(), String> {
    let (moment, run) = (text.parse::<Moment>()?, &state.run);
    let Some(extent) = run.extent else {
        return Err("the recording has no tick with a time".to_owned());
    };
    let time = moment.resolve(extent, &run.zone);
    // A time of day is often typed to the minute.
    let margin = extent.delay.max(Duration::from_secs(60));
    if time + margin < extent.start || time > extent.end + extent.delay {
        let [start, end] =
            [extent.start, extent.end].map(|it| run.local_time(it, "%Y-%m-%d %H:%M:%S"));
        return Err(format!("the recording runs from {start} to {end}"));
    }
    state.request(Effect::SeekTime(time));
    Ok(())
}

//! The keys that find an incident in a recording: a time, a peak, a process and a range.

use super::{page::Response, prompt::PromptPage, range::RangePage};
use crate::{
    model::Peak,
    report::number,
    tui::{
        keymap::Action,
        state::{InputLine, ScreenState},
    },
};

pub(super) fn act(action: Action, state: &mut ScreenState) -> Response {
    let Some(playback) = state.run.playback else {
        state.show_error("that key is for a recording in a file: pmtop replay FILE");
        return Response::Done;
    };
    match action {
        Action::GoToTime => return Response::dialogue(PromptPage::Time(InputLine::default())),
        Action::Search => return Response::dialogue(PromptPage::Search(InputLine::default())),
        Action::NextPeak => next_peak(playback.position, state),
        Action::MarkRange => return mark_range(playback.position, state),
        _ => return Response::Ignored,
    }
    Response::Done
}

/// Takes a user who has searched to the peak of what was found, once every tick has been read.
pub(in crate::tui) fn finish_search(state: &mut ScreenState) {
    let incident = &state.incident;
    let Some(survey) = incident
        .survey
        .as_ref()
        .filter(|it| incident.awaits_peak && it.is_complete())
    else {
        return;
    };
    let (sightings, peaks) = (survey.sightings, survey.peaks(state.charted_column()));
    state.incident.awaits_peak = false;
    let Some(seen) = sightings else {
        return state.show_error("no such row ran in any tick; Esc clears the filter");
    };
    let [first, last] = [seen.first, seen.last].map(|it| state.run.local_time(it, "%H:%M:%S"));
    let mut message = match seen.ticks {
        1 => format!("ran in 1 tick, at {first}"),
        ticks => format!("ran in {ticks} ticks, from {first} to {last}"),
    };
    if let Some(peak) = peaks.first() {
        state.seek(peak.position);
        message += &format!("; its peak is {}", in_words(*peak, state));
    }
    state.show_message(message);
}

/// Goes to the highest peak, or from a peak to the next lower one.
fn next_peak(position: usize, state: &mut ScreenState) {
    let Some(survey) = &state.incident.survey else {
        return state.show_error("the recording is still being read; try again in a moment");
    };
    let so_far = if survey.is_complete() { "" } else { " so far" };
    let peaks = survey.peaks(state.charted_column());
    let current = peaks.iter().position(|it| it.position == position);
    let rank = current.map_or(0, |rank| (rank + 1) % peaks.len());
    let Some(peak) = peaks.get(rank) else {
        return state.show_error(format!("the sort column has no values{so_far}"));
    };
    state.seek(peak.position);
    let value = in_words(*peak, state);
    state.show_message(format!(
        "peak {} of {}{so_far}: {value}",
        rank + 1,
        peaks.len()
    ));
}

fn in_words(peak: Peak, state: &ScreenState) -> String {
    let quantity = &state.columns.all()[state.charted_column()];
    let figure = number::figure(peak.value, &quantity.unit);
    format!("{} {figure}", number::heading(quantity, false))
}

fn mark_range(position: usize, state: &mut ScreenState) -> Response {
    match state.incident.marked.take() {
        Some(marked) if marked.is_empty() => {
            let ticks = marked.start.min(position)..marked.start.max(position) + 1;
            state.seek(position);
            Response::Enter(Box::new(RangePage::open(ticks, state)))
        }
        Some(_) | None => {
            state.incident.marked = Some(position..position);
            state.show_message("marked one end of a range; go to the other, and press a again");
            Response::Done
        }
    }
}

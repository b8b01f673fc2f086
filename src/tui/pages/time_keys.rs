//! The keys that move through time: pause, steps, the tick's length, totals and the baseline.

use std::time::Duration;

use super::{page::Response, prompt::PromptPage};
use crate::{
    model::TickBaseline,
    tui::{
        keymap::Action,
        state::{Effect, Playback, ScreenState},
    },
};

/// The lengths of a tick that `+` and `-` step through.
const DELAYS_IN_MS: [u64; 9] = [50, 100, 250, 500, 1000, 2000, 5000, 10_000, 60_000];
const MIN_SPEED: f64 = 0.25;
const MAX_SPEED: f64 = 64.0;

pub(super) fn act(action: Action, state: &mut ScreenState) -> Response {
    match action {
        Action::Pause => toggle_pause(state),
        Action::StepBack => step(state, -1),
        Action::StepForward => step(state, 1),
        Action::JumpBack => jump(state, -1),
        Action::JumpForward => jump(state, 1),
        Action::Faster | Action::Slower => change_pace(state, action == Action::Faster),
        Action::Totals => toggle_totals(state),
        Action::Baseline => toggle_baseline(state),
        Action::Rerun if state.run.has_command() => state.request(Effect::Rerun),
        Action::Rerun => {
            state.show_error("only a command that pmtop launched can be rerun: pmtop -- COMMAND")
        }
        Action::Record if state.run.is_replay() => state.show_error("this is a recording already"),
        Action::Record if state.run.is_recording => state.request(Effect::StopRecording),
        Action::Record => return Response::dialogue(PromptPage::recording_path(state)),
        _ => return Response::Ignored,
    }
    Response::Done
}

/// Goes to a tick of the recording, and pauses there.
pub(in crate::tui) fn seek(state: &mut ScreenState, position: usize) {
    if let Some(mut playback) = state.run.playback {
        playback.position = position.min(playback.length.saturating_sub(1));
        playback.playing = false;
        play(state, playback);
    }
}

fn play(state: &mut ScreenState, playback: Playback) {
    state.run.playback = Some(playback);
    state.request(Effect::Seek(playback));
}

fn toggle_pause(state: &mut ScreenState) {
    if let Some(mut playback) = state.run.playback {
        if playback.has_ended() {
            playback.position = 0;
        }
        playback.playing = !playback.playing;
        play(state, playback);
    } else if state.timeline.is_paused() {
        state.timeline.resume();
    } else {
        state.timeline.pause();
    }
}

fn step(state: &mut ScreenState, ticks: isize) {
    match state.run.playback {
        Some(playback) => seek(state, playback.position.saturating_add_signed(ticks)),
        None => state.timeline.step(ticks),
    }
}

/// Steps by tenths of the recording, or of the ticks that are kept.
fn jump(state: &mut ScreenState, tenths: isize) {
    let length = match state.run.playback {
        Some(playback) => playback.length,
        None => state.timeline.history().kept().count(),
    };
    step(state, tenths * length.div_ceil(10) as isize);
}

fn change_pace(state: &mut ScreenState, faster: bool) {
    if let Some(mut playback) = state.run.playback {
        let factor = if faster { 2.0 } else { 0.5 };
        playback.speed = (playback.speed * factor).clamp(MIN_SPEED, MAX_SPEED);
        return play(state, playback);
    }
    if state.run.is_replay() {
        return state.show_error("the recorder sets the tick, with its -d");
    }
    let mut delays = DELAYS_IN_MS.into_iter().map(Duration::from_millis);
    let next = if faster {
        delays.rfind(|delay| *delay < state.run.delay)
    } else {
        delays.find(|delay| *delay > state.run.delay)
    };
    state.run.delay = next.unwrap_or(state.run.delay);
}

fn toggle_totals(state: &mut ScreenState) {
    state.timeline.toggle_totals();
    // The player has to add up the ticks that an earlier seek skipped.
    if let Some(playback) = state.run.playback {
        play(state, playback);
    }
}

fn toggle_baseline(state: &mut ScreenState) {
    if state.baseline.take().is_some() {
        return state.show_message("dropped the baseline");
    }
    state.timeline.shows_totals = false;
    let ticks = state.timeline.recent(TickBaseline::TICKS);
    state.baseline = TickBaseline::capture(state.timeline.history(), ticks);
    state.timeline.restart_window();
    if state.baseline.is_none() {
        state.show_error("a baseline needs a tick; try again in a moment");
    }
}

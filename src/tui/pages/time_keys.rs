//! The keys that move through time: pause, steps, the tick's length, totals and the baseline.

use std::time::Duration;

use super::{page::Response, prompt::PromptPage};
use crate::tui::{
    keymap::Action,
    state::{Effect, ScreenState},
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
        Action::Baseline => state.toggle_baseline(),
        Action::MarkChange => match state.mark_change(false) {
            true => state.show_message("marked the change; the mean from here on is compared"),
            false => {
                state.show_error("B marks a change against the baseline; take one first, with b")
            }
        },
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

fn toggle_pause(state: &mut ScreenState) {
    if let Some(mut playback) = state.run.playback {
        if playback.has_ended() {
            playback.position = 0;
        }
        playback.playing = !playback.playing;
        state.play(playback);
    } else if state.timeline.is_paused() {
        state.timeline.resume();
    } else {
        state.timeline.pause();
    }
}

fn step(state: &mut ScreenState, ticks: isize) {
    match state.run.playback {
        Some(playback) => state.seek(playback.position.saturating_add_signed(ticks)),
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
        return state.play(playback);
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
        state.play(playback);
    }
}

//! The keys that move through time: pause, steps, the tick's length, totals and the baseline.

use std::time::Duration;

use super::{App, Effect, Line, Overlay, Question, Reel, Subject};
use crate::model::TickBaseline;

const TICKS_IN_MS: [u64; 9] = [50, 100, 250, 500, 1000, 2000, 5000, 10_000, 60_000];

impl App {
    pub(super) fn toggle_pause(&mut self) {
        match self.reel {
            Some(reel) if !reel.playing && reel.position + 1 == reel.length => self.wind(Reel {
                position: 0,
                playing: true,
                ..reel
            }),
            Some(reel) => self.wind(Reel {
                playing: !reel.playing,
                ..reel
            }),
            None if self.timeline.ticks_behind().is_some() => self.timeline.resume(),
            None => self.timeline.pause(),
        }
    }

    pub(super) fn step(&mut self, ticks: isize) {
        match self.reel {
            Some(reel) => self.seek(reel.position.saturating_add_signed(ticks)),
            None => self.timeline.step(ticks),
        }
    }

    pub(super) fn jump(&mut self, tenths: isize) {
        let kept = || self.timeline.history().kept().count();
        let length = self.reel.map_or_else(kept, |reel| reel.length);
        self.step(tenths * length.div_ceil(10) as isize);
    }

    pub(super) fn seek(&mut self, position: usize) {
        if let Some(reel) = self.reel {
            self.wind(Reel {
                position: position.min(reel.length.saturating_sub(1)),
                playing: false,
                ..reel
            });
        }
    }

    fn wind(&mut self, reel: Reel) {
        self.reel = Some(reel);
        self.effects.push(Effect::Wind(reel));
    }

    pub(super) fn change_pace(&mut self, faster: bool) {
        if let Some(reel) = self.reel {
            let speed = (reel.speed * if faster { 2.0 } else { 0.5 }).clamp(0.25, 64.0);
            return self.wind(Reel { speed, ..reel });
        }
        if self.subject == Subject::Recording {
            return self.complain("the recorder sets the tick, with its -d");
        }
        let mut ticks = TICKS_IN_MS.into_iter().map(Duration::from_millis);
        let next = if faster {
            ticks.rfind(|tick| *tick < self.delay)
        } else {
            ticks.find(|tick| *tick > self.delay)
        };
        self.delay = next.unwrap_or(self.delay);
    }

    pub(super) fn toggle_totals(&mut self) {
        self.timeline.toggle_totals();
        if let Some(reel) = self.reel {
            self.wind(reel);
        }
    }

    pub(super) fn toggle_baseline(&mut self) {
        if self.baseline.take().is_some() {
            return self.say("dropped the baseline");
        }
        self.timeline.shows_totals = false;
        let ticks = self.timeline.recent(TickBaseline::TICKS);
        self.baseline = TickBaseline::capture(self.timeline.history(), ticks);
        if self.baseline.is_none() {
            self.complain("a baseline needs a tick; try again in a moment");
        }
    }

    pub(super) fn rerun(&mut self) {
        match self.subject {
            Subject::Command(_) => self.effects.push(Effect::Rerun),
            _ => self.complain("only a command that pmtop launched can be rerun: pmtop -- COMMAND"),
        }
    }

    pub(super) fn toggle_recording(&mut self) {
        if self.subject == Subject::Recording {
            self.complain("this is a recording already");
        } else if self.is_recording {
            self.effects.push(Effect::StopRecording);
        } else {
            let now = self.rows.table.as_ref().map(|table| table.time);
            let stamp = now.map(|now| self.local_time(now, "-%Y%m%d-%H%M%S"));
            let path = format!("pmtop{}.pmtop", stamp.unwrap_or_default());
            self.overlay = Overlay::Prompt(Question::RecordingPath, Line::new(path));
        }
    }

    pub(in crate::tui) fn local_time(&self, time: std::time::SystemTime, format: &str) -> String {
        jiff::Timestamp::try_from(time).map_or_else(
            |_| "?".to_owned(),
            |time| self.zone.to_datetime(time).strftime(format).to_string(),
        )
    }
}

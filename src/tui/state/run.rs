//! What is being watched, and how the run is going.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use jiff::tz::TimeZone;

use crate::{
    machine::Machine,
    recording::{TimeExtent, local_time},
};

/// What the screen watches, with its name for the title.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ScreenSubject {
    Machine,
    Processes(String),
    Command(String),
    /// A recording in a file, which has a `Playback`, or from a pipe.
    Recording,
}

/// The position in a recording, and how it is being played.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Playback {
    /// The tick that is shown, or is being sought.
    pub position: usize,
    /// The number of ticks in the recording.
    pub length: usize,
    pub playing: bool,
    pub speed: f64,
}

/// Where the ticks come from, and how that is going.
pub(crate) struct RunStatus {
    /// The machine that is watched, or was recorded.
    pub machine: Arc<Machine>,
    pub subject: ScreenSubject,
    /// The length of a tick.
    pub delay: Duration,
    pub zone: TimeZone,
    /// How the target or the stream ended, once it has.
    pub ending: Option<String>,
    pub playback: Option<Playback>,
    /// When a recording in a file was made.
    pub extent: Option<TimeExtent>,
    /// How far a long seek has come, in percent.
    pub seeking: Option<usize>,
    pub is_recording: bool,
}

impl Playback {
    pub fn at_start(length: usize) -> Self {
        Self {
            position: 0,
            length,
            playing: true,
            speed: 1.0,
        }
    }

    /// Whether it has stopped at the last tick.
    pub fn has_ended(self) -> bool {
        !self.playing && self.position + 1 == self.length
    }
}

impl RunStatus {
    pub fn is_replay(&self) -> bool {
        self.subject == ScreenSubject::Recording
    }

    /// Whether pmtop launched what it watches.
    pub fn has_command(&self) -> bool {
        matches!(self.subject, ScreenSubject::Command(_))
    }

    /// A time in the local zone, in a format as `strftime` takes it.
    pub fn local_time(&self, time: SystemTime, format: &str) -> String {
        local_time(time, &self.zone, format)
    }
}

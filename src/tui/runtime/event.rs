//! What the other threads tell the event loop, all through one channel.

use std::sync::{
    Weak,
    mpsc::{self, Receiver, SyncSender},
};

use crossterm::event::Event;

use crate::{
    model::Survey,
    source::Tick,
    tui::state::{Playback, RangeProgress, Retained},
};

/// The channel's capacity, and so the most events that are handled for one frame. When a stalled
/// terminal has filled the channel, the source waits.
pub(super) const MAX_QUEUED_EVENTS: usize = 64;

pub(super) type EventSender = SyncSender<LoopEvent>;

pub(super) fn channel() -> (EventSender, Receiver<LoopEvent>) {
    mpsc::sync_channel(MAX_QUEUED_EVENTS)
}

/// Something that the event loop has to handle.
pub(super) enum LoopEvent {
    Input(Event),
    /// Printable keys that came all at once.
    Burst(String),
    Signal(i32),
    /// A tick from the source of this run. An earlier run's may still be on their way.
    Tick {
        run: u32,
        tick: Box<Tick>,
    },
    /// The source of this run has ended.
    End {
        run: u32,
    },
    Played(Box<Played>),
    /// What a scan has found so far. It is out of date once its handle has been dropped.
    Scanned(Weak<()>, ScanResult),
    /// How far a long seek has come, in percent.
    Seeking(usize),
    /// The launched command has ended, in the way that the text says.
    Exited(String),
    Warning(String),
    /// A thread has failed, which ends the screen.
    Failed(anyhow::Error),
}

/// What a scan of a recording reports.
pub(super) enum ScanResult {
    Survey(Survey),
    Range(RangeProgress),
}

/// One step of a replay.
pub(super) struct Played {
    /// The number of the seek that it follows from.
    pub seek: u64,
    pub playback: Playback,
    pub ticks: PlayedTicks,
}

/// What a step of a replay adds to the screen's ticks.
pub(super) enum PlayedTicks {
    /// The tick after the one on screen.
    Next(Box<Tick>),
    /// The tick that was sought with those before it, in place of all others.
    Sought(Box<Retained>),
    /// The tick that was sought, alone, while those before it are still being read.
    Early(Box<Retained>),
    /// The position is the same, or its tick is damaged.
    Nothing,
}

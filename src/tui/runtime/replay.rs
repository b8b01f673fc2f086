//! A recording on screen: its player, and the scans that run beside it.

use std::{
    ops::Range,
    time::{Duration, SystemTime},
};

use anyhow::Context;

use super::{event::EventSender, playing::ReplayThread, scanning::Scan, threads::NO_THREAD};
use crate::{
    model::Grouping,
    recording::Reader,
    tui::state::{Playback, SurveyQuestion},
};

/// The threads that read a recording in a file.
pub(super) struct OpenReplay {
    pub player: ReplayThread,
    /// It finds times, and the threads' readers are made from it.
    reader: Reader,
    events: EventSender,
    survey: Option<Scan>,
    sums: Option<Scan>,
}

impl OpenReplay {
    /// `delay` is the time between ticks at normal speed.
    pub fn start(
        reader: Reader,
        playback: Playback,
        delay: Duration,
        events: &EventSender,
    ) -> anyhow::Result<Self> {
        let readers = [duplicate(&reader)?, duplicate(&reader)?];
        Ok(Self {
            player: ReplayThread::start(readers, playback, delay, events).context(NO_THREAD)?,
            reader,
            events: events.clone(),
            survey: None,
            sums: None,
        })
    }

    /// The first tick that ends at or after a time.
    pub fn position_at(&mut self, time: SystemTime) -> anyhow::Result<usize> {
        self.reader
            .position_at(time)
            .context("cannot read the recording")
    }

    /// Starts a survey, in place of any other.
    pub fn survey(&mut self, question: SurveyQuestion) -> anyhow::Result<()> {
        let scan = Scan::survey(duplicate(&self.reader)?, question, &self.events);
        self.survey = Some(scan.context(NO_THREAD)?);
        Ok(())
    }

    /// Starts to sum a range, in place of any other.
    pub fn sum(&mut self, ticks: Range<usize>, grouping: Grouping) -> anyhow::Result<()> {
        let scan = Scan::sum(duplicate(&self.reader)?, ticks, grouping, &self.events);
        self.sums = Some(scan.context(NO_THREAD)?);
        Ok(())
    }
}

fn duplicate(reader: &Reader) -> anyhow::Result<Reader> {
    reader.duplicate().context("the recording has no ticks")
}

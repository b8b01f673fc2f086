//! Which tick is on screen: the newest, or an earlier one during a pause.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::SystemTime};

use crate::{
    machine::Machine,
    model::{Grouping, History, RunningTotals, Table},
    source::Tick,
};

/// What is kept of the ticks so far.
#[derive(Clone, Debug)]
pub(crate) struct Past {
    pub history: History,
    pub totals: RunningTotals,
    /// When each kept tick ended.
    times: VecDeque<SystemTime>,
    newest: Option<Arc<Tick>>,
}

pub(crate) struct Timeline {
    machine: Arc<Machine>,
    present: Past,
    /// Counting goes on during a pause, so the screen keeps the past as it was, and its place in it.
    pause: Option<(Past, u64)>,
    pub shows_totals: bool,
}

/// The place in a recording, and how it is being played.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reel {
    /// The tick that is shown, or is being sought.
    pub position: usize,
    pub length: usize,
    pub playing: bool,
    pub speed: f64,
}

impl Reel {
    pub fn at_start(length: usize) -> Self {
        Self {
            position: 0,
            length,
            playing: true,
            speed: 1.0,
        }
    }
}

impl Past {
    pub fn new(machine: &Machine) -> Self {
        Self {
            history: History::new(machine),
            totals: RunningTotals::new(machine),
            times: VecDeque::new(),
            newest: None,
        }
    }

    pub fn add(&mut self, tick: Tick) {
        self.history.push(&tick);
        self.totals.add(&tick);
        self.times.push_back(tick.time);
        let kept = self.history.kept().count();
        self.times.drain(..self.times.len() - kept);
        self.newest = Some(Arc::new(tick));
    }

    fn last(&self) -> Option<u64> {
        self.history.kept().next_back()
    }
}

impl Timeline {
    pub fn new(machine: Arc<Machine>) -> Self {
        Self {
            present: Past::new(&machine),
            machine,
            pause: None,
            shows_totals: false,
        }
    }

    pub fn add(&mut self, tick: Tick) {
        self.present.add(tick);
    }

    pub fn add_to_totals(&mut self, tick: &Tick) {
        self.present.totals.add(tick);
    }

    pub fn replace(&mut self, past: Past) {
        self.present = past;
    }

    pub fn restart_totals(&mut self) {
        self.present.totals = RunningTotals::new(&self.machine);
    }

    fn past(&self) -> &Past {
        self.pause.as_ref().map_or(&self.present, |(past, _)| past)
    }

    pub fn history(&self) -> &History {
        &self.past().history
    }

    /// The number of the tick on screen.
    pub fn shown(&self) -> Option<u64> {
        match self.pause {
            Some((_, shown)) => Some(shown),
            None => self.present.last(),
        }
    }

    /// At most `count` ticks, of which the one on screen is the last.
    pub fn recent(&self, count: usize) -> Range<u64> {
        let ending_at = |shown| self.history().ending_at(shown, count);
        self.shown().map_or(0..0, ending_at)
    }

    /// How long before the tick on screen the one so many ticks earlier ended.
    pub fn seconds_back(&self, ticks: usize) -> f64 {
        let past = self.past();
        let at = (self.shown().unwrap_or(0) - past.history.kept().start) as usize;
        let ends = past
            .times
            .get(at)
            .zip(past.times.get(at.saturating_sub(ticks)));
        let span = ends.and_then(|(shown, earlier)| shown.duration_since(*earlier).ok());
        span.unwrap_or_default().as_secs_f64()
    }

    /// What the screen shows: one tick, or the totals.
    pub fn table(&self, grouping: &Grouping) -> Option<Table> {
        let totals = self
            .shows_totals
            .then(|| self.past().totals.table(grouping));
        totals.flatten().or_else(|| self.table_of_tick(grouping))
    }

    pub fn table_of_tick(&self, grouping: &Grouping) -> Option<Table> {
        let (past, shown) = (self.past(), self.shown()?);
        match &past.newest {
            Some(tick) if past.last() == Some(shown) => {
                Some(Table::roll_up(tick, grouping, &self.machine))
            }
            _ => past.history.table(shown, grouping),
        }
    }

    /// During a pause, how many ticks are newer than the one on screen.
    pub fn ticks_behind(&self) -> Option<u64> {
        let (_, shown) = self.pause.as_ref()?;
        Some(self.present.last()? - shown)
    }

    pub fn pause(&mut self) {
        if self.pause.is_none() {
            self.pause = (self.present.last()).map(|last| (self.present.clone(), last));
        }
    }

    pub fn resume(&mut self) {
        self.pause = None;
    }

    /// RunningTotals exist only up to the newest tick, so showing them goes there.
    pub fn toggle_totals(&mut self) {
        self.shows_totals = !self.shows_totals;
        if let Some((past, shown)) = &mut self.pause {
            *shown = past.last().unwrap_or(*shown);
        }
    }

    /// Pauses, and moves by so many ticks, or as far as ticks are kept.
    pub fn step(&mut self, ticks: isize) {
        self.pause();
        self.shows_totals = false;
        let Some((past, shown)) = &mut self.pause else {
            return;
        };
        let wanted = shown.saturating_add_signed(ticks as i64);
        if wanted >= past.history.kept().end {
            *past = self.present.clone();
        }
        let kept = past.history.kept();
        *shown = wanted.clamp(kept.start, kept.end - 1);
    }
}

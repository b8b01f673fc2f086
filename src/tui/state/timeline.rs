//! The ticks so far, and which of them is on screen: the newest, or an earlier one during a pause.

use std::{ops::Range, sync::Arc};

use crate::{
    machine::Machine,
    model::{By, FunctionSums, Grouping, History, RunningTotals, Table},
    source::{SampleDetail, Tick},
};

/// What is kept of the ticks so far.
#[derive(Clone, Debug)]
pub(crate) struct Retained {
    pub history: History,
    pub totals: RunningTotals,
    /// How often the timeline has changed `totals`.
    totals_revision: u64,
    /// The newest tick in full. The history leaves out the tasks that did not run.
    newest: Option<Arc<Tick>>,
}

/// The retained ticks, and the user's position among them.
pub(crate) struct Timeline {
    machine: Arc<Machine>,
    present: Retained,
    pause: Option<Pause>,
    /// Whether tables show the totals since the start, in place of one tick.
    pub shows_totals: bool,
    /// The totals are shown because the command has ended, and not by the user's choice.
    shows_final_totals: bool,
    epoch: u64,
    /// Functions are not summed over the ticks before this one together with later ones.
    window_start: u64,
}

/// Counting goes on during a pause, so the screen keeps the ticks as they were when it began.
struct Pause {
    retained: Retained,
    /// The number of the tick on screen.
    shown: u64,
}

/// Identifies what a timeline shows. While it stays equal, so does every table made from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimelineRevision {
    epoch: u64,
    shown: Option<u64>,
    totals: Option<u64>,
}

impl Retained {
    pub fn new(machine: &Machine) -> Self {
        Self {
            history: History::new(machine),
            totals: RunningTotals::new(machine),
            totals_revision: 0,
            newest: None,
        }
    }

    pub fn add(&mut self, tick: Tick) {
        self.history.push(&tick);
        self.add_to_totals(&tick);
        self.newest = Some(Arc::new(tick));
    }

    fn add_to_totals(&mut self, tick: &Tick) {
        self.totals.add(tick);
        self.totals_revision += 1;
    }

    /// The number of the newest tick.
    fn last(&self) -> Option<u64> {
        self.history.kept().next_back()
    }
}

impl Timeline {
    /// `totals_budget` is in bytes.
    pub fn new(machine: Arc<Machine>, totals_budget: usize) -> Self {
        Self {
            present: Retained {
                totals: RunningTotals::with_budget(&machine, totals_budget),
                ..Retained::new(&machine)
            },
            machine,
            pause: None,
            shows_totals: false,
            shows_final_totals: false,
            epoch: 0,
            window_start: 0,
        }
    }

    pub fn add(&mut self, tick: Tick) {
        self.present.add(tick);
    }

    /// Counts a tick in the totals, without ever showing it.
    pub fn add_to_totals(&mut self, tick: &Tick) {
        self.present.add_to_totals(tick);
    }

    /// Replaces all the ticks, after a seek. The new history numbers its ticks afresh.
    pub fn replace(&mut self, retained: Retained) {
        self.present = retained;
        self.window_start = 0;
        self.start_epoch();
    }

    /// Turns to the totals of a command that has ended, unless the user has paused at a tick.
    pub fn show_final_totals(&mut self) {
        if !self.shows_totals && !self.is_paused() {
            (self.shows_totals, self.shows_final_totals) = (true, true);
        }
    }

    /// Starts the totals again and ends any pause, for a new run of the command.
    pub fn restart(&mut self) {
        self.present.totals.restart(&self.machine);
        self.present.totals_revision += 1;
        if std::mem::take(&mut self.shows_final_totals) {
            self.shows_totals = false;
        }
        self.resume();
        self.restart_window();
    }

    /// Shows functions from the next tick on without those of earlier ticks, as after a change.
    pub fn restart_window(&mut self) {
        self.window_start = self.shown().map_or(0, |shown| shown + 1);
    }

    /// The functions of the recent ticks whose samples have this detail.
    pub fn functions(&self, grouping: &Grouping, detail: SampleDetail) -> Option<FunctionSums> {
        let mut ticks = self.recent(usize::MAX);
        if ticks.contains(&self.window_start) {
            ticks.start = self.window_start;
        }
        self.history().functions(ticks, grouping, detail)
    }

    /// A number that changes when values cached from earlier ticks are no longer right.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Makes every cache of earlier ticks' values start again.
    pub(super) fn start_epoch(&mut self) {
        self.epoch += 1;
    }

    pub fn revision(&self) -> TimelineRevision {
        TimelineRevision {
            epoch: self.epoch,
            shown: self.shown(),
            totals: self.shows_totals.then_some(self.retained().totals_revision),
        }
    }

    fn retained(&self) -> &Retained {
        match &self.pause {
            Some(pause) => &pause.retained,
            None => &self.present,
        }
    }

    pub fn history(&self) -> &History {
        &self.retained().history
    }

    /// Every tick that is kept, also those that came during a pause.
    pub fn all_ticks(&self) -> impl Iterator<Item = Tick> {
        self.present.history.ticks()
    }

    /// The number of the tick on screen.
    pub fn shown(&self) -> Option<u64> {
        match &self.pause {
            Some(pause) => Some(pause.shown),
            None => self.present.last(),
        }
    }

    /// The numbers of at most `count` ticks, of which the one on screen is the last.
    pub fn recent(&self, count: usize) -> Range<u64> {
        match self.shown() {
            Some(shown) => self.history().ending_at(shown, count),
            None => 0..0,
        }
    }

    /// The seconds between the end of the tick on screen and that of one so many ticks earlier.
    pub fn seconds_back(&self, ticks: usize) -> f64 {
        let (history, ticks) = (self.history(), self.recent(ticks + 1));
        let (Some(shown), Some(earlier)) = (
            history.time(ticks.end.saturating_sub(1)),
            history.time(ticks.start),
        ) else {
            return 0.0;
        };
        shown
            .duration_since(earlier)
            .unwrap_or_default()
            .as_secs_f64()
    }

    /// What the screen shows: recent functions, the totals if they are chosen and exist, or one tick.
    pub fn table(&self, grouping: &Grouping) -> Option<Table> {
        if grouping.by == By::Function {
            let sums = self.functions(grouping, SampleDetail::Function)?;
            return Some(sums.table(grouping, self.machine.cache_line_bytes));
        }
        if self.shows_totals
            && let Some(totals) = self.retained().totals.table(grouping)
        {
            return Some(totals);
        }
        self.table_of_tick(grouping)
    }

    /// The tick on screen as a table, also while totals are shown.
    pub fn table_of_tick(&self, grouping: &Grouping) -> Option<Table> {
        let (retained, shown) = (self.retained(), self.shown()?);
        match &retained.newest {
            Some(tick) if retained.last() == Some(shown) => {
                Some(Table::roll_up(tick, grouping, &self.machine))
            }
            _ => retained.history.table(shown, grouping),
        }
    }

    /// During a pause, how many ticks are newer than the one on screen.
    pub fn ticks_behind(&self) -> Option<u64> {
        Some(self.present.last()? - self.pause.as_ref()?.shown)
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    /// Holds the newest tick on screen. Before the first tick it does nothing.
    pub fn pause(&mut self) {
        if self.pause.is_none()
            && let Some(shown) = self.present.last()
        {
            let retained = self.present.clone();
            self.pause = Some(Pause { retained, shown });
        }
    }

    pub fn resume(&mut self) {
        self.pause = None;
    }

    /// Switches between totals and rates. Totals exist only up to the newest tick, so it goes
    /// there.
    pub fn toggle_totals(&mut self) {
        self.shows_totals = !self.shows_totals;
        self.shows_final_totals = false;
        if let Some(pause) = &mut self.pause {
            pause.shown = pause.retained.last().unwrap_or(pause.shown);
        }
    }

    /// Pauses, and moves by so many ticks, or as far as ticks are kept.
    pub fn step(&mut self, ticks: isize) {
        self.pause();
        self.shows_totals = false;
        let Some(pause) = &mut self.pause else {
            return;
        };
        let wanted = pause.shown.saturating_add_signed(ticks as i64);
        if wanted >= pause.retained.history.kept().end {
            pause.retained = self.present.clone();
        }
        let kept = pause.retained.history.kept();
        pause.shown = wanted.clamp(kept.start, kept.end - 1);
    }
}

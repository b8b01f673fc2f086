//! What the screen shows, and how input changes it. No I/O and no clock: whatever needs either is
//! asked for as an `Effect`.

mod browser;
mod chooser;
mod columns;
mod cursor;
mod details;
mod editor;
mod line;
mod names;
mod notices;
mod rows;
mod settle;
mod time;
mod timeline;
mod traces;
mod typing;
mod update;

use std::time::Duration;

use jiff::tz::TimeZone;
use ratatui::layout::Rect;

pub(super) use self::{
    browser::Browser, chooser::Chooser, cursor::Cursor, details::Details, editor::Editor,
    line::Line, names::Checked, rows::Rows, timeline::Timeline, traces::Traces,
};
pub(crate) use self::{
    names::Names,
    timeline::{Past, Reel},
};
use super::{keymap::Action, theme::Theme};
use crate::{
    machine::Machine,
    model::{By, Filter, Grouping, RowKey, Sort, SortBy, TickBaseline},
    problem::Problem,
    registry::Quantity,
    source::{Demand, Tick},
};

/// What the command line chose.
pub(crate) struct Setup {
    pub subject: Subject,
    pub names: Names,
    pub columns: Vec<Quantity>,
    pub view: Option<String>,
    /// Why some of the view's columns were left out.
    pub missing: Vec<Problem>,
    pub grouping: Grouping,
    pub sort: Sort,
    pub filter: Filter,
    pub delay: Duration,
    pub warnings: Vec<String>,
    /// Never empty; the first is used.
    pub themes: Vec<(String, Theme)>,
    pub zone: TimeZone,
}

/// What is watched, with its name for the header.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Subject {
    Machine,
    Processes(String),
    Command(String),
    /// From a file, which has a `Reel`, or from a pipe.
    Recording,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Effect {
    Quit,
    Suspend,
    Redraw,
    Rerun,
    /// Go to this place in the recording, and play it or not.
    Wind(Reel),
    SaveMetric {
        name: String,
        formula: String,
    },
    SaveView {
        name: String,
        columns: Vec<String>,
    },
    StartRecording {
        path: String,
    },
    StopRecording,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tab {
    Processes,
    Threads,
    Cpus,
    Cgroups,
    Events,
    Output,
}

/// What a click on some part of the screen does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Click {
    Act(Action),
    Tab(Tab),
    Sort(SortBy),
    /// A position in the list that is shown.
    Line(usize),
    /// A tick of the recording.
    Seek(usize),
}

/// What lies over the tab and has the keyboard.
pub(super) enum Overlay {
    None,
    Filter,
    Editor(Box<Editor>),
    Chooser(Chooser),
    Prompt(Question, Line),
    Help(Cursor),
    Notices(Cursor),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Question {
    ViewName,
    RecordingPath,
}

/// Shown in the footer until the next key.
pub(super) struct Message {
    pub text: String,
    pub is_error: bool,
}

/// The end of a launched command's output.
#[derive(Clone, Debug, Default)]
pub(crate) struct Output {
    pub lines: Vec<String>,
    pub bytes: u64,
}

pub(crate) struct App {
    pub names: Names,
    pub reel: Option<Reel>,
    /// How far a long seek has come, in percent.
    pub seeking: Option<usize>,
    pub is_recording: bool,
    /// The package's power, which the header shows whatever the columns are.
    pub power: Option<Quantity>,
    pub output: Output,
    /// The parts of the last frame that can be clicked, the topmost last.
    pub zones: Vec<(Rect, Click)>,
    pub area: Rect,

    pub(super) subject: Subject,
    pub(super) delay: Duration,
    pub(super) zone: TimeZone,
    /// How the target or the stream ended.
    pub(super) ending: Option<String>,
    pub(super) timeline: Timeline,
    pub(super) baseline: Option<TickBaseline>,

    /// Never empty.
    pub(super) columns: Vec<Quantity>,
    pub(super) view: Option<String>,
    /// The first column on screen, after scrolling sideways.
    pub(super) first_column: usize,
    /// A column to scroll to.
    reveal: Option<usize>,
    pub(super) totals: Traces,
    /// Each CPU's number and busy share.
    pub(super) cpus: Vec<(u32, f32)>,

    pub(super) tab: Tab,
    pub(super) rows: Rows,
    /// The tables that were left by drilling down, the latest last, each with the name of the row.
    pub(super) outer: Vec<(Rows, String)>,
    pub(super) filter: Line,
    task_sort: Sort,
    place_sort: Sort,
    pub(super) shows_idle: bool,
    /// The least CPU percentage of a row, if the user decided it.
    min_cpu: Option<f64>,
    /// The rows have to be worked out again.
    stale: bool,

    pub(super) details: Option<Details>,
    pub(super) browser: Browser,
    /// Counts lines up from the end of the output.
    pub(super) output_scroll: usize,
    pub(super) overlay: Overlay,
    pub(super) message: Option<Message>,
    /// Those accepted so far, the latest last.
    formulas: Vec<String>,
    missing: Vec<Problem>,
    warnings: Vec<String>,
    themes: Vec<(String, Theme)>,
    effects: Vec<Effect>,
}

impl Tab {
    fn of(by: By) -> Self {
        match by {
            By::Process | By::Name => Self::Processes,
            By::Thread => Self::Threads,
            By::Cpu | By::Core | By::Socket | By::Node => Self::Cpus,
            By::Cgroup => Self::Cgroups,
        }
    }

    /// None for a tab that is no table.
    pub(super) fn usual_rows(self) -> Option<By> {
        match self {
            Self::Processes => Some(By::Process),
            Self::Threads => Some(By::Thread),
            Self::Cpus => Some(By::Cpu),
            Self::Cgroups => Some(By::Cgroup),
            Self::Events | Self::Output => None,
        }
    }
}

impl App {
    pub fn new(setup: Setup) -> Self {
        let Setup {
            names, grouping, ..
        } = setup;
        let of_totals = Grouping {
            by: By::Cpu,
            ..grouping.clone()
        };
        let power = names.check("watts-pkg").and_then(Checked::available);
        let mut app = Self {
            timeline: Timeline::new(names.registry.machine().clone()),
            names,
            reel: None,
            seeking: None,
            is_recording: false,
            output: Output::default(),
            zones: Vec::new(),
            area: Rect::ZERO,
            subject: setup.subject,
            delay: setup.delay,
            zone: setup.zone,
            ending: None,
            baseline: None,
            columns: setup.columns,
            view: setup.view,
            first_column: 0,
            reveal: None,
            power,
            totals: Traces::new(of_totals, RowKey::TOTAL),
            cpus: Vec::new(),
            tab: Tab::of(grouping.by),
            rows: Rows::new(grouping),
            outer: Vec::new(),
            filter: Line::new(setup.filter.text),
            task_sort: Sort::usual(By::Process),
            place_sort: Sort::usual(By::Cpu),
            shows_idle: setup.filter.idle,
            min_cpu: setup.filter.min_cpu,
            stale: true,
            details: None,
            browser: Browser::default(),
            output_scroll: 0,
            overlay: Overlay::None,
            message: None,
            formulas: Vec::new(),
            missing: setup.missing,
            warnings: setup.warnings,
            themes: setup.themes,
            effects: Vec::new(),
        };
        app.set_sort(setup.sort);
        app
    }

    pub fn add_tick(&mut self, tick: Tick) {
        self.timeline.add(tick);
        self.stale |= self.timeline.ticks_behind().is_none();
    }

    /// Whether a tick was cut so short, by a change of columns or by the target's end, that its
    /// rates would only be noise.
    pub fn is_sliver(&self, tick: &Tick) -> bool {
        tick.seconds < (self.delay.as_secs_f64() / 4.0).min(0.1)
    }

    pub fn add_to_totals(&mut self, tick: &Tick) {
        self.timeline.add_to_totals(tick);
        self.stale |= self.timeline.shows_totals;
    }

    /// After a seek.
    pub fn replace_past(&mut self, past: Past) {
        self.timeline.replace(past);
        // The new history numbers its ticks afresh.
        self.forget_derived();
    }

    /// Drops every value that was kept from frame to frame.
    fn forget_derived(&mut self) {
        let outer = self.outer.iter_mut().map(|(rows, _)| rows);
        outer.chain([&mut self.rows]).for_each(Rows::forget);
        self.details.iter_mut().for_each(Details::forget);
        self.totals.forget();
        self.browser.forget();
        self.stale = true;
    }

    /// The last figures stay.
    pub fn end(&mut self, how: String) {
        self.ending = Some(how);
    }

    /// The command runs again.
    pub fn restart(&mut self) {
        self.ending = None;
        self.timeline.restart_totals();
        self.timeline.resume();
        // The last run's tasks are gone for good, and their zeros would pass for a gain.
        self.leave_rows();
        self.stale = true;
    }

    pub fn say(&mut self, text: impl Into<String>) {
        let (text, is_error) = (text.into(), false);
        self.message = Some(Message { text, is_error });
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        let (text, is_error) = (text.into(), true);
        self.message = Some(Message { text, is_error });
    }

    /// Stays among the notices.
    pub fn warn(&mut self, text: String) {
        const MOST: usize = 100;
        if self.warnings.len() < MOST && !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    /// Does, after a frame and before the next key, what would otherwise make that key slow.
    pub fn prepare(&self) {
        if matches!(self.overlay, Overlay::Editor(_)) {
            self.names.registry.entries();
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn theme(&self) -> &Theme {
        &self.themes[0].1
    }

    pub fn columns(&self) -> &[Quantity] {
        &self.columns
    }

    pub fn watches_machine(&self) -> bool {
        self.subject == Subject::Machine
    }

    pub fn shows_output(&self) -> bool {
        self.tab == Tab::Output
    }

    /// Whether a seek has to add up every earlier tick.
    pub fn shows_totals(&self) -> bool {
        self.timeline.shows_totals
    }

    pub(super) fn machine(&self) -> &Machine {
        self.names.registry.machine()
    }

    /// Whether these are the tab's rows, and not the tasks in a row's details.
    pub(super) fn is_main(&self, rows: &Rows) -> bool {
        std::ptr::eq(rows, &self.rows)
    }

    pub(super) fn tabs(&self) -> &'static [Tab] {
        use Tab::{Cgroups, Cpus, Events, Output, Processes, Threads};
        match self.subject {
            Subject::Command(_) => &[Processes, Threads, Cpus, Cgroups, Events, Output],
            _ => &[Processes, Threads, Cpus, Cgroups, Events],
        }
    }

    /// What has to be counted for the tables, and for a recording.
    pub fn demand(&self) -> Demand {
        let quantities = self.columns.iter().chain(&self.power);
        let mut demand = self
            .rows
            .grouping
            .demand(quantities, self.shows_idle, self.delay);
        if let Some(tasks) = self.details.as_ref().and_then(|open| open.tasks.as_ref()) {
            tasks.grouping.add_to_demand(&mut demand);
        }
        demand.tasks |= self.is_recording;
        demand.cgroups |= self.is_recording;
        demand
    }

    /// What is only being looked at, in the editor or the browser, and has to be counted as well.
    pub fn preview(&self) -> Option<&Quantity> {
        let checked = match &self.overlay {
            Overlay::Editor(editor) => editor.checked().filter(|_| editor.fits_counters()),
            _ if self.tab == Tab::Events => self.browser.highlighted(),
            _ => None,
        };
        let available = checked.filter(|checked| checked.problem.is_none());
        available.map(|checked| &checked.quantity)
    }
}

//! The state that the pages share, put together.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use jiff::tz::TimeZone;

use super::{
    columns::ColumnSet,
    effect::Effect,
    incident::{IncidentSearch, SurveyQuestion},
    query::LookupQuery,
    run::{Playback, RunStatus, ScreenSubject},
    tab::Tab,
    table::MainTable,
    timeline::{Timeline, TimelineRevision},
};
use crate::{
    machine::Machine,
    model::{Filter, Grouping, RunningTotals, Sort, Table, TickBaseline},
    problem::{Problem, ProblemSet},
    registry::Quantity,
    source::{Process, TaskStatus},
    tui::theme::Theme,
};

const MAX_WARNINGS: usize = 100;

/// What the screen starts with, as the command line chose it.
pub(crate) struct ScreenSetup {
    pub machine: Arc<Machine>,
    pub subject: ScreenSubject,
    pub columns: Vec<Quantity>,
    /// The package's power, if it can be counted.
    pub power: Option<Quantity>,
    /// The events of the bars of time spent.
    pub time_spent: Vec<Quantity>,
    pub view: Option<String>,
    /// Why some of the view's columns were left out.
    pub missing: Vec<Problem>,
    pub grouping: Grouping,
    pub sort: Sort,
    pub filter: Filter,
    pub delay: Duration,
    pub warnings: Vec<String>,
    /// The themes by name, at least one. The first is used.
    pub themes: Vec<(String, Theme)>,
}

/// All that more than one page reads or changes. What only one page needs is in that page.
pub(crate) struct ScreenState {
    pub run: RunStatus,
    pub timeline: Timeline,
    pub baseline: Option<TickBaseline>,
    pub incident: IncidentSearch,
    pub columns: ColumnSet,
    pub table: MainTable,
    pub tab: Tab,
    pub message: Option<FooterMessage>,
    /// The answer to the last `Effect::Inspect`. None if the task has gone, or is a recording's.
    pub inspected: Option<TaskStatus>,
    /// The thread of that effect, and the tick at which it was asked for.
    inspected_at: Option<(u32, TimelineRevision)>,
    warnings: Vec<String>,
    /// The headlines of the notices that the user has dismissed.
    dismissed: Vec<String>,
    themes: Vec<(String, Theme)>,
    effects: VecDeque<Effect>,
}

/// A message that stands in the footer until the next key.
pub(crate) struct FooterMessage {
    pub text: String,
    pub is_error: bool,
}

/// Something that is missing or doubtful, and how to get it.
pub(crate) struct Notice {
    pub headline: String,
    pub remedy: Option<String>,
}

impl ScreenState {
    pub fn new(setup: ScreenSetup) -> Self {
        let by = setup.grouping.by;
        let mut columns = ColumnSet::new(setup.columns);
        columns.power = setup.power;
        columns.time_spent = setup.time_spent;
        columns.view = setup.view;
        columns.missing = setup.missing;
        columns.set_sort(by, setup.sort);
        let totals_budget = match setup.subject {
            ScreenSubject::Command(_) => RunningTotals::BUDGET_OF_COMMAND,
            _ => RunningTotals::BUDGET,
        };
        Self {
            timeline: Timeline::new(setup.machine.clone(), totals_budget),
            run: RunStatus {
                machine: setup.machine,
                subject: setup.subject,
                delay: setup.delay,
                zone: TimeZone::UTC,
                ending: None,
                playback: None,
                extent: None,
                seeking: None,
                is_recording: false,
            },
            baseline: None,
            incident: IncidentSearch::default(),
            columns,
            table: MainTable::new(setup.grouping, setup.filter),
            tab: Tab::of(by),
            message: None,
            inspected: None,
            inspected_at: None,
            warnings: setup.warnings,
            dismissed: Vec::new(),
            themes: setup.themes,
            effects: VecDeque::new(),
        }
    }

    /// Asks the runtime to do something.
    pub fn request(&mut self, effect: Effect) {
        self.effects.push_back(effect);
    }

    /// Asks about events or metrics. The answer comes to `Page::answer`.
    pub fn ask(&mut self, query: LookupQuery) {
        self.request(Effect::Lookup(query));
    }

    /// Asks for a thread's status to be put in `inspected`, at most once in each tick.
    pub fn inspect(&mut self, process: &Arc<Process>, tid: u32) {
        let wanted = Some((tid, self.timeline.revision()));
        if std::mem::replace(&mut self.inspected_at, wanted) != wanted {
            self.request(Effect::Inspect(process.clone(), tid));
        }
    }

    /// Plays the recording in this way from now on.
    pub fn play(&mut self, playback: Playback) {
        self.run.playback = Some(playback);
        self.request(Effect::Seek(playback));
    }

    /// Goes to a tick of the recording, and pauses there.
    pub fn seek(&mut self, position: usize) {
        if let Some(mut playback) = self.run.playback {
            playback.position = position.min(playback.length.saturating_sub(1));
            playback.playing = false;
            self.play(playback);
        }
    }

    /// Asks for a survey of the recording, unless the last was of the same rows and columns.
    pub fn survey_recording(&mut self) {
        if self.run.playback.is_none() {
            return;
        }
        let filter = Filter {
            text: self.table.filter.text().to_owned(),
            searches_commands: self.table.searches_commands,
            user: self.table.user.clone(),
            idle: true,
            ..Filter::default()
        };
        let filter = if filter.chooses_by_name() {
            filter
        } else {
            Filter::default()
        };
        let grouping = self.table.rows.grouping.clone();
        let wanted = Some((grouping.clone(), filter.clone(), self.columns.revision()));
        if self.incident.asked != wanted {
            (self.incident.asked, self.incident.survey) = (wanted, None);
            let columns = self.columns.all().to_vec();
            self.request(Effect::Survey(SurveyQuestion {
                grouping,
                filter,
                columns,
            }));
        }
    }

    /// Removes the oldest request that has not been carried out.
    pub fn pop_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    pub fn show_message(&mut self, text: impl Into<String>) {
        self.message = Some(FooterMessage {
            text: text.into(),
            is_error: false,
        });
    }

    pub fn show_error(&mut self, text: impl Into<String>) {
        self.message = Some(FooterMessage {
            text: text.into(),
            is_error: true,
        });
    }

    /// Adds a warning to the notices, where it stays.
    pub fn warn(&mut self, text: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    /// The notices, each cause once. What bears on the figures on screen comes before what was left
    /// out.
    pub fn notices(&self) -> Vec<Notice> {
        let mut problems = ProblemSet::default();
        if let Some(table) = self.counts() {
            for warning in &table.status.warnings {
                problems.add_general(warning);
            }
            for quantity in self.columns.all() {
                for (input, problem) in table.column(quantity).problems() {
                    problems.add(&input.name, problem);
                }
            }
        }
        for problem in &self.columns.missing {
            problems.add_general(problem);
        }
        let warnings = self.warnings.iter().map(|warning| Notice {
            headline: warning.clone(),
            remedy: None,
        });
        let problems = problems.as_slice().iter().map(|affected| Notice {
            headline: affected.headline(),
            remedy: affected.problem.remedy(),
        });
        warnings.chain(problems).collect()
    }

    /// The notice for the line above the body: the first that has not been dismissed.
    pub fn shown_notice(&self) -> Option<Notice> {
        let mut notices = self.notices().into_iter();
        notices.find(|notice| !self.dismissed.contains(&notice.headline))
    }

    pub fn dismiss_notice(&mut self) {
        match self.shown_notice() {
            Some(notice) => {
                self.dismissed.push(notice.headline);
                self.show_message("dismissed; ! still lists it");
            }
            None => self.show_error("there is no notice to dismiss"),
        }
    }

    /// Sorts the main table.
    pub fn sort_by(&mut self, sort: Sort) {
        self.columns.set_sort(self.table.by(), sort);
    }

    /// The main table's counts, once there has been a tick.
    pub fn counts(&self) -> Option<&Table> {
        self.table.rows.table.as_ref()
    }

    /// The CPU percentage under which the main table hides rows.
    pub fn min_cpu(&self) -> Option<f64> {
        self.table.min_cpu(&self.timeline, &self.columns)
    }

    /// The index of the column that the rows' sparklines show: the sort column, or else the first.
    pub fn charted_column(&self) -> usize {
        let by = self.table.by();
        let sorted = self.columns.sort_column(by);
        sorted.or(self.columns.first_column(by)).unwrap_or(0)
    }

    /// Replaces the columns by ones that may mean something else under the same names.
    pub fn redefine_columns(&mut self, columns: Vec<Quantity>) {
        self.columns.set(columns);
        self.timeline.start_epoch();
        if let Some(baseline) = &mut self.baseline {
            baseline.clear_cache();
        }
    }

    pub fn tabs(&self) -> &'static [Tab] {
        Tab::all(self.run.has_command())
    }

    /// The tab from which the main table was reached.
    pub fn table_tab(&self) -> Tab {
        Tab::of(self.table.outermost().by)
    }

    pub fn return_to_table(&mut self) {
        self.tab = self.table_tab();
    }

    pub fn theme(&self) -> &Theme {
        &self.themes[0].1
    }

    pub fn next_theme(&mut self) {
        self.themes.rotate_left(1);
        self.show_message(format!("theme: {}", self.themes[0].0));
    }
}

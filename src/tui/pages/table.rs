//! The page of the first four tabs: the main table.

use ratatui::layout::Rect;

use super::{
    details::DetailsPage,
    flame::FlamePage,
    function::{FunctionPage, count_calls},
    page::{HELP_AND_QUIT, Page, Placement, Response},
    prompt::PromptPage,
    why::WhyPage,
};
use crate::{
    model::{By, Row},
    tui::{
        canvas::Canvas,
        keymap::{Action, KeyMode},
        state::{RowLevels, ScreenState, Tab},
        widgets::{
            TableLayout, TableRole, TableWidget, footer::Hint, selection_line, status_line, tabs,
        },
    },
};

/// The most levels of cgroups that `g` steps through.
const MAX_CGROUP_DEPTH: usize = 4;

/// The main table's keys and drawing. Its rows are in `ScreenState`, since other pages need them.
#[derive(Default)]
pub(in crate::tui) struct TablePage {
    /// With a baseline, the levels of the total and of the rows on screen.
    levels: RowLevels,
}

impl TablePage {
    fn update_levels(&mut self, state: &mut ScreenState) {
        let mut compared = Vec::new();
        let rows = &state.table.rows;
        if let (Some(_), Some(table)) = (&state.baseline, &rows.table) {
            let unfolded = rows
                .visible()
                .filter(|(position, _)| !rows.is_folded(*position));
            compared.extend(unfolded.map(|(_, row)| row).chain([&table.total]).cloned());
        }
        self.levels = state.compare(&compared);
    }
}

impl Page for TablePage {
    fn placement(&self) -> Placement {
        Placement::Body
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Table
    }

    fn hints(&self, state: &ScreenState) -> Vec<Hint> {
        let mut hints = urgent_hints(state);
        let has_tasks = state.table.rows.selected().is_some_and(opens_as_tasks);
        if state.table.by() == By::Function {
            hints.extend([
                (Action::FlameGraph, "flame graph"),
                (Action::CountCalls, "count calls"),
            ]);
        } else {
            hints.extend([(Action::Why, "why"), (Action::Functions, "functions")]);
        }
        let usual = [
            (Action::NewFormula, "formula"),
            (Action::Filter, "filter"),
            (Action::SortLeft, ""),
            (Action::SortRight, "sort"),
            (Action::NextView, "view"),
            (Action::Open, if has_tasks { "tasks" } else { "details" }),
            (Action::Baseline, "baseline"),
            (Action::ChooseColumns, "columns"),
            (Action::Group, "group"),
            (Action::Totals, "totals"),
            (Action::Pause, "pause"),
        ];
        for (action, label) in usual {
            if hints.iter().all(|(known, _)| *known != action) {
                hints.push((action, label));
            }
        }
        if !state.run.is_replay() {
            hints.push((Action::Record, "record"));
        }
        hints.extend(HELP_AND_QUIT);
        hints
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        let first_shown = &mut state.columns.first_shown;
        match action {
            Action::Left => *first_shown = first_shown.saturating_sub(1),
            Action::Right => *first_shown += 1,
            Action::Open | Action::Details | Action::Focus => return open_selected(action, state),
            Action::Filter => {
                state.table.searches_commands = true;
                return Response::dialogue(PromptPage::Filter);
            }
            Action::Functions if state.table.by() == By::Function => state.table.go_back(),
            Action::Functions | Action::FlameGraph => {
                let row = state.table.rows.selected().cloned();
                state
                    .table
                    .show_functions(row.as_ref().map(|it| (&it.key, &it.identity)));
                if action == Action::FlameGraph {
                    return Response::Enter(Box::new(FlamePage::default()));
                }
            }
            Action::CountCalls => match state
                .table
                .rows
                .selected()
                .and_then(|it| it.identity.function())
            {
                Some(function) => count_calls(&function.clone(), state),
                None => return Response::Ignored,
            },
            Action::Why => return Response::Enter(Box::new(WhyPage::open(state))),
            Action::Group => regroup(state),
            Action::ToggleTree if state.table.by() == By::Process => state.table.nests ^= true,
            Action::ToggleTree => {
                state.table.nests = true;
                return Response::ChooseTab(Tab::Table(By::Process));
            }
            Action::Fold if state.table.rows.is_tree() => state.table.rows.toggle_fold(),
            Action::Fold => state.show_error("only a tree folds; F5 shows it"),
            Action::Back => state.table.go_back(),
            _ => return Response::done_if(state.table.rows.move_selection(action)),
        }
        Response::Done
    }

    fn settle(&mut self, state: &mut ScreenState, area: Rect) {
        scroll_columns(state, area);
        let layout = layout(state, area);
        let charted = &state.columns.all()[state.charted_column()];
        state
            .table
            .rows
            .fit(&state.timeline, layout.lines, charted, layout.sparkline);
        self.update_levels(state);
        // The line under the rows names the limit.
        if let (Some(table), Some(row)) = (state.counts(), state.table.rows.selected())
            && selection_line::is_throttled(table, row)
            && let Some((process, tid)) = row.identity.task()
        {
            state.inspect(&process.clone(), tid);
        }
    }

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect) {
        tabs::draw_frame(state, canvas, area);
        let layout = layout(state, area);
        let table = TableWidget {
            state,
            rows: &state.table.rows,
            layout: &layout,
            levels: &self.levels,
        };
        let legend = table.draw(canvas, area);
        status_line::draw(state, &layout, &legend, canvas, area);
    }

    fn click(&mut self, position: usize, state: &mut ScreenState) {
        state.table.rows.select(position);
    }
}

fn layout(state: &ScreenState, area: Rect) -> TableLayout {
    TableLayout::new(state, &state.table.rows, TableRole::Main, area)
}

/// Scrolls sideways to a column that was asked for, but never further than shows the last one.
fn scroll_columns(state: &mut ScreenState, area: Rect) {
    let last = state.columns.all().len() - 1;
    state.columns.first_shown = state.columns.first_shown.min(last);
    if let Some(column) = state.columns.scroll_to.take() {
        // Columns may have been removed while another page was shown.
        let column = column.min(last);
        state.columns.first_shown = state.columns.first_shown.min(column);
        while state.columns.first_shown < column && !layout(state, area).shows(column) {
            state.columns.first_shown += 1;
        }
    }
    while state.columns.first_shown > 0 {
        state.columns.first_shown -= 1;
        if !layout(state, area).shows(last) {
            state.columns.first_shown += 1;
            break;
        }
    }
}

/// The keys that lead out of a drill-down, a pause or the command's end.
fn urgent_hints(state: &ScreenState) -> Vec<Hint> {
    let mut hints = Vec::new();
    if !state.table.path().is_empty() {
        hints.push((Action::Back, "back"));
    }
    if state.table.rows.is_tree() {
        hints.extend([(Action::ToggleTree, "list"), (Action::Fold, "fold")]);
    }
    if state.baseline.is_some() && !state.run.has_command() {
        hints.push((Action::MarkChange, "mark change"));
    }
    let is_playing = match state.run.playback {
        Some(playback) => playback.playing,
        None => !state.timeline.is_paused(),
    };
    if !is_playing || state.run.playback.is_some() {
        hints.push((Action::Pause, if is_playing { "pause" } else { "go on" }));
        hints.extend([(Action::StepBack, ""), (Action::StepForward, "step")]);
        if state.run.playback.is_some() {
            hints.extend([
                (Action::NextPeak, "peak"),
                (Action::GoToTime, "time"),
                (Action::Search, "search"),
                (Action::MarkRange, "range"),
            ]);
        }
    } else if state.run.has_command() && state.run.ending.is_some() {
        hints.extend([(Action::Rerun, "rerun"), (Action::Totals, "totals")]);
    }
    hints
}

/// Whether Enter lists a row's tasks, as for a CPU or a cgroup, and does not show its details.
fn opens_as_tasks(row: &Row) -> bool {
    row.identity.process().is_none() && By::of(&row.key).is_some_and(|by| by.kind().parts.is_some())
}

fn open_selected(action: Action, state: &mut ScreenState) -> Response {
    let rows = &mut state.table.rows;
    rows.select(rows.cursor().at);
    let Some(row) = rows.selected().cloned() else {
        return Response::Done;
    };
    if action == Action::Focus {
        if let Err(refusal) = state.table.focus(&row.identity) {
            state.show_error(refusal);
        }
    } else if let Some(function) = row.identity.function() {
        return Response::Enter(Box::new(FunctionPage::new(function.clone())));
    } else if action == Action::Open && opens_as_tasks(&row) {
        state.table.drill_down(&row.key, row.identity.name().into());
    } else {
        return Response::Enter(Box::new(DetailsPage::new(row, &rows.grouping)));
    }
    Response::Done
}

/// Goes on to the tab's next kind of row, or for cgroups to the next depth.
fn regroup(state: &mut ScreenState) {
    let mut grouping = state.table.rows.grouping.clone();
    match grouping.by {
        By::Thread => return state.show_error("threads are not grouped; the other tabs' rows are"),
        By::Function => return state.show_error("functions are not grouped"),
        By::Process => grouping.by = By::Name,
        By::Name => grouping.by = By::Label,
        By::Label => grouping.by = By::Process,
        By::Cpu => grouping.by = By::Core,
        By::Core => grouping.by = By::Socket,
        By::Socket => grouping.by = By::Node,
        By::Node => grouping.by = By::Cpu,
        By::Cgroup => {
            grouping.depth = match grouping.depth {
                None => Some(1),
                Some(depth) if depth < MAX_CGROUP_DEPTH => Some(depth + 1),
                Some(_) => None,
            };
        }
    }
    state.table.regroup(grouping);
}

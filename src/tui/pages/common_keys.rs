//! The keys that work on every page that does not take them itself: sorting, columns and views.

use super::{
    chooser::ChooserPage, editor::EditorPage, help::HelpPage, incident_keys, menu::MenuPage,
    notices::NoticesPage, page::Response, prompt::PromptPage, time_keys,
};
use crate::{
    model::{By, Sort, SortBy},
    registry::Quantity,
    tui::{
        keymap::Action,
        state::{Effect, LookupAnswer, LookupQuery, ScreenState, Tab, wrapping_step},
    },
};

/// The columns that `D` steps through.
const DISK_COLUMNS: [&str; 3] = ["write-bytes", "read-bytes", "io-wait-percent"];

pub(in crate::tui) fn act(action: Action, state: &mut ScreenState) -> Response {
    match action {
        Action::NextTab => return Response::ShiftTab(1),
        Action::PreviousTab => return Response::ShiftTab(-1),
        Action::NewFormula => return Response::dialogue(EditorPage::open(None, state)),
        Action::EditColumn => {
            if let Some(at) = column_to_change(state) {
                return Response::dialogue(EditorPage::open(Some(at), state));
            }
        }
        Action::SaveView => return Response::dialogue(PromptPage::view_name()),
        Action::Notices => return Response::dialogue(NoticesPage::default()),
        Action::Help => return Response::dialogue(HelpPage::default()),
        Action::SortMenu => return Response::dialogue(MenuPage::of_orders(state)),
        Action::ChooseUser => return choose_user(state),
        Action::ToggleThreads => return toggle_threads(state),
        Action::SortByCpu => state.ask(LookupQuery::SortColumn(vec!["cpu-percent"])),
        Action::SortByMemory | Action::SortByDisk
            if state.table.by().is_topology() || state.table.by() == By::Function =>
        {
            state.show_error("these rows have no memory or disk; tasks and cgroups do")
        }
        Action::SortByMemory => state.ask(LookupQuery::SortColumn(vec!["rss"])),
        Action::SortByDisk => sort_by_disk(state),
        Action::CountCalls => {
            state.show_error("C counts a function's calls; f lists the functions")
        }
        Action::Why => state.show_error("w explains a row of the table; Esc goes back there"),
        Action::DismissNotice => state.dismiss_notice(),
        Action::Back => state.return_to_table(),
        Action::SortLeft => shift_sort(state, -1),
        Action::SortRight => shift_sort(state, 1),
        Action::Invert => state.columns.invert_sort(state.table.by()),
        Action::ShowIdle => state.table.shows_idle = !state.table.shows_idle,
        Action::HideQuiet => state.table.toggle_min_cpu(&state.timeline, &state.columns),
        Action::RemoveColumn => remove_column(state),
        Action::ChooseColumns => state.ask(LookupQuery::OtherColumns),
        Action::NextView => shift_view(state, 1),
        Action::PreviousView => shift_view(state, -1),
        Action::NextTheme => state.next_theme(),
        Action::GoToTime | Action::NextPeak | Action::Search | Action::MarkRange => {
            return incident_keys::act(action, state);
        }
        _ => return time_keys::act(action, state),
    }
    Response::Done
}

/// Takes the answers to what these keys asked.
pub(in crate::tui) fn answer(answer: &LookupAnswer, state: &mut ScreenState) -> Response {
    match answer {
        LookupAnswer::OtherColumns(others) => {
            return Response::dialogue(ChooserPage::new(state.columns.all(), others));
        }
        LookupAnswer::View(Some((name, selection))) => {
            state.columns.view = Some(name.clone());
            state.columns.missing = selection.missing.clone();
            state.columns.first_shown = 0;
            state.columns.set(selection.quantities.clone());
        }
        LookupAnswer::Column(Ok(quantity)) => state.columns.put(Quantity::clone(quantity), None),
        LookupAnswer::SortColumn(Ok(quantity)) => show_highest(quantity, state),
        LookupAnswer::Column(Err(why)) | LookupAnswer::SortColumn(Err(why)) => {
            state.show_error(why)
        }
        LookupAnswer::View(None) => state.show_error("no view can be counted here"),
        _ => return Response::Ignored,
    }
    Response::Done
}

/// Sorts by the next field or column to the left or right.
fn shift_sort(state: &mut ScreenState, step: isize) {
    let by = state.table.by();
    let (orders, sort) = (state.columns.orders(by), state.columns.sort(by));
    let at = orders.iter().position(|(_, order)| *order == sort.by);
    let (_, next) = orders[wrapping_step(at.unwrap_or(0), step, orders.len())];
    state.sort_by(Sort::natural(next));
}

/// Sorts by the next of `DISK_COLUMNS` that can be counted.
fn sort_by_disk(state: &mut ScreenState) {
    let mut names = DISK_COLUMNS.to_vec();
    if let Some(column) = state.columns.sort_column(state.table.by())
        && let Some(at) = (names.iter()).position(|it| *it == state.columns.all()[column].name)
    {
        names.rotate_left(at + 1);
    }
    state.ask(LookupQuery::SortColumn(names));
}

/// Sorts by a column, which is added if the view lacks it, and goes to the top of that order.
fn show_highest(quantity: &Quantity, state: &mut ScreenState) {
    let columns = state.columns.all();
    let known = columns.iter().position(|it| it.name == quantity.name);
    let at = known.unwrap_or(columns.len());
    if known.is_none() {
        state.columns.put(quantity.clone(), None);
    }
    state.sort_by(Sort::natural(SortBy::Column(at)));
    state.table.rows.return_to_top();
}

fn choose_user(state: &mut ScreenState) -> Response {
    if state.table.by().has_users() {
        return Response::dialogue(MenuPage::of_users(state));
    }
    state.show_error("these rows have no user; processes and threads do");
    Response::Done
}

fn toggle_threads(state: &ScreenState) -> Response {
    let shows_threads = state.tab.is_table() && state.table.by() == By::Thread;
    let other = if shows_threads {
        By::Process
    } else {
        By::Thread
    };
    Response::ChooseTab(Tab::Table(other))
}

fn shift_view(state: &mut ScreenState, step: isize) {
    let from = state.columns.view.clone();
    state.ask(LookupQuery::View { from, step });
}

/// The sort column, which is the one that keys edit and remove. Without one, the user is told so.
fn column_to_change(state: &mut ScreenState) -> Option<usize> {
    let column = state.columns.sort_column(state.table.by());
    if column.is_none() {
        state.show_error("sort by a column first, with < or >");
    }
    column
}

fn remove_column(state: &mut ScreenState) {
    let Some(at) = column_to_change(state) else {
        return;
    };
    match state.columns.remove(at) {
        Ok(name) => {
            state.show_message(format!("removed {name}"));
            state.request(Effect::UnsaveColumn(name));
        }
        Err(refusal) => state.show_error(refusal),
    }
}

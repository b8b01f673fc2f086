//! From keys and clicks to actions, and what each action does to a table.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;

use super::{
    App, Chooser, Click, Cursor, Effect, Line, Overlay, Question, Rows, Tab, columns::around,
};
use crate::{
    model::{By, Grouping, RowKey},
    tui::keymap::{self, Action, Mode},
};

const LINES_PER_WHEEL_STEP: usize = 3;
const DEEPEST_GROUPING: usize = 4;

impl App {
    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Mouse(mouse) => self.point(mouse),
            Event::Paste(text) => self.paste(&text),
            _ => {}
        }
    }

    pub(in crate::tui) fn mode(&self) -> Mode {
        match self.overlay {
            Overlay::Filter | Overlay::Editor(_) | Overlay::Prompt(..) => Mode::Typing,
            Overlay::Chooser(_) => Mode::Chooser,
            Overlay::None if self.is_browsing() && self.browser.is_searching => Mode::Typing,
            _ => Mode::Table,
        }
    }

    pub(super) fn is_browsing(&self) -> bool {
        self.tab == Tab::Events && matches!(self.overlay, Overlay::None)
    }

    fn press(&mut self, mut key: KeyEvent) {
        self.message = None;
        // A terminal sends Alt with a key as it sends Esc and then that key, typed quickly.
        let edits = self.mode() == Mode::Typing && Line::takes_with_alt(key.code);
        if key.modifiers.contains(KeyModifiers::ALT) && !edits {
            key.modifiers.remove(KeyModifiers::ALT);
            self.act(Action::Back);
        }
        let is_plain = !key.modifiers.contains(KeyModifiers::CONTROL);
        if self.is_browsing() && is_plain {
            let starts_search = |letter: char| letter.is_alphabetic() && letter != 'q';
            self.browser.is_searching |= key.code.as_char().is_some_and(starts_search);
        }
        match (keymap::action(self.mode(), key), key.code) {
            (Some(Action::ChooseTab), KeyCode::Char(digit)) => {
                let at = (digit as usize).checked_sub('1' as usize);
                if let Some(tab) = at.and_then(|at| self.tabs().get(at)) {
                    self.choose_tab(*tab);
                }
            }
            (Some(action), _) => self.act(action),
            (None, _) => self.type_with(|line| line.press(key)),
        }
    }

    fn point(&mut self, mouse: MouseEvent) {
        let (action, times) = match mouse.kind {
            MouseEventKind::ScrollUp => (Action::Up, LINES_PER_WHEEL_STEP),
            MouseEventKind::ScrollDown => (Action::Down, LINES_PER_WHEEL_STEP),
            MouseEventKind::ScrollLeft => (Action::Left, 1),
            MouseEventKind::ScrollRight => (Action::Right, 1),
            MouseEventKind::Down(MouseButton::Left) => {
                let at = Position::new(mouse.column, mouse.row);
                if let Some((_, click)) = self.zones.iter().rfind(|(zone, _)| zone.contains(at)) {
                    self.click(*click);
                }
                return;
            }
            _ => return,
        };
        // In the editor, the arrows that the wheel stands for would replace the formula.
        if !matches!(self.overlay, Overlay::Editor(_)) {
            (0..times).for_each(|_| self.act(action));
        }
    }

    fn click(&mut self, click: Click) {
        self.message = None;
        let sorted = self.sort().by;
        match (click, &mut self.overlay) {
            (Click::Act(action), _) => self.act(action),
            (Click::Tab(tab), _) => self.choose_tab(tab),
            (Click::Seek(position), _) => self.seek(position),
            (Click::Sort(by), _) if by == sorted => self.invert_sort(),
            (Click::Sort(by), _) => self.sort_by(by),
            (Click::Line(at), Overlay::Chooser(chooser)) => {
                chooser.cursor.at = at;
                self.act(Action::Toggle);
            }
            (Click::Line(at), _) if self.tab == Tab::Events => self.browser.cursor.at = at,
            (Click::Line(at), _) => {
                self.rows.cursor.at = at;
                self.rows.follow_selected();
            }
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Quit => return self.effects.push(Effect::Quit),
            Action::Suspend => return self.effects.push(Effect::Suspend),
            Action::Redraw => return self.effects.push(Effect::Redraw),
            _ => {}
        }
        // Several keys can arrive between two frames, and each acts on what the last one left.
        self.settle();
        match &mut self.overlay {
            Overlay::Chooser(_) => self.act_in_chooser(action),
            Overlay::Editor(_) => self.act_in_editor(action),
            Overlay::Filter | Overlay::Prompt(..) => self.act_in_prompt(action),
            Overlay::Help(page) | Overlay::Notices(page) => {
                if !page.act(action) {
                    self.overlay = Overlay::None;
                }
            }
            Overlay::None => {
                let is_done = match self.tab {
                    Tab::Events => self.act_in_browser(action),
                    Tab::Output => self.act_in_output(action),
                    _ if self.details.is_some() => self.act_in_details(action),
                    _ => self.act_in_table(action),
                };
                if !is_done {
                    self.act_anywhere(action);
                    self.stale = true;
                }
            }
        }
    }

    /// Says whether it took the action.
    fn act_in_table(&mut self, action: Action) -> bool {
        if self.move_selection(action) {
            return true;
        }
        match action {
            Action::Left => self.first_column = self.first_column.saturating_sub(1),
            Action::Right => self.first_column += 1,
            Action::Open | Action::Details | Action::Focus => self.open_selected(action),
            Action::Filter => self.overlay = Overlay::Filter,
            Action::Group => self.regroup(),
            Action::Back => self.go_back(),
            _ => return false,
        }
        self.stale = true;
        true
    }

    pub(super) fn move_selection(&mut self, action: Action) -> bool {
        let moved = self.rows.cursor.act(action);
        if moved {
            self.rows.follow_selected();
        }
        moved
    }

    fn act_in_output(&mut self, action: Action) -> bool {
        let page = usize::from(self.area.height / 2);
        self.output_scroll = match action {
            Action::Up => self.output_scroll + 1,
            Action::Down => self.output_scroll.saturating_sub(1),
            Action::PageUp => self.output_scroll + page,
            Action::PageDown => self.output_scroll.saturating_sub(page),
            Action::First => self.output.lines.len(),
            Action::Last => 0,
            _ => return false,
        };
        true
    }

    fn act_anywhere(&mut self, action: Action) {
        match action {
            Action::NextTab => self.shift_tab(1),
            Action::PreviousTab => self.shift_tab(-1),
            Action::Back => self.return_to_table(),
            Action::SortLeft => self.shift_sort(-1),
            Action::SortRight => self.shift_sort(1),
            Action::Invert => self.invert_sort(),
            Action::ShowIdle => self.shows_idle = !self.shows_idle,
            Action::HideQuiet => self.toggle_min_cpu(),
            Action::NewFormula => self.open_editor(None),
            Action::EditColumn => {
                if let Some(at) = self.column_to_change() {
                    self.open_editor(Some(at));
                }
            }
            Action::RemoveColumn => {
                if let Some(at) = self.column_to_change() {
                    self.remove_column(at);
                }
            }
            Action::ChooseColumns => {
                self.overlay = Overlay::Chooser(Chooser::new(&self.names, &self.columns));
            }
            Action::NextView => self.shift_view(1),
            Action::PreviousView => self.shift_view(-1),
            Action::SaveView => self.overlay = Overlay::Prompt(Question::ViewName, Line::default()),
            Action::Pause => self.toggle_pause(),
            Action::StepBack => self.step(-1),
            Action::StepForward => self.step(1),
            Action::JumpBack => self.jump(-1),
            Action::JumpForward => self.jump(1),
            Action::Faster => self.change_pace(true),
            Action::Slower => self.change_pace(false),
            Action::Totals => self.toggle_totals(),
            Action::Baseline => self.toggle_baseline(),
            Action::Rerun => self.rerun(),
            Action::Record => self.toggle_recording(),
            Action::Notices => self.overlay = Overlay::Notices(Cursor::default()),
            Action::Help => self.overlay = Overlay::Help(Cursor::default()),
            Action::NextTheme => {
                self.themes.rotate_left(1);
                self.say(format!("theme: {}", self.themes[0].0));
            }
            _ => {}
        }
    }

    pub(super) fn shift_tab(&mut self, step: isize) {
        let tabs = self.tabs();
        let at = tabs.iter().position(|tab| *tab == self.tab);
        self.choose_tab(tabs[around(at.unwrap_or(0), step, tabs.len())]);
    }

    fn choose_tab(&mut self, tab: Tab) {
        if !matches!(self.overlay, Overlay::Editor(_)) {
            self.overlay = Overlay::None;
        }
        self.details = None;
        self.browser.is_searching = false;
        let returns = self.tab.usual_rows().is_none() && tab == self.table_tab();
        if let Some(by) = tab.usual_rows().filter(|_| !returns) {
            self.outer.clear();
            self.reshape(|grouping| (grouping.by, grouping.within) = (by, None));
        }
        self.tab = tab;
    }

    /// The tab from which the table on screen was reached.
    fn table_tab(&self) -> Tab {
        let outermost = self.outer.first().map_or(&self.rows, |(rows, _)| rows);
        Tab::of(outermost.grouping.by)
    }

    pub(super) fn return_to_table(&mut self) {
        self.tab = self.table_tab();
    }

    fn reshape(&mut self, change: impl FnOnce(&mut Grouping)) {
        let mut grouping = self.rows.grouping.clone();
        change(&mut grouping);
        if grouping != self.rows.grouping {
            self.rows = Rows::new(grouping);
            self.stale = true;
        }
    }

    fn regroup(&mut self) {
        if self.rows.grouping.by == By::Thread {
            return self.complain("threads are not grouped; the other tabs' rows are");
        }
        self.reshape(|grouping| match grouping.by {
            By::Process => grouping.by = By::Name,
            By::Name | By::Thread => grouping.by = By::Process,
            By::Cpu => grouping.by = By::Core,
            By::Core => grouping.by = By::Socket,
            By::Socket => grouping.by = By::Node,
            By::Node => grouping.by = By::Cpu,
            By::Cgroup => {
                let deeper = grouping.depth.map_or(1, |depth| depth.saturating_add(1));
                grouping.depth = Some(deeper).filter(|depth| *depth <= DEEPEST_GROUPING);
            }
        });
    }

    fn open_selected(&mut self, action: Action) {
        self.rows.follow_selected();
        let Some(row) = self.rows.selected().cloned() else {
            return;
        };
        let is_task = row.identity.process().is_some() || row.key.is_special();
        match action {
            Action::Focus => self.focus(&row.identity),
            Action::Open if !is_task => self.drill_down(&row.key, row.identity.name().into()),
            _ => self.open_details(row),
        }
    }

    pub(super) fn focus(&mut self, identity: &crate::model::Identity) {
        let Some(process) = identity.process() else {
            return self.complain("only a process or thread can be focused on");
        };
        let key = RowKey::Process((&**process).into());
        self.details = None;
        if self.rows.grouping.within.as_ref() != Some(&key) {
            self.drill_down(&key, format!("{} {}", process.name, process.pid));
        }
    }

    fn drill_down(&mut self, key: &RowKey, name: String) {
        if let Some(grouping) = self.rows.grouping.drill_down(key) {
            let outer = std::mem::replace(&mut self.rows, Rows::new(grouping));
            self.outer.push((outer, name));
            self.filter = Line::default();
            self.stale = true;
        }
    }

    /// Back to the tab's own table, with no row remembered.
    pub(super) fn leave_rows(&mut self) {
        let outermost = self.outer.drain(..).next().map(|(rows, _)| rows.grouping);
        self.rows = Rows::new(outermost.unwrap_or_else(|| self.rows.grouping.clone()));
        self.details = None;
    }

    fn go_back(&mut self) {
        if !self.filter.text().is_empty() {
            self.filter = Line::default();
        } else if let Some((rows, _)) = self.outer.pop() {
            self.rows = rows;
        } else {
            self.rows.return_to_top();
        }
    }
}

//! The screen as a whole: it gives input to the page that has the keyboard, and draws the pages
//! with what surrounds them.

use crossterm::event::{
    Event, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::{Position, Rect};

use super::{
    canvas::Canvas,
    keymap::{self, Action, KeyMode},
    layout::Areas,
    pages::{
        EventsPage, OutputPage, OutputTail, Page, Placement, Response, TablePage, common_keys,
        incident_keys,
    },
    state::{
        Click, Effect, InputLine, LookupAnswer, ScreenSetup, ScreenState, Tab, Typed, wrapping_step,
    },
    widgets::{CpuMeters, Tiles, footer, notice_line, playback_bar, system_line, title},
};
use crate::{
    model::{By, Grouping, Sort, SortBy},
    registry::{KernelStat, Quantity},
    source::Demand,
};

const LINES_PER_WHEEL_STEP: usize = 3;

/// The shared state and the open pages.
///
/// After each input, and before each frame, the runtime calls `next_effect` until there is none.
pub(crate) struct App {
    pub state: ScreenState,
    /// The size of the terminal.
    pub area: Rect,
    /// The parts of the last frame that can be clicked, the topmost last.
    pub zones: Vec<(Rect, Click)>,
    pages: OpenPages,
    areas: Areas,
    tiles: Tiles,
    cpus: CpuMeters,
}

/// Each tab's page, and the pages that have been opened over them.
struct OpenPages {
    table: TablePage,
    events: EventsPage,
    output: OutputPage,
    /// The pages that were entered from the tab's own, such as a row's details, the latest last.
    entered: Vec<Box<dyn Page>>,
    /// A dialogue, which has the keyboard to itself until it closes.
    dialogue: Option<Box<dyn Page>>,
}

impl OpenPages {
    /// The page that a tab shows, not counting the dialogue.
    fn current(&self, tab: Tab) -> &dyn Page {
        match (self.entered.last(), tab) {
            (Some(page), _) => &**page,
            (None, Tab::Table(_)) => &self.table,
            (None, Tab::Events) => &self.events,
            (None, Tab::Output) => &self.output,
        }
    }

    fn current_mut(&mut self, tab: Tab) -> &mut dyn Page {
        match (self.entered.last_mut(), tab) {
            (Some(page), _) => &mut **page,
            (None, Tab::Table(_)) => &mut self.table,
            (None, Tab::Events) => &mut self.events,
            (None, Tab::Output) => &mut self.output,
        }
    }

    /// The page that has the keyboard.
    fn focused(&self, tab: Tab) -> &dyn Page {
        self.dialogue.as_deref().unwrap_or(self.current(tab))
    }

    fn focused_mut(&mut self, tab: Tab) -> &mut dyn Page {
        match self.dialogue {
            Some(ref mut dialogue) => &mut **dialogue,
            None => self.current_mut(tab),
        }
    }

    fn dialogue_placement(&self) -> Option<Placement> {
        Some(self.dialogue.as_ref()?.placement())
    }

    /// Whether the dialogue hides the current page.
    fn is_covered(&self) -> bool {
        self.dialogue_placement().is_some_and(Placement::is_in_body)
    }
}

impl App {
    pub fn new(setup: ScreenSetup) -> Self {
        // The total is the same whatever the rows are, and costs least to sum from the CPUs.
        let of_total = Grouping {
            by: By::Cpu,
            ..setup.grouping.clone()
        };
        Self {
            state: ScreenState::new(setup),
            area: Rect::ZERO,
            zones: Vec::new(),
            pages: OpenPages {
                table: TablePage::default(),
                events: EventsPage::new(of_total.clone()),
                output: OutputPage::default(),
                entered: Vec::new(),
                dialogue: None,
            },
            areas: Areas::default(),
            tiles: Tiles::new(of_total),
            cpus: CpuMeters::default(),
        }
    }

    /// Handles a key, a click or a paste.
    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Mouse(mouse) => self.use_mouse(mouse),
            Event::Paste(text) => {
                self.pages.focused_mut(self.state.tab).start_typing();
                self.edit(Typed::Paste(&text));
            }
            _ => {}
        }
    }

    /// The next thing that the runtime has to do. When there is none, the screen is up to date: it
    /// can be drawn, and the next key acts on what the last one left.
    pub fn next_effect(&mut self) -> Option<Effect> {
        if let Some(effect) = self.state.pop_effect() {
            return Some(effect);
        }
        self.settle();
        self.state.pop_effect()
    }

    /// Gives the answer to an `Effect::Lookup` to whoever asked.
    pub fn answer(&mut self, answer: &LookupAnswer) {
        let state = &mut self.state;
        let mut response = Response::Ignored;
        if let Some(dialogue) = &mut self.pages.dialogue {
            response = dialogue.answer(answer, state);
        }
        if response.is_ignored() {
            response = self.pages.current_mut(state.tab).answer(answer, state);
        }
        if response.is_ignored() {
            response = common_keys::answer(answer, state);
        }
        self.respond(response);
    }

    /// Draws a frame. `next_effect` has to have run out first.
    pub fn draw(&self, canvas: &mut Canvas) {
        let (state, areas) = (&self.state, &self.areas);
        title::draw(state, self.cpus.len(), canvas, areas.title);
        playback_bar::draw(state, canvas, areas.playback);
        system_line::draw(state, canvas, areas.system);
        self.tiles.draw(state, canvas, areas.tiles);
        self.cpus.draw(canvas, areas.cpus);
        notice_line::draw(state, canvas, areas.notice);
        if !self.pages.is_covered() {
            let page = self.pages.current(state.tab);
            page.draw(state, canvas, areas.of(page.placement()));
        }
        let has_prompt = self.pages.dialogue_placement() == Some(Placement::Footer);
        if let Some(dialogue) = &self.pages.dialogue
            && !(has_prompt && state.message.is_some())
        {
            dialogue.draw(state, canvas, areas.of(dialogue.placement()));
        }
        if let Some(message) = &state.message {
            footer::draw_message(message, canvas, areas.footer);
        } else if !has_prompt {
            let page = self.pages.focused(state.tab);
            footer::draw_hints(&page.hints(state), page.key_mode(), canvas, areas.footer);
        }
    }

    /// What has to be counted for the tables, and for a recording.
    pub fn demand(&self) -> Demand {
        let ScreenState {
            run,
            columns,
            table,
            ..
        } = &self.state;
        let quantities = columns.all().iter().chain(columns.hidden());
        let with_idle = table.needs_idle_tasks(columns);
        let mut demand = (table.rows.grouping).demand(quantities, with_idle, run.delay);
        demand.system = true;
        let mut inputs = columns.all().iter().flat_map(|column| &column.inputs);
        demand.skips_long_futex_waits = !inputs.any(|it| it.event.is(KernelStat::FutexWait));
        self.pages
            .current(self.state.tab)
            .add_to_demand(&mut demand);
        if run.is_recording {
            // A replay may group the rows in any way.
            Grouping::by(By::Cgroup).add_to_demand(&mut demand);
        }
        demand
    }

    /// What is only being looked at, in the editor or on the Events tab, and has to be counted too.
    pub fn preview(&self) -> Option<&Quantity> {
        let page = self.pages.current(self.state.tab);
        self.pages
            .focused(self.state.tab)
            .preview()
            .or(page.preview())
    }

    /// The command's output, for the runtime to bring up to date, if it is on screen.
    pub fn shown_output(&mut self) -> Option<&mut OutputTail> {
        if self.state.tab != Tab::Output {
            return None;
        }
        Some(&mut self.pages.output.tail)
    }

    /// Starts afresh for a new run of the command.
    pub fn restart(&mut self) {
        self.state.run.ending = None;
        self.state.timeline.restart();
        self.state.mark_change(true);
        // The last run's tasks are gone for good, and their zeros would pass for a gain.
        self.state.table.reset();
        self.pages.entered.clear();
    }

    /// Shows how the launched command has ended, and what it has done in all.
    pub fn end_command(&mut self, how: String) {
        self.state.run.ending = Some(how);
        // A baseline is compared with ticks, and totals would hide that comparison.
        if self.state.baseline.is_none() {
            self.state.timeline.show_final_totals();
        }
    }

    /// Works out what the next frame needs. Whatever has not changed costs little.
    fn settle(&mut self) {
        let state = &mut self.state;
        state.table.arrange(&state.timeline, &state.columns);
        state.survey_recording();
        incident_keys::finish_search(state);
        self.cpus.update(&state.timeline);
        let mut placements = vec![self.pages.current(state.tab).placement()];
        placements.extend(self.pages.dialogue_placement());
        self.areas = Areas::new(self.area, state, &self.cpus, &placements);
        self.tiles.update(state, self.areas.tiles.width);
        if !self.pages.is_covered() {
            let page = self.pages.current_mut(state.tab);
            page.settle(state, self.areas.of(page.placement()));
        }
        if let Some(dialogue) = &mut self.pages.dialogue {
            dialogue.settle(state, self.areas.of(dialogue.placement()));
        }
    }

    /// Whether keys go to a line of text.
    pub fn is_typing(&self) -> bool {
        self.key_mode() == KeyMode::Typing
    }

    fn key_mode(&self) -> KeyMode {
        self.pages.focused(self.state.tab).key_mode()
    }

    fn press(&mut self, mut key: KeyEvent) {
        self.state.message = None;
        // A terminal sends Alt with a key as it sends Esc and then that key, typed quickly.
        let edits = self.key_mode() == KeyMode::Typing && InputLine::takes_with_alt(key.code);
        if key.modifiers.contains(KeyModifiers::ALT) && !edits {
            key.modifiers.remove(KeyModifiers::ALT);
            self.act(Action::Back);
        }
        let character = key.code.as_char();
        if !key.modifiers.contains(KeyModifiers::CONTROL)
            && character.is_some_and(|letter| letter.is_alphabetic() && letter != 'q')
        {
            self.pages.focused_mut(self.state.tab).start_typing();
        }
        match keymap::action(self.key_mode(), key) {
            Some(Action::ChooseTab) => {
                let mut numbered = ('1'..).zip(self.state.tabs());
                if let Some((_, tab)) = numbered.find(|(digit, _)| Some(*digit) == character) {
                    self.choose_tab(*tab);
                }
            }
            Some(action) => self.act(action),
            None if self.is_typing() => self.edit(Typed::Key(key)),
            None => self.state.show_error(keymap::unbound(self.key_mode(), key)),
        }
    }

    fn edit(&mut self, typed: Typed<'_>) {
        let page = self.pages.focused_mut(self.state.tab);
        if let Err(refusal) = page.edit(typed, &mut self.state) {
            self.state.show_error(refusal);
        }
    }

    fn use_mouse(&mut self, mouse: MouseEvent) {
        match mouse.kind {
            MouseEventKind::ScrollUp => self.scroll(Action::Up, LINES_PER_WHEEL_STEP),
            MouseEventKind::ScrollDown => self.scroll(Action::Down, LINES_PER_WHEEL_STEP),
            MouseEventKind::ScrollLeft => self.scroll(Action::Left, 1),
            MouseEventKind::ScrollRight => self.scroll(Action::Right, 1),
            MouseEventKind::Down(MouseButton::Left) => {
                let at = Position::new(mouse.column, mouse.row);
                if let Some((_, click)) = self.zones.iter().rfind(|(zone, _)| zone.contains(at)) {
                    self.click(*click);
                }
            }
            _ => {}
        }
    }

    fn scroll(&mut self, action: Action, times: usize) {
        if self.pages.focused(self.state.tab).scrolls_with_wheel() {
            for _ in 0..times {
                self.act(action);
            }
        }
    }

    fn click(&mut self, click: Click) {
        self.state.message = None;
        match click {
            Click::Act(action) => self.act(action),
            Click::Tab(tab) => self.choose_tab(tab),
            Click::Seek(position) => self.state.seek(position),
            Click::Sort(by) => self.click_heading(by),
            Click::Line(position) if self.pages.is_covered() => {
                self.pages
                    .focused_mut(self.state.tab)
                    .click(position, &mut self.state);
            }
            Click::Line(position) => {
                self.pages
                    .current_mut(self.state.tab)
                    .click(position, &mut self.state);
            }
        }
    }

    fn click_heading(&mut self, heading: SortBy) {
        let (columns, by) = (&mut self.state.columns, self.state.table.by());
        if columns.sort(by).by == heading {
            columns.invert_sort(by);
        } else {
            columns.set_sort(by, Sort::natural(heading));
        }
    }

    fn act(&mut self, action: Action) {
        let state = &mut self.state;
        match action {
            Action::Quit => state.request(Effect::Quit),
            Action::Suspend => state.request(Effect::Suspend),
            Action::Redraw => state.request(Effect::Redraw),
            _ => {
                let mut response = self.pages.focused_mut(state.tab).act(action, state);
                if response.is_ignored() && self.pages.dialogue.is_none() {
                    response = common_keys::act(action, state);
                }
                self.respond(response);
            }
        }
    }

    fn respond(&mut self, response: Response) {
        match response {
            Response::Done | Response::Ignored => {}
            Response::Close if self.pages.dialogue.is_some() => self.pages.dialogue = None,
            Response::Close => drop(self.pages.entered.pop()),
            Response::Enter(page) => self.pages.entered.push(page),
            Response::Dialogue(page) => self.pages.dialogue = Some(page),
            Response::ChooseTab(tab) => self.choose_tab(tab),
            Response::ShiftTab(step) => {
                let tabs = self.state.tabs();
                let at = tabs.iter().position(|tab| *tab == self.state.tab);
                self.choose_tab(tabs[wrapping_step(at.unwrap_or(0), step, tabs.len())]);
            }
        }
    }

    fn choose_tab(&mut self, tab: Tab) {
        // A dialogue below the body stays, so that a formula can be tried on other rows.
        if self.pages.dialogue_placement() != Some(Placement::Below) {
            self.pages.dialogue = None;
        }
        self.pages.entered.clear();
        self.pages.events.stop_typing();
        let state = &mut self.state;
        // Coming back from another page finds the table as it was left.
        let comes_back = !state.tab.is_table() && tab == state.table_tab();
        if let Tab::Table(by) = tab
            && !comes_back
        {
            // Tasks and CPUs each have an order of their own.
            if by.is_topology() != state.table.by().is_topology() {
                state.columns.scroll_to_sort(by);
            }
            state.table.show_all(by);
        }
        state.tab = tab;
    }
}
